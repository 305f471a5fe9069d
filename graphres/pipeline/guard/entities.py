"""Finds what a run does to the known entities: those that held an anchor, which is a record or a limited identifier.

In a project that has next to none of those, such as one of emails and cookies, any strong identifier is an anchor.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from graphres.core.frames import among
from graphres.model import schema
from graphres.model.graph import IS_ANCHOR, IS_FIRM
from graphres.pipeline.task import Run

_COLUMNS = ("vid", "digest", "kind", "source", "role", "limit", "pid")


@dataclass(frozen=True)
class EntityChanges:
    """Each frame has the `pid` that an entity had and, but for `retired`, the one that its members go `into`."""

    known: int  # how many there were
    merged: pl.DataFrame  # also says whether it `is_across` sources: no two of the parties have records of one
    split: pl.DataFrame  # a row for each part that leaves, and each known entity that takes a strong identifier from it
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
        anchored, is_anchor = pids.filter("anchored", level="entity", status="active"), IS_ANCHOR
        left, ended, count = pl.collect_all(
            [spells, changes.filter(pl.col("change").is_in(["merged", "retired"])), anchored.select(pl.len())]
        )
        if count.item() < run.config.guard.min_entities:
            firm, is_anchor = run.before.scan(schema.MEMBERS).filter(IS_FIRM), IS_FIRM
            count = firm.select(pl.col("pid").drop_nulls().n_unique()).collect()
        involved = pl.concat([left["pid"], ended["into"]]).drop_nulls().unique()
        members = run.before.scan(schema.MEMBERS).select(_COLUMNS).filter(among("pid", involved)).collect()
        anchors, merges = members.filter(is_anchor), ended.filter(change="merged").drop("change")

        moved = members.filter(IS_FIRM | is_anchor, among("pid", anchors["pid"]), among("digest", left["digest"]))
        placed = run.draft.scan(schema.MEMBERS).select("vid", into="pid").filter(among("vid", moved["vid"]))
        moved = moved.join(placed.collect(), on="vid")
        takers = anchored.filter(among("pid", moved.filter(~is_anchor)["into"])).select("pid").collect()["pid"]
        parts = moved.filter(is_anchor | among("into", takers)).select("pid", "into").unique()
        retired = anchors.join(ended.filter(change="retired"), on="pid", how="semi").group_by("pid")
        return cls(
            count.item(),
            _merges_of_like_anchors(merges, anchors),
            parts.join(merges, on=["pid", "into"], how="anti"),
            retired.agg(had_record=(pl.col("kind") == "record").any()),
            merges.filter(among("pid", members.filter(IS_FIRM)["pid"])),
            members,
        )


def _merges_of_like_anchors(merges: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    """Keep the merges that bring records together, or limited identifiers of one type.

    The others are logins, which only give a record its account, or an account its cookies.
    """
    parties = pl.concat([merges, merges.select(pid="into", into="into").unique()])

    def with_their_like(sort: pl.Expr) -> pl.DataFrame:
        sorted_parties = parties.join(anchors.select("pid", sort=sort).unique(), on="pid")
        sorted_parties = sorted_parties.sort(pl.col("pid") != pl.col("into"), "pid")
        # The first of each sort in a group has merged with nobody like it.
        return sorted_parties.filter(~pl.struct("into", "sort").is_first_distinct()).select("pid", "into").unique()

    within_sources = with_their_like(pl.col("source"))
    alike = with_their_like(pl.when(kind="identifier").then("source").otherwise(pl.lit("")))
    return alike.with_columns(is_across=~among("into", within_sources["into"]))


def growth_of_largest(run: Run, pid: str) -> tuple[int, int]:
    """Return how many records and strong identifiers an entity would have, and the most that any had."""
    now = run.draft.scan(schema.MEMBERS).filter(IS_FIRM, pid=pid).select(pl.len())
    sizes = run.before.scan(schema.MEMBERS).filter(IS_FIRM).drop_nulls("pid").group_by("pid").len()
    return now.collect().item(), sizes.select(pl.col("len").max()).collect(engine="streaming").item()


@dataclass(frozen=True)
class ConsentChanges:
    """What a run does to entities' consent."""

    consented: int  # entities, in the last run
    opted_out: int
    lost: pl.Series  # the PIDs of those that have a record or strong identifier which would no longer be opted out
    waiting: int  # the entities that would opt out
    # Of the entities that have an anchor, and that nobody merges into:
    to_yes: pl.Series  # the PIDs of those that would consent, and did not
    from_yes: pl.Series  # and the reverse
    minority: int  # how many consented, or did not, whichever are fewer

    @classmethod
    def of(cls, run: Run) -> Self:
        before, now = (tables.scan(schema.MEMBERS).drop_nulls("pid") for tables in (run.before, run.draft))
        refusing = before.filter(consent=False).select("digest", "pid", "role").collect()
        is_still_out = pl.col("consent").eq_missing(False)
        lost = now.filter(among("digest", refusing.filter(IS_FIRM)["digest"]), ~is_still_out).select("digest").collect()
        were_out = among("digest", refusing["digest"]) | among("pid", refusing["pid"])
        waiting = now.filter(consent=False).group_by("pid").agg(were_out=were_out.any()).filter(~pl.col("were_out"))
        is_yes = pl.col("consent").fill_null(False)
        were, are = (one.scan(schema.ENTITIES).select("pid", is_yes).collect() for one in (run.before, run.draft))
        heirs = run.draft.scan(schema.CHANGES).filter(run=run.draft.run, change="merged").select(pid="other_pid")
        steady = run.before.scan(schema.PIDS).filter("anchored").select("pid").join(heirs, on="pid", how="anti")
        known = were.join(steady.collect(), on="pid", how="semi")
        turned = known.join(are, on="pid").filter(pl.col("consent") != pl.col("consent_right"))
        return cls(
            int(were["consent"].sum()),
            refusing.filter(IS_FIRM)["pid"].n_unique(),
            refusing.join(lost, on="digest")["pid"].unique(),
            waiting.select(pl.len()).collect().item(),
            turned.filter(~is_yes)["pid"],
            turned.filter(is_yes)["pid"],
            known.select(pl.min_horizontal(is_yes.sum(), (~is_yes).sum())).item(),
        )
