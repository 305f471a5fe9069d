"""read: parses the files that are new, and brings the sources' tables up to date."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from graphres.config import LinksSource, MatchesSource, RecordsSource
from graphres.core.frames import among, in_parallel
from graphres.executors import NO_ROWS, Dataset, merged
from graphres.model import schema
from graphres.model.journal import Entry, latest_records
from graphres.model.keys import member_partition_key
from graphres.model.manifest import SourceState
from graphres.pipeline.inputs import Inputs, last_state, location_of
from graphres.pipeline.members import Mentions, send_mentions
from graphres.pipeline.task import Run, Task
from graphres.sources.deliveries import Delivery
from graphres.sources.erased import Erased
from graphres.sources.guard import Loss, check_loss
from graphres.sources.intake import Intake
from graphres.sources.pairs import distinct_pairs, read_pairs
from graphres.sources.records import Snapshot, record_rows
from graphres.sources.rows import MemberRows, Remarks
from graphres.sources.sightings import Sightings
from graphres.sources.snapshot_update import SnapshotUpdate
from graphres.sources.table import FileTable

SPAN_ROWS = 1_000_000  # of a large Parquet file, that are read at a time; fewer if a partition holds fewer
SIGHTINGS_PER_RECORD = 4  # so many sightings or scored pairs take the memory of one record


class Sources(NamedTuple):
    """What reading found."""

    mentions: Mentions
    states: dict[str, SourceState]  # for the manifest, but for the fields of records
    suppressed: int  # rows of erased people
    notices: list[str]


@dataclass(frozen=True)
class _Plan:
    """What there is to read."""

    files: dict[str, list[Delivery]]  # for each snapshot that has changed, and each source of sightings
    intakes: dict[str, Intake]
    records: list[Entry]  # FastPath's that the tables lack
    sightings: list[Entry]
    erased: Erased


class _Parsed(NamedTuple):
    rows: dict[str, Dataset]  # of each source, in the partitions of its table
    outlines: dict[str, dict[int, tuple[FileTable, pl.DataFrame]]]  # of each numbered file, with its rows' columns
    suppressed: int


def read_sources(run: Run, inputs: Inputs) -> Sources:
    """Choose the run's partitions, and read into them every file that has changed."""
    _drop_removed_sources(run)
    plan = _plan(run, inputs)
    _partition(run, inputs, plan)
    parsed, notices = run.each(_parse_files, plan), list[str]()
    for name, source in run.config.of_kind(RecordsSource).items():
        outlines = _in_order(parsed, name)[0]
        notices += [notice for outline in outlines for notice in outline.notices]
        Snapshot(run.config, name, source).check(outlines, run.before.scan(schema.records(name)).collect_schema())
    for name, intake in plan.intakes.items():
        outlines = _in_order(parsed, name)[0]
        intake.check(outlines)
        notices += intake.notices(outlines)

    mentions, losses, suppressed = run.each(_update_sources, plan, parsed)
    check_losses(run, inputs, losses)
    states = {name: inputs.source_state(name) for name in run.config.sources}
    states |= {name: intake.state for name, intake in plan.intakes.items()}
    return Sources(mentions, states, parsed.suppressed + suppressed, notices)


def check_losses(run: Run, inputs: Inputs, losses: dict[str, Loss]) -> None:
    """Apply the deletion guard to what each source's new snapshot lacks."""
    for name, loss in losses.items() if not run.options.allow_deletes else ():
        cause = f"they are not among the {loss.rows:,} in" if inputs.files[name] else "no file matches"
        check_loss(name, run.config.sources[name].kind, loss, f"{cause} {location_of(run.config, name)}")


def _drop_removed_sources(run: Run) -> None:
    """Drop the tables of the sources that have left the configuration, if the deletion guard allows it."""
    for table in schema.tables_named(list(run.draft.layouts)):
        if table.source and not last_state(run.config, run.last, table.source):
            if not run.options.allow_deletes:
                rows, kind = run.draft.count(table), run.last.manifest.sources[table.source].kind
                check_loss(table.source, kind, Loss(rows, rows), f"it is no longer in {run.config.file}")
            run.draft.drop(table)


def _plan(run: Run, inputs: Inputs) -> _Plan:
    """Choose what to read: each snapshot that has changed, and the files of sightings that are new."""
    files, intakes, span_rows = {}, {}, min(SPAN_ROWS, run.executor.partition_rows)
    for name, source in run.config.sources.items():
        before, now = last_state(run.config, run.last, name), inputs.source_state(name)
        if isinstance(source, LinksSource):
            before = before or SourceState(source.kind, source.path)
            intakes[name] = Intake(run.config, name, inputs.files[name], before, now, run.last.manifest.retracted)
            files[name] = intakes[name].unread
        elif not before or (before.files, before.settings) != (now.files, now.settings):
            files[name] = [span for file in inputs.files[name] for span in file.split(source.reader, span_rows)]
    inbox = inputs.inbox
    return _Plan(files, intakes, [*inbox.replayed, *inbox.writes], inbox.writes, inputs.erased)


def _partition(run: Run, inputs: Inputs, plan: _Plan) -> None:
    """Choose the number of partitions from the size of the job, and lay the tables out in them."""
    rows = 0
    for name, source in run.config.sources.items():
        files = plan.files[name] if name in plan.intakes else inputs.files[name]
        weight = 1 if isinstance(source, RecordsSource) else SIGHTINGS_PER_RECORD
        rows += sum(file.estimate_rows(source.reader) for file in files) // weight
    rows, current = max(rows, run.last.manifest.report.get("members", 0)), run.last.layout(schema.MEMBERS).partitions
    chosen = run.executor.choose_partitions(rows, len(current) if run.last.manifest.run else 0, run.options.shards)
    run.executor.partitions = 1 if run.options.until else run.options.partitions or chosen
    for intake in plan.intakes.values():
        if intake.has_new_columns:
            run.draft.rewrite(intake.table, intake.with_todays_columns)
    run.lay_out([*schema.tables_named(run.draft.layouts), *(intake.table for intake in plan.intakes.values())])
    run.preload(run.before, schema.MEMBERS)


