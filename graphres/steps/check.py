"""Checks a level's groups against its evidence, without the database, so that an engine's fault is caught."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from graphres.core.components import joined_heads
from graphres.core.errors import GraphresError
from graphres.core.frames import places_in
from graphres.model.graph import ENDS


def check(vertices: pl.DataFrame, edges: pl.DataFrame, refusals: pl.DataFrame) -> None:
    """Raise unless evidence holds each group together, and all the evidence between two groups was refused."""
    placed, edges = vertices.select("vid", "label").drop_nulls(), edges.filter(pl.col("tier") > 0).select(ENDS)
    a, b = (places_in(placed.select("vid"), edges.select(vid=end)) for end in ENDS)
    is_within = placed["label"].gather(a) == placed["label"].gather(b)
    heads = joined_heads(placed.height, a.filter(is_within).to_numpy(), b.filter(is_within).to_numpy())
    pieces = (heads == np.arange(placed.height)).sum()
    groups = placed.filter(pl.col("vid") == pl.col("label")).height
    missed = edges.filter(~is_within).join(refusals, on=ENDS, how="anti").height
    refuse_if_any({"evidence was passed over": missed, "nothing connects the parts of a group": pieces != groups})


def refuse_if_any(faults: Mapping[str, object]) -> None:
    """Stop the run at the first of these faults that was found."""
    for fault, found in faults.items():
        if found:
            raise GraphresError(
                f"The graph gave a wrong result ({fault}), so nothing was published. "
                "Try `graphres run --full`, and please report this."
            )
