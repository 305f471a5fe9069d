"""The normalisers of identifiers. Each maps text to its one spelling, or to null if it is not valid.

To add one, write a function like `email` below, and list it in `NORMALISERS` under the name of its identifier type.
Runs, FastPath, lookups and search then all use it. The type's default strength and limits are in
`config/identifiers.py`.
"""

import ipaddress
from collections.abc import Container
from functools import lru_cache
from typing import Protocol

import polars as pl

from graphres.config import IdentifierType
from graphres.core import plugins
from graphres.core.scalar import EagerValues, SingleValue, apply_plugin, fill_gaps, parse_each, where
from graphres.model.manifest import SPELLING_VERSION
from graphres.normalise import placeholders, spreadsheets
from graphres.normalise.addresses import abbreviated
from graphres.normalise.cells import joined, lists_among, split_cell
from graphres.normalise.phones import phone, without_extension
from graphres.normalise.text import words

MAX_ID_CHARS = 1_000
MAX_ITEMS = 50  # identifiers in one cell. Each two make a link
SEPARATED = {"email", "phone", "ip"}  # the types whose values hold no separator, so that any marks a list


class Normaliser(Protocol):
    def __call__(self, values: EagerValues, region: str, /) -> EagerValues: ...
    def __hash__(self) -> int: ...


def email(values: EagerValues, region: str) -> EagerValues:
    """Return the address in lower case, without spaces, a display name or "mailto:"."""
    text = values.str.to_lowercase().str.replace(r"^.*<([^<>]*)>$", "$1").str.replace_all(r"\s+|^mailto:", "")
    text = text.str.normalize("NFC")
    return where(text.str.contains(r"^[^@,;<>]+@[^@,;<>.]+(?:\.[^@,;<>.]+)+$"), text)


def ip(values: EagerValues, region: str) -> EagerValues:
    """Return the shortest spelling, without a port. An IPv4 address wrapped in IPv6 is the IPv4 address."""

    def parse(text: str) -> str | None:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return None
        return str(getattr(address, "ipv4_mapped", None) or address)

    values = values.str.replace(r"^(?:\[(.*)\](?::\d+)?|([\d.]+):\d+)$", "${1}${2}")
    values = values.str.replace_all(r"(^|\.)0+(\d)", "${1}${2}")
    part = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
    plain = where(values.str.contains(rf"^{part}(?:\.{part}){{3}}$"), values)
    return fill_gaps(plain, values, lambda rest: parse_each(parse, rest))


def device(values: EagerValues, region: str) -> EagerValues:
    """Put hexadecimal IDs in lower case, and give UUIDs their dashes. Case matters in any other ID."""
    uuid = r"^\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?$"
    hexadecimal = values.str.to_lowercase().str.replace(uuid, "${1}-${2}-${3}-${4}-${5}")
    return where(hexadecimal.str.contains(r"^[0-9a-f:-]{8,}$"), hexadecimal, values)


def address(values: EagerValues, region: str) -> EagerValues:
    """Return lower-case ASCII words, without punctuation, and with "Street" and the like abbreviated.

    One or two words with no number, such as the name of a town, are no address.
    """
    text = abbreviated(values)
    return where(text.str.contains(r"[0-9]| .* "), text)


def other(values: EagerValues, region: str) -> EagerValues:
    """Return the text as it is, but for the ".0" that a number gains on its way through floating point."""
    return values.str.replace(r"^(\d+)\.0$", "$1")


# By identifier type. A type that is not listed gets `other`.
NORMALISERS: dict[str, Normaliser] = {"email": email, "phone": phone, "ip": ip, "device": device, "address": address}

# Tests for the normalised values that must link nothing, besides those that `is_placeholder` finds in any type.
PLACEHOLDER_TESTS: dict[str, placeholders.Test] = {
    "email": placeholders.is_placeholder_email,
    "phone": placeholders.is_placeholder_phone,
    "ip": placeholders.is_placeholder_ip,
    "device": placeholders.is_placeholder_device,
    "address": placeholders.is_placeholder,
}


BY_NAME: dict[str, plugins.Function] = {**NORMALISERS, "words": lambda values, _: words(values)}


def named_normaliser(name: str) -> Normaliser:
    """Return the normaliser that the configuration calls `name`: a built-in one, or a plugin."""
    function = plugins.find("normaliser", name, BY_NAME, plugins.series_check(pl.String))
    return lambda values, region: apply_plugin(function, values, region)


def has_separators(type_name: str, settings: IdentifierType) -> bool:
    """Test whether a type's cells are split at separators. Those of any type are split if they are JSON lists."""
    return type_name in SEPARATED or settings.normaliser in SEPARATED


