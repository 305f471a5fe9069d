"""Finds each record's nearest neighbours in text, and the records whose neighbours a change can affect.

How near two records are depends on those two and the model alone. So a day need search again only around its changes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from graphres.matching.blocking import PAIRS
from graphres.matching.compare import Records
from graphres.matching.text import SCALE, Matrix, Rows, Vectors

NEIGHBOURS = 10  # of a record in a lone source; with several sources, fewer in each
FINDABLE_COPIES = 3  # of one text in one source; more would hide an entity's variants behind its copies
SEARCH_BUDGET = 6_000  # each record's rarest features are followed until they have led to about this many records
LEAST_NEARNESS = SCALE**2 // 40


@dataclass
class NeighbourSearch:
    """Searches some text fields of some records, which are known by their row numbers."""

    records: Records
    names: list[str]  # of the fields
    duplicate_free: set[str]
    former_rows: int = 0  # at the end, which hold what changed records used to be, and are nobody's neighbours

    def pairs(self, rows: Rows | None = None) -> pl.DataFrame:
        """Pair each record, or each of these `rows`, with its nearest in each field, from each source."""
        features, found = self.records.features.head(self._present), [pl.DataFrame(schema=PAIRS)]
        asking = np.arange(self._present) if rows is None else rows
        count = round(NEIGHBOURS / self._sources**0.7)
        for field in (field for field in self.records.fields if field.name in self.names):
            is_findable = features.select(pl.int_range(pl.len()).over("source", field.column) < FINDABLE_COPIES)[:, 0]
            for source in features["source"].unique().sort():
                is_inside = (features["source"] == source).to_numpy()
                queries = asking[~is_inside[asking]] if source in self.duplicate_free else asking
                among = np.flatnonzero(is_inside & is_findable.to_numpy())
                found.append(self._nearest(field.name, queries, among, count))
        return pl.concat(found).select(a=pl.min_horizontal("a", "b"), b=pl.max_horizontal("a", "b"))

    def reaching(self, rows: Rows) -> Rows:
        """Return the records to which any of these rows is near enough to be a neighbour."""
        found = [np.zeros(0, int)]
        for name, followed in self._followed.items():
            nearness = (followed @ self.records.vectors[name].matrix[rows][:, : followed.shape[1]].T).tocoo()
            found.append(nearness.row[(nearness.data >= LEAST_NEARNESS) & (nearness.row < self._present)])
        return np.unique(np.concatenate(found))

    @property
    def _present(self) -> int:
        return self.records.features.height - self.former_rows

    @property
    def _sources(self) -> int:
        return len({column.source for field in self.records.fields for column in field.columns})

    @cached_property
    def _followed(self) -> dict[str, Matrix]:
        """Each field's vectors with only their rarest features, so that the search's cost is linear."""
        return {name: _rarest(self.records.vectors[name], SEARCH_BUDGET * self._sources) for name in self.names}

    def _nearest(self, name: str, queries: Rows, among: Rows, count: int) -> pl.DataFrame:
        """Return (a, b): for each of the rows `queries`, its `count` nearest among the rows `among`."""
        asked = self._followed[name][queries]
        wanted = np.unique(asked.indices)
        asked, index = asked[:, wanted], self.records.vectors[name].matrix[:, wanted][among].T
        if not asked.nnz:
            return pl.DataFrame(schema=PAIRS)
        operands = sparse.csr_matrix(asked), sparse.csr_matrix(index)
        hits = sp_matmul_topn(*operands, count + 1, LEAST_NEARNESS, n_threads=pl.thread_pool_size()).tocoo()
        found = pl.DataFrame({"a": queries[hits.row], "b": among[hits.col]}).cast(pl.UInt32)
        return found.filter(pl.col("a") != pl.col("b"))


def _rarest(vectors: Vectors, budget: int) -> Matrix:
    """Keep each row's first features, which are its rarest, while the records that have them are within a budget."""
    matrix = vectors.matrix[:, : np.searchsorted(vectors.holders, budget, "right")]
    spent = np.concatenate([[0], np.cumsum(vectors.holders[matrix.indices])])
    matrix.data[spent[1:] - np.repeat(spent[matrix.indptr[:-1]], np.diff(matrix.indptr)) > budget] = 0
    matrix.eliminate_zeros()
    return matrix
