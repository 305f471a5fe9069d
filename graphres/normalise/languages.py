"""The words of every language in `data/languages/`, merged: one file may hold rows from anywhere.

They are given as `text.words` spells them, so that they can be looked for in normalised text.
"""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from graphres.normalise.text import as_words
from graphres.normalise.word_lists import word_lists


@cache
def _languages() -> list[dict[str, Any]]:
    names = sorted(file.name.removesuffix(".toml") for file in (files(__package__) / "data" / "languages").iterdir())
    return [word_lists(f"languages/{name}") for name in names]


def as_written(key: str) -> list[str]:
    """Return the entries of one list in their own scripts. A list of names is one string, with spaces between."""
    lists = (language.get(key, []) for language in _languages())
    return [entry for entries in lists for entry in (entries.split() if isinstance(entries, str) else entries)]


def table_as_written(key: str) -> dict[str, list[str]]:
    """Return the lists of one table, such as `headers`, by name."""
    merged: dict[str, list[str]] = {}
    for language in _languages():
        for name, entries in language.get(key, {}).items():
            merged.setdefault(name, []).extend(entries)
    return merged


@cache
def listed(*keys: str) -> frozenset[str]:
    """Return the entries of these lists, folded."""
    return frozenset(as_words(entry for key in keys for entry in as_written(key))) - {""}


@cache
def any_listed(*keys: str) -> str:
    """Return a pattern that matches any entry of these lists."""
    return any_of(listed(*keys))


def any_of(phrases: Iterable[str]) -> str:
    """Return a pattern that matches any of some folded phrases, and prefers the longest."""
    return f"(?:{'|'.join(sorted(phrases, key=lambda phrase: (-len(phrase), phrase)))})"
