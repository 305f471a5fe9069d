"""Small operations on frames that several stages share."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import and_
from typing import TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

MANY_VALUES = 2_000


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call `work` on each item, in threads. Polars and NumPy do much on one thread, but let others run meanwhile."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))


def differing(new: pl.DataFrame, old: pl.DataFrame, key: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows of `new` that are new or altered, and the rows of `old` whose key is gone.

    Each frame has one row for each key. A column that one of them lacks counts as null there.
    """
    if old.is_empty() or new.is_empty():
        return new, old
    places = places_in(old.select(key), new.select(key))
    shared = set(new.columns) & set(old.columns)

    def is_same(name: str) -> pl.Series:
        if name in shared:
            return new[name].eq_missing(old[name].gather(places))
        return (new[name] if name in new else old[name].gather(places)).is_null()

    same = reduce(and_, in_parallel(is_same, {*new.columns, *old.columns} - set(key)), places.is_not_null())
    return new.filter(~same), old.filter(~marked(old.height, places))


def places_in(known: pl.DataFrame, keys: pl.DataFrame) -> pl.Series:
    """Return, for each row of `keys`, the number of the equal row of `known`, or null."""
    return keys.join(known.with_row_index("\0"), on=keys.columns, how="left", maintain_order="left")["\0"]


def marked(rows: int, places: pl.Series) -> pl.Series:
    """Return a mask of so many rows that is true at these places."""
    return pl.zeros(rows, pl.UInt8, eager=True).scatter(places.drop_nulls(), 1) == 1


def among(column: str, values: pl.Series) -> pl.Expr:
    """Test whether a column's value is one of these."""
    # Polars' Parquet reader would hash the values of a bare `is_in` again for each row group. `coalesce` hides it.
    return (pl.col(column) if len(values) < MANY_VALUES else pl.coalesce(column, column)).is_in(values.implode())


def without_keys(rows: pl.LazyFrame, keys: pl.DataFrame) -> pl.LazyFrame:
    """Drop the rows that equal one of the `keys` in its columns. With one column, that is done as a file is read."""
    if keys.width == 1:
        return rows.filter(~among(keys.columns[0], keys.to_series()))
    return rows.join(keys.lazy(), on=keys.columns, how="anti")


def has_end_in(vids: pl.Series) -> pl.Expr:
    """Test whether either end of an edge is one of these vids."""
    return among("src", vids) | among("dst", vids)


def both_ways(edges: pl.DataFrame) -> pl.DataFrame:
    """Return each edge twice: as it is, and with its ends swapped."""
    return pl.concat([edges, edges.with_columns(src="dst", dst="src")])


def all_distinct(values: pl.Series) -> bool:
    """Test whether no value is repeated. Sorted hashes nearly always settle it, five times as fast as counting."""
    hashes = values.hash().to_numpy(writable=True)
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any() or values.n_unique() == len(values)


def relabelled(vids: str | pl.Expr, labels: pl.DataFrame, otherwise: str | None = None) -> pl.Expr:
    """Look each vid up in (vid, label). One that has no label keeps its value, or takes that of `otherwise`.

    It is for frames in memory, as a lazy one's filters cannot be pushed past it. `replace_strict` would take seven
    times as long.
    """

    def look_up(column: pl.Series) -> pl.Series:
        return labels["label"].gather(places_in(labels.select("vid"), column.to_frame("vid")))

    found = pl.coalesce(vids).map_batches(look_up, pl.Int64) if labels.height else pl.lit(None, pl.Int64)
    return pl.coalesce(found, otherwise or vids).alias(vids if isinstance(vids, str) else "label")
