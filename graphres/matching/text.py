"""Texts as TF-IDF vectors of words and trigrams: their similarity, and their nearest neighbours."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

MAX_FEATURES = 40_000  # that a model lists; any other counts as rare
NEIGHBOURS = 10  # of each record, in each source
SEARCH_BUDGET = 6_000  # each record's rarest features are followed until they have led to this many records
SCALE = 4096  # weights are integers, so that a sum is the same in any order
_CHUNK = 2_000
_IS_CODE = pl.col("word").str.contains(r"\d") & (pl.col("word").str.len_bytes() >= 5)


def features_of(texts: pl.Series) -> pl.DataFrame:
    """(row, feature), once each. A trigram, which may take in the space around its word, starts with #."""
    words = texts.str.split(" ").alias("word").to_frame().with_row_index("row").explode("word").drop_nulls()
    padded = words.select(pl.col("word").unique()).with_columns(at=pl.int_ranges(pl.col("word").str.len_bytes()))
    trigrams = padded.explode("at").select(
        "word", feature="#" + (" " + pl.col("word") + " ").str.slice(pl.col("at"), 3)
    )
    spelt = pl.concat([trigrams, padded.select("word", feature="word")])
    return words.join(spelt, on="word").group_by("row", "feature").agg(code=_IS_CODE.any())


def common_features(texts: pl.Series, scale: float) -> dict[str, int]:
    """How many texts hold each common feature, multiplied by `scale` if they are a sample."""
    counts = features_of(texts).group_by("feature").len().filter(pl.col("len") > 2)
    top = counts.sort("len", "feature", descending=[True, False]).head(MAX_FEATURES)
    return {feature: round(count * scale) for feature, count in top.iter_rows()}


def vectors(texts: pl.Series, counts: dict[str, int], rows: int) -> Any:
    """A sparse matrix with a row of length SCALE for each text. `counts` are from `rows` records."""
    known = pl.DataFrame(
        {"feature": list(counts), "count": list(counts.values())}, schema={"feature": pl.String, "count": pl.Int64}
    )
    found = features_of(texts).join(known, on="feature", how="left")
    rarity = (100 * ((rows + 10) / pl.col("count").fill_null(2)).log()).round().cast(pl.Int64).clip(1)
    rarity *= pl.when("code").then(3).otherwise(2)  # a model or part number says more than its rarity does
    found = found.with_columns(weight=rarity, column=pl.col("feature").rank("dense") - 1)
    weight = (pl.col("weight") * SCALE / (pl.col("weight") ** 2).sum().over("row").sqrt()).round().cast(pl.Int32)
    row, column, value = found.select("row", "column", weight).to_dict().values()
    return sparse.csr_array(
        (value.to_numpy(), (row.to_numpy(), column.to_numpy())), (len(texts), found["feature"].n_unique() + 1)
    )


def similarity(matrix: Any, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    """The cosine of each pair of rows."""
    sums = [
        matrix[a[at : at + 50_000]].multiply(matrix[b[at : at + 50_000]]).sum(axis=1) for at in range(0, len(a), 50_000)
    ]
    return np.concatenate([np.empty(0), *sums]) / SCALE**2


def nearest(matrix: Any, queries: NDArray[Any], among: NDArray[Any]) -> pl.DataFrame:
    """(a, b): for each of the rows `queries`, its nearest among the rows `among`.

    Only a row's rarest features are followed, up to SEARCH_BUDGET, so the cost is linear in the number of rows.
    """
    index = matrix[among].T.tocsr()
    asked = matrix[queries].tocoo()
    entries = pl.DataFrame(
        {"row": asked.row, "column": asked.col, "value": asked.data, "cost": np.diff(index.indptr)[asked.col]}
    )
    entries = entries.sort("row", "cost", "column").filter(pl.col("cost").cum_sum().over("row") <= SEARCH_BUDGET)
    probes = sparse.csr_array(
        (entries["value"].to_numpy(), (entries["row"].to_numpy(), entries["column"].to_numpy())), asked.shape
    )
    found = [pl.DataFrame(schema={"a": pl.UInt32, "b": pl.UInt32})]
    for start in range(0, len(queries), _CHUNK):
        products = (probes[start : start + _CHUNK] @ index).tocoo()
        hits = pl.DataFrame({"a": queries[products.row + start], "b": among[products.col], "product": products.data})
        hits = hits.filter(pl.col("a") != pl.col("b"), pl.col("product") > SCALE**2 // 40)
        best = hits.sort("a", "product", "b", descending=[False, True, False]).filter(
            pl.int_range(pl.len()).over("a") < NEIGHBOURS
        )
        found.append(best.select(pl.col("a", "b").cast(pl.UInt32)))
    return pl.concat(found)
