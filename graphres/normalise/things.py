"""The names of organisations, products and works, and their web addresses and coordinates, for comparing."""

import polars as pl

from graphres.core.scalar import EagerValues, through_polars, where
from graphres.normalise.languages import any_listed
from graphres.normalise.text import fold, replace_words, words
from graphres.normalise.word_lists import word_lists

_NUMERALS = {word: number for number, spellings in word_lists("names")["numerals"].items() for word in spellings}
_DEGREES = r"[-+]?\d{1,3}(?:[.,]\d+)?"


def spelt(text: EagerValues) -> EagerValues:
    """Return the words of a text. A code keeps together whatever its punctuation: "KX-TS108/W" is "kxts108w"."""
    joined = text.str.replace_all(r"(\d)[-/.](\w)|(\w)[-/.](\w*\d)", "${1}${2}${3}${4}")
    return words(joined.str.replace_all(r"(\d\w*)[-/.](\w)", "$1$2"))


def parse_title(text: EagerValues) -> dict[str, EagerValues]:
    """Split a name or title into its `value` and the `numbers` in it, in which "II" and "Second" are 2.

    The value leaves out what one writer adds and another omits: "The Acme Company, Inc." is "acme".
    """
    forms = any_listed("legal_forms")
    value = spelt(text).str.replace(rf"^(?:the )?(.+?)(?: (?:and )?{forms})*$", "$1")
    value = value.str.replace(rf"^{any_listed('leading_legal_forms')} ", "").str.replace_all(" and ", " ", literal=True)
    numbers = (
        replace_words(value, _NUMERALS).str.replace_all(r"\D+0*", " ").str.strip_chars(" ").str.strip_chars_start("0")
    )
    return {"value": value, "numbers": where(numbers != "", numbers)}


def parse_code(text: EagerValues) -> dict[str, EagerValues]:
    """Return a title's longest word that looks like a model number as `value`, and its words run together as `text`."""
    title = spelt(text)
    return {"value": through_polars(_longest_code, title), "text": title.str.replace_all(" ", "", literal=True)}


def _longest_code(titles: pl.Series) -> pl.Series:
    word = pl.element()
    is_measure = word.str.contains(r"^\d+(x\d+)*[a-z]{1,5}$") & word.str.contains(r"^\d{1,4}[a-z]|\dx\d")
    codes = word.filter(word.str.contains(r"\d") & (word.str.len_bytes() >= 5) & ~is_measure)
    return titles.str.split(" ").list.eval(codes.sort_by(codes.str.len_bytes(), codes)).list.last()


def web_address(text: EagerValues) -> EagerValues:
    """Return a URL's host and path, without its scheme, "www.", port, tracking parameters or index page; or null."""
    url = fold(text).str.strip_chars().str.replace(r"^(?:[a-z]+://)?(?:www\d?\.)?([^/:?#]+)(?::\d+)?", "$1")
    url = url.str.replace_all(r"#.*|\b(?:utm_\w+|gclid|fbclid|ref)=[^&]*&?", "")
    url = url.str.replace(r"(?:/(?:index|default|home)(?:\.\w+)?)?[/?&]*$", "")
    return url.str.extract(r"^((?:[a-z0-9-]+\.)+[a-z][a-z0-9-]+(?:[/?]\S*)?)$")


def parse_location(text: EagerValues) -> dict[str, EagerValues]:
    """Split "41.88, -87.63" or "POINT (-87.63 41.88)" into its `latitude` and `longitude`, each to five places.

    `value` has both, and is null for what is not on the globe.
    """
    text = text.str.replace(rf"(?i)^point ?\( ?({_DEGREES}) ({_DEGREES}) ?\)$", "$2 $1")
    both = rf"^[\[( ]*({_DEGREES})(?:[;,] *| +)({_DEGREES})[\]) ]*$"
    latitude, longitude = (
        through_polars(_degrees, text.str.extract(both, at), most) for at, most in ((1, 90), (2, 360))
    )
    return {"value": latitude + " " + longitude, "latitude": latitude, "longitude": longitude}


def _degrees(text: pl.Series, most: float) -> pl.Series:
    degrees = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).round(5)
    return degrees.set((degrees.abs() > most).fill_null(False), None).cast(pl.String)
