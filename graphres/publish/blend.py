"""One golden value for each field of an entity."""

from collections.abc import Iterator, Mapping

import polars as pl

from graphres.frames import among
from graphres.ledger.manifest import SourceState
from graphres.normalise.placeholders import is_filler
from graphres.read.rows import stored


def blend(
    records: Mapping[str, pl.DataFrame], sources: Mapping[str, SourceState]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each field, with (label, value, source, id): each group's value, and the record that it came from.

    `records` holds each source's rows with their group's `label`. The most frequent value wins, letter case aside;
    then that of the source listed first; then the latest, by the source's time column and then by the run in which
    the record changed; then that of the smallest ID. A filler such as "N/A" wins only if there is nothing else.
    """
    offers: dict[str, list[pl.LazyFrame]] = {}
    for name, state in sources.items():
        if state.fields:
            rows = records[name].sort("time", "run", "id", descending=[True, True, False], nulls_last=True).lazy()
            for column, field in state.fields.items():
                offer = rows.select("label", pl.col(stored(column)).alias("value"), pl.lit(name).alias("source"), "id")
                offers.setdefault(field, []).append(offer.drop_nulls("value"))
    for field, frames in offers.items():
        yield field, _vote(pl.concat(frames).collect())


def _vote(offers: pl.DataFrame) -> pl.DataFrame:
    """The offers are in order of precedence, which settles it unless a group has three of them, or a filler."""
    fillers = offers.select(pl.col("value").unique()).filter(is_filler(pl.col("value")))["value"]
    crowded = offers.group_by("label").len().filter(pl.col("len") > 2)["label"]
    contested = among("label", pl.concat([crowded, offers.filter(among("value", fillers))["label"]]))
    votes = pl.len().over("label", pl.col("value").str.to_lowercase()) * ~among("value", fillers)
    ranked = offers.filter(contested).sort(votes, descending=True, maintain_order=True)
    return pl.concat([offers.filter(~contested), ranked]).filter(pl.col("label").is_first_distinct())
