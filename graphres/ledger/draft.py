"""Writes the next version of the tables, and only what has changed in them."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from graphres.core import files
from graphres.core.frames import differing, without_keys
from graphres.ledger.ledger import Ledger
from graphres.ledger.tables import GONE, Tables
from graphres.model.keys import is_in_partition
from graphres.model.manifest import Layout, Part
from graphres.model.matching import Model
from graphres.model.schema import Table

MAX_PARTS = 8  # beyond this, the parts after the first are merged into one
MAX_OVERLAY = 0.25  # beyond this share of the first part's rows, a partition is written afresh


@dataclass
class Draft(Tables):
    """The tables as they will be.

    Files are written at once, so that frames need not be held. None counts until a manifest that names it is
    committed; if that never happens, it is swept away.
    """

    run: int  # the number of the run that they are for

    @classmethod
    def of(cls, ledger: Ledger, run: int) -> "Draft":
        """Start from a ledger's tables, to write those of the run with this number."""
        (ledger.path / "tables").mkdir(exist_ok=True)
        return cls(ledger.path, dict(ledger.layouts), run)

    def put(self, table: Table, frame: pl.DataFrame) -> None:
        """Give a table that has a key its whole new content."""
        frame, old = _conformed(table, frame.lazy()).collect(), self.scan(table)
        if frame.schema == old.collect_schema():
            self.patch(table, *differing(frame, old.collect(), table.key))
        else:
            self.replace(table, frame.lazy())

    def hold(self, table: Table, frame: pl.DataFrame) -> None:
        """Keep in memory what is known to be a table's content, so that it is not read back."""
        self._memos[table.name] = frame

    def patch(self, table: Table, rows: pl.DataFrame, gone: pl.DataFrame | None = None) -> None:
        """Add or replace `rows` in a table that has a key, and delete the keys in `gone` that are not among them."""
        rows = _conformed(table, rows.lazy()).collect()
        gone = rows.clear() if gone is None or gone.is_empty() else gone.select(table.key).join(rows, table.key, "anti")

        def patched(parts: list[Part], is_own: pl.Expr) -> list[Part]:
            own = rows.filter(is_own)
            if not parts:
                return self._afresh(table, own.lazy())
            marked = own.with_columns(**{GONE: False}), gone.filter(is_own).with_columns(**{GONE: True})
            change = pl.concat(marked, how="diagonal")
            if change.is_empty():
                return parts
            if sum(part.rows for part in parts[1:]) + change.height > MAX_OVERLAY * parts[0].rows:
                kept = without_keys(self.scan_partitions(table, [parts]), change.select(table.key))
                return self._afresh(table, pl.concat([kept, own.lazy()]))
            if len(parts) >= MAX_PARTS:
                change = pl.concat([self.overlay(table, parts[1:]), change]).unique(table.key, keep="last")
                parts = parts[:1]
            return [*parts, self.write_part(table, change.lazy())]

        held = self._memos.get(table.name)
        self._update(table, patched)
        if isinstance(held, pl.DataFrame):
            touched = pl.concat(frame.select(table.key) for frame in (rows, gone))
            self.hold(table, pl.concat([without_keys(held.lazy(), touched).collect(), rows]))

    def append(self, table: Table, rows: pl.DataFrame) -> None:
        """Add rows to a table that only grows. Small parts are merged, so that there are O(log rows) of them."""

        def appended(parts: list[Part], is_own: pl.Expr) -> list[Part]:
            own = _conformed(table, rows.lazy().filter(is_own)).collect()
            if own.is_empty() and parts:
                return parts
            keep, size = len(parts), own.height
            while keep and len(parts) >= MAX_PARTS and parts[keep - 1].rows < 2 * size:
                keep -= 1
                size += parts[keep].rows
            merged = pl.concat([self.scan_parts(parts[keep:]), own.lazy()]) if parts[keep:] else own.lazy()
            return [*parts[:keep], self.write_part(table, merged)]

        self._update(table, appended)

    def replace(self, table: Table, rows: pl.LazyFrame) -> None:
        """Write a table afresh, as a stream."""
        self._update(table, lambda _, is_own: self._afresh(table, rows.filter(is_own)))

    def rewrite(self, table: Table, change: Callable[[pl.LazyFrame], pl.LazyFrame]) -> None:
        """Write each partition afresh with a `change` that moves no row to another, such as a filter."""
        self._update(table, lambda parts, _: self._afresh(table, change(self.scan_partitions(table, [parts]))))

    def compact(self, table: Table) -> None:
        """Write a table afresh if it has later parts, so that none of its files holds a deleted row."""
        if table.key and any(len(parts) > 1 for parts in self.layout(table).partitions):
            self.rewrite(table, lambda rows: rows)

    def has_deletions(self, table: Table) -> bool:
        """Test whether a table's later parts delete a key. Only they are read."""
        later = [part for parts in self.layout(table).partitions for part in parts[1:]]
        return bool(table.key and later and self.scan_parts(later).select(pl.col(GONE).any()).collect().item())

    def drop(self, table: Table) -> None:
        self.layouts.pop(table.name, None)
        self.forget(table)

    def set_layout(self, name: str, layout: Layout) -> None:
        """Make these the files of the named table."""
        if self.layouts.get(name) != layout:
            self.layouts[name] = layout
            self._memos.pop(name, None)

    def write_model(self, model: Model) -> str:
        """Write a matching model to a new file, and return that file's name."""
        name = f"model-{self.run:06}-{secrets.token_hex(4)}.json"
        files.write_text(self.path / name, model.model_dump_json(indent=1))
        return name

    def write_part(self, table: Table, rows: pl.LazyFrame) -> Part:
        """Write rows to a new file, which no layout names yet."""
        name = f"{table.name.partition('/')[0]}-{self.run:06}-{secrets.token_hex(6)}.parquet"
        files.write_parquet(rows, self.path / "tables" / name)
        return Part([name], pl.scan_parquet(self.path / "tables" / name, glob=False).select(pl.len()).collect().item())

    def _afresh(self, table: Table, rows: pl.LazyFrame) -> list[Part]:
        """Write rows as the only part of a partition."""
        rows = _conformed(table, rows)
        return [self.write_part(table, rows.sort(table.order) if table.order else rows)]

    def _update(self, table: Table, change: Callable[[list[Part], pl.Expr], list[Part]]) -> None:
        """Replace each partition's parts by what `change` makes of them, given a test for that partition's rows."""
        layout = self.layout(table)
        key, count = pl.lit(0) if table.partition_key is None else table.partition_key, len(layout.partitions)
        partitions = [change(parts, is_in_partition(key, at, count)) for at, parts in enumerate(layout.partitions)]
        self.set_layout(table.name, replace(layout, partitions=partitions))


def _conformed(table: Table, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Put the table's declared columns first, with their declared types."""
    return rows.select(*(pl.col(name).cast(dtype) for name, dtype in table.columns.items()), pl.exclude(*table.columns))
