"""People's names: their order and parts, and which given names stand for each other."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import permutations

import jellyfish
import polars as pl

from graphres.core.scalar import EagerValues, SingleValue, parse_each, through_polars, where
from graphres.normalise.languages import any_listed, any_of, as_written, listed
from graphres.normalise.text import as_words, fold
from graphres.normalise.word_lists import word_lists

_GENERATIONS = {word: number for number, spellings in word_lists("names")["generations"].items() for word in spellings}
GENERATION_WORD = any_of(_GENERATIONS)
_PATRONYMIC = r"\w+(?:vich|vych|[vc]h?na)"


def parse_name(values: EagerValues, family_first: bool = False) -> dict[str, EagerValues]:
    """Split a name, or a part of one, into `name`, `generation` (1 for Sr, 2 for Jr), its title's `sex` and `script`.

    `name` is folded, has the given names first, and has no title. Of a joint name, it is the first person's:
    "Kent and Andrea Mills" is "kent mills". `family_first` says that a name with no comma starts with the family name.
    """
    is_plain = isinstance(values, SingleValue) and (values.value or "").isascii()
    ordered = values if is_plain else through_polars(_east_asian_in_western_order, values)
    text = (
        fold(ordered)
        .str.replace_all(r"['`]", "")
        .str.replace_all(r"[&+]", " and ")
        .str.replace_all(r"[^a-z0-9,]+", " ")
    )
    suffix, titles = rf"[ ,]({GENERATION_WORD})\b", any_listed("titles", "male_titles", "female_titles")
    generation, sex = generation_of(text.str.extract(suffix)), sex_of(text.str.extract(rf"^ ?({titles}) "))
    text = text.str.replace_all(rf"{suffix}|\b{titles}\b", "").str.replace_all(" +", " ").str.strip_chars(" ,")
    text = _first_of_joint(text)
    script = where(ordered != values, "East Asian")
    if family_first:
        text = where(script.is_null(), text.str.replace(r"^(\w+) ([^,]+)$", "$1,$2"), text)
    text = text.str.replace(r"^([^,]+),([^,]+)$", "$2 $1").str.replace_all(r"[ ,]+", " ").str.strip_chars()
    return {"name": where(text != "", text), "generation": generation, "sex": sex, "script": script}


def _east_asian_in_western_order(values: pl.Series) -> pl.Series:
    """Put the family name of a Chinese, Japanese or Korean name last. Apostrophes keep each name one word."""
    is_east_asian = values.str.contains(r"^[\p{Han}\p{Hangul}\s]+$").fill_null(False)
    if not is_east_asian.any():
        return values
    joined = values.str.replace_all(r"\s", "").str.replace_all("(.)", "$1'")
    turned = joined.str.replace(r"^(?:(.{4})(.{4,})|(.{2})(.{2,4}))$", "${2}${4} ${1}${3}")
    return turned.zip_with(is_east_asian, values)


def _first_of_joint(text: EagerValues) -> EagerValues:
    """Drop the second person of "kent and andrea mills", "kent mills and andrea lee" or "mills, kent and andrea"."""
    joins = any_of(word for word in listed("conjunctions") if len(word) > 1)  # "y" and "e" also join two surnames
    text = text.str.replace(rf"^{joins} (\w+)", "$1").str.replace(rf"^(\w+(?: \w)?) {joins} (?:\w+ )+(\w+)$", "$1 $2")
    return text.str.replace(rf" {joins} .*", "")


def in_western_order(name: EagerValues) -> EagerValues:
    """Put the given name first in a parsed whole name whose words show that it is not.

    Those are "ivanov ivan petrovich", which ends in a patronymic, and "nguyen van an".
    """
    has_patronymic_last = name.str.contains(rf"^\w+ \w+ {_PATRONYMIC}$") & ~name.str.contains(rf" {_PATRONYMIC} ")
    name = where(has_patronymic_last, name.str.replace(r"^(\w+) (.+)$", "$2 $1"), name)
    starts_with_family = name.str.extract(r"^(\w+) ").is_in(listed("family_first"))
    return where(starts_with_family, name.str.replace(r"^(\w+)( .+ | )(\w+)$", "${3}${2}${1}"), name)


def generation_of(word: EagerValues) -> EagerValues:
    """Return 1 for "sr", 2 for "jr" or "ii", and so on; or null."""
    return word.replace_strict(_GENERATIONS, default=None, return_dtype=pl.String)


def sex_of(word: EagerValues) -> EagerValues:
    """Return "m" or "f" for a folded word or title that shows a sex, or null."""
    return word.replace_strict(_sexes(), default=None, return_dtype=pl.String)


@cache
def _sexes() -> dict[str, str]:
    men, women = {"m", *listed("male", "male_titles")}, {"f", "w", *listed("female", "female_titles")}
    return dict.fromkeys(men - women, "m") | dict.fromkeys(women - men, "f")


def sound(names: EagerValues) -> EagerValues:
    """Return the Metaphone key of each name, none of which is null: Stephen and Stefan are both "STFN"."""
    return parse_each(jellyfish.metaphone, names.str.replace_all("ch", "k", literal=True))


@cache
def _english_nicknames() -> dict[str, set[str]]:
    from nicknames import NickNamer

    return {name: set(others) for name, others in NickNamer().nickname_lookup.items()}


@cache
def known_given_names() -> frozenset[str]:
    """Return the given names and nicknames of every language."""
    english = _english_nicknames()
    return frozenset({*english, *(other for others in english.values() for other in others), *listed("given_names")})


def other_forms(name: str) -> list[str]:
    """Return the English names that this one is short for, and those that are short for it."""
    english = _english_nicknames()
    return sorted({*english.get(name, ()), *(full for full, short in english.items() if name in short)})


@cache
def nickname_pairs(own: tuple[str, ...] = ()) -> frozenset[str]:
    """Return each two names that can stand for each other: "bob robert", "robert bob", "bob rob" and so on.

    Each of `own` is a further group of such names, with spaces between them.
    """
    pairs = set(_pairs_within([*as_written("nicknames"), *own]))
    for name, others in _english_nicknames().items():
        pairs |= {f"{a} {b}" for other in others for a, b in ((name, other), (other, name))}
        # Two nicknames of one name stand for each other only if they are plainly akin.
        pairs |= {f"{a} {b}" for a in others for b in others if a[:2] == b[:2] or a[1:] == b[1:]}
    return frozenset(pairs | {re.sub(r"y\b", "ie", pair) for pair in pairs})


@cache
def nickname_initials() -> frozenset[str]:
    """Return each name with the initial of another that stands for it, in both orders: "b robert", "robert b"."""
    pairs = [pair.split() for pair in nickname_pairs() if pair.count(" ") == 1]
    return frozenset(text for a, b in pairs for text in (f"{a[0]} {b}", f"{b} {a[0]}"))


def _pairs_within(groups: list[str]) -> Iterable[str]:
    return (f"{a} {b}" for group in as_words(groups) for a, b in permutations(group.split(), 2))
