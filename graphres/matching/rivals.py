"""Competition among a record's candidates in a duplicate-free source, where it can have only one match."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.matching.score import Array
from graphres.model.graph import ordered_ends

# So that the odds of a match stay finite: the share of a source that counts as matched, and of the pairs as open.
MOST_MATCHED, LEAST_OPEN = 0.95, 0.002
TIE = 500  # scores this close are left for clustering to choose between


@dataclass(frozen=True)
class Rivals:
    """The pairs that compete, while a model is fitted."""

    groups: list[NDArray[np.int64]]  # for each end, which pairs compete: equal numbers do, and 0 never
    sources: pl.Series  # of each record
    duplicate_free: list[str]

    @classmethod
    def of(cls, pairs: pl.DataFrame, sources: pl.Series, names: list[str]) -> "Rivals":
        """Return the rivalries among (a, b), which are row numbers in `sources`, given the duplicate-free `names`."""
        if not names:
            return cls([], sources, names)
        number = sources.replace_strict(names, range(1, len(names) + 1), default=0, return_dtype=pl.Int64).to_numpy()
        # A group is a record and a source in which it has candidates, as one number.
        a, b = (pairs[end].to_numpy().astype(np.int64) for end in "ab")
        return cls(
            [np.where(number[y] > 0, x * (len(names) + 1) + number[y], 0) for x, y in ((a, b), (b, a))], sources, names
        )

    def discount(self, odds: Array) -> Array:
        """Return the odds once rivals are allowed for, by belief propagation."""
        if not self.groups:
            return odds
        groups, count = np.concatenate(self.groups), len(odds)
        odds = np.minimum(odds, 1e9)
        free = np.ones(2 * count)  # for each end, the chance that no rival takes it
        for _ in range(15):
            claims = np.tile(odds, 2) * np.roll(free, count)  # each end's, as far as the pair's other end is free
            others = np.maximum(np.bincount(groups, claims)[groups] - claims, 0)
            free = np.sqrt(free * np.where(groups > 0, 1 / (1 + others), 1))
        return odds * free[:count] * free[count:]

    def open_pairs(self, match: Array, all_pairs: float) -> float:
        """Return how many of `all_pairs` could still match: not those of a record that has its one partner."""
        if not self.groups:
            return all_pairs
        sizes = dict(self.sources.value_counts().iter_rows())
        total = all_pairs
        slots = len(self.duplicate_free) + 1
        groups, chances = np.concatenate(self.groups), np.tile(match, 2)
        taken = pl.DataFrame(
            {"mine": self.sources.gather(groups // slots), "theirs": groups % slots, "chance": chances}
        )
        names = ["", *self.duplicate_free]
        for mine, theirs, count in (
            taken.filter(pl.col("theirs") > 0).group_by("mine", "theirs").sum().sort("mine", "theirs").iter_rows()
        ):
            count = min(count, MOST_MATCHED * sizes[mine])
            total -= count * sizes[names[theirs]] - (count**2 / 2 if mine in self.duplicate_free else 0)
        return float(max(total, LEAST_OPEN * all_pairs))


def outbid(candidates: pl.DataFrame) -> pl.DataFrame:
    """Return (src, dst, rival) for each match that a clearly better one beats, with that one's score.

    `candidates` are (centre, end, source, score): each record's matches in the duplicate-free sources.
    """
    with_best = candidates.with_columns(rival=pl.max("score").over("centre", "source"))
    return with_best.filter(pl.col("rival") > pl.col("score") + TIE).select(*ordered_ends("centre", "end"), "rival")
