"""Finds the identifiers that a store has in an earlier version's spelling, so that their PIDs and opt-outs pass on."""

import polars as pl

from graphres.config import Config, LinksSource, RecordsSource
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.model.keys import digests
from graphres.model.manifest import SPELLING_VERSION
from graphres.model.schema import stored
from graphres.normalise.address_parts import with_whole_addresses
from graphres.normalise.identifiers import normalise
from graphres.sources.rows import identifier_columns

_RESPELT = {"source": pl.String, "id": pl.String, "digest": pl.Binary}


def respelt_identifiers(last: Ledger) -> pl.DataFrame:
    """Return the `source` and `id` of each identifier that is normalised differently today, with its new `digest`."""
    found, version = [pl.DataFrame(schema=_RESPELT)], last.manifest.spelling_version
    if version == SPELLING_VERSION:
        return found[0]
    config = last.config()
    for name, source in config.sources.items():
        if isinstance(source, RecordsSource | LinksSource) and source.identifiers:
            rows = last.scan(schema.records(name) if source.kind == "records" else schema.sightings(name))
            columns = identifier_columns(config, source.identifiers, rows.collect_schema().names())
            before = rows.select(pl.selectors.by_name(columns)).unique().collect()
            now = with_whole_addresses(config, source.identifiers, before)
            for column, type_name in source.identifiers.items():
                if stored(column) in columns and type_name not in config.household_types:
                    cells = pl.DataFrame({"before": before[stored(column)], "now": now[stored(column)]}).unique()
                    found.append(_respelt(config, type_name, cells, version))
    return pl.concat(found).unique()


def _respelt(config: Config, type_name: str, cells: pl.DataFrame, version: int) -> pl.DataFrame:
    """Return the rows of `respelt_identifiers` for some (before, now) cells. Those that hold lists are left out."""
    for column, its_version in (("before", version), ("now", SPELLING_VERSION)):
        items = normalise(cells[column], type_name, config.normalising_only(type_name), config.region, its_version)
        values = items.filter(pl.col("cell") == pl.col("raw")).select("cell", "value")
        cells = cells.join(values, left_on=column, right_on="cell").drop(column).rename({"value": column})
    changed = cells.filter(pl.col("before") != pl.col("now"))
    return changed.select(source=pl.lit(type_name), id="before", digest=digests(type_name, changed["now"]))
