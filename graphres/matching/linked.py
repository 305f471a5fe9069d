"""References as evidence: two records with the same neighbours are likelier to be one.

A record's neighbours are the entities that it points at or that point at it, and the further neighbours of the small
ones among those, such as the co-authors on its paper. Each `path` to them, such as ">lab" or "<authors>authors", is
weighed by itself. If two records are one entity, then with chance `sharing` the second has one of the first's k
neighbours; a stranger has it with chance f, the share of all records that do. So a path multiplies the pair's odds by
(1 - sharing) + sharing / k * sum(1 / f), over the neighbours in common. The product of these is its `affinity`.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from graphres.core.frames import among, both_ways, places_in
from graphres.matching import blocking, related
from graphres.matching.candidates import Scorer
from graphres.matching.score import Array, identifying, is_ambiguous
from graphres.matching.weigh import Weighed
from graphres.model.graph import ENDS, MATCHES
from graphres.model.matching import Linkage

SMALL = 12  # references: an entity with no more passes its neighbours on, and all its records are compared
HOPELESS = -12_000  # a score that no neighbour can make up for
LISTED_TOGETHER = -10_000  # the affinity of two records in one cell: a list seldom names one entity twice
STEP = 250  # an affinity is rounded to this many thousandths of log-odds, so that a day's run moves few scores
# Before any data has been seen. Duplicates mostly point at the same things, but are seldom pointed at by the same.
USUAL_SHARING = {True: 0.9, False: 0.2}
PRIOR_PAIRS = 10  # that those weigh as much as
ROUNDS = 40
_POINTS = "^>[^<>]*$"  # a path of one reference, from the record
_UNIT = 1_000_000  # sums are of integers, and so the same in any order


@dataclass(frozen=True)
class Linked:
    matches: pl.DataFrame  # all the type's, in place of those from its fields alone
    affinities: pl.DataFrame  # (src, dst, affinity), in thousandths of log-odds


def weigh_references(scorer: Scorer, matches: pl.DataFrame, references: pl.DataFrame, labels: pl.DataFrame) -> Linked:
    """Score a type's pairs again, with the entities that their records refer to as evidence.

    `references` is (src, dst, relation), and `labels` is (vid, label): the entity that each record is of.
    The model's `linkage` is estimated if it has none.
    """
    near = _neighbours(scorer.features["vid"], references, labels)
    pairs = pl.concat([scorer.candidates(), matches.select(ENDS), _with_a_neighbour_in_common(scorer, near)]).unique()
    pairs = related.possible(pairs, scorer.features, scorer.duplicate_free).sort(ENDS)
    facts = scorer.batches(pairs, lambda weighed: _facts(scorer, weighed))
    pairs = pairs.hstack(pl.concat(facts)) if facts else pairs.with_columns(odds=0.0, ambiguous=False, alone=False)
    pairs = pairs.filter(pl.col("odds") > HOPELESS / 1000)
    overlaps = {
        str(path): _overlap(pairs, rows, scorer.model.rows)
        for (path,), rows in near.sort("path").group_by("path", maintain_order=True)
    }
    linkage = scorer.model.linkage = scorer.model.linkage or _estimate(pairs, overlaps)

    ratios = (_ratio(linkage.sharing.get(path, _usual(path)), overlap) for path, overlap in overlaps.items())
    affinity = pl.Series(np.round(1000 / STEP * sum(map(np.log, ratios), np.zeros(pairs.height))) * STEP).cast(pl.Int64)
    listed = places_in(_listed_together(scorer, references), pairs.select(ENDS)).is_not_null()
    scored = scorer.score(pairs.select(*ENDS, affinity=pl.when(listed).then(LISTED_TOGETHER).otherwise(affinity)))
    ends = both_ways(scored.filter(pl.col("score") >= scorer.cut))["src"]
    matters = among("src", ends) & among("dst", ends) & pl.col("evidence").is_not_null()
    kept = scored.filter(matters).select(*MATCHES)
    return Linked(
        pl.concat([matches.join(scored, on=ENDS, how="anti"), kept]).select(*MATCHES),
        scored.filter(pl.col("affinity") != 0).select(*ENDS, "affinity"),
    )


def by_value(labels: pl.DataFrame, scorer: Scorer) -> pl.DataFrame:
    """Give one label to the records of a type not yet resolved that say the same of who they are."""
    columns = [scorer.model.fields[at].column for at in identifying(scorer.model)]
    named = scorer.features.filter(pl.any_horizontal(pl.col(columns).is_not_null())).join(labels, on="vid")
    return labels.update(named.select("vid", pl.col("label").min().over(columns)), on="vid")


def _neighbours(records: pl.Series, references: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Return (vid, path, neighbour, holders): the last is how many records have that neighbour by that path."""
    way = pl.when(pl.int_range(pl.len()) < references.height).then(pl.lit(">")).otherwise(pl.lit("<"))
    edges = both_ways(references).select(*ENDS, path=way + pl.col("relation"))
    edges = edges.join(labels.rename({"vid": "dst", "label": "neighbour"}), on="dst")
    direct = edges.filter(among("src", records))
    # Between records of one type, a second hop says again what the first did.
    onward = edges.filter(pl.len().over("src") <= SMALL, ~among("src", records))
    further = direct.drop("neighbour").join(onward.select("neighbour", dst="src", then="path"), on="dst")
    found = pl.concat([direct.drop("dst"), further.select("src", pl.col("path") + pl.col("then"), "neighbour")])
    found = found.rename({"src": "vid"}).join(labels, on="vid").filter(pl.col("neighbour") != pl.col("label"))
    return found.drop("label").unique().with_columns(holders=pl.len().over("path", "neighbour").cast(pl.Int64))


