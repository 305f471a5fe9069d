"""A `records` source: one row for each record ID."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.config.values import folded
from graphres.core.errors import GraphresError
from graphres.core.frames import all_distinct
from graphres.model.graph import TIME
from graphres.model.schema import stored, stored_column
from graphres.normalise.address_parts import named_columns
from graphres.normalise.identifiers import MAX_ID_CHARS
from graphres.sources.consent import report_unknown_words
from graphres.sources.delimited import LINE
from graphres.sources.deliveries import Delivery
from graphres.sources.rows import MemberRows, Remarks, identifier_columns, identifier_rows, read_times
from graphres.sources.table import FileTable, table_of

RECORDS = pl.Schema({"id": pl.String(), "time": TIME})  # then the user's columns
_FILE = "\0file"
_PLACED = pl.Schema({**RECORDS, _FILE: pl.Int64(), LINE: pl.Int64()})


@dataclass(frozen=True)
class Snapshot:
    """Reads a source's files, each by itself, and puts them together."""

    config: Config
    name: str
    source: RecordsSource

    @property
    def _named(self) -> dict[str, str]:
        """Each column that the settings name, with the key that does."""
        source = self.source
        named = dict.fromkeys([source.id, *named_columns(self.config, source.identifiers)], "identifiers")
        named |= dict.fromkeys(source.fields or {}, "fields")
        named |= {source.time: "time"} if source.time else {}
        named |= {source.consent.column: "consent"} if source.consent else {}
        return named | dict.fromkeys(source.references, "references") | {source.id: "id"}

    def read(self, file: Delivery, number: int) -> tuple[FileTable, pl.DataFrame]:
        """Return the outline of the numbered file, and its rows: `id`, `time`, their place, and `stored` columns."""
        source = self.source
        table = file.read(source, list(self._named))
        if not table.columns:
            return table.outline, pl.DataFrame(schema=_PLACED)
        names = {column: column for column in table.columns} | {
            table.column(column, self.config.place(self.name, key)): column
            for column, key in self._named.items()
            if table.has_header or key == "id" or table.find(column)
        }
        frame = table.frame.rename({column: stored(usual) for column, usual in names.items()})
        frame = frame.with_columns(pl.lit(number, pl.Int64).alias(_FILE), id=frame[stored(source.id)])
        if source.time and (column := table.find(source.time)):
            with file.unchanged() if file.span else nullcontext():
                frame = frame.with_columns(time=self._times(table, column, is_whole=not file.span))
        _check_ids(table, frame, source.id)
        return table.outline, frame

    def _times(self, table: FileTable, column: str, *, is_whole: bool) -> pl.Series:
        """Read a column of times. Unless they start with the year, it takes the file's whole column to settle them."""
        order, named_in = self.source.date_order, self.config.place(self.name, "time")
        if is_whole or table.frame[column].str.contains(r"^\d{4}-\d\d-\d\d").all():
            return read_times(table, column, order, named_in)
        file = pl.scan_parquet(table.path, glob=False)
        holders = [name for name in file.collect_schema() if column.startswith(name.strip())]
        whole = table_of(str(table.path), file.select(pl.selectors.by_name(holders)).collect())
        times = whole.frame.select(LINE, time=read_times(whole, column, order, named_in))
        return table.frame.select(LINE).join(times, on=LINE, how="left", maintain_order="left")["time"]

    def check(self, outlines: list[FileTable], known: Collection[str]) -> None:
        """Raise if a named column is in no file, and not among those `known` from earlier runs.

        A feed may leave a key out today, so it is enough that a file has the key's parent.
        """
        tables = [table for table in outlines if table.columns]
        for column, key in self._named.items():
            names = column, column.rpartition(".")[0]
            if tables and stored(column) not in known and not any(one.find(name) for one in tables for name in names):
                tables[-1].column(column, self.config.place(self.name, key))

    def join(self, frames: list[pl.DataFrame], outlines: list[FileTable]) -> pl.DataFrame:
        """Put the files' rows together, one for each ID. Where their headers differ in case, the first counts."""
        source, named = self.source, list(map(stored, self._named))
        spelling, renamed = {folded(column): column for column in named}, []
        for frame in frames:
            names = {column: column for column in frame.columns if column in named or column in _PLACED}
            for column in frame.columns:
                if column not in names:
                    usual = spelling.setdefault(folded(column), column)
                    names[column] = column if usual in names.values() else usual
            renamed.append(frame.rename(names))
        ends = pl.DataFrame(schema=_PLACED), pl.DataFrame(schema=dict.fromkeys(named, pl.String))
        records = _distinct(pl.concat([ends[0], *renamed, ends[1]], how="diagonal"), outlines).drop(_FILE, LINE)
        is_also_named = source.id in source.identifiers or source.id in (source.fields or {})
        return records if is_also_named else records.drop(stored(source.id))


def record_rows(
    config: Config, name: str, source: RecordsSource, records: pl.LazyFrame, remarks: Remarks
) -> MemberRows:
    """Return each record with its identifiers. These links have no time: they hold while the snapshot has them."""
    if source.time:
        bad = records.filter(pl.col("time").is_null()).select(value=stored_column(source.time)).drop_nulls()
        remarks.reject(name, source.time, bad.with_columns(reason=pl.lit("not a time"), count=1).collect())
    if source.consent:
        answers = records.select(value=stored_column(source.consent.column), count=1)
        report_unknown_words(remarks, name, source.consent, answers)
    never = pl.lit(None, TIME)
    columns = identifier_columns(config, source.identifiers, records.collect_schema().names())
    frame = records.select("id", *map(pl.selectors.by_name, columns))
    frame = frame.with_columns(count=pl.lit(1, pl.Int64), first_seen=never, last_seen=never)
    rows = identifier_rows(config, name, frame.collect(), source.identifiers, remarks)
    return MemberRows(rows.frame, {"id": name, **rows.sources})


def _check_ids(table: FileTable, frame: pl.DataFrame, column: str) -> None:
    """Raise if an ID is blank or too long."""
    faulty = frame.filter(pl.col("id").is_null() | (pl.col("id").str.len_chars() > MAX_ID_CHARS))
    if not faulty.is_empty():
        fault = "is blank" if faulty["id"][0] is None else f"is over {MAX_ID_CHARS:,} characters long"
        raise GraphresError(
            f'{table.at(faulty[LINE][0])}: the ID (column "{column}") {fault}. Give the row an ID, or remove it.'
        )


def _distinct(records: pl.DataFrame, tables: list[FileTable]) -> pl.DataFrame:
    """Drop rows that are repeated exactly. Raise if two different rows have one ID."""
    if all_distinct(records["id"]):
        return records
    records = records.unique(pl.exclude(_FILE, LINE), keep="first", maintain_order=True)
    repeated = records.filter(pl.col("id").is_duplicated())
    if not repeated.is_empty():
        rows = repeated.filter(id=repeated["id"][0]).head(2)
        first, second = (tables[file].at(line) for file, line in rows.select(_FILE, LINE).iter_rows())
        raise GraphresError(
            f'The ID "{rows["id"][0]}" is on two different rows: {first} and {second}. '
            "Remove one of them, or give it an ID of its own."
        )
    return records
