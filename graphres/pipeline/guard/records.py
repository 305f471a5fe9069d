"""Compares the records that a run has edited with what they were, to find a column that has slipped or emptied."""

from typing import NamedTuple

import polars as pl

from graphres.config import RecordsSource
from graphres.core.frames import among
from graphres.model import schema
from graphres.model.schema import stored, stored_column
from graphres.pipeline.identity import NAME, ROW, IdentifyingColumns
from graphres.pipeline.reading import RecordChanges
from graphres.pipeline.task import Run, Task
from graphres.sources.consent import answer_in


class Loss(NamedTuple):
    """The records that no longer have a value of one kind which they had."""

    columns: list[str]  # that hold it
    holders: int  # the records that had one
    altered: pl.Series  # the IDs of those that have another in its place
    blanked: pl.Series  # and of those that have none


class RecordEdits(NamedTuple):
    """What the edits to one source's records do."""

    replaced: pl.Series  # the IDs of the records that have become someone else
    losses: list[Loss]
    consenting: pl.Series  # and of those whose answer on consent has turned to yes


def compare_edits(run: Run, name: str, changes: RecordChanges) -> RecordEdits:
    """Compare the identifying values of a source's edited records, before and after."""
    source = run.config.of_kind(RecordsSource)[name]
    known = [
        *dict.fromkeys(
            column for tables in (run.before, run.draft) for column in tables.own_columns(schema.records(name))
        )
    ]
    columns = IdentifyingColumns.of(run.config, source, known, run.last.model())
    lost, gained, strangers, consenting = run.each(_differences, source, columns, changes)

    # A value that one record loses and another gains has slipped, unless many have it, or it is a household's.
    once = [rows.filter(pl.struct("kind", "value").is_unique()) for rows in (lost, gained)]
    taken = once[1].join(once[0], on=["kind", "value"], how="semi").join(lost, on=["id", "kind"], how="semi")
    taken = taken.filter(~pl.col("kind").is_in([*run.config.household_types]))
    losses = []
    for (kind,), rows in sorted(lost.filter(pl.col("kind") != ROW).group_by("kind"), key=lambda group: group[0]):
        held_in, is_altered = columns.columns_of(kind), among("id", gained.filter(kind=kind)["id"])
        holders = min(sum(changes.filled.get(column, (0, 0))[0] for column in held_in), changes.tally.previous)
        ids = rows.select("id").unique()
        losses.append(
            Loss(held_in, max(holders, ids.height), ids.filter(is_altered)["id"], ids.filter(~is_altered)["id"])
        )
    return RecordEdits(pl.concat([taken["id"], strangers]).unique(), losses, consenting)


def _differences(
    task: Task, source: RecordsSource, columns: IdentifyingColumns, changes: RecordChanges
) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series, pl.Series]:
    """Return the values that this partition's records have lost and gained, each as a hash.

    Also return the IDs of the records that keep nothing of what they were, and of those that now consent.
    """
    before, after = task.read(changes.before), task.read(changes.after)
    before, after = before.join(after, on="id", how="semi"), after.join(before, on="id", how="semi")
    consenting = after["id"].clear()
    if source.consent and stored(source.consent.column) in before:
        is_yes = answer_in(stored_column(source.consent.column), source.consent).fill_null(False)
        consenting = after.filter(is_yes).join(before.filter(~is_yes), on="id", how="semi")["id"]
    were, are = (_telling(columns.values(rows)) for rows in (before, after))
    lost, gained = were.join(are, on=were.columns, how="anti"), are.join(were, on=were.columns, how="anti")

    old, new = (_parts(values.filter(among("id", lost["id"]), pl.col("kind") != ROW)) for values in (were, are))
    strangers = new.filter(~among("id", old.join(new, on=old.columns)["id"]), among("id", old["id"]))["id"].unique()
    lost, gained = (rows.with_columns(pl.col("value").hash()) for rows in (lost, gained))
    return lost, gained, strangers, consenting


def _telling(values: pl.DataFrame) -> pl.DataFrame:
    """Drop the whole rows that hold only numbers, which two records may well have in turn."""
    return values.filter((pl.col("kind") != ROW) | pl.col("value").str.contains(r"\p{L}{2}"))


def _parts(values: pl.DataFrame) -> pl.DataFrame:
    """Split names into words, as a record that keeps one may have been corrected or have married."""
    names = values.filter(kind=NAME).with_columns(pl.col("value").str.split(" ")).explode("value")
    return pl.concat([values.filter(pl.col("kind") != NAME), names])
