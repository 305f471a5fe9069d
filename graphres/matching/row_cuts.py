"""Finds from which likeness two whole rows count for a match, by how a sample's pairs stand among their neighbours."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.matching.compare import ACROSS, BETWEEN, INSIDE, Compared
from graphres.matching.profile import mean
from graphres.matching.score import Array
from graphres.model.matching import RowWeights, TypeModel

USUAL_CUT = 0.7  # and the highest, beside other fields
LOWEST_CUT = 0.15  # rows with less in common are no evidence for a match, whatever the fields make of them
LOW_CUT = 0.4  # the lowest where there are no rivals to beat; and where there are, with too few matches to learn from
# A lone text is held to the first cut, and down to the second as the share of records with many variants rises.
LONE_CUTS, SHARES_WITH_VARIANTS = (0.85, 0.58), (0.15, 0.4)
MANY_VARIANTS = 3
CLEAR_LEAD = 0.15  # in likeness, of a record's best candidate over its next
ABOVE_CHANCE = 4  # times as frequent
FEWEST_PAIRS = 15  # from which anything is learned


def fit_row_weights(
    model: TypeModel, pairs: pl.DataFrame, compared: Compared, sample: pl.DataFrame, by_fields: Array
) -> RowWeights:
    """Find the cuts for a sample's (a, b) pairs, given how they compare and their log-odds `by_fields`."""
    if sum(field.kind not in ("row", "code") for field in model.fields) == 1:
        share = _share_with_many_variants(sample[model.fields[-1].column], pairs, compared)
        cut = round(float(np.interp(share, SHARES_WITH_VARIANTS, LONE_CUTS)), 3)
        across, has_variants = min(cut, USUAL_CUT), cut < LONE_CUTS[0] - 0.1
        return RowWeights(cut=cut, cut_between=cut, cut_across=across, is_lone=True, has_variants=has_variants)

    def under_sure_matches(pairing: int, quantile: float, margin: float, otherwise: float) -> float:
        sure = compared.rows.likeness[(by_fields > 2) & (compared.pairing == pairing)]
        cut = np.quantile(sure, quantile) - margin if len(sure) >= FEWEST_PAIRS else otherwise
        return round(float(np.clip(cut, LOWEST_CUT if pairing == ACROSS else LOW_CUT, USUAL_CUT)), 3)

    # Without rivals to beat, many of the fields' matches may be lookalikes, so only the likest are trusted.
    return RowWeights(
        cut=under_sure_matches(INSIDE, 0.75, 0.2, USUAL_CUT),
        cut_between=under_sure_matches(BETWEEN, 0.75, 0.2, USUAL_CUT),
        cut_across=under_sure_matches(ACROSS, 0.1, 0, LOW_CUT),
        cut_alone=_cut_alone(pairs, compared, sample["source"], by_fields),
    )


def _share_with_many_variants(texts: pl.Series, pairs: pl.DataFrame, compared: Compared) -> float:
    """Return the share of records whose text holds, or is held in, several other texts."""
    nested = pairs.filter((compared.rows.containment > 0.9) & (compared.conflicts == 0))
    a, b = (texts.gather(nested[end]) for end in "ab")
    variants = pl.DataFrame({"text": pl.concat([a, b]), "other": pl.concat([b, a])}).unique()
    counts = variants.filter(pl.col("text") != pl.col("other")).group_by("text").len()
    return mean(texts.is_in(counts.filter(pl.col("len") >= MANY_VARIANTS)["text"].implode()))


def clear_pairs(pairs: pl.DataFrame, likeness: NDArray[np.float32], sources: pl.Series) -> NDArray[np.bool]:
    """Test for pairs whose ends are each other's likest in their sources, by a clear lead."""
    pairs, ranked = pairs.with_columns(likeness=likeness).with_row_index(), pl.col("likeness")
    ends = pl.concat([pairs, pairs.with_columns(a="b", b="a")])
    ends = ends.with_columns(sources.gather(ends["b"])).sort("likeness", descending=True)
    best = ends.group_by("a", "source").agg(pl.col("index").first(), lead=ranked.first() - ranked.slice(1, 1).sum())
    votes = np.bincount(best.filter(pl.col("lead") >= CLEAR_LEAD)["index"].to_numpy(), minlength=pairs.height)
    return np.asarray(votes == 2)


def _cut_alone(pairs: pl.DataFrame, compared: Compared, sources: pl.Series, by_fields: Array) -> float | None:
    """Return the likeness above which rows of two sources match, if the fields miss most such pairs; or else None.

    No true match can be within a duplicate-free source, so the clear pairs there show what chance alone gives.
    """
    likeness, sizes = compared.rows.likeness, sources.unique_counts().to_numpy().astype(np.float64)
    is_clear = clear_pairs(pairs, likeness, sources) & (compared.conflicts == 0)
    is_within = (sources.gather(pairs["a"]) == sources.gather(pairs["b"])).to_numpy()
    pairs_across_for_one_within = max(sizes.sum() ** 2 / max((sizes**2).sum(), 1) - 1, 1)
    for cut in np.arange(0.35, 0.9, 0.05):
        above = is_clear & (likeness >= cut)
        across, by_chance = above & ~is_within, ((above & is_within).sum() + 1) * pairs_across_for_one_within
        if across.sum() >= max(FEWEST_PAIRS, ABOVE_CHANCE * by_chance):
            cut = max(cut, np.quantile(likeness[across], 0.05))
            return round(float(cut), 3) if (by_fields[across] > 0).mean() < 0.6 else None
    return None
