"""A `records` source: one row for each record ID."""

from pathlib import Path

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.config.values import folded
from graphres.errors import GraphresError
from graphres.frames import all_distinct
from graphres.graph.model import TIME
from graphres.normalise.identifiers import MAX_ID_CHARS
from graphres.read import consent
from graphres.read.delimited import LINE
from graphres.read.rows import Remarks, Rows, identifier_rows, read_times, stored, stored_column
from graphres.read.table import Table, read_table

RECORDS = pl.Schema({"id": pl.String(), "time": TIME})  # then the user's columns
_FILE = "\0file"


def read_records(config: Config, name: str, source: RecordsSource, paths: list[Path], remarks: Remarks) -> pl.DataFrame:
    """The snapshot, as `id`, `time` and a `stored` column for each of the files' other columns."""
    named = (
        {source.id: "id"}
        | dict.fromkeys(source.identifiers, "identifiers")
        | dict.fromkeys(source.fields or {}, "fields")
    )
    named |= {column: key for key in ("time", "consent") if (column := getattr(source, key))}
    named |= dict.fromkeys(source.references, "references")
    tables = [table for path in paths if (table := read_table(path, list(named), source.reader, source.rows)).columns]
    remarks.notices += [notice for table in tables for notice in table.notices]
    spelling = {folded(column): column for column in named}  # files may differ in the case of their headers
    frames = [pl.DataFrame(schema={**RECORDS, _FILE: pl.Int64, LINE: pl.Int64})]
    for number, table in enumerate(tables):
        names = {table.column(column, config.place(name, key)): column for column, key in named.items()}
        for column in table.columns:
            if column not in names:
                usual = spelling.setdefault(folded(column), column)
                names[column] = column if usual in names.values() else usual
        frame = table.frame.rename({column: stored(usual) for column, usual in names.items()})
        frame = frame.with_columns(pl.lit(number, pl.Int64).alias(_FILE), id=frame[stored(source.id)])
        if source.time:
            column = table.column(source.time, "")
            frame = frame.with_columns(time=read_times(table, column, source.date_order, config.place(name, "time")))
        _check_ids(table, frame, source.id)
        frames.append(frame)
    frames.append(pl.DataFrame(schema={stored(column): pl.String for column in named}))
    records = _distinct(pl.concat(frames, how="diagonal"), tables).drop(_FILE, LINE)
    is_also_named = source.id in source.identifiers or source.id in (source.fields or {})
    return records if is_also_named else records.drop(stored(source.id))


def record_rows(config: Config, name: str, source: RecordsSource, records: pl.LazyFrame, remarks: Remarks) -> Rows:
    """Each record with its identifiers. These links have no time: they hold as long as the snapshot says so."""
    if source.time:
        bad = records.filter(pl.col("time").is_null()).select(value=stored_column(source.time)).drop_nulls()
        remarks.reject(name, source.time, bad.with_columns(reason=pl.lit("not a time"), count=1).collect())
    never = pl.lit(None, TIME)
    said = {}
    if source.consent:
        consent.reject_unclear(
            remarks, name, source.consent, records.select(value=stored_column(source.consent), count=1)
        )
        answer, always = consent.answer_in(stored_column(source.consent)), pl.lit(0, TIME)
        said = dict(zip(consent.TIMES, (pl.when(answer).then(always), pl.when(~answer).then(always)), strict=True))
    frame = records.select("id", *map(stored_column, source.identifiers), **said)
    frame = frame.with_columns(count=pl.lit(1, pl.Int64), first_seen=never, last_seen=never)
    rows = identifier_rows(config, name, frame.collect(), source.identifiers, remarks)
    return Rows(rows.frame, {"id": name, **rows.sources})


def _check_ids(table: Table, frame: pl.DataFrame, column: str) -> None:
    faulty = frame.filter(pl.col("id").is_null() | (pl.col("id").str.len_chars() > MAX_ID_CHARS))
    if not faulty.is_empty():
        fault = "is blank" if faulty["id"][0] is None else f"is over {MAX_ID_CHARS:,} characters long"
        raise GraphresError(
            f'{table.at(faulty[LINE][0])}: the ID (column "{column}") {fault}. Give the row an ID, or remove it.'
        )


def _distinct(records: pl.DataFrame, tables: list[Table]) -> pl.DataFrame:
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
