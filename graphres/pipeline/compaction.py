"""Writes tables afresh, so that the rows which were deleted from them are in none of their files."""

from graphres.config import LinksSource
from graphres.ledger import Draft
from graphres.model import schema
from graphres.model.manifest import KEPT_RUNS
from graphres.pipeline.task import Run, Task

_WITH_SIGHTED_VALUES = (schema.MEMBERS, schema.REJECTED)
_WITH_HASHES_OF_THEM = (schema.LINKS, schema.REFUSALS)


def compact_tables(run: Run) -> None:
    """Compact the tables of a full run; or else, if sightings expire, those that are made from sightings."""
    if run.options.full:
        run.each(_compact_partition)
        _compact(run.draft)  # the tables that are not partitioned
    elif any(source.retention for source in run.config.of_kind(LinksSource).values()):
        run.each(_compact_for_retention)


def _compact_for_retention(task: Task) -> None:
    """Compact this partition of the tables that hold sightings' values, if they have lost a row.

    That cannot wait, as every kept run that shares the old file would keep the value. Tables of hashes are compacted
    once in every turn of the kept runs.
    """
    for table in _WITH_SIGHTED_VALUES:
        if task.tables.has_deletions(table):
            task.tables.compact(table)
    for table in _WITH_HASHES_OF_THEM if task.tables.run % KEPT_RUNS == 0 else ():
        task.tables.compact(table)


def _compact_partition(task: Task) -> None:
    _compact(task.tables)


def _compact(tables: Draft) -> None:
    """Write afresh each table that has personal data, so that what has been deleted from it is in none of its files."""
    for table in schema.tables_named(tables.layouts):
        if table.personal:
            tables.compact(table)
