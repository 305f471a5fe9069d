"""Normalises the text of one column by its kind. Each function takes a column or a single value."""

from collections.abc import Callable
from typing import Any

import polars as pl

from graphres.core.scalar import EagerValues, SingleValue, change_where, fill_gaps, through_polars, where
from graphres.matching.kinds import TITLE_KINDS
from graphres.model.matching import Column
from graphres.model.terms import DateOrder, FieldKind
from graphres.normalise import identifiers, placeholders
from graphres.normalise.addresses import parse_address
from graphres.normalise.names import sex_of
from graphres.normalise.phones import comparable_phone
from graphres.normalise.spreadsheets import is_rounded
from graphres.normalise.text import fold, without_umlauts, words
from graphres.normalise.things import parse_code, parse_location, parse_title, spelt, web_address
from graphres.normalise.times import parse_days

LATEST_BIRTH_YEAR = 2030  # a later one comes from a two-digit year of the last century
_PLAIN_DAY = r"^((?:19[0-9]{2}|20[0-2][0-9])-(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8]))$"  # a date in any month
_CHECKED_KINDS = ("email", "phone", "date", "birth_date", "number", "location")
_ID_KINDS = ("id_number", "phone", "code", "postcode", "word", "category", "row")  # a rounded number is no value

# The kinds whose values are split into parts: the function that does it, and the names of the parts.
PARSERS: dict[str, tuple[Callable[[Any], dict[str, Any]], tuple[str, ...]]] = {
    "address": (parse_address, ("number", "street", "unit")),
    "location": (parse_location, ("latitude", "longitude")),
    "organisation": (parse_title, ("numbers",)),
    "text": (parse_title, ("numbers",)),
    "code": (parse_code, ("text",)),
}


def normalised(kind: FieldKind, column: Column, text: EagerValues) -> dict[str, EagerValues]:
    """Return `value`, the kind's parts, and whether the text is `invalid`. A placeholder is valid, but has no value."""
    found = PARSERS[kind][0](text) if kind in PARSERS else {"value": _NORMALISERS.get(kind, _squeezed)(text, column)}
    value = found["value"]
    usable = (value != "") & ~_DUMMIES[kind](value) if kind in _DUMMIES else value != ""
    is_invalid = value.is_null() & (kind in _CHECKED_KINDS)
    if kind in _ID_KINDS:
        has_lost_digits = is_rounded(text).fill_null(False)
        usable, is_invalid = usable & ~has_lost_digits, is_invalid | has_lost_digits
    return {name: where(usable, one) for name, one in found.items()} | {"invalid": is_invalid}


def _squeezed(text: EagerValues, column: Column) -> EagerValues:
    return words(text.str.replace(r"^(\d+)\.0$", "$1")).str.replace_all(" ", "", literal=True)


def _code(text: EagerValues, column: Column) -> EagerValues:
    """Return letters and digits without leading zeros, which spreadsheets drop."""
    return _squeezed(text, column).str.replace(r"^0+(.)", "$1")


def _postcode(text: EagerValues, column: Column) -> EagerValues:
    return _code(text.str.replace(r"^(\d{5})-?\d{4}$", "$1"), column)


def _email(text: EagerValues, column: Column) -> EagerValues:
    """Return the mailbox that an address reaches: without a +tag, or Gmail's dots.

    One with a slip in it still says much, so anything with an @ is kept.
    """
    folded = fold(text)
    email = fill_gaps(identifiers.email(folded, ""), folded, lambda rest: rest.str.extract(r"^(\S+@\S+)$"))
    return change_where(email.str.contains(r"\+|@g(?:oogle)?mail\.com"), email, _mailbox_reached)


def _mailbox_reached(email: EagerValues) -> EagerValues:
    email = email.str.replace(r"^([^+@]+)\+[^@]*@", "$1@")
    gmail = email.str.extract(r"^([^@]+)@g(?:oogle)?mail\.com$")
    return (gmail.str.replace_all(".", "", literal=True) + "@gmail.com").fill_null(email)


