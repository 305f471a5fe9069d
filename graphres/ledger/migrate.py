"""Opens a store of format 1 as one of format 2.

The migration happens in memory, each time that the store is opened, until the next commit writes the new manifest.
No file is changed for it, so a kill can do no harm, and a reader needs no lock. Old files are replaced as runs write
their tables afresh.
"""

from typing import Any

import polars as pl

from graphres.model import schema
from graphres.model.manifest import Spelling

_CHANGED_TABLES = (schema.MEMBERS.name, schema.ENTITIES.name)
_QUOTA_BASE = 1_000  # format 1 packed a member's limit into the last three digits of its `quota`


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest of format 1, as JSON, in format 2. Each table becomes one partition."""

    def upgrade_state(state: dict[str, Any]) -> dict[str, Any]:
        tables = {
            name: {"partitions": [[part | {"format": 1 if name in _CHANGED_TABLES else 2} for part in parts]]}
            for name, parts in state["tables"].items()
        }
        return state | {"tables": tables}

    ranking = {"factors": manifest["factors"], "fitted_to": manifest["fitted_to"], "total": manifest["rank_total"]}
    history = [upgrade_state(state) for state in manifest["history"]]
    spellings = [Spelling.of(manifest["settings"])] if manifest["erased"] else []
    new = {"format": 2, "ranking": ranking, "history": history, "erased_spellings": spellings}
    return upgrade_state(manifest) | new


def upgrade_rows(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Return members or entities of format 1 with the columns of format 2. Their confidence is null until a run."""
    rows = rows.with_columns(confidence=pl.lit(None, pl.Float64))
    if "quota" in rows.collect_schema():
        return rows.rename({"quota": "limit"}).with_columns(pl.col("limit") % _QUOTA_BASE)
    return rows.select(*schema.ENTITIES.columns, pl.exclude(*schema.ENTITIES.columns))
