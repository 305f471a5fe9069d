"""Turns probabilities into scores and back. A score is the integer floor(1000 * log-odds)."""

import math
from functools import cache

import polars as pl

from graphres.model.graph import CERTAIN_SCORE

LOWEST_SCORE = 1 - CERTAIN_SCORE  # of a probability of 0, and of a pair that is labelled "no"


def score_of(probability: pl.Expr) -> pl.Expr:
    """Turn a probability into a score. Only a probability of 1 is certain."""
    log_odds = (1000 * (probability / (1 - probability)).log()).floor().clip(LOWEST_SCORE, CERTAIN_SCORE - 1)
    return pl.when(probability == 1).then(CERTAIN_SCORE).otherwise(log_odds).cast(pl.Int64)


@cache
def cut_of(threshold: float) -> int:
    """Return the lowest score that reaches a threshold. A pair that is labelled "no" reaches none."""
    return max(int(pl.select(score_of(pl.lit(threshold, pl.Float64))).item()), LOWEST_SCORE + 1)


def probability_of(score: int) -> float:
    """Return the probability with the fewest decimal places that has this score.

    So a pair that was given as 0.9 is shown as 0.9, where the inverse of its rounded score would be 0.89998.
    """
    if not LOWEST_SCORE < score < CERTAIN_SCORE:
        return float(score > 0)
    low, high = 1 / (1 + math.exp(-score / 1000)), 1 / (1 + math.exp(-(score + 1) / 1000))
    scale = 10
    while (probability := math.ceil(low * scale) / scale) >= high:
        scale *= 10
    return probability


def probabilities_of(scores: pl.Series) -> pl.Series:
    """Return `probability_of` for each score."""
    distinct = scores.drop_nulls().unique()
    probabilities = pl.Series([*map(probability_of, distinct)], dtype=pl.Float64)
    return scores.replace_strict(distinct, probabilities, default=None, return_dtype=pl.Float64)


def probability_text(probability: float) -> str:
    """Write a probability to three decimal places. Only certainty is written as 0.000 or 1.000."""
    return f"{min(max(probability, 0.001), 0.999) if 0 < probability < 1 else probability:.3f}"
