"""What the driver has during a run (`Run`), and what a stage is given for its partition (`Task`)."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from graphres.config import Config
from graphres.core import plugins
from graphres.core.progress import Progress
from graphres.engines import Engine, open_engine
from graphres.executors import Dataset, Executor, Partition
from graphres.ledger import Draft, Ledger, Tables
from graphres.model.manifest import Layout
from graphres.model.schema import Table
from graphres.pipeline import vids
from graphres.pipeline.options import Options
from graphres.pipeline.vids import EVERYONE, NOBODY, VidSet
from graphres.steps.job import Job

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class EngineAccess:
    """How a task gets at the graph database."""

    url: str
    store: str  # the store's name
    queries: dict[str, str]  # the user's own
    shards: int
    open: Engine | None  # the driver's, for tasks in the same process


@dataclass(kw_only=True)
class Task(Partition):
    """One partition during one stage. A stage uses nothing but this and its arguments."""

    config: Config
    as_of: datetime
    before: Tables  # this partition of the last run's tables
    tables: Draft  # and of this run's
    progress: Progress
    engine: EngineAccess

    def vid_set(self, *columns: pl.Series) -> VidSet:
        """Return the set of these vids, for the driver to merge with those of the other partitions."""
        found = pl.concat([pl.Series(dtype=pl.Int64), *columns]).drop_nulls().unique()
        return EVERYONE if len(found) * self.count > vids.MAX_VIDS else VidSet(found) if len(found) else NOBODY

    @contextmanager
    def job(self) -> Iterator[Job]:
        """Get the graph database to itself, to run steps in."""
        if self.engine.open:
            yield Job(self.engine.open, self.engine.shards)
            return
        with open_engine(self.engine.url, self.tables.path) as engine:
            engine.replaced = self.engine.queries
            with engine.turn(self.engine.store):
                yield Job(engine, self.engine.shards)


@dataclass
class Run:
    """A run in progress. It has no manifest: the commit makes that from what the stages return."""

    config: Config
    options: Options
    as_of: datetime
    last: Ledger  # the last published run
    draft: Draft  # this run's tables so far
    engine: Engine
    executor: Executor
    progress: Progress
    before: Tables  # the last run's tables; after `lay_out`, in this run's partitions
    shards: int = 1  # of the graph's steps, within each partition

    @property
    def last_as_of(self) -> datetime:
        return datetime.fromisoformat(self.last.manifest.report["as_of"])

    def each(self, stage: Callable[Concatenate[Task, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a stage on every partition, take the table files that it wrote, and return its merged results."""
        url, opened = self.options.engine or self.config.engine, None if self.executor.is_distributed else self.engine
        access = EngineAccess(url, self.last.manifest.store, dict(self.engine.replaced), self.shards, opened)
        progress = self.progress if self._is_in_one_piece else Progress()
        given = {"config": self.config, "as_of": self.as_of, "progress": progress, "engine": access}
        result, written = self.executor.run(_as_task, given, self.before, self.draft, (stage, args, kwargs))
        for name, layouts in written.items():
            old = self.draft.layouts.get(name) or Layout([[]] * self.executor.partitions)
            partitions = [layouts[at].partitions[0] if at in layouts else was for at, was in enumerate(old.partitions)]
            self.draft.set_layout(name, replace(layouts[min(layouts)], partitions=partitions))
        typed: R = result
        return typed

    def step_if_partitioned(self, name: str, level: str) -> AbstractContextManager[object]:
        """Time a block as one step, unless the job is in one piece. Its stages then show their own steps."""
        return nullcontext() if self._is_in_one_piece else self.progress.step(name, level)

    def lay_out(self, tables: Iterable[Table]) -> None:
        """Spread these tables over this run's partitions, where they are not so already, and take them as `before`."""
        count = self.executor.partitions
        misplaced = [
            table
            for table in tables
            if (layout := self.draft.layouts.get(table.name))
            and table.partition_key is not None
            and (len(layout.partitions) != count or (count > 1 and layout.partitioned_by != table.partitioned_by))
        ]
        self.before = Tables(self.draft.path, dict(self.draft.layouts))
        if misplaced:
            sent = self.executor.run(_send_tables, self.before, misplaced)
            for table in misplaced:
                self.draft.drop(table)
            self.each(_write_tables, misplaced, sent)
            self.before = Tables(self.draft.path, dict(self.draft.layouts))

    def preload(self, tables: Tables, table: Table) -> None:
        """Read a table once for all the stages that will scan it, if the job is in one piece."""
        if self._is_in_one_piece:
            tables.table(table)

    @property
    def _is_in_one_piece(self) -> bool:
        """True if the job has one partition, and it is in this process."""
        return self.executor.partitions == 1 and not self.executor.is_distributed


def _as_task(
    partition: Partition, given: dict[str, Any], before: Tables, draft: Draft, call: tuple[Any, Any, Any]
) -> tuple[Any, dict[str, dict[int, Layout]]]:
    """Run a stage on one partition. Return its result, and that partition's new files of each table that it wrote."""
    (stage, args, kwargs), place = call, (partition.number, partition.count)
    task = Task(**vars(partition), **given, before=before.partition(*place), tables=draft.partition(*place))
    if not task.engine.open and task.config.plugins:  # this is another process than the driver's
        plugins.use_plugin_folder(task.config.file.parent)
    layouts = dict(task.tables.layouts)
    result = stage(task, *args, **kwargs)
    return result, {name: {task.number: new} for name, new in task.tables.layouts.items() if new != layouts.get(name)}


def _send_tables(partition: Partition, whole: Tables, tables: list[Table]) -> dict[str, Dataset]:
    """Read a slice of each table, however it is laid out, and send its rows to their new partitions."""
    return {
        table.name: partition.send(whole.scan_slice(table, partition.number, partition.count), table.partition_key)
        for table in tables
        if table.partition_key is not None
    }


def _write_tables(task: Task, tables: list[Table], sent: dict[str, Dataset]) -> None:
    """Write this partition of each table afresh, from the rows that were sent to it."""
    for table in tables:
        task.tables.replace(table, task.scan(sent[table.name]))
