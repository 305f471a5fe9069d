"""Works out each entity's confidence: the probability of the weakest edge that it needs to hold together."""

import numpy as np
import polars as pl

from graphres.core.components import joined_heads
from graphres.core.frames import places_in
from graphres.model import tiers
from graphres.model.graph import CERTAIN_SCORE, ENDS
from graphres.model.scores import probabilities_of


def with_confidence(members: pl.DataFrame, edges: pl.DataFrame, cut: int) -> pl.DataFrame:
    """Give each member that has a `leader` its entity's `confidence`. `edges` are as `evidence_among` ranks them.

    That is the lowest probability in a maximum spanning tree of the evidence within the entity, where any evidence but
    a scored match counts as 1. For a-b at 0.9, b-c at 0.7 and a-c at 0.6, it is 0.7.
    """
    is_scored, leaders = pl.col("tier") == tiers.SCORED, members["leader"]
    score = pl.when(is_scored).then(pl.col("weight") + cut).otherwise(CERTAIN_SCORE)
    edges = edges.filter(pl.col("tier") > 0, is_scored.any()).select(*ENDS, score=score)
    places = places_in(members.select("vid"), pl.concat([edges["src"], edges["dst"]]).to_frame("vid"))
    src, dst = places[: edges.height], places[edges.height :]
    within = edges.with_columns(src=src, dst=dst).filter(leaders.gather(src) == leaders.gather(dst))
    needed = pl.DataFrame({"leader": leaders, "score": _weakest_needed(members.height, within)})
    weakest = needed.filter(pl.col("score") < CERTAIN_SCORE).group_by("leader").agg(pl.min("score"))
    found = probabilities_of(weakest["score"]).gather(places_in(weakest.select("leader"), leaders.to_frame()))
    return members.with_columns(confidence=pl.when(pl.col("leader").is_not_null()).then(found.fill_null(1.0)))


def _weakest_needed(vertices: int, edges: pl.DataFrame) -> pl.Series:
    """Return a score for each numbered vertex, such that a component's lowest is its spanning tree's weakest edge.

    Boruvka's algorithm: in each round, every tree takes its best edges to others, so there are O(log n) rounds.
    """
    a, b, scores = (edges[name].to_numpy() for name in (*ENDS, "score"))
    needed = np.full(vertices, CERTAIN_SCORE)
    while len(a):
        best = np.full(vertices, -CERTAIN_SCORE)
        np.maximum.at(best, a, scores)
        np.maximum.at(best, b, scores)
        needed = np.where(best > -CERTAIN_SCORE, np.minimum(needed, best), needed)
        is_taken = (scores == best[a]) | (scores == best[b])
        heads = joined_heads(vertices, a[is_taken], b[is_taken])
        is_between = (a := heads[a]) != (b := heads[b])
        a, b, scores = a[is_between], b[is_between], scores[is_between]
    return pl.Series(needed)
