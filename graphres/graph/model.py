"""The frames that the steps take."""

from dataclasses import dataclass
from typing import Any

import polars as pl

CERTAIN_SCORE = 20_000  # a score is floor(1000 * log-odds), kept strictly between -CERTAIN_SCORE and this
QUOTA = 1_000  # a member's quota is (the number of its limited type or source) * QUOTA + its limit; 0 is none

TIME = pl.Datetime("us")  # always UTC
ENDS = ["src", "dst"]  # of an edge; src < dst
_ENDS = {"src": pl.Int64, "dst": pl.Int64}

MEMBERS = {
    "vid": pl.Int64,
    "digest": pl.Binary,
    "kind": pl.String,  # record or identifier
    "source": pl.String,
    "id": pl.String,
    "type": pl.String,  # a record's entity type; empty for an identifier
    "level": pl.String,
    "role": pl.String,  # record, strong or weak
    "cap": pl.Int32,  # how many of its type make a neighbour a hub; for a household identifier, how many people
    "quota": pl.Int32,
    "shared": pl.String,
    "placeholder": pl.Boolean,  # an identifier whose records mostly score against each other
}
LINKS: dict[str, Any] = {**_ENDS, "count": pl.Int64, "first_seen": TIME, "last_seen": TIME}
MATCHES = {**_ENDS, "score": pl.Int64}
RULES = {**_ENDS, "same": pl.Boolean}  # true: a must-link; false: a cannot-link

IS_ANCHOR = (pl.col("kind") == "record") | (pl.col("quota") > 0)


@dataclass(frozen=True)
class Graph:
    members: pl.DataFrame
    links: pl.DataFrame
    matches: pl.DataFrame
    rules: pl.DataFrame

    @property
    def edges(self) -> dict[str, pl.DataFrame]:
        return {"LINK": self.links, "MATCH": self.matches, "RULE": self.rules}


def ordered_ends(a: str, b: str) -> list[pl.Expr]:
    return [pl.min_horizontal(a, b).alias("src"), pl.max_horizontal(a, b).alias("dst")]


def quota_reasons(members: pl.DataFrame) -> dict[int, str]:
    """The words for a merge that each quota refuses."""
    limited = members.filter(pl.col("quota") > 0).select("quota", "kind", "source").unique("quota")
    return {
        quota: f"{source} is duplicate-free" if kind == "record" else f"limit of {quota % QUOTA} {source}"
        for quota, kind, source in limited.iter_rows()
    }


def link_priorities(links: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Add `priority`: where a limit forces a cut, the link with the higher one wins.

    The weaker end's `shared` setting picks the measure. It packs a count (20 bits) and a time (33 bits).
    """
    count = pl.col("count").clip(upper_bound=2**20 - 1)
    first, last = (pl.col(at).dt.epoch("s").clip(0, 2**33 - 1) for at in ("first_seen", "last_seen"))
    most = count * 2**33 + last.fill_null(0)
    if not members["shared"].is_in(["first", "last"]).any():
        return links.with_columns(priority=most)
    ends = members.select("vid", "shared", weakness=(pl.col("role") == "weak").cast(pl.Int8) * 2 + ~IS_ANCHOR)
    both = links.join(ends, left_on="src", right_on="vid").join(ends, left_on="dst", right_on="vid")
    shared = pl.when(pl.col("weakness") >= pl.col("weakness_right")).then("shared").otherwise("shared_right")
    priority = (
        pl.when(shared == "last")
        .then(last.fill_null(0) * 2**20 + count)
        .when(shared == "first")
        .then((2**33 - 1 - first).fill_null(0) * 2**20 + count)
        .otherwise(most)
    )
    return both.select(*LINKS, priority=priority)