def _in_order(parsed: _Parsed, name: str) -> tuple[list[FileTable], list[pl.DataFrame]]:
    """Return the outline of each of a source's files, and the columns of its rows."""
    found = [both for _, both in sorted(parsed.outlines.get(name, {}).items())]
    return [outline for outline, _ in found], [columns for _, columns in found]


def _parse_files(task: Task, plan: _Plan) -> _Parsed:
    """Parse this partition's share of the files, and send each row to where the stored ones like it are."""
    files = [(name, number, file) for name, each in plan.files.items() for number, file in enumerate(each)]
    own = files[task.number :: task.count]
    # Spans are small, and much of the work on one is in Python, so two can overlap.
    each = in_parallel if all(file.span for *_, file in own) else map
    parsed: _Parsed = merged([_Parsed({}, {}, 0), *each(lambda one: _parse_file(task, plan, *one), own)])
    return parsed


def _parse_file(task: Task, plan: _Plan, name: str, number: int, file: Delivery) -> _Parsed:
    """Parse one of a source's files, and send its rows to their partitions."""
    erased = replace(plan.erased, dropped=0)
    source, outline = task.config.sources[name], None
    if isinstance(source, RecordsSource):
        table, (outline, rows) = schema.records(name), Snapshot(task.config, name, source).read(file, number)
    elif isinstance(source, LinksSource):
        table, (outline, rows) = plan.intakes[name].table, plan.intakes[name].read(file, erased)
    else:
        table, rows = schema.pairs(name), read_pairs(task.config, name, source, file)
    assert table.partition_key is not None
    outlines = {name: {number: (outline, rows.clear())}} if outline else {}
    return _Parsed({name: task.send(rows, table.partition_key)}, outlines, erased.dropped)


def _update_sources(task: Task, plan: _Plan, parsed: _Parsed) -> tuple[Mentions, dict[str, Loss], int]:
    """Update this partition of each source's table. Return who the rows mention, what went, and what was suppressed."""
    config, remarks, erased = task.config, Remarks(), replace(plan.erased, dropped=0)
    losses, tables, gone_pairs = dict[str, Loss](), list[MemberRows](), dict[str, pl.DataFrame]()
    for name, source in config.of_kind(RecordsSource).items():
        losses[name] = _update_records(task, name, plan, parsed, erased)
        tables.append(record_rows(config, name, source, task.tables.scan(schema.records(name)), remarks))
    for name, intake in plan.intakes.items():
        sightings = _update_sightings(task, intake, plan, parsed.rows.get(name, NO_ROWS))
        tables.append(sightings.member_rows(remarks))
    for name, matches in config.of_kind(MatchesSource).items():
        if name in plan.files:
            table = schema.pairs(name)
            pieces = task.pieces(parsed.rows.get(name, NO_ROWS))
            delivered = pl.concat([pl.LazyFrame(schema=table.columns), *pieces], how="diagonal")
            snapshot = erased.pairs(matches, distinct_pairs(delivered.collect()))
            gone_pairs[name] = task.before.scan(table).join(snapshot.lazy(), table.key, "anti").collect()
            task.tables.put(table, snapshot)
    return send_mentions(task, tables, gone_pairs, remarks), losses, erased.dropped


def _update_records(task: Task, name: str, plan: _Plan, parsed: _Parsed, erased: Erased) -> Loss:
    """Apply a source's new snapshot, if it has one, and FastPath's writes."""
    table, source = schema.records(name), task.config.of_kind(RecordsSource)[name]
    writes = latest_records(plan.records, name)
    if not writes and name not in plan.files:
        return Loss()
    update = SnapshotUpdate(task.tables.scan(table).collect())
    if name in plan.files:
        outlines, columns = _in_order(parsed, name)
        pieces = pl.collect_all(task.pieces(parsed.rows.get(name, NO_ROWS)))
        snapshot = Snapshot(task.config, name, source).join([*columns, *pieces], outlines)
        update.take_snapshot(snapshot, partial(erased.records, task.config, name, source), whole=bool(outlines))
    own = pl.DataFrame({"id": list(writes)}, {"id": pl.String}).filter(task.owns(member_partition_key(name)))
    update.take_writes({record: writes[record] for record in own["id"]})

    # Each changed row gets this run's number, which tells blending and matching what is new.
    changed = update.changed.with_columns(run=pl.lit(task.tables.run, pl.Int32))
    if changed.drop(*table.columns).columns == update.previous.drop(*table.columns).columns:
        task.tables.patch(table, changed, update.gone)
    else:
        kept = update.previous.filter(~among("id", pl.concat([changed["id"], update.gone["id"]])))
        task.tables.replace(table, pl.concat([changed, kept], how="diagonal").select(changed.columns).lazy())
    return update.loss


def _update_sightings(task: Task, intake: Intake, plan: _Plan, delivered: Dataset) -> Sightings:
    """Add a source's new sightings, and delete those past its retention."""
    table = intake.table
    assert table.partition_key is not None
    sightings = Sightings(intake, task.as_of, task.tables.scan(table))
    sightings.accumulate(intake.written(plan.sightings).filter(task.owns(table.partition_key)), task.read(delivered))
    if sightings.must_rewrite:
        task.tables.replace(table, sightings.stored)
    task.tables.append(table, sightings.added)
    return Sightings(intake, task.as_of, task.tables.scan(table))
