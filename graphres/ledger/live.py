"""The last published run, held in memory for a process that answers many questions."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from graphres.core.errors import GraphresError
from graphres.ledger.journal import Journal
from graphres.ledger.ledger import MANIFEST, Ledger
from graphres.model import schema
from graphres.model.graph import ENDS

if TYPE_CHECKING:
    from graphres.core.index import Index

FILE_CHECK_SECONDS = 1  # between two checks of the tables' files. The journal and the secret are checked at each call


class CachedLedger(Ledger):
    """A ledger that reads each table once, and then answers from memory."""

    def scan(self, table: schema.Table) -> pl.LazyFrame:
        return self.table(table).lazy()

    def table(self, table: schema.Table) -> pl.DataFrame:
        return self.memo(table.name, lambda: self.scan_slice(table, 0, 1).collect().rechunk())

    def find(self, table: schema.Table, column: str, values: Iterable[object]) -> pl.DataFrame:
        return self._found(table, [column], values)

    def edges_at(self, table: schema.Table, vids: Iterable[int]) -> pl.DataFrame:
        return self._found(table, ENDS, vids)

    def index(self, table: schema.Table, column: str) -> "Index":
        """Return the index of a column's hashes, which is built on first use."""
        from graphres.core.index import Index  # with NumPy, which a single lookup does without

        rows = self.table(table)[column]
        return self.memo(f"index of {table.name} by {column}", lambda: Index(rows.hash().set(rows.is_null(), None)))

    def _found(self, table: schema.Table, columns: list[str], values: Iterable[object]) -> pl.DataFrame:
        """Return the rows that have one of these values in any of these columns, in the table's order."""
        rows, wanted = self.table(table), {*values} - {None}
        if rows.is_empty() or not wanted:
            return rows.clear()
        hashes = pl.Series(list(wanted), dtype=table.columns[columns[0]]).hash().to_list()
        indexes = [self.index(table, column) for column in columns]
        places = sorted({place for index in indexes for one in hashes for place in index[one].tolist()})
        cells = zip(*(rows[column].gather(places).to_list() for column in columns), strict=True)
        return rows[[place for place, own in zip(places, cells, strict=True) if wanted.intersection(own)]]


class LedgerFollower:
    """Follows a store from run to run. `prepare` is given each run before anyone else is."""

    def __init__(self, store: Path, prepare: Callable[[CachedLedger], object] = lambda _: None) -> None:
        self._store, self._prepare = store, prepare
        self._lock, self._loader = threading.Lock(), ThreadPoolExecutor(1)
        self._journal, self._files_checked = Journal(store), 0.0
        self._seen: object = None
        self._next: Future[CachedLedger] | None = None
        self._last: CachedLedger | None = None

    def current(self, patience: float | None = None) -> CachedLedger:
        """Return the last published run; or the one before it, if the last takes over `patience` seconds to prepare.

        Raise if a part of the store is damaged.
        """
        while True:
            version = self._manifest_version()
            try:
                return self._current(version, patience)
            except GraphresError:
                if version == self._manifest_version():  # or else a commit has replaced the files meanwhile
                    raise

    def _current(self, version: object, patience: float | None) -> CachedLedger:
        with self._lock:
            seen = version, self._last_erasure()
            if not self._next or seen != self._seen or (self._next.done() and self._next.exception()):
                self._seen, self._next = seen, self._loader.submit(self._load)
            loading = self._next
        with suppress(TimeoutError):
            self._last = ledger = loading.result(patience if self._last else None)
            if time.monotonic() > self._files_checked + FILE_CHECK_SECONDS:
                ledger.check_files(ledger.manifest.own_files)
                self._files_checked = time.monotonic()
        assert self._last
        with self._lock:
            self._last.check_secret_and(self._journal)
        return self._last

    def _manifest_version(self) -> object:
        file = self._store / MANIFEST
        status = file.stat() if file.exists() else None
        return status and (status.st_ino, status.st_mtime_ns)

    def _last_erasure(self) -> int | None:
        """Return the position of the last erasure; or None if the journal cannot be read, which loading explains."""
        with suppress(OSError):
            return self._journal.last_erasure()
        return None

    def _load(self) -> CachedLedger:
        ledger = CachedLedger.published(self._store)
        self._prepare(ledger)
        return ledger
