"""Texts as TF-IDF vectors of words and trigrams, and their similarity."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from graphres.core.frames import in_parallel, places_in

T = TypeVar("T")

MAX_FEATURES = 40_000  # that a model lists; any other counts as rare
SCALE = 4096  # weights are integers, so that a sum is the same in any order
BATCH_TEXTS = 5_000  # that are turned into vectors at a time
BATCH_FEATURES = 250_000  # of the texts that are compared at a time, so that they fit the processor's cache
_IS_CODE = pl.col("word").str.contains(r"\d") & (pl.col("word").str.len_bytes() >= 5)

Matrix = Any  # SciPy's, in compressed rows
Rows = NDArray[Any]  # numbers of rows


class Spelling(NamedTuple):
    """The words of some texts, and the features of those words: each word itself, and its trigrams.

    A trigram, which may take in the space around its word, starts with #.
    """

    features: pl.Series  # in alphabetical order
    words: Matrix  # true where a text has a word
    of_words: Matrix  # and where a word has a feature
    is_code: NDArray[np.bool]  # of each word: whether it is a model or part number
    word_lengths: NDArray[np.int64]

    @classmethod
    def of(cls, texts: pl.Series) -> Self:
        used = texts.str.split(" ").alias("word").to_frame().with_row_index("row").explode("word").drop_nulls()
        words = used.select(pl.col("word").unique()).with_row_index("row")
        padded = words.with_columns(at=pl.int_ranges(pl.col("word").str.len_bytes())).explode("at")
        trigrams = padded.select("row", feature="#" + (" " + pl.col("word") + " ").str.slice(pl.col("at"), 3))
        spelt = pl.concat([trigrams, words.select("row", feature="word")]).drop_nulls()
        about_words = words.select(is_code=_IS_CODE, length=pl.col("word").str.len_bytes().cast(pl.Int64))
        features = spelt.select(pl.col("feature").unique().sort())

        def incidence(rows: pl.DataFrame, height: int, columns: pl.DataFrame) -> Matrix:
            places = rows["row"].to_numpy(), places_in(columns, rows.select(columns.columns)).to_numpy()
            ends = tuple(numbers.astype(np.int32) for numbers in places)
            return sparse.csr_array((np.ones(rows.height, bool), ends), (height, max(columns.height, 1)))

        return cls(
            features.to_series(),
            incidence(used, len(texts), words.select("word")),
            incidence(spelt, max(words.height, 1), features),
            *(np.resize(one.to_numpy(), max(words.height, 1)) for one in about_words),
        )

    def in_batches(self, work: Callable[[Matrix], T]) -> list[T]:
        """Call `work` on each batch of the rows of `words`."""
        starts = range(0, max(self.words.shape[0], 1), BATCH_TEXTS)
        return in_parallel(lambda start: work(self.words[start : start + BATCH_TEXTS]), starts)


def common_features(texts: pl.Series, scale: float) -> dict[str, int]:
    """Return how many texts hold each common feature, multiplied by `scale` if they are a sample."""
    spelling = Spelling.of(texts)
    width = len(spelling.features)
    holders = sum(spelling.in_batches(lambda words: np.bincount((words @ spelling.of_words).indices, minlength=width)))
    counts = pl.DataFrame({"feature": spelling.features, "len": holders}).filter(pl.col("len") > 2)
    top = counts.sort("len", "feature", descending=[True, False]).head(MAX_FEATURES)
    return {feature: round(count * scale) for feature, count in top.iter_rows()}


class Vectors(NamedTuple):
    matrix: Matrix  # with a row of length SCALE for each text, and a column for each feature, the rarest first
    lengths: NDArray[np.float64]  # of the rows before they were scaled: how much each text says
    words: Matrix  # true where a text has a word
    letters: NDArray[np.int64]  # in each text's distinct words
    holders: NDArray[np.int64]  # how many records have each feature, as the model counted them


def vectors(texts: pl.Series, counts: dict[str, int], rows: int) -> Vectors:
    """Return the TF-IDF vectors of some texts. The `counts` of features are from `rows` records."""
    spelling = Spelling.of(texts)
    holders = np.array([counts.get(feature, 2) for feature in spelling.features.to_list()] or [2])
    rarest_first = np.argsort(holders, kind="stable")
    holders, of_words = holders[rarest_first], spelling.of_words[:, rarest_first]
    rarities = np.round(100 * np.log((rows + 10) / holders)).clip(1).astype(np.int32)
    # A model or part number says more than its rarity does: its features weigh 3 to the others' 2.
    of_codes = sparse.csr_array(of_words.multiply(spelling.is_code[:, None]))
    of_codes.eliminate_zeros()

    def weighed(words: Matrix) -> tuple[Matrix, NDArray[np.float64]]:
        plain, coded = ((words @ features).astype(np.int8) for features in (of_words, of_codes))
        matrix = (plain.tocsc() + coded.tocsc()).tocsr()  # which puts each row's features in order
        weights, sizes = rarities[matrix.indices] * (matrix.data + 1.0), np.diff(matrix.indptr)
        matrix.data = weights**2
        lengths = np.sqrt(matrix.sum(axis=1))
        matrix.data = np.round(weights * SCALE / np.repeat(lengths, sizes)).astype(np.int32)
        return matrix, lengths

    matrices, lengths = zip(*spelling.in_batches(weighed), strict=True)
    letters = spelling.words @ spelling.word_lengths
    return Vectors(sparse.vstack(matrices, "csr"), np.concatenate(lengths), spelling.words, letters, holders)


def similarity(matrix: Matrix, a: Rows, b: Rows) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the cosine of each pair of rows, and how many features they have in common."""
    cosines, counts = np.empty(len(a)), np.empty(len(a), np.int64)
    size = max(1, BATCH_FEATURES * matrix.shape[0] // max(matrix.nnz, 1))
    for batch in (slice(start, start + size) for start in range(0, len(a), size)):
        products = matrix[a[batch]].multiply(matrix[b[batch]])
        cosines[batch], counts[batch] = products.sum(axis=1) / SCALE**2, np.diff(products.indptr)
    return cosines, counts


def may_differ_slightly(texts: Vectors, a: Rows, b: Rows) -> NDArray[np.bool]:
    """Test quickly for texts that have at most two words of their own each, or nearly as many letters."""
    shared, sizes = similarity(texts.words, a, b)[1], np.diff(texts.words.indptr)
    return np.asarray((np.maximum(sizes[a], sizes[b]) - shared <= 2) | (abs(texts.letters[a] - texts.letters[b]) <= 1))
