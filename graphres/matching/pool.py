"""The compared pairs of the last run, and which of them are most worth a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from graphres.matching.candidates import Scorer
from graphres.matching.classify import inputs, predict
from graphres.matching.fit import Examples, quick_fit
from graphres.matching.score import Array
from graphres.model.graph import ENDS

STRATA = ("exact", "high", "low", "non-match")
SURE = 4.6  # log-odds: 99%
SEEDS = 5  # the first questions: this many from each stratum
MAX_POOL = 200_000


def described(scorer: Scorer, pairs: pl.DataFrame) -> Array:
    """Return the classifier's inputs for these pairs. The first column is the unsupervised score."""
    rows = scorer.batches(pairs, lambda weighed: inputs(weighed.unsupervised, weighed.by_field))
    return np.vstack([np.empty((0, 1 + 2 * len(scorer.model.fields))), *rows])


def strata_of(rows: Array) -> pl.Series:
    """Name each pair's stratum. Exact: a match with no field against. High: another sure match. Low: unsure."""
    score, disagrees = rows[:, 0], (rows[:, 1:] < 0).any(axis=1)
    number = np.select([(score >= SURE) & ~disagrees, score >= SURE, score > -SURE], [0, 1, 2], 3)
    return pl.Series("stratum", STRATA).gather(number)


@dataclass
class Pool:
    scorer: Scorer

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """In an order that looks random. A pair that a better one shuts out of a duplicate-free source is not here:
        its answer would change nothing, and would teach that a good score can mean no."""
        pairs = self.scorer.score(self.scorer.candidates())
        for mine, theirs in (ENDS, ENDS[::-1]):
            for source in self.scorer.model.duplicate_free or self.scorer.duplicate_free:
                vids = self.scorer.features.filter(source=source)["vid"].implode()
                rival = pl.col("score").filter(pl.col(theirs).is_in(vids)).max().over(mine)
                pairs = pairs.with_columns(
                    pl.when(pl.col(theirs).is_in(vids)).then(rival > pl.col("score")).alias(f"{mine} {source}")
                )
        pairs = pairs.filter(~pl.any_horizontal(False, pl.col(pl.Boolean).fill_null(False)))
        return pairs.sort(pl.col("src").xor(pl.col("dst")), "src").head(MAX_POOL).select(ENDS)

    @cached_property
    def rows(self) -> Array:
        return described(self.scorer, self.pairs)

    def examples(self, labels: pl.DataFrame) -> Examples:
        vids = self.scorer.features["vid"].implode()
        answered = labels.drop_nulls("same").filter(pl.col("src").is_in(vids), pl.col("dst").is_in(vids)).sort(ENDS)
        return Examples(described(self.scorer, answered), answered["same"].to_numpy(), self.rows)

    def pick(self, labels: pl.DataFrame, count: int) -> pl.DataFrame:
        """Return the next pairs to ask about, with their `stratum`, given the (src, dst, same) labels so far.

        A few come from each stratum; then those that the labels so far leave least sure, no record twice if it can
        be helped.
        """
        parameters = quick_fit(self.examples(labels))
        scores = self.rows[:, 0] if parameters is None else predict(parameters, self.rows)
        pairs = self.pairs.with_columns(strata_of(self.rows), sureness=np.abs(scores))
        asked = pairs.join(labels.select(*ENDS, asked=True), on=ENDS, how="left", maintain_order="left")
        is_seed = pl.int_range(pl.len()).over("stratum") < SEEDS
        ranked = asked.with_columns(seed=is_seed).filter(pl.col("asked").is_null())
        ranked = ranked.sort(~pl.col("seed"), "sureness", maintain_order=True).head(50 * count + 1000)
        seen, fresh = {*labels["src"], *labels["dst"]}, []
        for src, dst, seed in ranked.select(*ENDS, "seed").iter_rows():
            fresh.append(seed or not {src, dst} & seen)
            if fresh[-1]:
                seen |= {src, dst}
        return (
            ranked.sort(~pl.Series(fresh, dtype=pl.Boolean), maintain_order=True).head(count).select(*ENDS, "stratum")
        )
