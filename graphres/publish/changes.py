"""A run's rows of the changes table."""

import polars as pl

from graphres.frames import differing

Versions = tuple[pl.DataFrame, pl.DataFrame]  # the rows that may have changed: as they are, and as they were


def list_changes(lineage: pl.DataFrame, members: Versions, entities: Versions) -> pl.DataFrame:
    """Add to what `lineage` says of PIDs that began or ended those that lived on with other members or values."""
    if members[1].is_empty() and entities[1].is_empty():
        return lineage
    now, before = (rows.drop("leader") for rows in entities)
    homes = members[0].filter(level="household"), members[1].filter(level="household")
    changed = {
        "entity": [differing(now, before, ["pid"])[0]["pid"], _moved(members, "digest", "pid")],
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