def _date(text: EagerValues, column: Column) -> EagerValues:
    """Return yyyymmdd. What is no date in the column's order of day and month may be one in the other."""
    if column.kind in (
        "year",
        "birth_year",
    ):  # in columns of their own, the numbers are evidence even if they are no date
        padded = text.str.replace_all(r"\b(\d)\b", "0$1").str.extract(r"^(\d{4}-\d\d-\d\d)$")
        return padded.str.replace_all("-", "", literal=True).fill_null(through_polars(_days, text, None, True))
    if isinstance(text, SingleValue) and (plain := text.str.extract(_PLAIN_DAY)).value:
        return plain.str.replace_all("-", "", literal=True)
    return through_polars(_days, text, column.date_order, column.kind == "birth_date")


def _days(text: pl.Series, order: DateOrder | None, is_birth: bool) -> pl.Series:
    days = parse_days(text, order or "dmy")
    gaps = days.is_null().arg_true()
    days = days.scatter(gaps, parse_days(text.gather(gaps), "dmy" if order == "mdy" else "mdy"))
    number = days.dt.year().cast(pl.Int64) * 10_000 + days.dt.month().cast(pl.Int64) * 100 + days.dt.day()
    if is_birth:
        number -= (days.dt.year() > LATEST_BIRTH_YEAR).cast(pl.Int64) * 1_000_000
    return number.cast(pl.String).str.zfill(8)


def _number(text: EagerValues, column: Column) -> EagerValues:
    """Return a number. The last point or comma is the decimal mark, unless it is a comma before just three digits."""
    bare = (
        text.str.replace_all(r"[^\d.,-]", "")
        .str.replace(r",(\d{1,2}|\d{4,})$", ".$1")
        .str.replace_all(",", "", literal=True)
    )
    return through_polars(_as_number, bare.str.replace_all(r"\.(\d{3})(\.)", "$1$2"))


def _as_number(digits: pl.Series) -> pl.Series:
    return digits.cast(pl.Float64, strict=False).cast(pl.String)


def _words_of_cell(text: EagerValues, column: Column) -> EagerValues:
    """Return a cell's part of the whole row. A number or date has its one spelling, if it is what its kind says."""
    if column.kind in TITLE_KINDS:
        return parse_title(text)["value"]
    if column.kind in ("id_number", "phone", "date", "birth_date"):
        plain = where(~text.str.contains(r"[A-Za-z]{4}"), text)
        value: EagerValues = _NORMALISERS[column.kind](plain, column)
        return value.fill_null(spelt(text))
    return spelt(text)


def _sorted_words(texts: pl.Series) -> pl.Series:
    return texts.str.split(" ").list.unique().list.sort().list.join(" ")


_DUMMIES: dict[FieldKind, placeholders.Test] = {
    "email": placeholders.is_placeholder_email,
    "phone": placeholders.is_placeholder_phone,
    "id_number": lambda value: value.str.contains(r"^(0+|9{5,}|1{5,}|x+|123456789)$"),
    "postcode": lambda value: value.str.contains(r"^(0+|9{5,})$"),
    "birth_date": lambda value: value.is_in(["19000101", "00010101", "99991231"]),
    "location": lambda value: value == "0.0 0.0",
}
_NORMALISERS: dict[str, Callable[[Any, Column], Any]] = {
    "gender": lambda text, _: sex_of(words(text)),
    "birth_date": _date,
    "date": _date,
    "email": _email,
    "phone": lambda text, column: comparable_phone(text, column.region),
    "id_number": _code,
    "postcode": _postcode,
    "url": lambda text, _: web_address(text),
    "word": lambda text, column: without_umlauts(_squeezed(text, column)),
    "category": _code,
    "number": _number,
    "list": lambda text, _: through_polars(_sorted_words, words(text)),
    "row": _words_of_cell,
}
