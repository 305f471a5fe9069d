"""Finds the PIDs that lived on through a run but changed, and the golden values that the run replaced.

Each function takes the rows that may have changed, as they are `now` and as they were `before`.
"""

import polars as pl

from graphres.core.frames import among, differing
from graphres.model import schema
from graphres.model.terms import Level

CHANGED = {"pid": pl.String, "level": pl.String}
_UNREPORTED = ["leader", "confidence"]  # an entity that differs only in these has not changed


def changed_by_members(now: pl.DataFrame, before: pl.DataFrame, repointed: pl.Series) -> pl.DataFrame:
    """Return (pid, level) for the groups that a member joined or left, and for the `repointed` entities."""
    homes = (members.select("level", "digest", "household_pid").filter(level="household") for members in (now, before))
    entities = _at_level("entity", _joined_or_left(now, before, key="digest", group="pid"), repointed)
    return pl.concat([entities, _at_level("household", _joined_or_left(*homes, key="digest", group="household_pid"))])


def changed_by_entities(now: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """Return (pid, level) for the entities with other values, and the households that an entity joined or left."""
    altered, _ = differing(now.drop(_UNREPORTED), before.drop(_UNREPORTED), ["pid"])
    homes = _joined_or_left(now, before, key="pid", group="household_pid")
    return pl.concat([_at_level("entity", altered["pid"]), _at_level("household", homes)])


def repointed_entities(now: pl.DataFrame, before: pl.DataFrame, members: pl.LazyFrame) -> pl.Series:
    """Return the PIDs of the entities that have a record whose references have changed."""
    moved = pl.concat(differing(now, before, schema.REFERENCES.key))
    members = members.filter(among("vid", moved["src"])) if moved.height else members.clear()
    return members.select("pid").collect()["pid"]


def change_rows(begun_or_ended: pl.DataFrame, changed: pl.DataFrame, run: int) -> pl.DataFrame:
    """Return a run's rows of the `changes` table. A PID that began or ended is not also listed as changed."""
    others = changed.unique().join(begun_or_ended, on="pid", how="anti").with_columns(change=pl.lit("changed"))
    return pl.concat([begun_or_ended, others], how="diagonal").with_columns(run=run)


def replaced_values(now: pl.DataFrame, before: pl.DataFrame, run: int) -> pl.DataFrame:
    """Return a run's rows of the `values` table: each golden value of these entities that it replaced."""
    both = before.join(now, on="pid", suffix="\0")
    replaced = (
        both.filter(pl.col(name).ne_missing(pl.col(f"{name}\0"))).select("pid", field=pl.lit(name[1:]), value=name)
        for name in before.columns
        if name.startswith(":") and name in now
    )
    none = pl.DataFrame(schema=schema.VALUES.columns).drop("to_run")
    return pl.concat([none, *replaced]).drop_nulls().with_columns(to_run=run - 1)


def _joined_or_left(*versions: pl.DataFrame, key: str, group: str) -> pl.Series:
    """Return the groups that any row joined or left between two versions of a table."""
    now, before = versions
    both = now.select(key, now=group).join(before.select(key, before=group), on=key, how="full")
    moved = both.filter(pl.col("now").ne_missing(pl.col("before")))
    return pl.concat([moved["now"], moved["before"]])


def _at_level(level: Level, *pids: pl.Series) -> pl.DataFrame:
    return pl.concat(pids).drop_nulls().to_frame("pid").with_columns(level=pl.lit(level))
