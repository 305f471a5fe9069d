"""Says, with no labels, whether a model's matches can be trusted; and if not, why, and what would help.

It looks at the pairs that the model was fitted to. What it says has counts and columns' names, but no values.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from graphres.matching.compare import WITHIN
from graphres.matching.kinds import IDENTIFYING_KINDS, NAME_KINDS
from graphres.matching.row_cuts import LOWEST_CUT, clear_pairs
from graphres.matching.score import identifying
from graphres.matching.weigh import Weighed
from graphres.model.matching import Model, TypeModel

SURE = 3  # log-odds: 95%
MOST_UNSURE = 0.3  # the share of the matches that may be less sure, or have a field firmly against them
FEWEST = 10  # pairs, of which a share means anything

_MORE_COLUMNS = "Add columns that tell entities apart, such as an email, address or ID"
_LABELS = "check the entities of low `confidence`, or answer some questions with `graphres label`"


def quality_of(model: Model) -> dict[str, Any]:
    """Return the `verdict` and `reasons` of a run's report."""
    several = len(model.types) > 1
    reasons = [f"{name}: {doubt}" if several else doubt for name, one in model.types.items() for doubt in one.doubts]
    return {"verdict": "doubtful" if reasons else "good", "reasons": reasons}


def doubts_about(model: TypeModel, sample: pl.DataFrame, pairs: pl.DataFrame, weighed: Weighed) -> list[str]:
    """Return the reasons to doubt a model, given what it makes of the (a, b) `pairs` of its `sample`."""
    kinds, is_match = {field.kind for field in model.fields} - {"row"}, weighed.score >= 0
    if sample.height < 2:
        return []
    if not kinds & {*IDENTIFYING_KINDS, "list"}:
        return [
            "No column says who or what a record is: they hold only codes, amounts or single words. "
            f"{_MORE_COLUMNS}, or correct a column's kind."
        ]
    if kinds <= {*NAME_KINDS, "gender"} and is_match.any():
        return [f"People are matched by their names alone, so namesakes are merged. {_MORE_COLUMNS}."]
    return list(_doubts_about_scores(model, sample, pairs, weighed))


def _doubts_about_scores(
    model: TypeModel, sample: pl.DataFrame, pairs: pl.DataFrame, weighed: Weighed
) -> Iterator[str]:
    compared, odds, is_match = weighed.compared, weighed.unsupervised, weighed.score >= 0
    is_clear, likeness = np.zeros(len(odds), bool), compared.rows.likeness
    if model.row:
        is_clear = clear_pairs(pairs, likeness, sample["source"]) & (compared.pairing != WITHIN)

    def share(these: Any, of: Any) -> float:
        return float((these & of).sum() / of.sum()) if of.sum() >= FEWEST else 0

    def records(these: Any) -> int:
        return len(np.unique(pairs.filter(these).to_numpy()))

    if model.row and model.row.is_lone:
        is_alike = (is_match | (likeness > 0.8)) & (compared.pairing != WITHIN)
        if (inexact := share(likeness < 0.99, is_alike)) > MOST_UNSURE or model.row.has_variants:
            yield (
                f"There is only one text to compare, and {inexact:.0%} of the alike pairs differ in it. Nothing shows "
                f"whether those are variants or different things. {_MORE_COLUMNS}; or {_LABELS}."
            )
    elif (unsure := share((odds < SURE) & ~is_clear, is_match)) > MOST_UNSURE:
        yield f"{unsure:.0%} of the matches are less than 95% likely. {_MORE_COLUMNS}; or {_LABELS}."
    if (contested := share(weighed.by_field[identifying(model)].min(axis=0) < np.exp(-SURE), is_match)) > MOST_UNSURE:
        yield f"In {contested:.0%} of the matches, an identifying field disagrees. Check the kinds of the fields."
    if (missed := share(~is_match, is_clear & (likeness > 0.6) & ~weighed.is_ruled_out)) > 0.5:
        yield (
            f"The fields and the whole rows disagree: {missed:.0%} of the rows that are clearly each other's "
            "likest do not match. Check the kinds of the fields, and say so if each file is duplicate-free."
        )
    if model.row and (unlike := share(likeness < LOWEST_CUT, is_match)) > 0.5:
        yield f"In {unlike:.0%} of the matches, the two rows have few words in common. Check the kinds of the fields."
    is_unexplained = ~is_match & (likeness > 0.6) & ~weighed.is_ruled_out & ~compared.rows.has_another_word
    unexplained = int(is_unexplained.sum())
    is_widespread = records(is_unexplained) > 0.4 * sample.height or unexplained > max(
        is_match.sum() / 2, sample.height / 10
    )
    if unexplained >= 10 * FEWEST and is_widespread:
        yield f"{unexplained:,} pairs share most of their words but do not match. {_MORE_COLUMNS}; or {_LABELS}."
    matched = records(is_match)
    if (near := records((odds > -2) & ~weighed.is_ruled_out) - matched) > max(matched, 5 * FEWEST):
        yield f"More records nearly match ({near:,}) than do ({matched:,}). {_MORE_COLUMNS}; or lower the threshold."
