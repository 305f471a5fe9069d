"""Small operations on frames that several stages share."""

import polars as pl


def differing(new: pl.DataFrame, old: pl.DataFrame, key: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of `new` that are not in `old` as they stand, and the rows of `old` whose key is gone.

    Each frame has one row for each key. A column that one of them lacks counts as null there.
    """
    if old.is_empty() or new.is_empty():
        return new, old
    places = new.select(key).join(old.select(key).with_row_index("\0"), on=key, how="left", maintain_order="left")["\0"]
    same = places.is_not_null()
    for name in set(new.columns) & set(old.columns) - set(key):
        same &= new[name].eq_missing(old[name].gather(places))
    for name in set(new.columns) ^ set(old.columns):
        same &= (new[name] if name in new else old[name].gather(places)).is_null()
    is_gone = pl.repeat(True, old.height, eager=True).scatter(places.drop_nulls().sort(), False)
    return new.filter(~same), old.filter(is_gone)


def among(column: str, values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(values.implode())


def has_end_in(vids: pl.Series) -> pl.Expr:
    return among("src", vids) | among("dst", vids)


def both_ways(edges: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([edges, edges.with_columns(src="dst", dst="src")])


def relabelled(column: str, labels: pl.DataFrame, otherwise: str | None = None) -> pl.Expr:
    """The `label` of each vid in `column`. One that has none keeps its value, or takes that of `otherwise`."""
    default = pl.col(otherwise or column)
    if labels.is_empty():
        return default.alias(column)
    return pl.col(column).replace_strict(labels["vid"], labels["label"], default=default)
