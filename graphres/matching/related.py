"""Pairs that are compared whatever blocking finds: those that the graph would otherwise join unseen."""

import polars as pl

from graphres.core.frames import among
from graphres.model import tiers
from graphres.model.graph import ordered_ends
from graphres.model.matching import MatchField

MAX_MATCHES = 60  # of one record, for all its matches to be compared with each other
WINDOW = 2  # in a group too large for all its pairs, each record is paired with so many of the next
# Once the records have outgrown the model, it may take a crowd's values for rare ones. Then only sure matches count.
SURE_IN_A_CROWD = 8_000
SHARING = {"identifier": pl.Int64, "src": pl.Int64, "dst": pl.Int64}


def placeholders(scored: pl.DataFrame) -> pl.Series:
    """Return the identifiers whose records mostly score against each other, given the `score` of each two of them."""
    votes = scored.group_by("identifier").agg(against=(pl.col("score") < 0).sum(), pairs=pl.len())
    return votes.filter(tiers.is_placeholder(pl.col("against"), pl.col("pairs")))["identifier"]


def possible(pairs: pl.DataFrame, features: pl.DataFrame, duplicate_free: set[str]) -> pl.DataFrame:
    """Drop the (src, dst) pairs from within one duplicate-free source."""
    for source in duplicate_free:
        vids = features.filter(source=source)["vid"]
        pairs = pairs.filter(~(among("src", vids) & among("dst", vids)))
    return pairs


def pairs_around(spokes: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return each two `end`s of a `centre` that has no more than `most`."""
    spokes = spokes.filter(pl.len().over("centre").is_between(2, most))
    pairs = spokes.join(spokes, on="centre").filter(pl.col("end") < pl.col("end_right"))
    return pairs.select("centre", *ordered_ends("end", "end_right"))


def pairs_in_order(spokes: pl.DataFrame, order: str) -> pl.DataFrame:
    """Pair each `end` of a `centre` with the next WINDOW, once they are sorted by the column `order`."""
    spokes = spokes.sort("centre", order, pl.col("end").alias("tie"))
    steps = (spokes.with_columns(pl.col("centre", "end").shift(step + 1).name.suffix("'")) for step in range(WINDOW))
    pairs = pl.concat(steps).filter(pl.col("centre") == pl.col("centre'"), pl.col("end") != pl.col("end'"))
    return pairs.select(ordered_ends("end", "end'"))


def sort_keys(fields: list[MatchField]) -> dict[str, pl.Expr]:
    """Return two orders in which like records lie together: by each field in turn, from the first and from the last.

    Sorting a block so splits it by one field after another. A slip in an early field spoils only one of the orders.
    """
    starts = [pl.col(field.column).str.head(16).fill_null("") for field in fields if field.kind != "row"][:12]
    return {"forwards": pl.concat_str(starts, separator=" "), "backwards": pl.concat_str(starts[::-1], separator=" ")}
