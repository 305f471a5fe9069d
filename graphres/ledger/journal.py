"""What arrives between runs, in SQLite. Entries are only ever added, and each run records how far it read."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

Key = tuple[str, str]  # a member's source and ID

_TABLE = "CREATE TABLE IF NOT EXISTS entries (position INTEGER PRIMARY KEY, at TEXT, kind TEXT, body TEXT)"
_DECISIONS = {
    "position": pl.Int64,
    "same": pl.Boolean,
    **dict.fromkeys(("a_source", "a_id", "b_source", "b_id"), pl.String),
}


@dataclass(frozen=True)
class Journal:
    store: Path

    @property
    def _file(self) -> Path:
        return self.store / "journal.sqlite"

    def decide(self, a: Key, b: Key, *, same: bool) -> None:
        """From the next run, two members must be in one entity, or must not."""
        entry = datetime.now(UTC).isoformat(), "merge" if same else "split", json.dumps({"a": a, "b": b})
        with closing(sqlite3.connect(self._file)) as database, database:
            database.execute(_TABLE)
            database.execute("INSERT INTO entries (at, kind, body) VALUES (?, ?, ?)", entry)

    def decisions(self) -> tuple[pl.DataFrame, int]:
        """Every must-link and cannot-link, and the position of the last entry."""
        rows = []
        if self._file.exists():
            with closing(sqlite3.connect(self._file)) as database:
                database.execute(_TABLE)
                for position, kind, text in database.execute("SELECT position, kind, body FROM entries ORDER BY 1"):
                    body = json.loads(text)
                    rows.append((position, kind == "merge", *body["a"], *body["b"]))
        return pl.DataFrame(rows, schema=_DECISIONS, orient="row"), rows[-1][0] if rows else 0
