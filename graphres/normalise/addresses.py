"""Street addresses, for comparing. The words are English and a few German; other addresses compare as they stand."""

import polars as pl

from graphres.normalise.names import words

_STREETS = {
    "st": "street str strasse",
    "ave": "avenue av",
    "rd": "road",
    "dr": "drive",
    "ln": "lane",
    "blvd": "boulevard",
    "ct": "court",
    "pl": "place",
    "cres": "crescent",
    "hwy": "highway",
    "pkwy": "parkway",
    "ter": "terrace",
    "sq": "square",
    "cir": "circle circuit",
    "way": "",
    "close": "",
}
_OTHERS = {"n": "north", "s": "south", "e": "east", "w": "west", "unit": "apartment apt appt suite ste flat"}
_SHORT = {f" {word} ": f" {short} " for short, long in (_STREETS | _OTHERS).items() for word in long.split()}
_KIND = f"(?:{'|'.join(_STREETS)})"
STREET_WORD = rf"\b({_KIND}|box|rue|calle|avenida|via|weg)\b"


def abbreviated(values: pl.Series) -> pl.Series:
    padded = " " + words(values).str.replace_all(" ", "  ", literal=True) + " "
    return padded.str.replace_many(_SHORT).str.replace_all("  ", " ", literal=True).str.strip_chars()


def parse_address(values: pl.Series) -> pl.DataFrame:
    """`value`: all of it, with no spaces; the house's `number`; the `street`'s name, without its kind; the `unit`."""
    text = abbreviated(values)
    rest = text.str.replace(r"\bunit \w+ ?", "")
    number_first = rest.str.extract_groups(
        r"(?:^| )(?P<number>\d+)[a-z]? (?:[nsew] )?(?P<street>[a-z]\w*|\d+[a-z]{2}\b)(?P<more>.*)"
    )
    parts = number_first.struct.unnest().with_columns(text=text, rest=rest)
    # "12 elm park rd springfield" is on "elmpark"; with no such word to end it, the first word is the street.
    more = pl.col("more").str.extract(rf"^((?: [a-z]+){{1,2}}?) {_KIND}\b").fill_null("")
    ends_at_once = pl.col("more").str.contains(rf"^ {_KIND}\b")
    unnumbered = pl.col("rest").str.replace(rf" {_KIND}\b.*| \d.*", "")
    street = pl.coalesce(pl.col("street") + pl.when(ends_at_once).then(pl.lit("")).otherwise(more), unnumbered)
    return parts.select(
        value=pl.col("text").str.replace_all(" ", "", literal=True),
        number=pl.coalesce("number", pl.col("rest").str.extract(r"(\d+)")),
        street=street.str.replace_all(" ", "", literal=True),
        unit=pl.col("text").str.extract(r"\bunit (\w+)"),
    )
