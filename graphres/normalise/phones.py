"""Phone numbers: the one normaliser, and the form of its result that matching and search compare."""

from functools import cache
from typing import NamedTuple

from graphres.core.scalar import EagerValues, fill_gaps, parse_each, where

_EXTENSION = r"(?i)\s*(?:x|ext)\D*0*(\d+)$"


class NumberingPlan(NamedTuple):
    """How a region's numbers are written, as far as that can be told without parsing them."""

    code: str  # such as "+44"
    trunk: str  # dialled before a national number, such as "0"
    lengths: tuple[int, ...]  # of a national number
    ambiguous: str  # a regex for numbers that start with a dialling prefix other than the trunk, or may do


def phone(values: EagerValues, region: str) -> EagerValues:
    """Return E.164 and any extension, as in "+12025550143x12", for numbers of a possible length.

    A number with no country code is taken to be of `region`. The answer is that of the phonenumbers library. That is a
    hundred times slower than a regex, so it is asked only about unusual spellings.
    """
    import phonenumbers

    def parse(text: str) -> str | None:
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return None
        if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
            return None
        extension = f"x{int(number.extension)}" if number.extension else ""
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) + extension

    plan, (possible, prefixed) = numbering_plan(region), _world_patterns()
    values = where(values.str.contains(r"^\+?\d+\.0$"), values.str.head(-2), values)  # it passed through a float
    text = values.str.replace_all(r"[ ().-]", "")
    number = where(text.str.starts_with("+"), text, plan.code + text.str.strip_prefix(plan.trunk))
    is_plain = ~text.str.contains(rf"{plan.ambiguous}|[^0-9+]|.\+") & ~number.str.contains(prefixed)
    # A number that has a possible length only if its trunk prefix is kept is the library's to judge.
    doubtful = where(~is_plain | text.str.len_bytes().is_in(plan.lengths), values)
    return fill_gaps(
        where(is_plain & number.str.contains(possible), number), doubtful, lambda rest: parse_each(parse, rest)
    )


def comparable_phone(values: EagerValues, region: str) -> EagerValues:
    """Return the national digits of a number of `region`, and E.164 for one from abroad, with any extension.

    A mistyped or local number is still evidence, so it keeps its digits. If those would pass for a number of `region`
    without their leading zero, the zero stays: 020 7946 0958 is not (207) 946-0958.
    """
    plan = numbering_plan(region)

    def as_written(rest: EagerValues) -> EagerValues:
        digits = without_extension(rest).str.replace_all(r"[^\d+]", "").str.strip_prefix(plan.code)
        bare = digits.str.strip_chars_start("0")
        number = where(bare.str.len_bytes().is_in(plan.lengths), digits, bare).str.extract(r"(\+?\d{6,})$")
        return number + ("x" + rest.str.extract(_EXTENSION)).fill_null("")

    return fill_gaps(phone(values, region).str.strip_prefix(plan.code).str.strip_chars_start("0"), values, as_written)


def without_extension(values: EagerValues) -> EagerValues:
    """Drop an extension such as "x12", or the ".0" that a number gains on its way through floating point."""
    return values.str.replace(rf"{_EXTENSION}|\.0$", "")


@cache
def country_code_pattern() -> str:
    """Return a regex whose group is the country code of a number in E.164. No code starts with another."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    return rf"^\+({'|'.join(map(str, COUNTRY_CODE_TO_REGION_CODE))})"


@cache
def numbering_plan(region: str) -> NumberingPlan:
    from phonenumbers import PhoneMetadata

    home = PhoneMetadata.metadata_for_region(region)
    assert home and home.general_desc
    prefixes = home.national_prefix_for_parsing or "$"
    trunk = prefixes[0] if prefixes.partition("|")[0] in ("0", "1") else ""
    starts = [rf"\+?(?:{home.international_prefix})", *([] if trunk == str(home.country_code) else [home.country_code])]
    ambiguous = "|".join(map(str, [*starts, prefixes[2:] or "$" if trunk else prefixes]))
    return NumberingPlan(f"+{home.country_code}", trunk, tuple(home.general_desc.possible_length), f"^(?:{ambiguous})")


@cache
def _world_patterns() -> tuple[str, str]:
    """Return regexes for E.164 of a possible length, and for a country code that a national prefix follows."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata

    possible, prefixed = [], []
    for code, regions in COUNTRY_CODE_TO_REGION_CODE.items():
        country = PhoneMetadata.metadata_for_region_or_calling_code(code, regions[0])
        assert country and country.general_desc
        possible += [f"{code}[0-9]{{{length}}}" for length in country.general_desc.possible_length]
        prefixed.append(f"{code}(?:{country.national_prefix_for_parsing or '$'})")
    return rf"^\+(?:{'|'.join(possible)})$", rf"^\+(?:{'|'.join(prefixed)})".replace(r"\d", "[0-9]")
