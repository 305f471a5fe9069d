"""Makes one address identifier of several columns, such as a street, a flat and a town.

A column's place in an address follows from its own header and the source's `identifiers`, and never from which other
columns there are. So a row without its blank cells, as FastPath has it, gives the same address as its file does.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import Literal

import polars as pl

from graphres.config import Config
from graphres.core.scalar import NULL, EagerValues, SingleValue, change_where, where
from graphres.model.schema import stored
from graphres.normalise.addresses import abbreviated
from graphres.normalise.headers import header_words
from graphres.normalise.languages import any_listed, any_of, table_as_written
from graphres.normalise.placeholders import is_filler_in_any_language, is_placeholder
from graphres.normalise.spreadsheets import unguarded
from graphres.normalise.text import as_words, words
from graphres.normalise.word_lists import word_lists

PLUS = " + "  # between the columns of an address in `identifiers`

# A `line` is the second or third of a street address, and a `number` is headed just that. A `place` is a state or such.
Role = Literal["street", "house_number", "number", "line", "unit", "town", "postcode", "place"]
Part = tuple[Role, str]  # and its column
_HINTED: tuple[Role, ...] = ("town", "postcode", "unit", "house_number", "place")  # the first found in a header counts
_LOCATING: tuple[Role, ...] = ("town", "postcode")
_WORDS = word_lists("addresses")["headers"]


@dataclass(frozen=True)
class Address:
    """The columns that make one address identifier."""

    key: str  # in `identifiers`: the street's column, or several columns with PLUS between them
    type: str
    street: str
    named: tuple[Part, ...]  # the other columns that `identifiers` names
    found: tuple[Part, ...]  # and those that their headers show to complete it, the likeliest first
    is_number_first: bool

    @property
    def columns(self) -> list[str]:
        return [self.street, *(column for _, column in (*self.named, *self.found))]

    def in_rows(self, rows: pl.DataFrame) -> pl.Series:
        """Return each row's whole address, as one cell would have it. The rows have `stored` columns."""
        cells = {column: rows[stored(column)] for column in self.columns if stored(column) in rows}
        return self._whole(cells, pl.repeat(None, rows.height, dtype=pl.String, eager=True)).alias(stored(self.key))

    def in_row(self, values: Mapping[str, str]) -> str | None:
        """Return what `in_rows` does, for one row."""
        cells = {column: SingleValue(values[stored(column)]) for column in self.columns if stored(column) in values}
        whole: str | None = self._whole(cells, NULL).value
        return whole

    def _whole(self, cells: Mapping[str, EagerValues], blank: EagerValues) -> EagerValues:
        """Put the cells together, but for parts that the street's own has. Without a real street, nothing is added."""
        street = cells.get(self.street, blank)
        if cells.keys() <= {self.street}:
            return street

        parts = (*self.named, *self.found)
        bare_number = where(~street.str.contains("[0-9]"), _first(_texts(cells, parts, "number"), blank))
        whole = _with_number(street, _first(_texts(cells, parts, "house_number"), bare_number), self.is_number_first)
        for line in _texts(cells, parts, "line"):
            whole = _after_street(whole, line)
        for unit in _texts(cells, parts, "unit"):
            whole = _with_unit(whole, unit)
        for place in self._places(cells, blank):
            whole = _with_place(whole, place)
        return where(_is_blank(street) | street.str.starts_with("["), street, whole)

    def _places(self, cells: Mapping[str, EagerValues], blank: EagerValues) -> list[EagerValues]:
        """Return the town, the state and the postcode. Towns share names, so a town alone does not suffice.

        A state that `identifiers` does not name counts only in a row with no postcode, which would imply it.
        """
        town, postcode = (_first(_texts(cells, (*self.named, *self.found), role), blank) for role in _LOCATING)
        state = where(postcode.is_null(), _first(_texts(cells, self.found, "place"), blank))
        places = [town]
        places += _texts(cells, self.named, "town", "place")
        places += [state, _usual_postcode(postcode)]
        return places


