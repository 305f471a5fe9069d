"""Small operations on frames that several stages share."""

import polars as pl


def differing(new: pl.DataFrame, old: pl.DataFrame, key: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of `new` that are not in `old` as they stand, and the rows of `old` whose key is gone.

    Both frames have the same columns and one row for each key.
    """
    if old.is_empty() or new.is_empty():
        return new, old
    values = [name for name in new.columns if name not in key]
    before = old.select(*key, *(pl.col(name).alias(f"\0{name}") for name in values), pl.lit(True).alias("\0"))
    same = pl.all_horizontal(pl.col("\0").is_not_null(), *(pl.col(n).eq_missing(pl.col(f"\0{n}")) for n in values))
    changed = new.lazy().join(before.lazy(), on=key, how="left").filter(~same).select(new.columns)
    return changed.collect(), old.join(new.select(key), on=key, how="anti")


def edges_at(edges: pl.DataFrame, vids: pl.Series) -> pl.DataFrame:
    """The edges with an end among `vids`."""
    return edges.filter(has_end_in(vids))


def has_end_in(vids: pl.Series) -> pl.Expr:
    return pl.col("src").is_in(vids.implode()) | pl.col("dst").is_in(vids.implode())
