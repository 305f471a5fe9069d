"""The tables of the store. Each is declared here once, and the ledger, the pipeline and erasure follow that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import polars as pl

from graphres.model import graph
from graphres.model.keys import NATURAL_VID, member_partition_key, pid_partition_key, text_partition_key


class Personal(Enum):
    """How a column is personal, which says what an erasure does with it."""

    MEMBER = auto()  # a member's vid: the row goes with that member
    DIGEST = auto()  # a member's digest: likewise
    GROUP = auto()  # a member's vid that names a whole group: it is blanked
    PID = auto()  # the row goes with that PID
    ANY_HOLDER = auto()  # a PID: the row goes with any member that has ever held it
    RAW_VALUE = auto()  # text from a source: the row goes if an erased row had that text
    SOURCE_ROW = auto()  # part of a source's row: the source's settings say whose row it is
    DETAIL = auto()  # personal data that goes with its row, which another column identifies


@dataclass(frozen=True, eq=False)
class Table:
    """A table of the ledger. Some also have the user's own columns, which are named by `stored` and are personal."""

    name: str
    columns: Mapping[str, Any]
    key: list[str]  # what identifies a row; empty for a table that only grows
    partition_key: pl.Expr | None  # made of the key's columns; None for a table that one process holds whole
    personal: Mapping[str, Personal]
    rewound: bool = True  # whether a rollback restores it
    order: tuple[str, ...] = ()  # in which it is written: that of its output, which then needs little sorting
    source: str | None = None  # whose rows it holds, as they were delivered
    dated_by: pl.Expr | None = None  # the time from which its source's `retention` counts
    partitioned_by: list[str] = field(default_factory=list)  # the partition key's columns, where those can change


def stored(column: str) -> str:
    """Return the name that a user's column has in our frames, where it cannot clash with one of ours."""
    return f":{column}"


def stored_column(column: str) -> pl.Expr:
    return pl.col(stored(column))


_VID, _SRC, _PID = pl.col("vid"), pl.col("src"), pid_partition_key()
_OF_A_MEMBER = {"vid": Personal.MEMBER}


def _edges(name: str, columns: Mapping[str, Any], *more_key: str, partition_key: pl.Expr | None = _SRC) -> Table:
    """Declare a table of edges between members. An edge lives in the partition of its `src`."""
    personal = dict.fromkeys(graph.ENDS, Personal.MEMBER)
    return Table(name, {**graph.EDGE, **columns}, [*graph.ENDS, *more_key], partition_key, personal)


# What the steps decide about a member.
PLACEMENT = {
    "component": pl.Int64,  # the smallest vid that evidence connects it with
    "leader": pl.Int64,  # the smallest vid of its entity
    "pid": pl.String,
    "since": pl.Int32,  # the run from which it has held `pid`: the open spell of its tenure
    "neighbourhood": pl.Int64,  # its component at the household level
    "household_pid": pl.String,
    "household_since": pl.Int32,
    "consent": pl.Boolean,  # its entity's
    "pruned": pl.String,  # why, if it is an identifier that links nothing
    "crowd": pl.Int64,  # of a hub: how many neighbours it has of the type `crowded_by`
    "crowded_by": pl.String,
    "confidence": pl.Float64,  # its entity's
}
PID_COLUMNS = {"entity": ("pid", "since"), "household": ("household_pid", "household_since")}  # at each level
GROUP_COLUMNS = ("component", "leader", "neighbourhood")

MEMBERS = Table(
    "members",
    {**graph.MEMBERS, **PLACEMENT},
    key=["vid"],
    partition_key=_VID,
    personal=_OF_A_MEMBER | {"id": Personal.DETAIL} | dict.fromkeys(GROUP_COLUMNS, Personal.GROUP),
    order=("source", "id"),
)
LINKS = _edges("links", graph.LINKS)
MATCHES = _edges("matches", graph.MATCHES)
RULES = _edges("rules", graph.RULES)
REFUSALS = _edges("refusals", {"level": pl.String, "reason": pl.String}, "level")  # evidence that joined nothing
REFERENCES = _edges("references", {"relation": pl.String}, "relation")
AFFINITIES = _edges("affinities", {"affinity": pl.Int64}, partition_key=None)  # what references add to a score

