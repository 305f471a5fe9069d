"""Texts as TF-IDF vectors of words and trigrams: their similarity, and their nearest neighbours."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

MAX_FEATURES = 40_000  # that a model lists; any other counts as rare
SEARCH_BUDGET = 6_000  # each record's rarest features are followed until they have led to this many records
SCALE = 4096  # weights are integers, so that a sum is the same in any order
_IS_CODE = pl.col("word").str.contains(r"\d") & (pl.col("word").str.len_bytes() >= 5)


def features_of(texts: pl.Series) -> pl.DataFrame:
    """Return (row, feature) for each text's words and trigrams.

    A trigram, which may take in the space around its word, starts with #.
    """
    words = texts.str.split(" ").alias("word").to_frame().with_row_index("row").explode("word").drop_nulls()
    padded = words.select(pl.col("word").unique()).with_columns(at=pl.int_ranges(pl.col("word").str.len_bytes()))
    trigrams = padded.explode("at").select(
        "word", feature="#" + (" " + pl.col("word") + " ").str.slice(pl.col("at"), 3)
    )
    spelt = pl.concat([trigrams, padded.select("word", feature="word")])
    return words.join(spelt, on="word").group_by("row", "feature").agg(code=_IS_CODE.any())


def common_features(texts: pl.Series, scale: float) -> dict[str, int]:
    """Return how many texts hold each common feature, multiplied by `scale` if they are a sample."""
    counts = features_of(texts).group_by("feature").len().filter(pl.col("len") > 2)
    top = counts.sort("len", "feature", descending=[True, False]).head(MAX_FEATURES)
    return {feature: round(count * scale) for feature, count in top.iter_rows()}


class Vectors(NamedTuple):
    matrix: Any  # sparse, with a row of length SCALE for each text
    lengths: NDArray[np.float64]  # of the rows before they were scaled: how much each text says


def vectors(texts: pl.Series, counts: dict[str, int], rows: int) -> Vectors:
    """Return the TF-IDF vectors of some texts. The `counts` of features are from `rows` records."""
    known = pl.DataFrame(
        {"feature": list(counts), "count": list(counts.values())}, schema={"feature": pl.String, "count": pl.Int64}
    )
    found = features_of(texts).join(known, on="feature", how="left")
    rarity = (100 * ((rows + 10) / pl.col("count").fill_null(2)).log()).round().cast(pl.Int64).clip(1)
    rarity *= pl.when("code").then(3).otherwise(2)  # a model or part number says more than its rarity does
    found = found.with_columns(weight=rarity, column=pl.col("feature").rank("dense") - 1)
    weight = (pl.col("weight") * SCALE / (pl.col("weight") ** 2).sum().over("row").sqrt()).round().cast(pl.Int32)
    row, column, value = found.select("row", "column", weight).to_dict().values()
    shape = len(texts), int(column.to_numpy().max(initial=0)) + 1
    matrix = sparse.csr_array((value.to_numpy(), (row.to_numpy(), column.to_numpy())), shape)
    return Vectors(matrix, np.sqrt(np.bincount(row.to_numpy(), found["weight"].to_numpy() ** 2, len(texts))))


def similarity(matrix: Any, a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the cosine of each pair of rows, and how many features they have in common."""
    cosines, counts = np.empty(len(a)), np.empty(len(a), np.int64)
    for batch in (slice(start, start + 20_000) for start in range(0, len(a), 20_000)):
        products = matrix[a[batch]].multiply(matrix[b[batch]])
        cosines[batch], counts[batch] = products.sum(axis=1) / SCALE**2, np.diff(products.indptr)
    return cosines, counts


def nearest(matrix: Any, queries: NDArray[Any], among: NDArray[Any], count: int) -> pl.DataFrame:
    """Return (a, b): for each of the rows `queries`, its `count` nearest among the rows `among`.

    Only a row's rarest features are followed, up to SEARCH_BUDGET, so the cost is linear in the number of rows.
    """
    index, asked = matrix[among].T.tocsr(), matrix[queries]
    entries = pl.DataFrame({"row": asked.tocoo().row, "cost": np.diff(index.indptr)[asked.indices]}).with_row_index()
    dearer = entries.sort("row", "cost", maintain_order=True).filter(
        pl.col("cost").cum_sum().over("row") > SEARCH_BUDGET
    )
    asked.data[dearer["index"].to_numpy()] = 0
    asked.eliminate_zeros()
    hits = sp_matmul_topn(
        sparse.csr_matrix(asked), sparse.csr_matrix(index), count + 1, SCALE**2 // 40, n_threads=pl.thread_pool_size()
    ).tocoo()
    found = pl.DataFrame({"a": queries[hits.row], "b": among[hits.col]}).cast(pl.UInt32)
    return found.filter(pl.col("a") != pl.col("b"))
