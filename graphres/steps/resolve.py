"""Runs the steps of one level in order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from graphres.progress import Progress
from graphres.steps import scope
from graphres.steps.cluster import cluster
from graphres.steps.hashmin import hashmin, labels
from graphres.steps.job import Job
from graphres.steps.prune_betweenness import prune_betweenness
from graphres.steps.prune_degree import prune_degree
from graphres.steps.shard import shard


class Stopped(Exception):
    """The step that --until names has finished."""


@dataclass(frozen=True)
class Grouping:
    """What the steps decided about one level's scope."""

    vertices: pl.DataFrame  # vid, component, label (null if it is in no group)
    refusals: pl.DataFrame  # src, dst, level, reason


@dataclass(frozen=True)
class Resolution:
    job: Job
    progress: Progress
    until: str | None = None

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        with self.progress.step(name, self.job.level) as step:
            yield
        if step.title == self.until:
            raise Stopped

    def form_groups(self, load: Callable[[Job], None], quotas: dict[int, str]) -> Grouping:
        """Every step before `group`. The scope stays in the graph until `finish`."""
        job = self.job
        with self.step("load"):
            load(job)
        with self.step("prune_degree"):
            prune_degree(job)
        with self.step("scope"):
            scope.scope(job)
        with self.step("hashmin"):
            last_round = hashmin(job)
            components = labels(job).select("vid", component="label")
        with self.step("shard"):
            shard(job)
        with self.step("prune_betweenness"):
            prune_betweenness(job, last_round)
        with self.step("cluster"):
            refusals = cluster(job, quotas)
            groups = labels(job).select("vid", label=pl.when("live").then("label"))
        return Grouping(components.join(groups, on="vid"), refusals)

    def finish(self) -> None:
        self.job.engine.drop(*scope.TABLES)
