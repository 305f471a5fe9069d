"""Text in any script, as lower-case ASCII words."""

from collections.abc import Iterable
from functools import lru_cache

import polars as pl
from anyascii import anyascii

from graphres.core.scalar import EagerValues, SingleValue, through_polars


def fold(values: EagerValues) -> EagerValues:
    """Return lower-case ASCII: "José" is "jose", and "Иван" is "ivan"."""
    is_plain = isinstance(values, SingleValue) and (values.value or "").isascii()
    return (values if is_plain else through_polars(_in_ascii, values)).str.to_lowercase()


def _in_ascii(values: pl.Series) -> pl.Series:
    foreign = values.filter(values.str.len_bytes() != values.str.len_chars()).unique()
    if not foreign.is_empty():
        # Each Chinese character becomes a capitalised syllable, which is a word of its own.
        spelt = pl.Series([anyascii(text) for text in foreign])
        spaced = spelt.str.replace_all(r"([a-z])([A-Z])", "$1 $2").zip_with(foreign.str.contains(r"\p{Han}"), spelt)
        values = values.replace(foreign, spaced)
    return values


def words(values: EagerValues) -> EagerValues:
    """Return folded letters and digits, with one space between words. Apostrophes join: "O'Hare" is "ohare"."""
    joined = fold(values).str.replace_all(r"['`]|&#?\w+;", "")
    return joined.str.replace_all(r"[^a-z0-9]{2,}|[^a-z0-9 ]", " ").str.strip_chars()


def as_words(phrases: Iterable[str]) -> list[str]:
    """Return what `words` makes of each of some phrases."""
    return words(pl.Series(list(phrases), dtype=pl.String)).to_list()


def replace_words(text: EagerValues, replacements: dict[str, str]) -> EagerValues:
    """Replace whole words or phrases in text that `words` has made. The longest phrase goes first."""
    if not replacements:
        return text
    table = _spaced_table(tuple(replacements.items()))
    spaced = " " + text.str.replace_all(" ", "  ", literal=True) + " "
    return spaced.str.replace_many(table, leftmost=True).str.replace_all("  ", " ", literal=True).str.strip_chars()


@lru_cache(64)
def _spaced_table(replacements: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return the replacements, longest first, for text in which each word has a space of its own on either side."""
    longest_first = sorted(replacements, key=lambda replacement: -len(replacement[0]))
    return {f" {old.replace(' ', '  ')} ": f" {new} " for old, new in longest_first}


def without_umlauts(text: EagerValues) -> EagerValues:
    """Drop the "e" that stands for an umlaut, so that "Mueller" is spelt as "Müller" is once folded."""
    return text.str.replace_many({"ae": "a", "oe": "o", "ue": "u"})
