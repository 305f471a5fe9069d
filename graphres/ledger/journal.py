"""What arrives between runs, in SQLite. Entries are only ever added, and each run records how far it read."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

Key = tuple[str, str]  # a member's source and ID

_TABLE = "CREATE TABLE IF NOT EXISTS entries (position INTEGER PRIMARY KEY, at TEXT, kind TEXT, body TEXT)"
_PAIRS = {
    "position": pl.Int64,
    "kind": pl.String,
    "same": pl.Boolean,
    **dict.fromkeys(("a_source", "a_id", "b_source", "b_id"), pl.String),
}


@dataclass(frozen=True)
class Entries:
    position: int  # of the last one
    decisions: pl.DataFrame  # must-links and cannot-links
    labels: pl.DataFrame  # `same` is null for unsure


@dataclass(frozen=True)
class Journal:
    store: Path

    @property
    def _file(self) -> Path:
        return self.store / "journal.sqlite"

    def decide(self, a: Key, b: Key, *, same: bool) -> None:
        """From the next run, two members must be in one entity, or must not."""
        self._add("decision", [(a, b, same)])

    def label(self, answers: Iterable[tuple[Key, Key, bool | None]]) -> None:
        self._add("label", answers)

    def read(self) -> Entries:
        rows = []
        if self._file.exists():
            with closing(sqlite3.connect(self._file)) as database:
                database.execute(_TABLE)
                for position, kind, text in database.execute("SELECT position, kind, body FROM entries ORDER BY 1"):
                    body = json.loads(text)
                    rows.append((position, kind, body["same"], *body["a"], *body["b"]))
        entries = pl.DataFrame(rows, schema=_PAIRS, orient="row")
        return Entries(rows[-1][0] if rows else 0, entries.filter(kind="decision"), entries.filter(kind="label"))

    def _add(self, kind: str, pairs: Iterable[tuple[Key, Key, bool | None]]) -> None:
        at = datetime.now(UTC).isoformat()
        entries = [(at, kind, json.dumps({"a": a, "b": b, "same": same})) for a, b, same in pairs]
        with closing(sqlite3.connect(self._file)) as database, database:
            database.execute(_TABLE)
            database.executemany("INSERT INTO entries (at, kind, body) VALUES (?, ?, ?)", entries)
