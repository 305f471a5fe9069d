"""A source's `references`: cells that name records of another source, or of itself."""

import re
from collections.abc import Mapping

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.core.frames import among
from graphres.model import schema
from graphres.model.schema import stored
from graphres.normalise.cells import listed
from graphres.normalise.placeholders import is_filler
from graphres.sources.rows import Remarks

_LIST = r"[;|,]|^\["
_FLOAT = r"^(\d+)\.0$"  # a column of numbers with blanks in it often comes as floating point


def named_ids(cells: pl.Series, known: pl.Series) -> pl.DataFrame:
    """Return (cell, id) for each ID that the distinct cells name.

    A cell that is no `known` ID may be a list of them: JSON, or separated by semicolons, bars or commas.
    """
    distinct = cells.drop_nulls().unique().to_frame("cell").with_columns(id="cell")
    is_list = ~among("cell", known) & pl.col("cell").str.contains(_LIST)
    lists = distinct.filter(is_list)
    ids = pl.Series([_split_list(cell) for cell in lists["cell"]], dtype=pl.List(pl.String))
    named = pl.concat([distinct.filter(~is_list), lists.with_columns(id=ids).explode("id").drop_nulls()])
    whole = pl.when(among("id", known)).then("id").otherwise(pl.col("id").str.replace(_FLOAT, "$1"))
    return named.with_columns(id=whole).filter(among("id", known) | ~is_filler(pl.col("id"))).unique()


def possible_ids(cells: pl.Series) -> pl.Series:
    """Return every ID that `named_ids` could look for."""
    whole = cells.drop_nulls().unique()
    listed_ids = [one for cell in whole.filter(whole.str.contains(_LIST)) for one in _split_list(cell)]
    ids = pl.concat([whole, pl.Series(listed_ids, dtype=pl.String)])
    return pl.concat([ids, ids.str.replace(_FLOAT, "$1")]).unique()


def build_references(
    config: Config, records: Mapping[str, pl.LazyFrame], members: pl.DataFrame, remarks: Remarks
) -> pl.DataFrame:
    """Return (src, dst, relation) for the records' references, and report dangling ones. A relation is a column."""
    found = [pl.DataFrame(schema=schema.REFERENCES.columns)]
    for name, source in config.of_kind(RecordsSource).items():
        for column, target in source.references.items():
            targets = members.filter(source=target).select("id", dst="vid")
            rows = records[name].select("id", cell=stored(column)).drop_nulls().collect()
            rows = rows.join(members.filter(source=name).select("id", src="vid"), on="id").drop("id")
            rows = rows.join(named_ids(rows["cell"], targets["id"]), on="cell").join(targets, on="id", how="left")
            dangling, reason = rows.filter(pl.col("dst").is_null()), pl.lit(f"dangling: no such record in {target}")
            remarks.reject(name, column, dangling.select(value="id").with_columns(reason=reason, count=1))
            found.append(rows.drop_nulls().select("src", "dst").with_columns(relation=pl.lit(column)))
    return pl.concat(found).unique()


def _split_list(cell: str) -> list[str]:
    """Return the IDs in a cell that holds a list: JSON, or separated by semicolons, bars or commas."""
    values = listed(cell)
    if values is None:
        separator = next((mark for mark in ";|" if mark in cell), ",")
        values = [re.sub(r"""^[\s['"]+|[\s\]'"]+$""", "", piece) for piece in cell.split(separator)]
    return [value for value in values if value]
