"""Rows of members that were seen together, and the values that were left out of them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import polars as pl

from graphres.config import Config, LinksSource
from graphres.core.errors import GraphresError
from graphres.core.frames import among
from graphres.model.schema import REJECTED, stored
from graphres.model.terms import DateOrder
from graphres.normalise.address_parts import (
    addresses_in,
    is_address,
    is_part_alone,
    named_columns,
    with_whole_addresses,
)
from graphres.normalise.identifiers import normalise
from graphres.normalise.placeholders import is_placeholder
from graphres.normalise.times import UnclearOrder, parse_times, unknown_zones
from graphres.sources.delimited import LINE
from graphres.sources.table import FileTable

SPREAD = "spread"  # a column of `MemberRows`


@dataclass(frozen=True)
class MemberRows:
    """A source's rows, with the normalised ID of a member in each of some columns.

    A row with several identifiers in a cell is spread over several rows here, which share a number in SPREAD.
    """

    frame: pl.DataFrame  # count, first_seen, last_seen, SPREAD, and the columns in `sources`
    sources: dict[str, str]  # each column of member IDs, with the source or identifier type of those members


@dataclass
class Remarks:
    """Collects the values that were left out, with the reason for each."""

    _rejected: list[pl.DataFrame] = field(default_factory=list)

    def reject(self, source: str, column: str, values: pl.DataFrame) -> None:
        """Report (value, reason, count) rows as left out."""
        totals = values.group_by(pl.col("value").str.slice(0, 200)).agg(pl.col("reason").min(), pl.col("count").sum())
        rows = totals.with_columns(source=pl.lit(source), column=pl.lit(column))
        self._rejected.append(rows.select(pl.col(name).cast(dtype) for name, dtype in REJECTED.columns.items()))

    def reject_all(self, rows: pl.DataFrame) -> None:
        """Report rows as left out that also have their `source` and `column`."""
        for (source, column), values in rows.group_by("source", "column"):
            self.reject(str(source), str(column), values)

    @property
    def rejected(self) -> pl.DataFrame:
        """The rows of the `rejected` table. Of two reports of one value, the first counts."""
        return pl.concat([pl.DataFrame(schema=REJECTED.columns), *self._rejected]).unique(REJECTED.key, keep="first")


def identifier_rows(
    config: Config, name: str, frame: pl.DataFrame, identifiers: dict[str, str], remarks: Remarks
) -> MemberRows:
    """Normalise the identifiers in a frame that has `count`, the times, and the `identifier_columns`."""
    others = {*identifier_columns(config, identifiers, frame.columns)} - {*map(stored, identifiers)}
    frame = with_whole_addresses(config, identifiers, frame).drop(others)
    of_row = [name for name in frame.columns if name not in ("id", *map(stored, identifiers))]
    frame, further = frame.with_row_index(SPREAD), []
    for column, type_name in identifiers.items():
        cell, rows = stored(column), frame.height
        found = normalise(frame[cell], type_name, config.types[type_name], config.region)
        if is_part_alone(config, column, type_name):
            found = found.with_columns(value=pl.lit(None, pl.String), reason=pl.lit("only a part of an address"))
        frame = frame.join(found, left_on=cell, right_on="cell", how="left")
        rejected = frame.filter(pl.col("reason").is_not_null()).select("reason", "count", value="raw")
        remarks.reject(name, column, rejected)
        frame = frame.drop(cell, "raw", "reason").rename({"value": cell})
        if frame.height > rows:
            is_first = frame[SPREAD].is_first_distinct()
            further.append(frame.filter(~is_first).select(SPREAD, cell, *of_row).drop_nulls(cell))
            frame = frame.filter(is_first)
    spread = pl.concat([frame.clear(), *further], how="diagonal")
    number = pl.when(among(SPREAD, spread[SPREAD])).then(SPREAD)
    frame = pl.concat([frame.with_columns(number), spread])
    return MemberRows(frame, {stored(column): type_name for column, type_name in identifiers.items()})


def identifier_columns(config: Config, identifiers: dict[str, str], columns: Collection[str]) -> list[str]:
    """Return those of some `stored` columns that identifiers are made of."""
    parts = [column for address in addresses_in(config, identifiers, columns) for column in address.columns]
    return [column for column in dict.fromkeys(map(stored, [*identifiers, *parts])) if column in columns]


def table_with_whole_addresses(config: Config, name: str, table: FileTable) -> FileTable:
    """Put each address of a file of sightings in one column, as the store keeps no column that is not named."""
    identifiers = config.of_kind(LinksSource)[name].identifiers
    if not any(is_address(config, kind) for kind in identifiers.values()):
        return table
    names = {column: column for column in table.columns}
    names |= {found: column for column in named_columns(config, identifiers) if (found := table.find(column))}
    rows = table.frame.drop(LINE).rename({column: stored(usual) for column, usual in names.items()})
    wholes, frame = with_whole_addresses(config, identifiers, rows), table.frame
    for address in addresses_in(config, identifiers, rows.columns):
        if stored(address.street) in rows:
            for _, column in address.named if table.has_header and address.key != address.street else ():
                table.column(column, config.place(name, "identifiers"))
            keys = identifiers.keys() & {address.key, *address.columns}
            frame = frame.with_columns(wholes[stored(key)].alias(table.find(key) or key) for key in keys)
    return replace(table, frame=frame)


def read_times(table: FileTable, column: str, order: DateOrder | None, named_in: str) -> pl.Series:
    """Read a table's column of times. Stray bad ones are null; a whole class of them is an error."""
    values = table.frame[column]
    try:
        times = parse_times(values, order)
    except UnclearOrder as unclear:
        line = table.frame.filter(values.str.to_lowercase().str.starts_with(str(unclear)))[LINE][0]
        raise GraphresError(
            f'{table.at(line)}: in "{unclear}" (column "{column}") the day or the month could come first, and the '
            f'other dates do not settle it. Add date_order = "dmy" or "mdy" beside {named_in}.'
        ) from None
    if times.null_count() > values.null_count():
        _check_unread_times(table, column, times, named_in)
    return times


def _check_unread_times(table: FileTable, column: str, times: pl.Series, named_in: str) -> None:
    """Raise if no value is a time, if a zone is unknown, or if over a twentieth of the values are in another form."""
    unread = table.frame.select(LINE, value=table.frame[column]).filter(times.is_null()).drop_nulls()
    unread = unread.filter(~is_placeholder(pl.col("value")))
    named = f'column "{column}" (named in {named_in})'
    zones = unread.with_columns(zone=unknown_zones(unread["value"])).drop_nulls()
    if zones.height:
        raise GraphresError(
            f'{table.at(zones[LINE][0])}: the time zone "{zones["zone"][0].upper()[:40]}" in {named} is unknown, or '
            "stands for several. Write an offset such as -06:00, or a region such as America/Chicago, in its place."
        )
    if not times.count() and unread.height > 1:
        raise GraphresError(
            f"{table.at(unread[LINE][0])}: {named} does not hold times. "
            "Name a column of times such as 2026-01-31T09:30:00Z."
        )
    numeric = unread.filter(pl.col("value").str.contains(r"\d"))
    if numeric["value"].n_unique() > 2 and numeric.height * 20 > table.frame[column].count():
        form = numeric["value"].head(1).str.replace_all(r"\d", "9").str.replace_all(r"\p{L}", "a")[0][:40]
        raise GraphresError(
            f"{table.at(numeric[LINE][0])}: {numeric.height:,} values in {named} cannot be read as times. This one has "
            f'the form "{form}". Write them as 2026-01-31T09:30:00Z, or leave them blank.'
        )
