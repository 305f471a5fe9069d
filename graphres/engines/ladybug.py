"""The embedded engine. It writes to a private copy of the graph file and renames that when it is done,
because a reader that shares a file with a writer can get wrong answers."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ladybug
import polars as pl

from graphres import files
from graphres.engines.base import TABLES, WORKING_TABLES, Engine, Param, Stamp
from graphres.engines.cypher import loader_text, query_text, returned_columns
from graphres.errors import GraphresError

MAX_FILE_BYTES = 1 << 38  # address space is reserved for this much; the default of 8 TiB fails under ulimit -v
MAX_GROWTH = 1.8
SMALL_FILE_BYTES = 32 << 20
CHECKPOINT_ROWS = 5_000_000  # loaded rows are held in memory until a checkpoint, which is slow


class Ladybug(Engine):
    private = True

    def __init__(self, store: Path) -> None:
        self._published = store / "graph.lbug"
        self._draft = store / "scratch" / "graph.lbug"
        self._open: tuple[ladybug.Database, ladybug.Connection] | None = None
        self._built = store / "graph.size"  # of the file when it was last built afresh
        self._writing = self._afresh = False
        self._unsaved = 0

    def connect(self) -> bool:
        if not self._published.exists():
            return False
        try:
            self._attach(self._published, read_only=True)
        except RuntimeError:  # damaged, or from another version of Ladybug: the ledger can build it again
            return False
        return True

    def begin(self, stamp: Stamp, *, empty: bool) -> None:
        self._detach()
        self._writing, self._afresh = True, empty
        self._draft.parent.mkdir(exist_ok=True)
        if not empty:
            shutil.copyfile(self._published, self._draft)
        self._attach(self._draft, read_only=False)
        if empty:
            self.create(*(table for table in TABLES if table not in WORKING_TABLES))

    def is_bloated(self) -> bool:
        """Ladybug never gives back the space of a deleted row."""
        built = int(self._built.read_text()) if self._built.exists() else 0
        return self._published.stat().st_size > max(MAX_GROWTH * built, SMALL_FILE_BYTES)

    def create(self, *tables: str) -> None:
        statements = loader_text("ladybug", "schema").split(";")
        for table in tables:
            self._execute(next(text for text in statements if re.search(rf"TABLE `?{table}`?\(", text)), table)

    def drop(self, *tables: str) -> None:
        for table in reversed(tables):
            self._execute(loader_text("ladybug", "drop").format(table=table), table)

    def load(self, table: str, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        text = loader_text("ladybug", "load").format(table=table, columns=_column_list(table, frame.columns))
        # An empty chunk can end a COPY early, and a frame object that is used twice can crash it.
        loaded = self._copy(text, table, {"frame": frame.to_arrow().combine_chunks()})
        if loaded != frame.height:
            raise GraphresError(f"The embedded graph took {loaded:,} of {frame.height:,} rows into {table}. Run again.")

    def fill(self, table: str, query: str, **params: Param) -> int:
        select = _bound(query, params)
        columns = _column_list(table, returned_columns(select))
        text = loader_text("ladybug", "fill").format(table=table, columns=columns, query=select)
        return self._copy(text, query)

    def run(self, query: str, **params: Param) -> int:
        rows: list[Any] = self._execute(_bound(query, params), query).get_all()
        return int(rows[0][0] or 0) if rows else 0

    def read(self, query: str, schema: dict[str, Any], **params: Param) -> pl.DataFrame:
        table = self._execute(_bound(query, params), query).get_as_arrow(chunk_size=1 << 20)
        return pl.DataFrame(table).select(pl.col(name).cast(dtype) for name, dtype in schema.items())

    def console(self, text: str, max_rows: int, seconds: float) -> tuple[list[str], list[list[Any]]]:
        assert self._open
        connection = self._open[1]
        connection.set_query_timeout(int(seconds * 1000))
        try:
            # Prepared, because the client rewrites plain text that holds "from" and a Python variable's name.
            statement = ladybug.PreparedStatement(connection, text)
            if not statement.is_success():
                raise RuntimeError(statement.get_error_message())
            result = connection.execute(statement)
        except RuntimeError as error:
            if "Interrupted" in str(error):
                raise GraphresError(f"The query ran for over {seconds:g} s. Narrow it or raise --timeout.") from None
            raise GraphresError(f"The query failed. {error}") from None
        assert isinstance(result, ladybug.QueryResult)
        return result.get_column_names(), [[_plain(value) for value in row] for row in result.get_n(max_rows)]

    def seal(self, stamp: Stamp) -> None:
        self._write_stamp(stamp)
        self._execute("CHECKPOINT", "checkpoint")
        self._detach()
        files.sync(self._draft)

    def publish(self) -> None:
        files.replace(self._draft, self._published)
        if self._afresh:
            files.write_text(self._built, str(self._published.stat().st_size))

    def close(self) -> None:
        self._detach()
        if self._writing:
            for leftover in self._draft.parent.glob(f"{self._draft.name}*"):
                leftover.unlink()

    def _attach(self, path: Path, *, read_only: bool) -> None:
        self._detach()
        # A draft is thrown away after a crash, so it needs a checkpoint only to free memory, and at the end.
        database = ladybug.Database(path, read_only=read_only, max_db_size=MAX_FILE_BYTES, auto_checkpoint=False)
        self._open = database, ladybug.Connection(database)

    def _detach(self) -> None:
        if self._open:
            (database, connection), self._open = self._open, None
            connection.close()
            database.close()

    def _copy(self, text: str, name: str, frames: dict[str, Any] | None = None) -> int:
        rows: list[Any] = self._execute(text, name, frames).get_all()
        copied = int(rows[0][0].split()[0])  # "20 tuples have been copied to the Member table."
        self._unsaved += copied
        if self._unsaved > CHECKPOINT_ROWS:
            self._unsaved = 0
            self._execute("CHECKPOINT", "checkpoint")
        return copied

    def _execute(self, text: str, name: str, frames: dict[str, Any] | None = None) -> ladybug.QueryResult:
        assert self._open
        try:
            result = self._open[1].execute(text, frames)
        except RuntimeError as error:
            raise GraphresError(f"The embedded graph failed in {name}: {error}") from error
        assert isinstance(result, ladybug.QueryResult)
        return result


def _bound(query: str, params: dict[str, Param]) -> str:
    """A query with its parameters written in. Repeating a COPY that has parameters crashes Ladybug, and it
    gives integer parameters the narrowest type, so sums overflow. Only numbers and our own words are allowed."""

    def literal(found: re.Match[str]) -> str:
        value = params[found[1]]
        if isinstance(value, str):
            assert value.isidentifier()
            return f"'{value}'"
        return str(value).lower()

    return re.sub(r"\$(\w+)", literal, query_text("ladybug", query))


def _column_list(table: str, columns: Sequence[str]) -> str:
    properties = columns[2:] if TABLES[table] else columns
    return f"({', '.join(properties)})" if properties else ""


def _plain(value: Any) -> Any:
    """A vertex or edge as its properties and `_label`, without the engine's internal addresses."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        hidden = ("_ID", "_SRC", "_DST")
        return {
            key.lower() if key in ("_LABEL", "_NODES", "_RELS") else key: _plain(item)
            for key, item in value.items()
            if key not in hidden and (item is not None or "_LABEL" not in value)
        }
    return value
