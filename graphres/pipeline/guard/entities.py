"""Finds what a run does to the known entities: those that held an anchor, which is a record or a limited identifier."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from graphres.core.frames import among
from graphres.model import schema
from graphres.model.graph import IS_ANCHOR
from graphres.pipeline.task import Run

_IS_FIRM = pl.col("role") != "weak"  # a record or a strong identifier
_COLUMNS = ("vid", "digest", "kind", "source", "role", "limit", "pid")


@dataclass(frozen=True)
class EntityChanges:
    """Each frame has the `pid` that an entity had and, but for `retired`, the one that its members go `into`."""

    known: int  # how many there were
    merged: pl.DataFrame
    split: pl.DataFrame  # a row for each part that leaves
    retired: pl.DataFrame  # also says whether it `had_record`
    absorbed: pl.DataFrame  # every entity that merges and had a record or any strong identifier
    members: pl.DataFrame  # the last run's, of all those entities

    @property
    def regrouped(self) -> pl.Series:
        """The PIDs of the entities that split, or are on either side of a merge."""
        return pl.concat([self.merged["pid"], self.merged["into"], self.split["pid"]])

    @classmethod
    def of(cls, run: Run) -> Self:
        number, pids = run.draft.run, run.before.scan(schema.PIDS)
        spells = run.draft.scan(schema.TENURE).filter(to_run=number - 1, level="entity").select("digest", "pid")
        changes = (
            run.draft.scan(schema.CHANGES).filter(run=number, level="entity").select("pid", "change", into="other_pid")
        )
        known = pids.filter("anchored", level="entity", status="active").select(pl.len())
        left, ended, count = pl.collect_all(
            [spells, changes.filter(pl.col("change").is_in(["merged", "retired"])), known]
        )
        involved = pl.concat([left["pid"], ended["into"]]).drop_nulls().unique()
        members = run.before.scan(schema.MEMBERS).select(_COLUMNS).filter(among("pid", involved)).collect()
        anchors, merges = members.filter(IS_ANCHOR), ended.filter(change="merged").drop("change")

        moved = anchors.filter(among("digest", left["digest"])).join(ended, on="pid", how="anti")
        anchors_of_ended = anchors.join(ended, on="pid", how="semi")
        placed = run.draft.scan(schema.MEMBERS).select("vid", into="pid")
        now = placed.filter(among("vid", pl.concat([moved["vid"], anchors_of_ended["vid"]]))).collect()
        parts = pl.concat([moved, anchors_of_ended]).join(now, on="vid").select("pid", "into").unique()
        retired = anchors.join(ended.filter(change="retired"), on="pid", how="semi").group_by("pid")
        return cls(
            count.item(),
            _merges_of_like_anchors(merges, anchors),
            parts.join(merges, on=["pid", "into"], how="anti"),
            retired.agg(had_record=(pl.col("kind") == "record").any()),
            merges.filter(among("pid", members.filter(_IS_FIRM)["pid"])),
            members,
        )


def _merges_of_like_anchors(merges: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    """Keep the merges that bring records together, or limited identifiers of one type.

    The others are logins, which only give a record its account, or an account its cookies.
    """
    sorts = anchors.select("pid", sort=pl.when(kind="identifier").then("source").otherwise(pl.lit(""))).unique()
    parties = pl.concat([merges, merges.select(pid="into", into="into").unique()]).join(sorts, on="pid")
    # The first of each sort in a group has merged with nobody like it.
    parties = parties.sort(pl.col("pid") != pl.col("into"), "pid")
    return parties.filter(~pl.struct("into", "sort").is_first_distinct()).select("pid", "into").unique()


def growth_of_largest(run: Run, pid: str) -> tuple[int, int]:
    """Return how many records and strong identifiers an entity would have, and the most that any had."""
    now = run.draft.scan(schema.MEMBERS).filter(_IS_FIRM, pid=pid).select(pl.len())
    sizes = run.before.scan(schema.MEMBERS).filter(_IS_FIRM).drop_nulls("pid").group_by("pid").len()
    return now.collect().item(), sizes.select(pl.col("len").max()).collect(engine="streaming").item()


@dataclass(frozen=True)
class ConsentChanges:
    """What a run does to entities' consent."""

    opted_out: int  # entities, in the last run
    lost: pl.Series  # the PIDs of those that have a record or strong identifier which would no longer be opted out
    waiting: int  # the entities that would opt out

    @classmethod
    def of(cls, run: Run) -> Self:
        before, now = (tables.scan(schema.MEMBERS).drop_nulls("pid") for tables in (run.before, run.draft))
        refusing = before.filter(consent=False).select("digest", "pid", "role").collect()
        is_still_out = pl.col("consent").eq_missing(False)
        lost = (
            now.filter(among("digest", refusing.filter(_IS_FIRM)["digest"]), ~is_still_out).select("digest").collect()
        )
        were_out = among("digest", refusing["digest"]) | among("pid", refusing["pid"])
        waiting = now.filter(consent=False).group_by("pid").agg(were_out=were_out.any()).filter(~pl.col("were_out"))
        return cls(
            refusing.filter(_IS_FIRM)["pid"].n_unique(),
            refusing.join(lost, on="digest")["pid"].unique(),
            waiting.select(pl.len()).collect().item(),
        )
