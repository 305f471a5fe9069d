"""Finds the pairs of records that a path of links could join, however long it is.

A piece is what holds together without any weak identifier: by strong links, matches and must-links. A component with
too many records for all its pairs is taken apart, into the records that lie next to each other in it.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.components import joined_heads
from graphres.core.frames import places_in
from graphres.matching.related import pairs_around
from graphres.model.graph import ENDS, NO_PAIRS

MAX_COMPARED = 100  # records, up to which each two of them are compared
MAX_OF_A_PIECE = 10  # records that stand for their piece in those comparisons

Numbers = NDArray[np.int64]


class Paths:
    """The pieces and components of (src, dst, weak) edges. A link is `weak` if an identifier at either end is."""

    def __init__(self, edges: pl.DataFrame) -> None:
        ends = pl.concat([edges["src"], edges["dst"]]).to_frame("vid")
        self._vertices = ends.unique()
        a, b = places_in(self._vertices, ends).to_numpy().reshape(2, -1)
        is_weak = edges["weak"].to_numpy()
        self._piece = joined_heads(self._vertices.height, a[~is_weak], b[~is_weak])
        self._weak_links = self._piece[a[is_weak]], self._piece[b[is_weak]]  # between pieces
        self._component = joined_heads(self._vertices.height, *self._weak_links)  # of each piece

    def weakly_joined(self, records: pl.DataFrame) -> pl.DataFrame:
        """Return the (src, dst) pairs of these (vid, has_name) records that only weak identifiers connect.

        In a crowded component, one named record of each piece is also paired as if there were no others. So neither
        nameless records between two people, nor a person's many records, keep them from being compared.
        """
        members = self._placed(records).filter(pl.col("piece").n_unique().over("component") > 1)
        members = members.sort("has_name", "end", descending=[True, False])
        members = members.filter(pl.int_range(pl.len()).over("piece") < MAX_OF_A_PIECE)
        firsts = members.filter("has_name", pl.col("piece").is_first_distinct(), _is_crowded(MAX_COMPARED))
        pairs = pl.concat(self._pairs(rows, MAX_COMPARED) for rows in (members, firsts)).unique()
        pieces = members.select("end", "piece")
        pairs = pairs.join(pieces, left_on="src", right_on="end").join(pieces, left_on="dst", right_on="end")
        return pairs.filter(pl.col("piece") != pl.col("piece_right")).select(ENDS)

    def connected(self, records: pl.Series, most: int) -> pl.DataFrame:
        """Return the (src, dst) pairs of these records that any path connects, in groups of up to `most`."""
        return self._pairs(self._placed(records.to_frame("vid")), most)

    def _placed(self, records: pl.DataFrame) -> pl.DataFrame:
        """Return those of these records that have an edge, with `end` for `vid`, and their `piece` and `component`."""
        places = places_in(self._vertices, records.select("vid"))
        pieces = self._piece[places.drop_nulls().to_numpy()]
        linked = records.filter(places.is_not_null()).rename({"vid": "end"})
        return linked.with_columns(piece=pieces, component=self._component[pieces])

    def _pairs(self, members: pl.DataFrame, most: int) -> pl.DataFrame:
        """Pair the records of each component. If it has over `most`, pair those of each of its `_neighbourhoods`."""
        crowded = members.filter(_is_crowded(most))
        groups = [members.select("end", centre="component")]
        if crowded.height:
            groups += [crowded.join(near, on="piece") for near in self._neighbourhoods(crowded["piece"].to_numpy())]
        pairs = (pairs_around(group.select("centre", "end"), most).select(ENDS) for group in groups)
        return pl.concat([NO_PAIRS, *pairs]).unique()

    def _neighbourhoods(self, pieces: Numbers) -> list[pl.DataFrame]:
        """Return three groupings of these pieces, as (piece, centre).

        They are each piece alone, the pieces at one weak identifier, and those that a path joins through no other.
        """
        is_wanted = np.zeros(self._vertices.height, bool)
        is_wanted[pieces] = True
        a, b = self._weak_links
        is_between = ~is_wanted[a] & ~is_wanted[b]
        stretch = joined_heads(self._vertices.height, a[is_between], b[is_between])
        near, far = (
            np.concatenate([a[is_wanted[a]], b[is_wanted[b]]]),
            np.concatenate([b[is_wanted[a]], a[is_wanted[b]]]),
        )
        groupings = (pieces, pieces), (near, far), (near, stretch[far])
        return [pl.DataFrame({"piece": piece, "centre": centre}).unique() for piece, centre in groupings]


def _is_crowded(most: int) -> pl.Expr:
    return pl.len().over("component") > most
