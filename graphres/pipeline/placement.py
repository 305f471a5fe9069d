"""Takes both levels through the steps, and lays what they decide over the last run's placements."""

from dataclasses import dataclass, field

import polars as pl

from graphres.config.identifiers import Level
from graphres.engines import Engine
from graphres.frames import differing, has_end_in
from graphres.graph import model
from graphres.graph.diff import Change
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.lineage import Lineage
from graphres.progress import Progress
from graphres.steps.job import Job
from graphres.steps.load import load, load_people
from graphres.steps.persist import persist, write_texts
from graphres.steps.resolve import Grouping, Resolution

_COLUMNS = {"entity": ("pid", "since"), "household": ("household_pid", "household_since")}


@dataclass
class Placement:
    """`members` starts as the new members with their old placements, and ends with their new ones."""

    engine: Engine
    draft: Draft
    graph: model.Graph
    secret: bytes
    shards: int
    progress: Progress
    until: str | None

    members: pl.DataFrame = field(init=False)
    entities: pl.DataFrame = field(init=False)  # pid, type, size, leader, component
    regrouped: pl.Series = field(init=False)  # the PIDs of the entities that were formed in this run
    changes: list[pl.DataFrame] = field(default_factory=list)  # level, pid, change, other_pid
    in_scope: int = 0

    def resolve(self, change: Change) -> None:
        old = self.draft.base.table(schema.MEMBERS)
        self._departed = old.join(self.graph.members, on="digest", how="anti")
        self.members = self.graph.members.join(old.select("digest", *schema.PLACEMENT), on="digest", how="left")
        quotas = model.quota_reasons(self.graph.members)
        anchored = self.draft.base.table(schema.PIDS).filter("anchored")["pid"]
        # A member stands for its person in a household, unless it is a mere cookie of someone with an anchor.
        stands_for_person = self.members.filter(
            pl.col("level") == "entity", model.IS_ANCHOR | ~pl.col("pid").is_in(anchored.implode()).fill_null(False)
        )["vid"]

        resolution = self._resolution("entity")
        people = resolution.form_groups(lambda job: load(job, change, self.graph), quotas)
        self._place_members(resolution, people)

        resolution = self._resolution("household")
        homes = resolution.form_groups(load_people, quotas)
        self._place_people(resolution, homes, people, stands_for_person)

        pruned = resolution.job.read("graph/prunings", {"vid": pl.Int64, **schema.PRUNING})
        self.members = self.members.join(pruned, on="vid", how="left")
        self._keep_refusals(
            {"entity": people, "household": homes},
            differing(old.select(*model.MEMBERS), self.graph.members, ["vid"])[0]["vid"],
        )

    def _place_members(self, resolution: Resolution, grouping: Grouping) -> None:
        scope = grouping.vertices.with_columns(vertex="vid")
        # An identifier whose type has moved to the household level gives up its entity.
        moved = self.members.filter(pl.col("pid").is_not_null(), level="household").select("vid")
        holders = self.members.join(pl.concat([scope, moved], how="diagonal").drop("component"), on="vid")
        groups = self._persist(resolution, holders.with_columns(anchor=model.IS_ANCHOR))
        self.members = self.members.update(scope.select("vid", "component"), on="vid")
        self.in_scope = scope.height

        sizes = holders.drop_nulls("label").group_by("label").agg(pl.col("type").max(), size=pl.len().cast(pl.Int64))
        formed = groups.join(sizes, on="label").select(
            "pid", pl.col("type").replace("", "person"), "size", leader="label", component="label"
        )
        released = pl.concat([holders["pid"], self._departed["pid"]]).to_frame()
        kept = self.draft.base.table(schema.ENTITIES).select(formed.columns).join(released, on="pid", how="anti")
        self.entities, self.regrouped = pl.concat([kept, formed]), formed["pid"]

    def _place_people(self, resolution: Resolution, homes: Grouping, people: Grouping, anchors: pl.Series) -> None:
        leaders = self.entities.select("pid", vertex="leader")
        members = self.members.join(leaders, on="pid", how="left").with_columns(
            pl.col("vertex").fill_null(pl.col("vid"))
        )
        members = members.join(homes.vertices.select("label", vertex="vid", in_scope=True), on="vertex", how="left")
        holders = members.filter(pl.col("in_scope") | pl.col("vid").is_in(people.vertices["vid"].implode()))
        holders = holders.with_columns(
            pid="household_pid", since="household_since", anchor=pl.col("vid").is_in(anchors.implode())
        )
        self._persist(resolution, holders)
        identifiers = homes.vertices.join(self.members.filter(level="household"), on="vid", how="semi")
        self.members = self.members.update(identifiers.select("vid", "component"), on="vid")
        self.entities = self.entities.update(homes.vertices.select("component", leader="vid"), on="leader")
        self.in_scope += identifiers.height

    def _persist(self, resolution: Resolution, holders: pl.DataFrame) -> pl.DataFrame:
        """Decide the holders' PIDs at one level. Returns (label, pid) for each group."""
        job = resolution.job
        pid, since = _COLUMNS[job.level]
        with resolution.step("persist"):
            lineage = Lineage(self.draft, job.level, holders, self._departed.select("digest", pid=pid, since=since))
            groups, changes = lineage.settle(persist(job, *lineage.priors()), self.secret)
            write_texts(job, "pids", groups.select(vid="label", text="pid"))
            now = holders.join(groups.rename({"pid": "new"}), on="label", how="left")
            spell = (
                pl.when(pl.col("new") == pl.col("pid")).then("since").when(pl.col("new").is_not_null()).then(job.number)
            )
            placed = now.select("vid", pl.col("new").alias(pid), spell.alias(since))
            self.members = self.members.update(placed, on="vid", include_nulls=True)
            self.changes.append(changes.with_columns(level=pl.lit(job.level)))
        resolution.finish()
        return groups

    def _keep_refusals(self, groupings: dict[Level, Grouping], gone: pl.Series) -> None:
        old = self.draft.base.table(schema.REFUSALS)
        old = old.filter(~has_end_in(gone))
        frames = []
        for level, grouping in groupings.items():
            frames += [old.filter(~has_end_in(grouping.vertices["vid"]), level=level), grouping.refusals]
        self.draft.put(schema.REFUSALS, pl.concat(frames))

    def _resolution(self, level: Level) -> Resolution:
        return Resolution(Job(self.engine, level, self.draft.manifest.run, self.shards), self.progress, self.until)
