"""A run's rows of the changes table."""

import polars as pl

from graphres.frames import differing
from graphres.ledger import schema
from graphres.ledger.draft import Draft


def list_changes(draft: Draft, lineage: pl.DataFrame) -> pl.DataFrame:
    """Add to what `lineage` says of PIDs that began or ended those that lived on with other members or values."""
    old_members, members = draft.base.table(schema.MEMBERS), draft.table(schema.MEMBERS)
    old_entities, entities = draft.base.table(schema.ENTITIES), draft.table(schema.ENTITIES)
    public = pl.concat([entities.clear(), old_entities.clear()], how="diagonal").drop("leader", "component")
    now, before = (
        pl.concat([public, rows.drop("leader", "component")], how="diagonal") for rows in (entities, old_entities)
    )
    homes = [rows.filter(level="household") for rows in (members, old_members)]
    changed = {
        "entity": [differing(now, before, ["pid"])[0]["pid"], _moved(members, old_members, "digest", "pid")],
        "household": [
            _moved(entities, old_entities, "pid", "household_pid"),
            _moved(homes[0], homes[1], "digest", "household_pid"),
        ],
    }
    frames = [lineage]
    for level, pids in changed.items():
        others = pl.concat(pids).drop_nulls().unique().to_frame().join(lineage, on="pid", how="anti")
        frames.append(others.with_columns(level=pl.lit(level), change=pl.lit("changed")))
    return pl.concat(frames, how="diagonal").with_columns(run=draft.manifest.run).sort("level", "pid")


def _moved(new: pl.DataFrame, old: pl.DataFrame, key: str, group: str) -> pl.Series:
    """The groups that any row joined or left."""
    both = new.select(key, now=group).join(old.select(key, before=group), on=key, how="full")
    moved = both.filter(pl.col("now").ne_missing(pl.col("before")))
    return pl.concat([moved["now"], moved["before"]]).alias("pid")