def addresses_in(config: Config, identifiers: Mapping[str, str], columns: Collection[str]) -> tuple[Address, ...]:
    """Return the addresses that a source's `identifiers` make of rows with these `stored` columns."""
    keys = tuple((key, kind) for key, kind in identifiers.items() if is_address(config, kind))
    others = (column[1:] for column in columns if column.startswith(stored("")) and column[1:] not in identifiers)
    whole = frozenset(key for key, _ in keys if PLUS in key and stored(key) in columns)
    return _addresses(keys, tuple(others), whole, config.region) if keys else ()


def is_address(config: Config, type_name: str) -> bool:
    """Test whether a type of identifier is a postal address: by its name, or by its normaliser's."""
    return "address" in (type_name, config.normalising_only(type_name).normaliser)


def named_columns(config: Config, identifiers: Mapping[str, str]) -> list[str]:
    """Return the columns that `identifiers` names, with those of "street + flat + city" one by one."""
    return [one for key, kind in identifiers.items() for one in (_split(key) if is_address(config, kind) else [key])]


def is_street(column: str) -> bool:
    """Test whether a column that is given an address type may hold a street, and not just a flat, town or postcode."""
    return _role_of_named(column) == "street"


def is_part_alone(config: Config, key: str, type_name: str) -> bool:
    """Test for a key of `identifiers` that names a town, postcode or flat, and no street. That is never an address."""
    return is_address(config, type_name) and not any(map(is_street, _split(key)))


def with_whole_addresses(config: Config, identifiers: Mapping[str, str], rows: pl.DataFrame) -> pl.DataFrame:
    """Put each whole address in the column of its key in `identifiers`, and blank the keys that are only its parts."""
    addresses = addresses_in(config, identifiers, rows.columns)
    wholes = {stored(one.key): one.in_rows(rows) for one in addresses}
    return rows.with_columns(**dict.fromkeys(_mere_parts(addresses, identifiers), pl.lit(None, pl.String)) | wholes)


def row_with_whole_addresses(
    config: Config, identifiers: Mapping[str, str], values: Mapping[str, str]
) -> dict[str, str]:
    """Return what `with_whole_addresses` does, for one row that has no blank cells."""
    addresses = addresses_in(config, identifiers, values)
    parts = dict.fromkeys(_mere_parts(addresses, identifiers))
    cells = {**values, **parts, **{stored(one.key): one.in_row(values) for one in addresses}}
    return {column: cell for column, cell in cells.items() if cell is not None}


def address_cells(
    config: Config, identifiers: Mapping[str, str], rows: pl.LazyFrame
) -> Iterator[tuple[pl.Series, str]]:
    """Yield the whole addresses in these rows, for each that is made of several columns, with its type."""
    columns = rows.collect_schema().names()
    for address in addresses_in(config, identifiers, columns):
        if len(address.columns) > 1:
            parts = pl.selectors.by_name([*map(stored, address.columns)], require_all=False)
            yield address.in_rows(rows.select(parts).collect()), address.type


def _mere_parts(addresses: Iterable[Address], identifiers: Mapping[str, str]) -> list[str]:
    """Return the `stored` columns that `identifiers` gives an address type, and that only complete a street."""
    return [stored(column) for one in addresses for _, column in one.named if identifiers.get(column) == one.type]


def _is_blank(text: EagerValues) -> EagerValues:
    return is_placeholder(text) | is_filler_in_any_language(text)


def _texts(cells: Mapping[str, EagerValues], parts: Iterable[Part], *roles: Role) -> list[EagerValues]:
    """Return the cells of the parts that have one of these roles, with fillers blank."""
    texts = [unguarded(cells[column]) for role, column in parts if role in roles and column in cells]
    return [where(~_is_blank(text), text.str.replace(r"^(\d+)\.0$", "$1")) for text in texts]


