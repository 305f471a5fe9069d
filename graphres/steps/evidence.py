"""Ranks the edges of the graph as evidence: each gets a tier, and a weight within that tier."""

import polars as pl

from graphres.core.frames import among
from graphres.model import tiers
from graphres.model.graph import CERTAIN_SCORE, ENDS, Graph
from graphres.model.scores import LOWEST_SCORE

# What `tiers.link_priority` takes from a table of links.
LINK_SUPPORT = pl.col("count"), pl.col("first_seen").dt.epoch("s"), pl.col("last_seen").dt.epoch("s")
_END_COLUMNS = ("role", "limit", "shared")
# The two ends of a link, in what `with_link_ends` returns.
SRC, DST = (tiers.LinkEnd(*(pl.col(name + side) for name in _END_COLUMNS)) for side in ("", "_right"))


def evidence_among(graph: Graph, vertices: pl.DataFrame, hubs: pl.Series, cut: int) -> pl.DataFrame:
    """Return (src, dst, tier, weight) for the edges with both ends among these vertices, without the hubs' links.

    A match weighs its score's distance from the `cut`. A pair labelled "no" cancels the best match, wherever that is.
    """
    inside, score = among("src", vertices["vid"]) & among("dst", vertices["vid"]), pl.col("score")
    strength = pl.when(score == CERTAIN_SCORE).then(tiers.CERTAIN).when(score >= cut).then(tiers.SCORED)
    distance = pl.when(score == LOWEST_SCORE).then(score - abs(cut)).otherwise(score - cut)
    force = pl.when("same").then(tiers.MUST).otherwise(tiers.CANNOT)
    live = vertices.filter(~among("vid", hubs))
    ranking = {"tier": tiers.link_tier(SRC, DST), "weight": tiers.link_priority(SRC, DST, *LINK_SUPPORT)}
    edges = [
        with_link_ends(graph.links, live, live).select(*ENDS, **ranking),
        graph.matches.filter(inside).select(*ENDS, tier=strength.otherwise(tiers.AGAINST), weight=distance),
        graph.rules.filter(inside).select(*ENDS, tier=force, weight=pl.col("decision").is_not_null()),
    ]
    return pl.concat(frame.cast(pl.Int64) for frame in edges)


def with_link_ends(links: pl.DataFrame, sources: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Return the links from one set of vertices to another, with the settings of both ends."""
    src, dst = (vertices.select("vid", *_END_COLUMNS) for vertices in (sources, targets))
    return links.join(src, left_on="src", right_on="vid").join(dst, left_on="dst", right_on="vid")
