"""The embedded engine.

The steps work in a database in memory, which goes when their tables do. The analysts' graph is a file, loaded from
the ledger when it is first asked for after a run: to patch a large file costs nearly as much as to load it, and a
night's run should not wait for either. It is written under another name and then renamed, because a reader that
shares a file with a writer can get wrong answers.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import ladybug
import polars as pl

from graphres.core import files
from graphres.core.errors import GraphresError, TimedOut
from graphres.core.memory import memory_at_hand, release_freed_memory
from graphres.engines.base import PUBLIC_TABLES, TABLES, Engine, GraphSnapshot, Param, Stamp
from graphres.engines.cypher import loader_text, query_text, returned_columns

MAX_FILE_BYTES = 1 << 38  # address space is reserved for this much; the default of 8 TiB fails under ulimit -v
REUSE_ROWS = 20_000  # an in-memory database that has loaded more is not reused, as only closing it frees memory
CHECKPOINT_ROWS = 5_000_000  # loaded rows are held in memory until a checkpoint, which is slow


class Ladybug(Engine):
    """The embedded engine, on the Ladybug database. It has one database open at a time: in memory, or the file."""

    def __init__(self, store: Path) -> None:
        self._file = store / "graph" / "graph.lbug"
        self._session: tuple[ladybug.Database, ladybug.Connection] | None = None
        self._tables: set[str] = set()
        self._rows = 0  # loaded into the open database so far

    def create(self, *tables: str) -> None:
        if not self._session:
            self._connect(":memory:", compression=False)
        statements = loader_text("ladybug", "schema").split(";")
        for table in tables:
            self._execute(next(text for text in statements if re.search(rf"TABLE `?{table}`?\(", text)), table)
        self._tables |= set(tables)

    def drop(self, *tables: str) -> None:
        self._tables -= set(tables)
        if not self._tables and self._rows > REUSE_ROWS:
            return self.close()
        for table in reversed(tables):
            self._execute(loader_text("ladybug", "drop").format(table=table), table)
        return None

    def load(self, table: str, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        text = loader_text("ladybug", "load").format(table=table, columns=_column_list(table, frame.columns))
        # An empty chunk can end a COPY early, and a frame object that is used twice can crash it.
        loaded = self._copy(text, table, {"frame": frame.to_arrow().combine_chunks()})
        if loaded != frame.height:
            raise GraphresError(f"The embedded graph took {loaded:,} of {frame.height:,} rows into {table}. Run again.")

    def fill(self, table: str, query: str, **params: Param) -> int:
        select = self._query_text(query, params)
        columns = _column_list(table, returned_columns(select))
        text = loader_text("ladybug", "fill").format(table=table, columns=columns, query=select)
        return self._copy(text, query)

    def run(self, query: str, **params: Param) -> int:
        rows: list[Any] = self._execute(self._query_text(query, params), query).get_all()
        return int(rows[0][0] or 0) if rows else 0

    def read(self, query: str, schema: dict[str, Any], **params: Param) -> pl.DataFrame:
        table = self._execute(self._query_text(query, params), query).get_as_arrow(chunk_size=1 << 20)
        return pl.DataFrame(table).select(pl.col(name).cast(dtype) for name, dtype in schema.items())

    def console(self, text: str, max_rows: int, seconds: float) -> tuple[list[str], list[list[Any]]]:
        assert self._session
        connection = self._session[1]
        connection.set_query_timeout(int(seconds * 1000))
        try:
            # Prepared, because the client rewrites plain text that holds "from" and a Python variable's name.
            statement = ladybug.PreparedStatement(connection, text)
            if not statement.is_success():
                raise RuntimeError(statement.get_error_message())
            result = connection.execute(statement)
        except RuntimeError as error:
            raise (TimedOut if "Interrupted" in str(error) else GraphresError)(f"The query failed. {error}") from None
        assert isinstance(result, ladybug.QueryResult)
        return result.get_column_names(), [[_to_python(value) for value in row] for row in result.get_n(max_rows)]

    def publish(self, stamp: Stamp) -> None:
        """Delete the graph file unless it is of this run.

        An earlier run's may hold values that the ledger has dropped.
        """
        if self._file.parent.exists():
            with self._file_lock():
                is_current = self._open_file() == stamp
                self.close()
                if not is_current:
                    self._file.unlink(missing_ok=True)

    def show(self, snapshot: GraphSnapshot) -> None:
        with self._file_lock():
            self._build_file(snapshot)

    def open(self, latest: Callable[[], GraphSnapshot]) -> Stamp | None:
        """Open the graph file, building it first if it is missing or stale. That of a stopped run is left as it is.

        On a full or read-only disk, the graph is built in memory.
        """
        stamp = self._open_file()
        if (stamp and stamp.state != "complete") or stamp == latest().stamp:
            return stamp
        try:
            with self._file_lock():
                snapshot = latest()  # read under the lock, so that `publish` finds whatever it has made stale
                if self._open_file() != snapshot.stamp:
                    self._build_file(snapshot)
                return self._open_file()
        except (OSError, RuntimeError, GraphresError):
            self._connect(":memory:")
            self._load_snapshot(latest())
            return self._stamp()

    def close(self) -> None:
        if self._session:
            (database, connection), self._session, self._tables, self._rows = self._session, None, set(), 0
            connection.close()
            database.close()
            release_freed_memory()

    @contextmanager
    def _file_lock(self) -> Iterator[None]:
        """Hold the lock for replacing the graph file. Delete drafts left by a killed process, or by a failure here."""
        self._file.parent.mkdir(exist_ok=True)
        with filelock.FileLock(self._file.with_name("lock")):
            self._discard_drafts()
            try:
                yield
            except BaseException:
                self.close()
                self._discard_drafts()
                raise

    def _discard_drafts(self) -> None:
        for draft in self._file.parent.glob(f"{files.draft_of(self._file).name}*"):
            draft.unlink()

    def _build_file(self, snapshot: GraphSnapshot) -> None:
        """Load a snapshot into a draft file, then rename it into place."""
        self._connect(files.draft_of(self._file))
        self._load_snapshot(snapshot)
        self.close()
        files.replace(files.draft_of(self._file), self._file)

    def _load_snapshot(self, snapshot: GraphSnapshot) -> None:
        self.create("GraphresRun", *PUBLIC_TABLES)
        unsaved = 0
        for table, rows in snapshot.tables().items():
            self.load(table, frame := rows.collect())
            if (unsaved := unsaved + frame.height) > CHECKPOINT_ROWS:
                unsaved = 0
                self._execute("CHECKPOINT", "checkpoint")
        self._write_stamp(snapshot.stamp)
        self._execute("CHECKPOINT", "checkpoint")

    def _open_file(self) -> Stamp | None:
        """Open the graph file read-only and return its stamp, or None if it is missing or unreadable."""
        if not self._file.exists():
            return None
        try:
            self._connect(self._file, read_only=True, buffer_pool_size=memory_at_hand() // 4)
        except RuntimeError:  # damaged, or from another version of Ladybug: the ledger can build it again
            return None
        return self._stamp()

    def _connect(self, path: Path | str, **options: Any) -> None:
        """Close the open database, if any, and open the one at `path`."""
        self.close()
        # A draft is thrown away after a crash, so it needs a checkpoint only to free memory, and at the end.
        database = ladybug.Database(
            path, max_db_size=MAX_FILE_BYTES, max_num_threads=pl.thread_pool_size(), auto_checkpoint=False, **options
        )
        self._session = database, ladybug.Connection(database)

    def _copy(self, text: str, name: str, frames: dict[str, Any] | None = None) -> int:
        """Run a COPY statement, and return the number of rows that it loaded."""
        rows: list[Any] = self._execute(text, name, frames).get_all()
        copied = int(rows[0][0].split()[0])  # "20 tuples have been copied to the Member table."
        self._rows += copied
        return copied

    def _execute(self, text: str, name: str, frames: dict[str, Any] | None = None) -> ladybug.QueryResult:
        """Run a statement. `name` says what failed, in any error."""
        assert self._session
        try:
            result = self._session[1].execute(text, frames)
        except RuntimeError as error:
            raise GraphresError(f"The embedded graph failed in {name}: {error}") from error
        assert isinstance(result, ladybug.QueryResult)
        return result

    def _query_text(self, query: str, params: dict[str, Param]) -> str:
        """Return a step's query with its parameters written in as literals. Only numbers and single words are allowed.

        They are not bound, because repeating a COPY that has parameters crashes Ladybug, and because it gives an
        integer parameter the narrowest type, so that sums overflow.
        """

        def literal(found: re.Match[str]) -> str:
            value = params[found[1]]
            if isinstance(value, str):
                assert value.isidentifier()
                return f"'{value}'"
            return str(value).lower()

        return re.sub(r"\$(\w+)", literal, query_text("ladybug", query, self.replaced))


def _column_list(table: str, columns: Sequence[str]) -> str:
    """Return the "(a, b)" of a COPY statement, which leaves out an edge's two ends."""
    properties = columns[2:] if TABLES[table] else columns
    return f"({', '.join(properties)})" if properties else ""


def _to_python(value: Any) -> Any:
    """Convert a query's value to plain lists and dicts.

    A vertex or an edge becomes its properties and `_label`. For drawing, a vertex also has `_id`, and an edge `_src`
    and `_dst`.
    """
    if isinstance(value, list):
        return [_to_python(item) for item in value]
    if not isinstance(value, dict):
        return value
    plain = {}
    for key, item in value.items():
        if key in ("_ID", "_SRC", "_DST") and "_LABEL" in value:
            if key != "_ID" or "_SRC" not in value:
                plain[key.lower()] = f"{item['table']}:{item['offset']}"
        elif item is not None or "_LABEL" not in value:
            plain[key.lower() if key in ("_LABEL", "_NODES", "_RELS") else key] = _to_python(item)
    return plain
