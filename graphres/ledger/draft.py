"""Builds the next run's manifest, writing only what changed."""

import secrets

import polars as pl

from graphres import files
from graphres.frames import differing
from graphres.ledger.ledger import GONE, MANIFEST, Ledger
from graphres.ledger.manifest import Part
from graphres.ledger.schema import Table
from graphres.matching.model import Model

MAX_PARTS = 8  # beyond this, the parts after the first are merged into one
MAX_OVERLAY = 0.25  # beyond this share of the first part's rows, a table is written afresh


class Draft:
    """Tables are staged in memory. Nothing is written before `write`, and nothing counts before `commit`."""

    def __init__(self, base: Ledger) -> None:
        self.base = base
        self.manifest = base.manifest.model_copy(
            deep=True, update={"run": base.manifest.run + 1, "token": secrets.token_hex(8), "sources": {}}
        )
        self._staged: dict[str, tuple[Table, pl.DataFrame]] = {}
        self._model: Model | None = None

    def put(self, table: Table, frame: pl.DataFrame) -> None:
        """Stage a table's whole new content."""
        ours = [pl.col(name).cast(dtype) for name, dtype in table.columns.items()]
        self._staged[table.name] = table, frame.select(*ours, pl.exclude(*table.columns))

    def append(self, table: Table, rows: pl.DataFrame) -> None:
        self.put(table, pl.concat([self.table(table), rows.select(*table.columns)], how="vertical_relaxed"))

    def put_model(self, model: Model) -> None:
        self.manifest.model = f"model-{self.manifest.run:06}-{secrets.token_hex(4)}.json"
        self._model = model

    def drop(self, table: Table) -> None:
        self.manifest.tables.pop(table.name, None)

    def table(self, table: Table) -> pl.DataFrame:
        """A table as it will be once the draft commits."""
        return self._staged[table.name][1] if table.name in self._staged else self.base.table(table)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: frame for name, (_, frame) in self._staged.items()}

    def write(self) -> None:
        (self.base.path / "tables").mkdir(exist_ok=True)
        for table, frame in self._staged.values():
            self.manifest.tables[table.name] = self._parts(table, frame)
        files.sync(self.base.path / "tables")
        if self._model:
            files.write_text(self.base.path / self.manifest.model, self._model.model_dump_json(indent=1))

    def commit(self) -> None:
        files.write_text(self.base.path / MANIFEST, self.manifest.model_dump_json())

    def _parts(self, table: Table, frame: pl.DataFrame) -> list[Part]:
        parts, old = self.manifest.tables.get(table.name), self.base.table(table)
        if not parts or frame.schema != old.schema:
            return [self._part(table, frame)]
        if table.key:
            changed, gone = differing(frame, old, table.key)
            flagged = [
                changed.with_columns(pl.lit(False).alias(GONE)),
                gone.select(*table.key, pl.lit(True).alias(GONE)),
            ]
            rows = pl.concat(flagged, how="diagonal")
            afresh = sum(part.rows for part in parts[1:]) + rows.height > MAX_OVERLAY * parts[0].rows
        else:
            rows, afresh = frame.slice(old.height), not frame.head(old.height).equals(old)
        if afresh and (table.key == [] or not rows.is_empty()):
            return [self._part(table, frame)]
        if rows.is_empty():
            return parts
        if len(parts) < MAX_PARTS:
            return [*parts, self._part(table, rows)]
        if table.key:
            merged = pl.concat([self.base.overlay(table, parts[1:]), rows]).unique(table.key, keep="last")
            return [parts[0], self._part(table, merged)]
        keep = _settled(parts, rows.height)
        return [*parts[:keep], self._part(table, frame.slice(sum(part.rows for part in parts[:keep])))]

    def _part(self, table: Table, frame: pl.DataFrame) -> Part:
        name = f"{table.name.partition('/')[0]}-{self.manifest.run:06}-{secrets.token_hex(4)}.parquet"
        path = self.base.path / "tables" / name
        frame.write_parquet(path, compression_level=1)
        files.sync(path)
        return Part(file=name, rows=frame.height)


def _settled(parts: list[Part], new_rows: int) -> int:
    """How many leading parts of a growing table to leave alone: those at least twice the size of all after them."""
    keep, later = len(parts), new_rows
    while keep and parts[keep - 1].rows < 2 * later:
        keep -= 1
        later += parts[keep].rows
    return keep
