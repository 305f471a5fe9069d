"""The graph of members and evidence, as frames. docs/concepts.md explains its terms."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

import polars as pl

from graphres.model.terms import Level, Shared

CERTAIN_SCORE = 20_000  # a score is floor(1000 * log-odds), kept strictly between -CERTAIN_SCORE and this

TIME = pl.Datetime("us")  # always UTC
ENDS = ["src", "dst"]  # of an edge; src < dst
EDGE = {"src": pl.Int64, "dst": pl.Int64}

LONG_AGO = datetime(1970, 1, 1)  # the date of a yes that lifts no opt-out
UNDATED = datetime(9999, 1, 1)  # stands for that of an opt-out, until a run has worked it out

# What a member has said on consent.
ANSWERS: dict[str, Any] = {
    "said_yes": TIME,  # when it last did, if a row still says so
    "said_no": TIME,  # when it last did, or a member that has since left its entity
    "delivered": pl.Boolean,  # of a record: the last answer that a snapshot had for it
}
MEMBERS: dict[str, Any] = {
    "vid": pl.Int64,
    "digest": pl.Binary,
    "kind": pl.Enum(["identifier", "record"]),
    "source": pl.String,
    "id": pl.String,
    "type": pl.String,  # a record's entity type; empty for an identifier
    "level": pl.Enum(get_args(Level)),
    "role": pl.Enum(["record", "strong", "weak"]),
    "cap": pl.Int32,  # how many of its type make a neighbour a hub; for a household identifier, how many people
    "limit": pl.Int32,  # how many of its source one entity may hold; 0 is no limit
    "shared": pl.Enum(get_args(Shared)),
    "placeholder": pl.Boolean,  # an identifier whose records mostly score against each other
    **ANSWERS,
}
LINKS: dict[str, Any] = {**EDGE, "count": pl.Int64, "first_seen": TIME, "last_seen": TIME}
MATCHES = {**EDGE, "score": pl.Int64}
RULES = {**EDGE, "same": pl.Boolean, "decision": pl.Int64}  # must-links and cannot-links; a steward's has its number

NO_PAIRS = pl.DataFrame(schema=EDGE)
REF = pl.format("{}:{}", "source", "id").alias("ref")  # what users call a member
# An anchor stands for its entity from run to run: a record, or an identifier that has a limit.
IS_ANCHOR = (pl.col("kind") == "record") | (pl.col("limit") > 0)
IS_FIRM = pl.col("role") != "weak"  # a record or a strong identifier


@dataclass(frozen=True)
class Graph:
    """Members, and the three kinds of edge between them."""

    members: pl.DataFrame
    links: pl.DataFrame
    matches: pl.DataFrame
    rules: pl.DataFrame

    @property
    def edges(self) -> dict[str, pl.DataFrame]:
        """The edges, by their name in the analysts' graph."""
        return {"LINK": self.links, "MATCH": self.matches, "RULE": self.rules}


def ordered_ends(a: str, b: str) -> list[pl.Expr]:
    """Return two columns of vids as an edge's `src` and `dst`, with the smaller first."""
    return [pl.min_horizontal(a, b).alias("src"), pl.max_horizontal(a, b).alias("dst")]
