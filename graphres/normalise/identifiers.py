"""One normaliser for each built-in type of identifier. Each maps text to its one spelling, or to null."""

import ipaddress
from collections.abc import Callable

import polars as pl

from graphres.config import IdentifierType
from graphres.normalise import placeholders
from graphres.normalise.addresses import abbreviated

MAX_ID_CHARS = 1_000

Normaliser = Callable[[pl.Series, str], pl.Series]  # (distinct values, region)


def email(values: pl.Series, region: str) -> pl.Series:
    """Lower case, without spaces, a display name or "mailto:"."""
    text = values.str.to_lowercase().str.replace(r"^.*<([^<>]*)>$", "$1").str.replace_all(r"\s+|^mailto:", "")
    return text.str.normalize("NFC").str.extract(r"^([^@,;<>]+@[^@,;<>.]+(?:\.[^@,;<>.]+)+)$")


def phone(values: pl.Series, region: str) -> pl.Series:
    """E.164, for numbers of a possible length. A number with no country code is taken to be of `region`."""
    import phonenumbers

    def parse(text: str) -> str | None:
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return None
        if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
            return None
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)

    values = values.str.replace(r"^(\+?\d+)\.0$", "$1")  # a column that passed through floating point
    prefix = r"(?:\+?1)?" if phonenumbers.country_code_for_region(region) == 1 else r"\+1"
    north_american = "+1" + values.str.replace_all(r"[ ().-]", "").str.extract(rf"^{prefix}([2-9][0-9]{{9}})$")
    return _complete(north_american, values, parse)


def ip(values: pl.Series, region: str) -> pl.Series:
    """The shortest spelling, without a port. An IPv4 address wrapped in IPv6 is the IPv4 address."""

    def parse(text: str) -> str | None:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return None
        return str(getattr(address, "ipv4_mapped", None) or address)

    values = values.str.replace(r"^(?:\[(.*)\](?::\d+)?|([\d.]+):\d+)$", "${1}${2}")
    values = values.str.replace_all(r"(^|\.)0+(\d)", "${1}${2}")
    part = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
    return _complete(values.str.extract(rf"^({part}(?:\.{part}){{3}})$"), values, parse)


def device(values: pl.Series, region: str) -> pl.Series:
    """Hexadecimal IDs in lower case, and UUIDs with their dashes. Case matters in any other ID."""
    uuid = r"^\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?$"
    hexadecimal = values.str.to_lowercase().str.replace(uuid, "${1}-${2}-${3}-${4}-${5}")
    return hexadecimal.zip_with(hexadecimal.str.contains(r"^[0-9a-f:-]{8,}$"), values)


def address(values: pl.Series, region: str) -> pl.Series:
    """Lower-case ASCII words, without punctuation, and with "Street" and its kin abbreviated."""
    return abbreviated(values)


def other(values: pl.Series, region: str) -> pl.Series:
    """As it is, but for the ".0" that a number gains on its way through floating point."""
    return values.str.replace(r"^(\d+)\.0$", "$1")


def _complete(quick: pl.Series, values: pl.Series, parse: Callable[[str], str | None]) -> pl.Series:
    """Fill the gaps in `quick`, which covers the usual spellings at a hundredth of the cost of `parse`."""
    gaps = quick.is_null().arg_true()
    return quick.scatter(gaps, pl.Series([parse(text) for text in values.gather(gaps)], dtype=pl.String))


_TYPES: dict[str, tuple[Normaliser, Callable[[pl.Expr], pl.Expr]]] = {
    "email": (email, placeholders.is_placeholder_email),
    "phone": (phone, placeholders.is_placeholder_phone),
    "ip": (ip, placeholders.is_placeholder_ip),
    "device": (device, placeholders.is_placeholder_device),
    "address": (address, placeholders.is_placeholder),
}


def normalise(values: pl.Series, type_name: str, settings: IdentifierType, region: str) -> pl.DataFrame:
    """(raw, value, reason) for each distinct value. One that must link nothing has a reason and no value."""
    normaliser, is_dummy = _TYPES.get(type_name, (other, lambda _: pl.lit(False)))
    distinct = values.drop_nulls().unique()
    blocked = pl.Series(settings.blocked, dtype=pl.String).str.strip_chars()
    blocked = pl.concat([blocked, normaliser(blocked, region).drop_nulls()]).str.to_lowercase().implode()
    raw, value = pl.col("raw"), pl.col("value")
    reason = (
        pl.when(raw.str.len_chars() > MAX_ID_CHARS)
        .then(pl.lit(f"over {MAX_ID_CHARS:,} characters"))
        .when(placeholders.is_placeholder(raw) | is_dummy(value))
        .then(pl.lit("placeholder"))
        .when(value.is_null())
        .then(pl.lit(f"not a valid {type_name}"))
    )
    if settings.blocked:
        is_blocked = raw.str.to_lowercase().is_in(blocked) | value.str.to_lowercase().is_in(blocked)
        reason = reason.when(is_blocked).then(pl.lit("blocked"))
    found = pl.DataFrame({"raw": distinct, "value": normaliser(distinct.str.slice(0, MAX_ID_CHARS), region)})
    return found.with_columns(reason=reason).with_columns(value=pl.when(pl.col("reason").is_null()).then(value))
