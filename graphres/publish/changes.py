"""A run's rows of the changes table, and the golden values that it replaces."""

import polars as pl

from graphres.frames import among, differing
from graphres.ledger import schema
from graphres.ledger.draft import Draft

Versions = tuple[pl.DataFrame, pl.DataFrame]  # the rows that may have changed: as they are, and as they were


def record_changes(draft: Draft, lineage: pl.DataFrame, members: Versions, entities: Versions) -> None:
    changes = _changes(lineage, members, entities, _repointed(draft))
    draft.append(schema.CHANGES, changes.with_columns(run=draft.manifest.run))
    now, before = entities
    both = before.join(now, on="pid", suffix="\0")
    replaced = [
        both.filter(pl.col(name).ne_missing(pl.col(f"{name}\0")))
        .select("pid", field=pl.lit(name[1:]), value=name)
        .drop_nulls()
        for name in before.columns
        if name.startswith(":") and name in now
    ]
    if replaced:
        draft.append(schema.VALUES, pl.concat(replaced).with_columns(to_run=draft.manifest.run - 1))


def _repointed(draft: Draft) -> pl.Series:
    """The PIDs of the entities with a record whose references have changed."""
    moved = pl.concat(
        differing(draft.table(schema.REFERENCES), draft.base.table(schema.REFERENCES), schema.REFERENCES.key)
    )
    members = draft.scan(schema.MEMBERS).filter(among("vid", moved["src"]))
    return (members if moved.height else members.clear()).select("pid").collect()["pid"]


def _changes(lineage: pl.DataFrame, members: Versions, entities: Versions, repointed: pl.Series) -> pl.DataFrame:
    """Add to what `lineage` says of PIDs that began or ended those that lived on with other members or values."""
    if members[1].is_empty() and entities[1].is_empty() and repointed.is_empty():
        return lineage
    now, before = (rows.drop("leader") for rows in entities)
    homes = members[0].filter(level="household"), members[1].filter(level="household")
    changed = {
        "entity": [differing(now, before, ["pid"])[0]["pid"], _moved(members, "digest", "pid"), repointed],
        "household": [_moved(entities, "pid", "household_pid"), _moved(homes, "digest", "household_pid")],
    }
    frames = [lineage]
    for level, pids in changed.items():
        others = pl.concat(pids).drop_nulls().unique().to_frame().join(lineage, on="pid", how="anti")
        frames.append(others.with_columns(level=pl.lit(level), change=pl.lit("changed")))
    return pl.concat(frames, how="diagonal")


def _moved(rows: Versions, key: str, group: str) -> pl.Series:
    """The groups that any row joined or left."""
    both = rows[0].select(key, now=group).join(rows[1].select(key, before=group), on=key, how="full")
    moved = both.filter(pl.col("now").ne_missing(pl.col("before")))
    return pl.concat([moved["now"], moved["before"]]).alias("pid")