def _first(texts: list[EagerValues], otherwise: EagerValues) -> EagerValues:
    return reduce(lambda later, text: text.fill_null(later), reversed(texts), otherwise)


def _usual_postcode(text: EagerValues) -> EagerValues:
    """Write "02110-1234" as "02110", and "SW1A1AA" and "1012AB" with their spaces."""
    text = text.str.replace(r"^(\d{5})[- ]?\d{4}$", "$1")
    return text.str.replace(r"(?i)^([a-z]\w{1,3}?)(\d[a-z]\w)$", "$1 $2").str.replace(
        r"(?i)^(\d{4})([a-z]{2})$", "$1 $2"
    )


def _has_phrase(text: EagerValues, phrase: EagerValues) -> EagerValues:
    """Test whether a text has these whole words, whatever their case."""
    spaced, sought = (" " + one.str.to_lowercase().str.replace_all(r"[,\s]+", " ") + " " for one in (text, phrase))
    if isinstance(spaced, SingleValue):
        return spaced.str.contains(sought, literal=True).fill_null(False)
    return pl.select(pl.lit(spaced).str.contains(pl.lit(sought), literal=True)).to_series().fill_null(False)


def _after_street(address: EagerValues, part: EagerValues) -> EagerValues:
    """Add a part, if there is one, before the address's first comma."""
    return (address.str.extract("^([^,]*)") + " " + part + _after_comma(address)).fill_null(address)


def _after_comma(address: EagerValues) -> EagerValues:
    return address.str.extract("(?s)(,.*)").fill_null("")


def _with_number(street: EagerValues, number: EagerValues, is_first: bool) -> EagerValues:
    """Add a house's number, unless the street starts or ends with it."""
    number = where(~_has_phrase("^" + street, "^" + number) & ~_has_phrase(street + "$", number + "$"), number)
    return (number + " " + street).fill_null(street) if is_first else _after_street(street, number)


def _with_unit(address: EagerValues, unit: EagerValues) -> EagerValues:
    """Add "unit 2" for "2", "#2" or "Apt. 2", unless the address has it."""
    prefix = rf"^(?:{any_listed('unit_words')} ?)?(?:(?:no|nr) )?0*(.)"
    has_unit = ~unit.is_null()
    unit = "unit " + change_where(has_unit, unit, lambda filled: words(filled).str.replace(prefix, "$1"))
    return _after_street(address, where(~_has_phrase(change_where(has_unit, address, abbreviated), unit), unit))


def _with_place(address: EagerValues, place: EagerValues) -> EagerValues:
    """Add a town or postcode, unless the address ends with it or has it after a comma: "Boston Road" does not."""
    is_there = _has_phrase(address + "$", place + "$") | _has_phrase(_after_comma(address), place)
    return (address + ", " + where(~is_there, place)).fill_null(address)


@lru_cache(256)
def _addresses(
    keys: tuple[tuple[str, str], ...], others: tuple[str, ...], whole: frozenset[str], region: str
) -> tuple[Address, ...]:
    """Return the addresses of these (key, type), which the `others` columns may complete. Some are `whole` already."""
    is_number_first, addresses = region in _WORDS["number_first"], []
    single = {key: kind for key, kind in keys if PLUS not in key}
    streets = [key for key in single if is_street(key)]
    streets = [key for key in streets if not any(_role_beside(one, key) == "line" for one in streets if one != key)]
    for key, kind in keys:
        if key in whole:
            addresses.append(Address(key, kind, key, (), (), is_number_first))
        elif PLUS in key:
            street = next(filter(is_street, _split(key)), _split(key)[0])
            roles = ((_role_of_named(column), column) for column in _split(key) if column != street)
            named: tuple[Part, ...] = tuple(("line" if role == "street" else role, column) for role, column in roles)
            addresses.append(Address(key, kind, street, named, (), is_number_first))
        elif key in streets:
            parts = [column for column in single if single[column] == kind and column not in streets]
            named = _parts_among(key, parts, is_only_street=len(streets) == 1)
            found = _parts_among(key, others, is_only_street=False)
            addresses.append(Address(key, kind, key, named, found, is_number_first))
    return tuple(addresses)


