"""Reads tables from their files."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Self, TypeVar, cast

import polars as pl

from graphres.core.errors import GraphresError
from graphres.core.frames import without_keys
from graphres.ledger.damage import check_whole
from graphres.ledger.migrate import upgrade_rows
from graphres.model.manifest import FORMAT, Layout, Part
from graphres.model.schema import Table

GONE = "_gone"  # a column of the parts after the first: this row's key was deleted

T = TypeVar("T")


@dataclass
class Tables:
    """The tables of a store at one moment, or one partition of them.

    A partition of a table is its first part, with the rows of later parts added or, where the table has a key, laid
    over it. A table that has no files is empty.
    """

    path: Path  # of the store
    layouts: dict[str, Layout]
    _memos: dict[str, object] = field(default_factory=dict, init=False)
    _locks: dict[str, threading.Lock] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_memos": {}, "_locks": {}}

    def partition(self, number: int, count: int) -> Self:
        """Return one partition of each table that is laid out in `count`. It reads only that partition's files."""
        if count == 1:
            return self
        view = copy(self)  # which holds no table in memory
        view.layouts = {
            name: replace(layout, partitions=[layout.partitions[number]])
            for name, layout in self.layouts.items()
            if len(layout.partitions) == count
        }
        return view

    def layout(self, table: Table) -> Layout:
        return self.layouts.get(table.name) or Layout(partitioned_by=table.partitioned_by)

    def scan(self, table: Table) -> pl.LazyFrame:
        """Return a table's rows lazily: from memory if `table` has read them, or else from its files."""
        held = self._memos.get(table.name)
        return held.lazy() if isinstance(held, pl.DataFrame) else self.scan_slice(table, 0, 1)

    def table(self, table: Table) -> pl.DataFrame:
        """Return a table's rows, and keep them in memory until `forget`."""
        return self.memo(table.name, lambda: self.scan_slice(table, 0, 1).collect())

    def scan_slice(self, table: Table, number: int, count: int) -> pl.LazyFrame:
        """Return one of `count` slices of a table's rows, with no regard to keys. It costs only that much to read."""
        return self.scan_partitions(table, self.layout(table).partitions, number, count)

    def scan_partitions(
        self, table: Table, partitions: list[list[Part]], number: int = 0, count: int = 1
    ) -> pl.LazyFrame:
        """Return the rows that these partitions' parts add up to, or one of `count` slices of them."""
        bases = [part for parts in partitions for part in (parts[:1] if table.key else parts)]
        later = [part for parts in partitions for part in parts[1:] if table.key]
        if not bases:
            return pl.LazyFrame(schema=table.columns)
        rows, size = self.scan_parts(bases), -(-sum(part.rows for part in bases) // count)
        rows = rows.slice(number * size, size) if count > 1 else rows
        if not later:
            return rows
        overlay = self.overlay(table, later)
        rows = without_keys(rows, overlay.select(table.key))
        return pl.concat([rows, overlay.lazy().filter(~pl.col(GONE), number == 0).drop(GONE)])

    def overlay(self, table: Table, parts: list[Part]) -> pl.DataFrame:
        """Return the latest row that these parts have for each key, even if it marks a deletion."""
        return self.scan_parts(parts).collect().unique(table.key, keep="last")

    def scan_parts(self, parts: list[Part]) -> pl.LazyFrame:
        """Return all the rows of these parts, in order."""
        scans = []
        for written_in, group in groupby(parts, lambda part: part.format):
            paths = [self.path / "tables" / file for part in group for file in part.files]
            if lost := next((path for path in paths if not path.exists()), None):
                raise GraphresError(f"{lost} is missing. Try again, as a later run may have replaced it.")
            check_whole(paths)
            rows = pl.scan_parquet(paths, glob=False)
            scans.append(rows if written_in == FORMAT else upgrade_rows(rows))
        return pl.concat(scans)

    def own_columns(self, table: Table) -> list[str]:
        """Return the names of the user's own columns in a table. No rows are read."""
        return [name[1:] for name in self.scan_slice(table, 0, 1).collect_schema() if name not in table.columns]

    def count(self, table: Table) -> int:
        """Return the number of a table's rows."""
        return int(self.scan(table).select(pl.len()).collect().item())

    def memo(self, name: str, make: Callable[[], T]) -> T:
        """Return what `make` gives, which is made only once however many threads ask."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._memos:
                self._memos[name] = make()
            return cast(T, self._memos[name])

    def forget(self, table: Table | None = None) -> None:
        """Free the memory that one table holds, or that all do."""
        for name in [table.name] if table else list(self._memos):
            self._memos.pop(name, None)
