"""Finds the new records that replace one which has just gone, so that its PID and its opt-out pass to them.

A record's successor has the same ID in its renamed source. Or else it arrives in the run in which the other leaves,
and has the same name and a personal value, such as an email, in common with it. An identifier has a successor too, if
the last run's normalisers spelt it in another way than today's do.
"""

import polars as pl

from graphres.config import RecordsSource
from graphres.core.frames import among
from graphres.model import schema
from graphres.model.keys import digests
from graphres.pipeline.identity import NAME, ROW, IdentifyingColumns
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.reading import RecordChanges
from graphres.pipeline.respelling import respelt_identifiers
from graphres.pipeline.task import Run, Task

MAX_ALIKE = 10  # departed records that share a key
_INHERITED = ["pid", "household_pid", "said_yes", "said_no"]
SUCCESSORS = {name: schema.MEMBERS.columns[name] for name in ("digest", *_INHERITED)}
_KEYS = {"source": pl.String, "id": pl.String, "key": pl.String}


def find_successors(run: Run, inputs: Inputs, changes: dict[str, RecordChanges]) -> pl.DataFrame:
    """Return SUCCESSORS: each such member, with what the last run had for the one that it replaces."""
    found, members = [pl.DataFrame(schema=SUCCESSORS)], run.before.scan(schema.MEMBERS)
    for name, old in inputs.renamed.items():
        rows = members.filter(source=old).select("id", *_INHERITED).collect()
        found.append(rows.with_columns(digest=digests(name, rows["id"])).select(*SUCCESSORS))
    replacements = pl.concat([_replacements(run, inputs, changes), respelt_identifiers(run.last)])
    if replacements.height:
        were = members.filter(among("id", replacements["id"])).select("source", "id", *_INHERITED).collect()
        pairs = replacements.join(were, on=["source", "id"]).filter(pl.col("pid").n_unique().over("digest") == 1)
        found.append(pairs.group_by("digest").agg(pl.col(_INHERITED).max()))
    return pl.concat(found)


def _replacements(run: Run, inputs: Inputs, changes: dict[str, RecordChanges]) -> pl.DataFrame:
    """Return the `source` and `id` of each departed record, with the `digest` of each new one that it resembles."""
    none = pl.DataFrame(schema={"source": pl.String, "id": pl.String, "digest": pl.Binary})
    if not run.last.manifest.run or not any(one.tally.added for one in changes.values()):
        return none
    model, departed = run.last.model(), [pl.DataFrame(schema=_KEYS)]
    pruned = run.before.scan(schema.MEMBERS).drop_nulls("pruned").select(kind="source", value="id").collect()
    todays = {old: new for new, old in inputs.last_names.items()}
    for old, source in run.last.config().of_kind(RecordsSource).items():
        if old not in todays:
            rows = run.last.scan(schema.records(old)).collect()
        elif todays[old] in changes and changes[todays[old]].tally.deleted:
            rows = run.each(_departed_rows, changes[todays[old]])
        else:
            continue
        columns = IdentifyingColumns.of(run.last.config(), source, run.last.own_columns(schema.records(old)), model)
        departed.append(_keys(columns, source.type, rows, pruned).with_columns(source=pl.lit(old)).select(*_KEYS))
    gone, found = pl.concat(departed), [none]
    for name, change in changes.items() if gone.height else ():
        source = run.config.of_kind(RecordsSource)[name]
        columns = IdentifyingColumns.of(run.config, source, run.draft.own_columns(schema.records(name)), model)
        arrived = run.each(_keys_of_arrivals, change, columns, source.type, pruned, gone["key"])
        # A key that many have, such as that of a test row, says nothing.
        alike = gone.filter(pl.len().over("key") <= MAX_ALIKE).join(arrived.rename({"id": "new"}), on="key")
        found.append(alike.select("source", "id", digest=digests(name, alike["new"])))
    return pl.concat(found).unique()


def _departed_rows(task: Task, change: RecordChanges) -> pl.DataFrame:
    return task.read(change.before).join(task.read(change.after).select("id"), on="id", how="anti")


def _keys_of_arrivals(
    task: Task,
    change: RecordChanges,
    columns: IdentifyingColumns,
    type_name: str,
    pruned: pl.DataFrame,
    wanted: pl.Series,
) -> pl.DataFrame:
    """Return those of the `wanted` keys that this partition's new records have."""
    rows = task.read(change.after).join(task.read(change.before).select("id"), on="id", how="anti")
    return _keys(columns, type_name, rows, pruned).filter(among("key", wanted))


def _keys(columns: IdentifyingColumns, type_name: str, rows: pl.DataFrame, pruned: pl.DataFrame) -> pl.DataFrame:
    """Return (id, key) for each way to recognise these records: a name with one other value, or a strong identifier."""
    types = columns.config.types
    values = columns.values(rows).join(pruned, on=["kind", "value"], how="anti")
    names = values.filter(kind=NAME).select("id", name="value")
    useless = [NAME, *columns.config.household_types, *([ROW] if columns.content == columns.names else [])]
    others = values.filter(~pl.col("kind").is_in(useless)).join(names, on="id", how="left")
    is_strong = pl.col("kind").is_in([name for name, one in types.items() if one.strength == "strong"])
    key = pl.concat_str(pl.lit(type_name), pl.col("name").fill_null(""), "kind", "value", separator="\0")
    return others.filter(pl.col("name").is_not_null() | is_strong).select("id", key=key)
