"""Writes tables afresh, so that the rows which were deleted from them are in none of their files."""

from graphres.ledger import Draft
from graphres.model import schema
from graphres.pipeline.task import Run, Task


def compact_tables(run: Run) -> None:
    """Compact the tables of a full run."""
    if run.options.full:
        run.each(_compact_partition)
        _compact(run.draft)  # the tables that are not partitioned


def _compact_partition(task: Task) -> None:
    _compact(task.tables)


def _compact(tables: Draft) -> None:
    """Write afresh each table that has personal data, so that what has been deleted from it is in none of its files."""
    for table in schema.tables_named(tables.layouts):
        if table.personal:
            tables.compact(table)