def _split(key: str) -> list[str]:
    return [column.strip() for column in key.split(PLUS)]


def _parts_among(street: str, columns: Iterable[str], *, is_only_street: bool) -> tuple[Part, ...]:
    """Return the columns that belong with a street's, with their roles. Those that share its prefix come first."""
    ranked = []
    for column in columns:
        if role := _role_beside(street, column) or (_role_of_named(column) if is_only_street else None):
            name = _squeezed(column)
            shared = sum(word in name for word in _qualifiers(street))
            order = ("town", "place", "postcode").index(role) if role in ("town", "place", "postcode") else -1
            ranked.append((order, -shared, len(name) * (role != "line"), name, role, column))
    return tuple((role, column) for *_, role, column in sorted(ranked))


@lru_cache(4096)
def _role_beside(street: str, column: str) -> Role | None:
    """Return the part that a column is of a street's address, if its header says that and nothing else.

    It may repeat the street's prefix. So "billing_city" is no part of "shipping_street", nor "unit_price" of any.
    """
    own = _qualifiers(street)
    name, line = re.fullmatch(r"(.*?)([23]?)", _squeezed(column)).groups()  # type: ignore[union-attr]
    if line and name in re.findall(r"^(.*?)(?:1|$)$", _squeezed(street)):  # "address2" after "address1" or "address"
        return "line"
    known = dict.fromkeys([*own, *_WORDS["neutral"], *_WORDS["own"] * (not own)], "") | _header_phrases()
    found = re.findall(any_of(known), name + line)
    hints = {known[phrase] for phrase in found}
    if "".join(found) != name + line:
        is_line = line and "".join(found) == name and {*own} <= {*found} and ("address" in hints or "line" in found)
        return "line" if is_line and not hints.intersection(_HINTED) else None
    is_number = name in _WORDS["number"]
    return next((role for role in _HINTED if role in hints), "number" if is_number else None)


@lru_cache(4096)
def _role_of_named(column: str) -> Role:
    """Return the role of a column that is said to be of an address, whatever else its header has."""
    name, phrases = header_words(column).split(), _header_phrases()
    runs = ["".join(name[start:end]) for start in range(len(name)) for end in range(start + 1, len(name) + 1)]
    found = [run for run in runs if run in phrases]
    hints = [phrases[run] for run in found if not any(run in other != run for other in found)]
    if "address" in hints[-1:] or ("address" in hints and {*name} & {*_WORDS["joining"]}):
        return "street"  # "city_address" and "street_and_city" are, but not "address_city"
    return next(
        (role for role in _HINTED if role in hints), "number" if "".join(name) in _WORDS["number"] else "street"
    )


@lru_cache(256)
def _qualifiers(street: str) -> tuple[str, ...]:
    """Return the words that tell a street's column from another's, such as "billing"."""
    text = re.sub(r"\bline 1\b", "", header_words(street))
    spelt = [phrase for phrase in as_words(table_as_written("headers")["address"]) if phrase]
    compounds = any_of(phrase for phrase in spelt if len(phrase) > 5)  # as in "Lieferstraße"
    text = re.sub(rf"\b{any_of(spelt)}\b|{compounds}", " ", text)
    return tuple(word for word in text.split() if word not in _WORDS["neutral"])


def _squeezed(column: str) -> str:
    return header_words(column).replace(" ", "")


@cache
def _header_phrases() -> dict[str, str]:
    """Return the hint of each phrase, without its spaces, that heads an address or a part of one."""
    lists = table_as_written("headers")
    hints = ("address", *reversed(_HINTED))
    return {phrase.replace(" ", ""): hint for hint in hints for phrase in as_words(lists[hint]) if phrase}
