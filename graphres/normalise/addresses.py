"""Street addresses: one spelling for an identifier, and the parts on which two addresses are compared."""

from functools import cache

from graphres.core.scalar import EagerValues, change_where, fill_gaps, groups, where
from graphres.normalise.languages import any_listed, any_of, listed, table_as_written
from graphres.normalise.text import as_words, replace_words, without_umlauts, words
from graphres.normalise.word_lists import word_lists

_LISTS = word_lists("addresses")
_ENGLISH = {word: short for short, long in (_LISTS["streets"] | _LISTS["abbreviations"]).items() for word in long}
_KIND = any_of(_LISTS["streets"])
_NUMBER_FIRST = r"(?:^| )(\d+)[a-z]? (?:[nsew] )?([a-z]\w*|\d+[a-z]{2}\b)(.*)"  # number, street, more


def abbreviated(values: EagerValues) -> EagerValues:
    """Return lower-case ASCII words, with "Street", "North", "Apartment" and the like abbreviated.

    Identifiers are spelt so, and must stay as they are, so no other language's words are touched.
    """
    return replace_words(words(values), _ENGLISH)


def has_street_word(values: EagerValues) -> EagerValues:
    """Test for a word such as "Road" or "Calle", or for an ending such as "-straat" before a number."""
    return abbreviated(values).str.contains(rf"\b{_street_kinds()}\b|{any_listed('street_endings')} ?\d")


@cache
def _street_kinds() -> str:
    """Return a pattern for the kinds of street in every language, in full and abbreviated."""
    kinds = {*listed("street_words"), *_LISTS["streets"], "box"}
    return any_of(kinds | {_abbreviations().get(kind, kind) for kind in kinds})


@cache
def _abbreviations() -> dict[str, str]:
    """Return the short form of each address word, in every language."""
    streets = table_as_written("streets")
    others = {
        word: short for short, long in zip(as_words(streets), streets.values(), strict=True) for word in as_words(long)
    }
    return others | dict.fromkeys(listed("unit_words"), "unit") | _ENGLISH


def parse_address(values: EagerValues) -> dict[str, EagerValues]:
    """Split an address into the house's `number`, the `street`'s name without its kind, and the `unit`.

    `value` is the whole address, with no spaces. The letter of "12a" counts as a unit.
    """
    marked = change_where(values.str.contains("[#/室호]"), values, _with_units_in_words)
    text = replace_words(words(marked), _abbreviations()).str.replace_all("strasse", "str", literal=True)
    text = without_umlauts(change_where(text.str.contains("unit ", literal=True), text, _with_unit_joined))
    rest = text.str.replace(r"\bunit \w+ ?", "")
    number, street, more = groups(rest, _NUMBER_FIRST)
    # "12 elm park rd springfield" is on "elmpark"; with no such word to end it, the first word is the street.
    is_ended = more.str.contains(rf"^ {_KIND}\b")
    street += where(~is_ended, more).str.extract(rf"^((?: [a-z]+){{1,2}}?) {_KIND}\b").fill_null("")
    foreign = where(~more.str.contains(rf" {_KIND}\b").fill_null(False), rest)
    # In "calle mayor 5 madrid" and "12 rue lepic", the kind of street comes before its name.
    kind_first = foreign.str.extract(rf"^(?:\d+[a-z]? )?{_street_kinds()} ((?:[a-z]+ ?){{1,3}})")
    street = kind_first.fill_null(foreign.str.extract(r"^([a-z ]{4,}) \d+[a-z]?\b")).fill_null(street)
    street = fill_gaps(street, foreign, lambda bare: bare.str.replace(rf" {_KIND}\b.*| \d.*", ""))
    # What follows the number in "goethestr 5 2 og links" is a floor and a door, which people abbreviate.
    door = foreign.str.extract(r"^[a-z ]+ \d+[a-z]? (\d{1,2}(?: ?[a-z]{1,9}){0,2})$").str.replace_all(
        r" ?([a-z])[a-z]*", "$1"
    )
    return {
        "value": text.str.replace_all(" ", "", literal=True),
        "number": foreign.str.extract(r"(\d+)").fill_null(number),
        "street": street.str.replace_all(" ", "", literal=True),
        "unit": text.str.extract(r"\bunit 0*(\w+)").fill_null(door).fill_null(rest.str.extract(r"\d([a-d])\b")),
    }


def _with_units_in_words(text: EagerValues) -> EagerValues:
    """Write "#2", the "2/" of "2/40 Quay Road" and "2室" as "unit 2"."""
    text = text.str.replace(r"(\d+) ?[室호]", " unit $1 ").str.replace(r"(\S) ?# ?(\w)", "$1 unit $2")
    return text.str.replace(r"^(\w{1,4})/(\d+ )", "unit $1 $2")


def _with_unit_joined(text: EagerValues) -> EagerValues:
    """Write "unit no 2" as "unit 2", and "unit 2 b" as "unit 2b"."""
    return text.str.replace(r"\bunit (?:unit|no) ", "unit ").str.replace(r"\bunit (\d+) ([a-z])$", "unit $1$2")
