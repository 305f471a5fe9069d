"""What the steps need from a graph database."""

import secrets
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, Self

import polars as pl

from graphres.ledger.manifest import Manifest

Param = int | bool | str
SERVERS = "servers"  # a file of the store: the databases that it has claimed

# Every table, with its ends if it holds edges. Each edge table comes after the tables of its ends.
TABLES: dict[str, tuple[str, str] | None] = {
    "GraphresRun": None,
    "Member": None,
    "Entity": None,
    "Household": None,
    "LINK": ("Member", "Member"),
    "MATCH": ("Member", "Member"),
    "RULE": ("Member", "Member"),
    "REFUSED": ("Member", "Member"),
    "MEMBER_OF": ("Member", "Entity"),
    "SEEN_AT": ("Entity", "Member"),
    "KEEPS": ("Entity", "Member"),
    "LIVES_IN": ("Entity", "Household"),
    "IDENTIFIES": ("Member", "Household"),
    "TmpChange": None,
    "TMP_STALE": ("Member", "Member"),
    "TmpVertex": None,
    "TMP_EDGE": ("TmpVertex", "TmpVertex"),
    "TmpSuspect": None,
    "TMP_NEAR": ("TmpSuspect", "TmpSuspect"),
    "TMP_PATH": ("TmpSuspect", "TmpSuspect"),
    "TmpCluster": None,
    "TMP_TIE": ("TmpCluster", "TmpCluster"),
    "TmpPrior": None,
    "TMP_HELD": ("TmpVertex", "TmpPrior"),
    "TMP_OVERLAP": ("TmpVertex", "TmpPrior"),
    "TmpText": None,
}
WORKING_TABLES = [name for name in TABLES if name.upper().startswith("TMP")]


@dataclass(frozen=True)
class Stamp:
    """Which run a graph reflects. The token tells a run from a failed attempt with the same number."""

    store: str
    run: int
    token: str
    state: str  # "complete", "in progress", or "stopped after STEP"

    @classmethod
    def of(cls, manifest: Manifest, state: str = "complete") -> Self:
        return cls(manifest.store, manifest.resolved, manifest.token, state)


class Engine(ABC):
    """A graph database. A write goes `begin`, queries, `seal`, and `publish` once the ledger has committed.

    Queries are named by their file under queries/, without the extension. Each commits on its own.
    """

    private: bool  # the graph is a file of the store, so any command may repair it

    @abstractmethod
    def connect(self) -> bool:
        """Open the published graph for reading. False if there is none."""

    @abstractmethod
    def begin(self, stamp: Stamp, *, empty: bool) -> None:
        """Start to write, on the published graph or on an empty one."""

    @abstractmethod
    def create(self, *tables: str) -> None:
        """Make working tables ready for use."""

    @abstractmethod
    def drop(self, *tables: str) -> None:
        """Discard working tables, given in the order in which they were created."""

    @abstractmethod
    def load(self, table: str, frame: pl.DataFrame) -> None:
        """Add a frame's rows to a table. An edge's first columns are `src` and `dst`, the vids of its ends."""

    @abstractmethod
    def fill(self, table: str, query: str, **params: Param) -> int:
        """Add the rows that a query returns to a table, as `load` would. Returns how many."""

    @abstractmethod
    def run(self, query: str, **params: Param) -> int:
        """Run a query that writes. Returns the one number that it returns, or 0."""

    @abstractmethod
    def read(self, query: str, schema: dict[str, Any], **params: Param) -> pl.DataFrame:
        """Run a query that returns rows, whose columns and types are `schema`."""

    @abstractmethod
    def console(self, text: str, max_rows: int, seconds: float) -> tuple[list[str], list[list[Any]]]:
        """Run an analyst's query, which has passed the guard. Returns its columns and at most `max_rows` rows."""

    @abstractmethod
    def seal(self, stamp: Stamp) -> None:
        """Finish writing. All that can fail for lack of space happens here, before the ledger commits."""

    @abstractmethod
    def publish(self) -> None:
        """Make the sealed graph the one that readers get."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the database, and discard what was not published if the engine can."""

    def check(self, store: str) -> None:  # noqa: B027
        """Raise if this database is not one that the store may write to."""

    def is_bloated(self) -> bool:
        """Whether days of changes have left the published graph so much larger that it is worth loading afresh."""
        return False

    def stamp(self) -> Stamp | None:
        """The stamp of the published graph, which is left open for reading."""
        if not self.connect():
            return None
        found = self.read("graph/stamp", {"store": pl.String, "run": pl.Int64, "token": pl.String, "state": pl.String})
        stamps = [Stamp(**row) for row in found.iter_rows(named=True)]
        return max(stamps, key=lambda stamp: stamp.state != "complete", default=None)

    def _write_stamp(self, stamp: Stamp) -> None:
        number = secrets.randbits(62)
        self.load("GraphresRun", pl.DataFrame([{"vid": number, **asdict(stamp)}]))
        self.run("graph/unstamp", keep=number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