def normalise(
    cells: pl.Series, type_name: str, settings: IdentifierType, region: str, version: int = SPELLING_VERSION
) -> pl.DataFrame:
    """Return (cell, raw, value, reason) for each item of each distinct cell. `raw` is the item as it is written.

    An item that must link nothing has a reason and no value. A list that is too long is one such item.
    An earlier `version` gives the values in which an erasure of that time was recorded.
    """
    items = cells.drop_nulls().unique().to_frame("cell").with_columns(raw="cell")
    lists = lists_among(items["cell"], has_separators(type_name, settings))
    too_long = lists.filter(pl.col("items").list.len() > MAX_ITEMS).select("cell", raw="cell")
    if lists.height:
        listed = lists.join(too_long, on="cell", how="anti").explode("items").drop_nulls().rename({"items": "raw"})
        items = pl.concat([items.join(lists, on="cell", how="anti"), listed.unique()])
    value, reason = _value_and_reason(items["raw"], type_name, settings, region, version)
    refused = too_long.with_columns(value=pl.lit(None, pl.String), reason=pl.lit(f"a list of over {MAX_ITEMS} values"))
    return pl.concat([items.with_columns(value=value, reason=reason), refused], how="vertical_relaxed")


def normalise_cell(cell: str, type_name: str, settings: IdentifierType, region: str) -> dict[str, str]:
    """Return the values that `normalise` gives for one cell, each by its item as it is written."""
    items = split_cell(cell, has_separators(type_name, settings))
    values = {item: normalise_one(item, type_name, settings, region) for item in items if len(items) <= MAX_ITEMS}
    return {item: value for item, value in values.items() if value is not None}


def without_items(cell: str, unwanted: Container[str], type_name: str, settings: IdentifierType) -> str | None:
    """Return a cell without some of its items, or None if it has no others."""
    return joined([item for item in split_cell(cell, has_separators(type_name, settings)) if item not in unwanted])


def normalise_one(
    raw: str, type_name: str, settings: IdentifierType, region: str, version: int = SPELLING_VERSION
) -> str | None:
    """Return the value that `normalise` gives for one item, or None if it must link nothing."""
    value: str | None = _value_and_reason(SingleValue(raw), type_name, settings, region, version)[0].value
    return value


def _value_and_reason(
    raw: EagerValues, type_name: str, settings: IdentifierType, region: str, version: int
) -> tuple[EagerValues, EagerValues]:
    """Return the normalised value of text that is not null, or else the reason for leaving it out."""
    normaliser = named_normaliser(settings.normaliser) if settings.normaliser else NORMALISERS.get(type_name, other)
    raw = spreadsheets.unguarded(raw) if version > 1 else raw
    value = normaliser(raw.str.head(MAX_ID_CHARS), region)
    normalised_as = settings.normaliser or type_name
    if version == 1 and normalised_as == "phone":
        value = without_extension(value)
    reason: EagerValues | None = None
    if settings.blocked:
        blocked = _blocked(tuple(settings.blocked), normaliser, region)
        is_blocked = raw.str.to_lowercase().is_in(blocked) | value.str.to_lowercase().is_in(blocked)
        if normalised_as == "phone":  # with any extension
            is_blocked |= without_extension(value).is_in(blocked)
        elif normalised_as == "address":  # with any flat or town
            is_blocked |= value.str.contains(f"^(?:{'|'.join(map(pl.escape_regex, blocked))}) ")
        reason = where(is_blocked, "blocked")
    reason = where(value.is_null(), f"not a valid {type_name}", reason)
    # In a type with no normaliser of its own, what a plugin refuses is reported as a placeholder.
    is_placeholder = placeholders.is_placeholder(raw) | value.is_null() & (type_name not in NORMALISERS)
    if type_name in PLACEHOLDER_TESTS:
        is_placeholder |= PLACEHOLDER_TESTS[type_name](value)
    reason = where(is_placeholder, "placeholder", reason)
    reason = where(spreadsheets.is_error(raw), "a spreadsheet's error", reason)
    reason = where(spreadsheets.is_rounded(raw), "rounded by a spreadsheet", reason)
    reason = where(raw.str.len_chars() > MAX_ID_CHARS, f"over {MAX_ID_CHARS:,} characters", reason)
    return where(reason.is_null(), value), reason


@lru_cache(64)
def _blocked(values: tuple[str, ...], normaliser: Normaliser, region: str) -> frozenset[str]:
    """Return the values that the configuration blocks, both as written and normalised, in lower case."""
    written = pl.Series(values, dtype=pl.String).str.strip_chars()
    return frozenset(pl.concat([written, normaliser(written, region).drop_nulls()]).str.to_lowercase())
