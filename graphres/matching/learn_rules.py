"""Chooses blocking rules: as many of the likely matches as a budget of pairs will buy."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from graphres.core.frames import in_parallel
from graphres.matching.blocking import MAX_BLOCK, PAIRS, Blocks, block_of
from graphres.matching.score import Array

MAX_KEYS = 20  # the most varied keys are tried alone and in twos
MAX_RULES = 16
SPARE_RULES = 4  # at least this many, for the matches of days to come
WORTHWHILE = 0.0005  # a rule must add this share of the matches


def budget(rows: int) -> int:
    """Return how many pairs to compare in a full run."""
    return 1_000_000 + 3 * rows


@dataclass(frozen=True)
class Candidate:
    rule: list[str]
    block: pl.Series
    pairs: int  # in the sample
    reach: float  # the share of records that it can place


def candidates(hashes: pl.DataFrame, scale: float) -> list[Candidate]:
    """Return every rule of one or two keys, cheapest first. A sample's block is `scale` times larger in the whole."""

    def candidate(*rule: str) -> Candidate:
        block = block_of(hashes, list(rule))
        sizes = block.drop_nulls().unique_counts().cast(pl.Int64)
        is_huge = (sizes - 1) * scale + 1 > MAX_BLOCK
        kept = sizes.filter(~is_huge)
        if is_huge.any():
            block = block.set(
                block.is_in(block.drop_nulls().unique(maintain_order=True).filter(is_huge).implode()), None
            )
        return Candidate(list(rule), block, int((kept * (kept - 1) // 2).sum()), int(kept.sum()) / max(len(block), 1))

    variety = {column[1:]: hashes[column].n_unique() for column in hashes.columns}
    names = sorted(variety, key=lambda name: -variety[name])[:MAX_KEYS]
    singles = [candidate(name) for name in names]
    # A key that is cheap alone gains nothing from a partner.
    broad = [
        one.rule[0]
        for one in singles
        if one.pairs * scale > 0.5 * hashes.height or one.block.count() < 0.9 * hashes[f":{one.rule[0]}"].count()
    ]
    doubles = in_parallel(
        lambda two: candidate(*two),
        [(a, b) for a, b in combinations(broad, 2) if a.partition(": ")[0] != b.partition(": ")[0]],
    )
    return sorted(
        (one for one in singles + doubles if one.reach > 0), key=lambda one: (one.pairs / one.reach**2, one.rule)
    )


def training_pairs(found: list[Candidate], limit: int) -> pl.DataFrame:
    """Return the distinct pairs of as many rules as fit within `limit`."""
    frames, total = [pl.DataFrame(schema=PAIRS)], 0
    for one in found:
        if total + one.pairs > limit:
            frames = [pl.concat(frames).unique()]
            total = frames[0].height
            if total + one.pairs / 2 > limit:
                break
        frames.append(Blocks.of(one.block).pairs())
        total += one.pairs
    return pl.concat(frames).unique()


def choose_rules(
    found: list[Candidate], matches: pl.DataFrame, chances: Array, rows: int, scale: float
) -> list[list[str]]:
    """Choose rules greedily, by gain for cost, to cover the `matches`. Each counts at its chance of being one."""
    covers = [
        (one.block.gather(matches["a"]) == one.block.gather(matches["b"])).fill_null(False).to_numpy() for one in found
    ]
    # Running a rule costs something even if it finds no pairs.
    costs = np.array([one.pairs * scale**2 + 0.3 * rows for one in found])
    chosen: list[int] = []
    left, wanted = float(budget(rows) + 0.3 * rows * MAX_RULES / 2), chances.copy()
    while found and len(chosen) < MAX_RULES:
        gains = np.array([wanted[cover].sum() for cover in covers])
        merit = np.where((costs <= left) & (gains > WORTHWHILE * chances.sum()), gains / costs, 0)
        if not merit.any():
            break
        chosen.append(best := int(merit.argmax()))
        left -= costs[best]
        wanted[covers[best]] = 0
    for at, one in enumerate(found):
        used = {key.partition(": ")[0] for other in chosen for key in found[other].rule}
        is_new = not used >= {key.partition(": ")[0] for key in one.rule}
        if len(chosen) < SPARE_RULES and is_new and costs[at] <= left:
            chosen.append(at)
            left -= costs[at]
    return [found[at].rule for at in chosen]