def _with_a_neighbour_in_common(scorer: Scorer, near: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs that point at one small entity, or that share a neighbour and a block over the cap."""
    spokes = [
        near.filter(pl.col("path").str.contains(_POINTS), pl.col("holders") <= SMALL)
        .unique(["neighbour", "vid"])
        .select(centre="neighbour", end="vid")
    ]
    for blocks in scorer.blocks:
        rows = blocks.crowded
        crowd = (
            rows.select("block", vid=scorer.features["vid"].gather(rows["a"]))
            .join(near, on="vid")
            .unique(["block", "vid", "neighbour"])
        )
        spokes.append(crowd.select(centre=pl.struct("block", "neighbour").rank("dense").cast(pl.Int64), end="vid"))
    return pl.concat(related.pairs_around(each, blocking.MAX_BLOCK).select(ENDS) for each in spokes)


def _listed_together(scorer: Scorer, references: pl.DataFrame) -> pl.DataFrame:
    cells = references.filter(among("dst", scorer.features["vid"]))
    spokes = cells.select(centre=pl.struct("src", "relation").rank("dense"), end="dst")
    return related.pairs_around(spokes, SMALL).select(ENDS).unique()


def _facts(scorer: Scorer, weighed: Weighed) -> pl.DataFrame:
    """Return each pair's log-`odds`, whether it is `ambiguous`, and whether it is `alone` in having some value."""
    compared, odds, by_field = weighed.compared, weighed.unsupervised, weighed.by_field
    is_alone = ((compared.levels == 0) & (compared.counts <= 2.5)).any(axis=0)
    return pl.DataFrame({"odds": odds, "ambiguous": is_ambiguous(scorer.model, by_field), "alone": is_alone})


def _overlap(pairs: pl.DataFrame, near: pl.DataFrame, rows: int) -> Array:
    """Return sum(1 / f) / k for each pair by one path; or 1, which says nothing, if a record has no such neighbour."""
    rarity = _UNIT * max(rows - 1, 20) // (pl.col("holders") - 1)
    shared = near.filter(pl.col("holders") > 1).select("vid", "neighbour", rarity=rarity)
    sizes = near.group_by("vid").agg(k=pl.len().cast(pl.Float64))
    both = (
        pairs.select(ENDS)
        .with_row_index()
        .join(sizes, left_on="src", right_on="vid")
        .join(sizes, left_on="dst", right_on="vid")
    )
    overlap = np.ones(pairs.height)
    overlap[both["index"].to_numpy()] = 0
    is_lighter = pl.col("k") <= pl.col("k_right")  # whose neighbours are gone through, as the other may have millions
    sides = both.select(
        "index",
        k=(pl.col("k") * pl.col("k_right")).sqrt(),
        vid=pl.when(is_lighter).then("src").otherwise("dst"),
        other=pl.when(is_lighter).then("dst").otherwise("src"),
    )
    for batch in sides.iter_slices(500_000):
        common = batch.join(shared, on="vid").join(
            shared, left_on=["other", "neighbour"], right_on=["vid", "neighbour"], how="semi"
        )
        sums = common.group_by("index").agg(pl.col("rarity").sum() / _UNIT / pl.col("k").first())
        overlap[sums["index"].to_numpy()] = sums["rarity"].to_numpy()
    return overlap


def _ratio(sharing: float, overlap: Array) -> Array:
    return 1 - sharing + sharing * overlap


def _usual(path: str) -> float:
    return USUAL_SHARING[bool(re.match(_POINTS, path))]


def _estimate(pairs: pl.DataFrame, overlaps: dict[str, Array]) -> Linkage:
    """Estimate each path's sharing by EM, over the pairs that their fields make likely.

    Of those that have only a name in common, which others have too, the `share` that are one entity is estimated too.
    """
    is_likely = (pairs["odds"] > 0).to_numpy()
    pairs, overlaps = pairs.filter(is_likely), {path: overlap[is_likely] for path, overlap in overlaps.items()}
    is_doubted, odds = (
        (pairs["ambiguous"] & ~pairs["alone"]).to_numpy(),
        np.exp(np.minimum(pairs["odds"].to_numpy(), 9)),
    )
    sharing, share = {path: _usual(path) for path in overlaps}, 0.5
    for _ in range(ROUNDS):
        ratios = {path: _ratio(sharing[path], overlap) for path, overlap in overlaps.items()}
        after = np.where(is_doubted, share / (1 - share), odds) * np.prod(
            [np.ones(pairs.height), *ratios.values()], axis=0
        )
        chances = after / (1 + after)
        is_told = is_doubted & np.any([is_doubted & False, *(overlap != 1 for overlap in overlaps.values())], axis=0)
        share = (chances[is_told].sum() + 2 * 0.85) / (is_told.sum() + 2)
        for path, overlap in overlaps.items():
            counted, shared = chances * (overlap != 1), sharing[path] * overlap / ratios[path]
            found = ((counted * shared).sum() + PRIOR_PAIRS * _usual(path)) / (counted.sum() + PRIOR_PAIRS)
            sharing[path] = min(found, 0.95)
    return Linkage(
        sharing={path: round(one, 3) for path, one in sharing.items()}, name_alone=float(f"{share / (1 - share):.4g}")
    )
