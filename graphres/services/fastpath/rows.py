"""Checks a row that is given to FastPath, and puts it in the form that it would have had in a source's file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from graphres.config import Config, LinksSource, RecordsSource
from graphres.config.values import folded
from graphres.core.errors import Gone, GraphresError, suggestion
from graphres.core.scalar import trimmed
from graphres.model.journal import Key
from graphres.model.schema import stored
from graphres.normalise.address_parts import (
    addresses_in,
    is_address,
    is_part_alone,
    named_columns,
    row_with_whole_addresses,
)
from graphres.normalise.cells import listed
from graphres.normalise.identifiers import MAX_ID_CHARS, normalise_cell, without_items
from graphres.normalise.times import UnclearOrder, parse_times
from graphres.sources.erased import Erased
from graphres.sources.nested import flattened
from graphres.sources.rows import identifier_columns

MAX_VALUE_CHARS = 10_000


class Identifier(NamedTuple):
    """A valid identifier in a row."""

    column: str  # as `stored` names it; of an address, the street's
    text: str  # its item of that cell as it is written, or the whole address
    key: Key


@dataclass(frozen=True)
class InputRow:
    """A record or sighting, checked and trimmed, with its identifiers normalised."""

    values: dict[str, str] | None  # by `stored` column, without blanks; None deletes a record
    identifiers: list[Identifier]  # those that link
    id: str | None = None
    time: str | None = None

    @property
    def keys(self) -> list[Key]:
        """The keys of its distinct identifiers."""
        return list(dict.fromkeys(one.key for one in self.identifiers))

    def without_erased(self, erased: Erased, config: Config, *, is_known: bool) -> "InputRow":
        """Return the row without erased identifiers, or raise Gone if a run would drop the whole row.

        A record that `is_known` belongs to someone who was not erased, so it is always kept.
        """
        found = {one: erased.sharing_as_written(config, one.key, one.text) for one in self.identifiers}
        own = [one.key[0] for one, shared in found.items() if shared is False]
        if not is_known and any(self.id is None or config.types[kind].strength == "strong" for kind in own):
            raise Gone("This row has an identifier of someone who was erased. Nothing was stored.")
        values = without_identifiers(config, self.values or {}, [one for one in found if found[one] is not None])
        return InputRow(values, [one for one in found if found[one] is None], self.id, self.time)


def record_row(config: Config, source: RecordsSource, columns: list[str], given: Mapping[str, Any]) -> InputRow:
    """Check a record. `columns` are those of the source's snapshot; any other is an error, as no run would keep it."""
    values = _values(given, [source.id, *columns], strict=True)
    record_id = values.get(stored(source.id))
    if len(record_id or "") > MAX_ID_CHARS:
        raise GraphresError(f'The ID ("{source.id}") is over {MAX_ID_CHARS:,} characters long.')
    if source.id not in columns:
        values.pop(stored(source.id), None)
    return InputRow(values, identifiers_in(config, source.identifiers, values), record_id, _time(source, values))


def sighting_row(config: Config, source: LinksSource, given: Mapping[str, Any]) -> InputRow:
    """Check a sighting. As in a file, columns that the source does not name are dropped. With no time, it is now."""
    others = source.consent.column if source.consent else None, source.time
    kept = [*source.identifiers, *filter(None, others)]
    parts = identifier_columns(config, source.identifiers, [*map(stored, flattened(given))])
    columns = [*(column[1:] for column in parts), *named_columns(config, source.identifiers), *kept]
    named = {folded(column): column for column in columns}  # the settings' spelling outranks the row's
    values = _values(given, [*named.values(), *kept], strict=False)
    values = row_with_whole_addresses(config, source.identifiers, values)
    values = {column: cell for column, cell in values.items() if column[1:] in kept}
    if not any(stored(column) in values for column in source.identifiers):
        raise GraphresError(f"The row has none of the source's identifiers: {', '.join(source.identifiers)}.")
    time = source.time and (_time(source, values) or datetime.now(UTC).replace(tzinfo=None).isoformat())
    values.pop(stored(source.time or ""), None)
    return InputRow(values, identifiers_in(config, source.identifiers, values), time=time)


def identifiers_in(config: Config, columns: Mapping[str, str], values: Mapping[str, str]) -> list[Identifier]:
    """Return the valid identifiers among a row's values."""
    cells = row_with_whole_addresses(config, columns, values)
    streets = {address.key: address.street for address in addresses_in(config, columns, values)}
    return [
        Identifier(stored(streets.get(column, column)), text, (kind, value))
        for column, kind in columns.items()
        if stored(column) in cells and not is_part_alone(config, column, kind)
        for text, value in normalise_cell(cells[stored(column)], kind, config.types[kind], config.region).items()
    ]


def without_identifiers(config: Config, values: Mapping[str, str], unwanted: list[Identifier]) -> dict[str, str]:
    """Return a row's values with these identifiers taken out of their cells."""
    cells: dict[str, str | None] = dict(values)
    for column, kind in {one.column: one.key[0] for one in unwanted}.items():
        items = {one.text for one in unwanted if one.column == column}
        is_whole_cell = is_address(config, kind) and listed(values[column]) is None  # with parts from others
        cells[column] = None if is_whole_cell else without_items(values[column], items, kind, config.types[kind])
    return {column: cell for column, cell in cells.items() if cell is not None}


def _values(given: Mapping[str, Any], columns: list[str], *, strict: bool) -> dict[str, str]:
    """Return the row's trimmed, non-blank values by `stored` column. If `strict`, an unknown column is an error."""
    spellings = {folded(column): column for column in columns} | {column: column for column in columns}
    values: dict[str, str] = {}
    for key, value in flattened(given).items():
        column, text = spellings.get(key) or spellings.get(folded(key)), trimmed(value or "")
        if column is None and strict:
            known = list(dict.fromkeys(columns))
            raise GraphresError(
                f'The source has no column "{key[:100]}". It has: {", ".join(known)}.{suggestion(key, known)}'
            )
        if column is not None and text:
            if len(text) > MAX_VALUE_CHARS:
                raise GraphresError(f'The value of "{column}" is over {MAX_VALUE_CHARS:,} characters long.')
            if values.setdefault(stored(column), text) != text:
                raise GraphresError(f'The row gives "{column}" twice, in two spellings. Give it once.')
    return values


def _time(source: RecordsSource | LinksSource, values: dict[str, str]) -> str | None:
    """Return the row's time in UTC, or None if it has none. An unclear time is an error."""
    text = values.get(stored(source.time)) if source.time else None
    if text is None:
        return None
    try:
        times = parse_times(pl.Series([text]), source.date_order)
        time = times.filter(times.dt.year().is_between(1, 9999)).first()
    except UnclearOrder:
        time = None
    if time is None:
        raise GraphresError(f'"{text[:40]}" in "{source.time}" is not a clear time. Write it as 2026-01-31T09:30:00Z.')
    return str(time)
