"""Takes both levels through the steps, and works out what that changes. All its frames hold the scope alone."""

from dataclasses import dataclass, field

import polars as pl

from graphres.config.identifiers import Level
from graphres.engines import Engine
from graphres.frames import among
from graphres.graph import model
from graphres.graph.diff import Change
from graphres.graph.keys import KEY
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.lineage import Lineage
from graphres.ledger.pids import mint
from graphres.progress import Progress
from graphres.publish.entities import blend_groups, entity_names
from graphres.steps.group import group
from graphres.steps.job import Job
from graphres.steps.load import load, load_people
from graphres.steps.persist import persist, write_texts
from graphres.steps.resolve import Grouping, Resolution

_COLUMNS = {"entity": ("pid", "since"), "household": ("household_pid", "household_since")}


@dataclass
class Placement:
    engine: Engine
    draft: Draft
    graph: model.Graph
    left: pl.Series  # the vids of the members that are gone, or were altered
    secret: bytes
    shards: int
    progress: Progress
    until: str | None

    members: pl.DataFrame = field(init=False)  # those that were looked at, with their new placements
    entities: pl.DataFrame = field(init=False)  # those that were formed, with their blended fields
    people: pl.DataFrame = field(init=False)  # (leader, household_pid, component) for those whose household was formed
    groupings: dict[Level, Grouping] = field(default_factory=dict)
    changes: list[pl.DataFrame] = field(default_factory=list)  # level, pid, change, other_pid
    in_scope: int = 0

    def resolve(self, change: Change) -> None:
        self._old = self.draft.base.table(schema.MEMBERS).select("vid", "digest", *schema.PLACEMENT)
        self._departed = self._old.filter(among("vid", self.left))
        returning = (
            self.graph.members.filter(among("vid", change.added.members["vid"]))
            if len(self.left)
            else self.graph.members.clear()
        )
        self._departed = self._departed.join(returning, on="digest", how="anti")
        self._place_people(self._place_members(change))

    def _place_members(self, change: Change) -> pl.Series:
        """Returns the members in scope that do not stand for their person."""
        resolution = self._resolution("entity")
        grouping = resolution.form_groups(
            lambda job: load(job, change, self.graph), model.quota_reasons(self.graph.members)
        )
        self.in_scope = grouping.vertices.height
        # An identifier whose type has just moved to the household level gives up its entity.
        moved = change.added.members.filter(among("vid", self.left), level="household")["vid"]
        members = self._with_past(pl.concat([grouping.vertices["vid"], moved]))
        members = members.drop("component").join(grouping.vertices, on="vid", how="left")
        with self.progress.step("blend"):
            sizes = (
                members.drop_nulls("label")
                .group_by("label")
                .agg(pl.col("type").max().replace("", "person"), size=pl.len())
            )
            formed = sizes.join(blend_groups(self.draft, members), on="label", how="left")
        self.groupings["entity"] = grouping

        # A member stands for its person in a household, unless it is a mere cookie of someone with an anchor.
        others = members.filter(~model.IS_ANCHOR).select("vid", "pid")
        anchored = self.draft.base.scan(schema.PIDS).filter(among("pid", others["pid"].drop_nulls()), "anchored")
        mere = others.filter(among("pid", anchored.collect()["pid"]))["vid"]

        minted = self._minted(resolution, formed["label"], entity_names(formed))
        self.members, pids = self._persist(
            resolution, members.with_columns(vertex="vid", anchor=model.IS_ANCHOR), minted
        )
        self.entities = pids.join(formed, on="label").rename({"label": "leader"})
        return mere

    def _place_people(self, mere: pl.Series) -> None:
        resolution = self._resolution("household")
        grouping = self.groupings["household"] = resolution.form_groups(
            load_people, model.quota_reasons(self.graph.members)
        )
        vertices = grouping.vertices.rename({"vid": "vertex"})
        # People and identifiers that the first level left alone come into scope with their household.
        others = vertices.filter(~among("vertex", self.members["vid"]))["vertex"]
        leaders = self._old.filter(among("vid", others)).drop_nulls("pid").select("pid", leader="vid")
        joining = self._with_past(pl.concat([others, self._old.filter(among("pid", leaders["pid"]))["vid"]]))
        joining = joining.join(leaders, on="pid", how="left")
        anchored = joining.filter(model.IS_ANCHOR.any().over("pid") & ~model.IS_ANCHOR)["vid"]
        members = pl.concat([self.members.rename({"label": "leader"}), joining], how="diagonal")
        members = members.with_columns(vertex=pl.coalesce("leader", "vid")).drop("leader")
        members = members.join(vertices.rename({"component": "neighbourhood"}), on="vertex", how="left")
        is_identifier = pl.col("level") == "household"
        members = members.with_columns(
            anchor=~is_identifier & ~among("vid", pl.concat([mere, anchored])),
            component=pl.when(is_identifier).then("neighbourhood").otherwise("component"),
        )
        self.in_scope += members.filter(is_identifier).height

        peopled = members.filter(~is_identifier)["label"].drop_nulls().unique()
        members = members.with_columns(pl.when(among("label", peopled)).then("label"))
        minted = self._minted(resolution, peopled)
        members, _ = self._persist(resolution, members, minted)
        is_leader = ~is_identifier & (pl.col("vid") == pl.col("vertex"))
        self.people = members.filter(is_leader).select(
            "household_pid", leader="vid", component=pl.coalesce("neighbourhood", "vid")
        )
        prunings = resolution.job.read("graph/prunings", {"vid": pl.Int64, **schema.PRUNING})
        self.members = members.select(*model.MEMBERS, *schema.PLACEMENT).join(prunings, on="vid", how="left")

    def _with_past(self, vids: pl.Series) -> pl.DataFrame:
        """These members, each with its placement in the last run."""
        past = self._old.filter(among("vid", pl.concat([vids, self.left]))) if self._old.height else self._old
        return self.graph.members.filter(among("vid", vids)).join(past.drop("vid"), on="digest", how="left")

    def _minted(self, resolution: Resolution, labels: pl.Series, names: pl.Series | None = None) -> pl.DataFrame:
        """Run `group`, giving each group a new PID, which it keeps unless it inherits one. Returns (label, pid)."""
        job = resolution.job
        with resolution.step("group"):
            groups = (
                labels.alias("vid").to_frame().with_columns(name=pl.lit(None, pl.String) if names is None else names)
            )
            groups = groups.join(self.graph.members.select("vid", "source", "id"), on="vid")
            groups = groups.select(
                "vid", "name", pid=mint(self.secret, job.level, job.number, groups.select(KEY).to_series())
            )
            group(job, groups)
        return groups.select("pid", label="vid")

    def _persist(
        self, resolution: Resolution, members: pl.DataFrame, minted: pl.DataFrame
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Decide one level's PIDs. Returns the members with theirs, and (label, pid) for each group."""
        job = resolution.job
        pid, since = _COLUMNS[job.level]
        with resolution.step("persist"):
            holders = members.select("digest", "anchor", "vertex", "label", pid=pid, since=since)
            lineage = Lineage(self.draft, job.level, holders, self._departed.select("digest", pid=pid, since=since))
            groups, changes = lineage.settle(persist(job, *lineage.priors()), minted)
            write_texts(job, "pids", groups.filter("inherited").select("pid", vid="label"))
            new = holders.select("label").join(groups, on="label", how="left", maintain_order="left")["pid"]
            lineage.end_spells(holders.filter(new.ne_missing(holders["pid"])))
            spell = pl.when(new == holders["pid"]).then(since).when(new.is_not_null()).then(job.number)
            self.changes.append(changes.with_columns(level=pl.lit(job.level)))
        resolution.finish()
        return members.with_columns(new.alias(pid), spell.alias(since)).drop("anchor"), groups.drop("inherited")

    def _resolution(self, level: Level) -> Resolution:
        return Resolution(Job(self.engine, level, self.draft.manifest.run, self.shards), self.progress, self.until)
