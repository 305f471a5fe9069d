"""One golden value for each field of an entity."""

from collections.abc import Mapping

import polars as pl

from graphres.ledger.manifest import SourceState
from graphres.normalise.placeholders import is_filler
from graphres.read.rows import stored

GOLDEN = {"pid": pl.String, "value": pl.String, "source": pl.String, "id": pl.String}


def blend(records: Mapping[str, pl.DataFrame], sources: Mapping[str, SourceState]) -> dict[str, pl.DataFrame]:
    """For each field, (pid, value, source, id): each entity's value, and the record that it came from.

    `records` holds each source's rows with their `pid`. The most frequent value wins, letter case aside; then
    that of the source listed first; then the latest, by the source's time column and then by the run in which
    the record changed; then that of the smallest ID. A filler such as "N/A" wins only if there is nothing else.
    """
    offers: dict[str, list[pl.DataFrame]] = {}
    for priority, (name, state) in enumerate(sources.items()):
        if state.fields:
            rows = records[name].sort("time", "run", "id", descending=[True, True, False], nulls_last=True)
            rows = rows.with_columns(rank=pl.int_range(pl.len()) + (priority << 40), source=pl.lit(name))
            for column, field in state.fields.items():
                offer = rows.select("pid", "rank", "source", "id").with_columns(value=rows[stored(column)])
                offers.setdefault(field, []).append(offer.drop_nulls("value"))
    return {field: _vote(pl.concat(frames)) for field, frames in offers.items()}


def _vote(offers: pl.DataFrame) -> pl.DataFrame:
    contested = pl.col("pid").is_duplicated()
    votes = pl.len().over("pid", pl.col("value").str.to_lowercase()).cast(pl.Int64)
    ranked = offers.filter(contested).with_columns(votes=pl.when(is_filler(pl.col("value"))).then(0).otherwise(votes))
    winners = ranked.sort("votes", "rank", descending=[True, False], maintain_order=True).unique("pid", keep="first")
    return pl.concat([offers.filter(~contested).select(*GOLDEN), winners.select(*GOLDEN)])
