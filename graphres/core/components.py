"""Connected components outside the database, for choosing what to compare and where to work. They group nobody."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def components(edges: pl.DataFrame) -> pl.DataFrame:
    """Return (vid, label) for both ends of each (src, dst): the smallest vid of its component."""
    from scipy.sparse import coo_array, csgraph

    ends, places = np.unique(pl.concat([edges["src"], edges["dst"]]).to_numpy(), return_inverse=True)
    matrix = coo_array((np.ones(edges.height), places.reshape(2, -1)), (len(ends), len(ends)))
    numbers = csgraph.connected_components(matrix, directed=False)[1]
    return pl.DataFrame({"vid": ends, "label": ends[np.unique(numbers, return_index=True)[1]][numbers]})


def joined_heads(vertices: int, a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.int64]:
    """Return the lowest number in each numbered vertex's component, given the two ends of each edge.

    SciPy could, but takes longer to import than a day's steps to run.
    """
    heads = np.arange(vertices)
    while len(a):
        np.minimum.at(heads, np.maximum(a, b), np.minimum(a, b))
        while ((up := heads[heads]) != heads).any():
            heads = up
        a, b = heads[a], heads[b]
        a, b = a[a != b], b[a != b]
    return heads