ENTITIES = Table(  # followed by the golden value of each field
    "entities",
    {
        "pid": pl.String,
        "type": pl.String,
        "size": pl.Int64,
        "household_pid": pl.String,
        "leader": pl.Int64,  # its smallest vid
        "consent": pl.Boolean,
        "confidence": pl.Float64,  # the probability of the weakest edge that it needs
    },
    key=["pid"],
    partition_key=_PID,
    personal={"pid": Personal.PID},
    rewound=False,  # a rollback blends them again
    order=("pid",),
)
EDITS = Table(  # the golden values that stewards have set
    "edits",
    {"vid": pl.Int64, "field": pl.String, "value": pl.String, "decision": pl.Int64},
    key=["vid", "field"],
    partition_key=None,
    personal=_OF_A_MEMBER | {"value": Personal.DETAIL},
)
VALUES = Table(  # golden values that were replaced
    "values",
    {"pid": pl.String, "field": pl.String, "value": pl.String, "to_run": pl.Int64},
    key=[],
    partition_key=_PID,
    personal={"pid": Personal.ANY_HOLDER, "value": Personal.DETAIL},
    rewound=False,
)
RANKS = Table(  # PopRank's score for the leader of each entity that is referred to
    "ranks", {"vid": pl.Int64, "score": pl.Int64}, ["vid"], partition_key=None, personal=_OF_A_MEMBER, rewound=False
)
UNSETTLED = Table(  # the members near an erasure, for the next run to look at
    "unsettled", {"vid": pl.Int64}, ["vid"], partition_key=None, personal=_OF_A_MEMBER
)
PIDS = Table(  # every PID ever issued
    "pids",
    {
        "pid": pl.String,
        "level": pl.String,
        "born": pl.Int32,
        "status": pl.String,  # active, merged or retired
        "into": pl.String,  # where a merged PID went; chains are not shortened, so any merge can be undone
        "anchored": pl.Boolean,  # this and `leader` are as they were when it was last active
        "leader": pl.Int64,
    },
    key=["pid"],
    partition_key=_PID,
    personal={"leader": Personal.GROUP},
    rewound=False,
)
TENURE = Table(  # each ended spell of a member with a PID
    "tenure",
    {"digest": pl.Binary, "level": pl.String, "pid": pl.String, "from_run": pl.Int32, "to_run": pl.Int32},
    key=[],
    partition_key=NATURAL_VID,
    personal={"digest": Personal.DIGEST, "pid": Personal.PID},
    rewound=False,
)
CHANGES = Table(
    "changes",
    {"run": pl.Int64, "level": pl.String, "pid": pl.String, "change": pl.String, "other_pid": pl.String},
    key=[],
    partition_key=_PID,
    personal={},  # a PID reveals nothing
    rewound=False,
)
REJECTED = Table(  # the values that were left out
    "rejected",
    {"source": pl.String, "column": pl.String, "value": pl.String, "reason": pl.String, "count": pl.Int64},
    key=["source", "column", "value"],
    partition_key=text_partition_key("value"),
    personal={"value": Personal.RAW_VALUE},
)
OPT_OUTS = Table(  # those of the members that have left the graph, each under a keyed hash
    "opt_outs",
    {"mark": pl.Binary, "said_no": graph.TIME, "delivered": pl.Boolean},
    key=["mark"],
    partition_key=None,
    personal={},
    rewound=False,
)


def records(source: str) -> Table:
    """Declare a source's last snapshot of records. Each lives in the partition of its member."""
    columns = {
        "id": pl.String,
        "time": graph.TIME,  # from the source's own column
        "written": pl.Boolean,  # by FastPath, over the snapshot
        "run": pl.Int32,  # in which the row last changed
    }
    personal = {"id": Personal.SOURCE_ROW}
    return Table(f"records/{source}", columns, ["id"], member_partition_key(source), personal, source=source)


def covered(source: str) -> Table:
    """Declare the rows of a source's snapshot that FastPath has replaced or deleted, each as its cells' checksums."""
    columns = {"id": pl.String, "digest": pl.Binary, "cells": pl.List(pl.UInt32)}
    personal = {"digest": Personal.DIGEST, "id": Personal.DETAIL, "cells": Personal.DETAIL}
    return Table(f"covered/{source}", columns, ["id", "digest"], member_partition_key(source), personal)


def sightings(source: str, partitioned_by: Sequence[str] = ()) -> Table:
    """Declare a source's distinct sightings. Only a run needs to say which columns it partitions them by."""
    columns = {
        "time": graph.TIME,
        "raw_time": pl.String,  # only where it is not a time
        "read": graph.TIME,  # the as-of date of the run that first read the row
        "file": pl.String,  # the name of the file that it was in
        "content": pl.String,  # and that file's fingerprint
        "count": pl.Int64,
        "yes_from": graph.TIME,  # the date of a yes to consent in the row, where that is not the row's own time
    }
    return Table(
        f"sightings/{source}",
        columns,
        key=[],
        partition_key=text_partition_key(*partitioned_by) if partitioned_by else None,
        personal=dict.fromkeys(("time", "raw_time"), Personal.SOURCE_ROW),
        rewound=False,
        source=source,
        dated_by=pl.coalesce("time", "read"),
        partitioned_by=list(partitioned_by),
    )


def pairs(source: str) -> Table:
    """Declare a source's last snapshot of pairs that were scored elsewhere."""
    columns = {"left": pl.String, "right": pl.String, "score": pl.Int64, "count": pl.Int64}
    personal = dict.fromkeys(("left", "right"), Personal.SOURCE_ROW)
    return Table(f"pairs/{source}", columns, ["left", "right"], text_partition_key("left"), personal, source=source)


def features(type_name: str) -> Table:
    """Declare the normalised values on which a type's records are compared."""
    return Table(f"features/{type_name}", {"vid": pl.Int64, "source": pl.String}, ["vid"], _VID, _OF_A_MEMBER)


def faults(type_name: str) -> Table:
    """Declare the values of a type's records that could not be normalised."""
    columns = {"vid": pl.Int64, **dict.fromkeys(("source", "column", "value", "reason"), pl.String)}
    return Table(f"faults/{type_name}", columns, ["vid", "column"], _VID, _OF_A_MEMBER | {"value": Personal.DETAIL})


def scores(type_name: str) -> Table:
    """Declare the pairs that need not be compared again. Those that blocking `found` are all matches."""
    return _edges(f"scores/{type_name}", {"score": pl.Int64, "found": pl.Boolean})


def weak_scores(type_name: str) -> Table:
    """Declare the compared pairs that only weak identifiers connect. A pair has a score if that keeps it apart."""
    return _edges(f"weak_scores/{type_name}", {"score": pl.Int64})


def tables_named(names: Iterable[str]) -> list[Table]:
    """Return the declaration of each table that a manifest names."""
    fixed = {table.name: table for table in globals().values() if isinstance(table, Table)}
    makers = (records, covered, sightings, pairs, features, faults, scores, weak_scores)
    kinds = {make.__name__: make for make in makers}
    return [fixed.get(name) or kinds[name.partition("/")[0]](name.partition("/")[2]) for name in names]
