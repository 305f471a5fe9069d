"""The normalisers, blockers and comparisons that a field's settings name."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from graphres.config import Config
from graphres.config.model import Words
from graphres.config.values import folded
from graphres.core import plugins, scalar
from graphres.core.errors import GraphresError, suggestion
from graphres.core.scalar import LazyValues, apply_plugin
from graphres.matching.kinds import NAME_KINDS, TEXT_KINDS
from graphres.model.matching import MatchField
from graphres.normalise.names import sound
from graphres.normalise.text import as_words

_BLOCKERS: dict[str, plugins.Function] = {"sound": sound, "first_4": lambda values: values.str.head(4)}


def _by_columns(measure: Any) -> plugins.Function:
    return lambda a, b: pl.DataFrame({"a": a, "b": b}).select(measure(pl.col("a"), pl.col("b"))).to_series()


_COMPARISONS: dict[str, plugins.Function] = {
    "jaro_winkler": _by_columns(scalar.jaro_winkler),
    "edits": _by_columns(lambda a, b: 1 - scalar.edits(a, b) / scalar.most(a.str.len_chars(), b.str.len_chars())),
}


def customised(config: Config, fields: list[MatchField]) -> list[MatchField]:
    """Give each field the settings under its own name or one of its columns', and the configuration's own words."""
    for field in fields:
        _add_words(config.words, field)
        for column in field.columns:
            column.region = config.region
        if field.kind == "row":
            continue
        given = (config.field(name) for name in [field.name, *(column.name for column in field.columns)])
        if own := next((one for one in given if one.normaliser or one.blocker or one.comparison), None):
            field.normaliser, field.blocker, field.comparison = own.normaliser, own.blocker, own.comparison
            field.region = config.region if own.normaliser else ""
    return fields


def _add_words(words: Words, field: MatchField) -> None:
    """Give a field the words that matter to its kind. A title or legal form is a synonym of a built-in one."""
    field.fillers = as_words(words.placeholders)
    if field.kind in NAME_KINDS:
        field.nicknames = [" ".join(group) for group in words.nicknames]
    if field.kind in (*NAME_KINDS, *TEXT_KINDS, "row", "address", "word", "category"):
        groups = [*words.synonyms, ["dr", *words.titles] if field.kind in NAME_KINDS else ["ltd", *words.legal_forms]]
        field.synonyms = {word: group[0] for group in map(as_words, groups) for word in group[1:] if word}


def check_names(config: Config, known: list[str]) -> None:
    """Refuse settings for a field that is not among the `known`: a misspelt one would silently go without them."""
    for name in config.fields:
        if known and folded(name) not in map(folded, known):
            raise GraphresError(
                f"{config.file}: [fields.{name}] names no field. "
                f"They are: {', '.join(sorted(set(known)))}.{suggestion(name, known)}"
            )


def block_key(name: str, values: LazyValues) -> LazyValues:
    """Return each value's key under the blocker of this name."""
    blocker = plugins.find("blocker", name, _BLOCKERS, plugins.series_check(pl.String))
    if isinstance(values, pl.Expr):
        return values.map_batches(lambda column: apply_plugin(blocker, column), pl.String)
    return apply_plugin(blocker, values)


def similarity(name: str, a: pl.Series, b: pl.Series) -> NDArray[Any]:
    """Return how alike each two differing values are, from 0 to 1, by the comparison of this name."""
    comparison = plugins.find("comparison", name, _COMPARISONS, plugins.series_check(pl.Float64))
    found: pl.Series = comparison(a, b) if len(a) else pl.Series(dtype=pl.Float64)
    return found.fill_nan(0).fill_null(0).clip(0, 1).to_numpy()
