"""Opens a store of format 1 as one of format 2.

The migration happens in memory, each time that the store is opened, until the next commit writes the new manifest.
No file is changed for it, so a kill can do no harm, and a reader needs no lock. Old files are replaced as runs write
their tables afresh.
"""

from typing import Any

import polars as pl

from graphres.model import schema
from graphres.model.graph import LONG_AGO, TIME, UNDATED
from graphres.model.manifest import Spelling

_CHANGED_TABLES = (schema.MEMBERS.name, schema.ENTITIES.name, "sightings")
_QUOTA_BASE = 1_000  # format 1 packed a member's limit into the last three digits of its `quota`


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest of format 1, as JSON, in format 2. Each table becomes one partition."""

    def upgrade_state(state: dict[str, Any]) -> dict[str, Any]:
        tables = {
            name: {
                "partitions": [
                    [part | {"format": 1 if name.partition("/")[0] in _CHANGED_TABLES else 2} for part in parts]
                ]
            }
            for name, parts in state["tables"].items()
        }
        return state | {"tables": tables, "spelling_version": 1}

    ranking = {"factors": manifest["factors"], "fitted_to": manifest["fitted_to"], "total": manifest["rank_total"]}
    history = [upgrade_state(state) for state in manifest["history"]]
    spellings = [Spelling.of(manifest["settings"], 1)] if manifest["erased"] else []
    new = {"format": 2, "ranking": ranking, "history": history, "erased_spellings": spellings}
    if any(source.get("consent") for source in manifest["settings"].get("sources", {}).values()):
        new["last_answer"] = min(max(run["as_of"] for run in manifest["runs"]), manifest["runs"][-1]["started"][:19])
    return upgrade_state(manifest) | new


def upgrade_rows(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Return members, entities or sightings of format 1 with the columns of format 2.

    Confidence is null until a run. Answers on consent had no date: the next run gives each no that of the last run.
    """
    columns = rows.collect_schema()
    if "content" in columns:  # a row with no count stood for a repeated no, which its members have
        declared = schema.sightings("").columns
        rows = rows.filter(pl.col("count") > 0).with_columns(yes_from=pl.lit(None, TIME))
        return rows.select(*declared, pl.exclude(*declared))
    rows = rows.with_columns(confidence=pl.lit(None, pl.Float64))
    if "quota" in columns:
        return rows.with_columns(
            limit=pl.col("quota") % _QUOTA_BASE,
            said_yes=pl.when(answer=True).then(LONG_AGO),
            said_no=pl.when(answer=False).then(UNDATED),
            delivered=pl.lit(None, pl.Boolean),
        ).select(*schema.MEMBERS.columns, pl.selectors.by_name("_gone", require_all=False))
    return rows.select(*schema.ENTITIES.columns, pl.exclude(*schema.ENTITIES.columns))
