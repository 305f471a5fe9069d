"""Accuracy of a clustering."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, precision: float, recall: float) -> "Score":
        return cls(precision, recall, 2 * precision * recall / (precision + recall) if precision + recall else 0.0)


def pairwise(found: pl.Series, truth: pl.Series) -> Score:
    """Over all pairs of items. An item with a null in `found` is in a cluster of its own."""
    items = pl.DataFrame({"found": found, "truth": truth})

    def pairs(*columns: str) -> int:
        sizes = items.drop_nulls(columns).group_by(columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    right, claimed, real = pairs("found", "truth"), pairs("found"), pairs("truth")
    return Score.of(right / claimed if claimed else 1.0, right / real if real else 1.0)
