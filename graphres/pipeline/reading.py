"""read: parses the files that are new, and brings the sources' tables up to date."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

import polars as pl

from graphres.config import LinksSource, MatchesSource, RecordsSource, Source
from graphres.core.errors import counted
from graphres.core.frames import among, differing, in_parallel
from graphres.executors import NO_ROWS, Dataset, merged
from graphres.model import schema
from graphres.model.graph import UNDATED
from graphres.model.journal import Entry, latest_records
from graphres.model.keys import digests, member_partition_key
from graphres.model.manifest import SourceState
from graphres.pipeline.consent import ConsentState
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.members import Mentions, send_mentions
from graphres.pipeline.renames import carry_tables_over
from graphres.pipeline.task import Run, Task
from graphres.sources.answers import sighted_answers
from graphres.sources.consent import AnswerClock
from graphres.sources.deliveries import Delivery
from graphres.sources.erased import Erased
from graphres.sources.intake import Intake
from graphres.sources.pairs import distinct_pairs, read_pairs
from graphres.sources.records import Snapshot, record_rows
from graphres.sources.rows import MemberRows, Remarks
from graphres.sources.sightings import Sightings
from graphres.sources.snapshot_update import SnapshotUpdate
from graphres.sources.table import FileTable
from graphres.sources.tally import Tally

SPAN_ROWS = 1_000_000  # of a large Parquet file, that are read at a time; fewer if a partition holds fewer
FEW_VALUES = 10  # a column that had fewer may well be blank today, unless it holds identifiers
SIGHTINGS_PER_RECORD = 4  # so many sightings or scored pairs take the memory of one record


class RecordChanges(NamedTuple):
    """What a run does to one source of records."""

    tally: Tally
    before: Dataset  # the last run's rows for the records that have changed or gone
    after: Dataset  # and the rows of those that have changed or are new. Both are empty in a store's first run
    filled: dict[str, tuple[int, int]]  # for each column, how many rows had a value, and how many in the new snapshot


class Sources(NamedTuple):
    """What reading found."""

    states: dict[str, SourceState]  # for the manifest, but for the fields of records
    tallies: dict[str, Tally]  # also of the sources that have been removed
    changes: dict[str, RecordChanges]
    newest: dict[str, datetime]  # the latest time in each source that has any
    consent: ConsentState | None
    suppressed: int  # rows of erased people
    notices: list[str]


class _Updated(NamedTuple):
    """What updating the sources' tables did."""

    mentions: Mentions
    tallies: dict[str, Tally]
    changes: dict[str, RecordChanges]
    times: dict[str, list[datetime]]  # each partition's latest, of each source
    answer_times: list[datetime]  # and of the answers on consent
    suppressed: int


@dataclass(frozen=True)
class _Plan:
    """What there is to read."""

    files: dict[str, list[Delivery]]  # for each snapshot that has changed, and each source of sightings
    intakes: dict[str, Intake]
    records: list[Entry]  # FastPath's that the tables lack
    sightings: list[Entry]
    erased: Erased
    former: dict[str, tuple[Source | None, list[str]]]  # each known source's settings and files in the last run
    clock: AnswerClock


class _Parsed(NamedTuple):
    rows: dict[str, Dataset]  # of each source, in the partitions of its table
    outlines: dict[str, dict[int, tuple[FileTable, pl.DataFrame]]]  # of each numbered file, with its rows' columns
    suppressed: int


def read_sources(run: Run, inputs: Inputs) -> tuple[Mentions, Sources]:
    """Choose the run's partitions, and read into them every file that has changed."""
    removed = carry_tables_over(run.draft, run.last.manifest.sources, inputs.last_names)
    plan = _plan(run, inputs)
    _partition(run, inputs, plan)
    parsed = run.each(_parse_files, plan)
    notices = [notice for name in plan.files for one in _in_order(parsed, name)[0] for notice in one.notices]
    for name, source in run.config.of_kind(RecordsSource).items():
        outlines = _in_order(parsed, name)[0]
        Snapshot(run.config, name, source).check(outlines, run.before.scan(schema.records(name)).collect_schema())
    for name, intake in plan.intakes.items():
        outlines = _in_order(parsed, name)[0]
        intake.check(outlines)
        intake.remember(outlines)
        notices += intake.emptied_columns(outlines)

    updated = run.each(_update_sources, plan, parsed)
    notices += [notice for name, one in updated.changes.items() for notice in _emptied_columns(run, name, one)]
    states = {name: inputs.source_state(name) for name in run.config.sources}
    states |= {name: intake.state for name, intake in plan.intakes.items()}
    consent = ConsentState.of(run.config, run.last, inputs.inbox, plan.clock.after(updated.answer_times))
    return updated.mentions, Sources(
        states,
        removed | updated.tallies,
        updated.changes,
        {name: max(times) for name, times in updated.times.items() if times},
        consent,
        parsed.suppressed + updated.suppressed,
        notices,
    )


def _emptied_columns(run: Run, name: str, changes: RecordChanges) -> list[str]:
    """Return a notice for each column that had values, and that a source's new snapshot leaves blank."""
    source = run.config.of_kind(RecordsSource)[name]
    return [
        f'Column "{column}" of source "{name}" had a value in {counted(before, "row")}, and is now blank in all. '
        "Check whether it has moved or been renamed."
        for column, (before, after) in changes.filled.items()
        if before and not after and changes.tally.read and (before >= FEW_VALUES or column in source.identifiers)
    ]


def _plan(run: Run, inputs: Inputs) -> _Plan:
    """Choose what to read: each snapshot that has changed, and the files of sightings that are new."""
    files, intakes, span_rows = {}, {}, min(SPAN_ROWS, run.executor.partition_rows)
    for name, source in run.config.sources.items():
        before, now = inputs.last_state(run.last, name), inputs.source_state(name)
        if isinstance(source, LinksSource):
            before = before or SourceState(source.kind, source.path)
            intakes[name] = Intake(run.config, name, inputs.files[name], before, now, run.last.manifest.retracted)
            files[name] = intakes[name].unread
        elif not before or (before.files, before.settings) != (now.files, now.settings):
            files[name] = [span for file in inputs.files[name] for span in file.split(source.reader, span_rows)]
    inbox, last = inputs.inbox, run.last.manifest
    former = {
        name: (run.last.config().sources.get(old), last.sources[old].files) for name, old in inputs.last_names.items()
    }
    clock = AnswerClock.of(run.as_of, last.last_answer)
    return _Plan(files, intakes, [*inbox.replayed, *inbox.writes], inbox.writes, inputs.erased, former, clock)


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
    source = task.config.sources[name]
    if isinstance(source, RecordsSource):
        table, (outline, rows) = schema.records(name), Snapshot(task.config, name, source).read(file, number)
    elif isinstance(source, LinksSource):
        table, (outline, rows) = plan.intakes[name].table, plan.intakes[name].read(file, erased)
    else:
        table, (outline, rows) = schema.pairs(name), read_pairs(task.config, name, source, file)
    assert table.partition_key is not None
    outlines = {name: {number: (outline, rows.clear())}}
    return _Parsed({name: task.send(rows, table.partition_key)}, outlines, erased.dropped)


def _update_sources(task: Task, plan: _Plan, parsed: _Parsed) -> _Updated:
    """Update this partition of each source's table, and tell the members that its rows mention."""
    config, remarks, erased = task.config, Remarks(), replace(plan.erased, dropped=0)
    tables, refusals, gone_pairs = list[MemberRows](), list[MemberRows](), dict[str, pl.DataFrame]()
    tallies, changes, times, answer_times = {}, {}, {}, list[datetime]()
    for name, source in config.of_kind(RecordsSource).items():
        if change := _update_records(task, name, plan, parsed, erased):
            changes[name], tallies[name] = change, change.tally
        records = task.tables.scan(schema.records(name))
        tables.append(record_rows(config, name, source, records, remarks))
        times[name] = _latest(records, pl.col("time")) if source.time else []
        answer_times += _latest(records, plan.clock.credible(pl.col("time"))) if source.time and source.consent else []
    for name, intake in plan.intakes.items():
        sightings = _update_sightings(task, intake, plan, parsed.rows.get(name, NO_ROWS))
        tables.append(sightings.member_rows(remarks))
        refusals += sightings.refusal_rows()
        tallies[name] = sightings.tally
        times[name] = _latest(tables[-1].frame.lazy(), pl.col("last_seen")) if intake.source.time else []
    for name, matches in config.of_kind(MatchesSource).items():
        if name in plan.files:
            gone_pairs[name], tallies[name] = _update_pairs(task, name, matches, parsed.rows.get(name, NO_ROWS), erased)
    answers = sighted_answers(config, [*tables, *refusals])
    said_no = pl.when(pl.col("said_no") != UNDATED).then("said_no")
    answer_times += _latest(answers.lazy(), pl.max_horizontal("said_yes", said_no))
    mentions = send_mentions(task, tables, answers, gone_pairs, remarks)
    return _Updated(mentions, tallies, changes, times, answer_times, erased.dropped)


def _latest(rows: pl.LazyFrame, time: pl.Expr) -> list[datetime]:
    """Return the latest of some times that Python can hold, or none if there is none."""
    return (
        rows.select(time.filter(time.dt.year().is_between(1, 9999)).max()).collect().to_series().drop_nulls().to_list()
    )


def _update_records(task: Task, name: str, plan: _Plan, parsed: _Parsed, erased: Erased) -> RecordChanges | None:
    """Apply a source's new snapshot, if it has one, and FastPath's writes."""
    table, source = schema.records(name), task.config.of_kind(RecordsSource)[name]
    writes, covered, filled = latest_records(plan.records, name), schema.covered(name), {}
    if not writes and name not in plan.files:
        return None
    own = pl.DataFrame({"id": list(writes)}, {"id": pl.String}).filter(task.owns(member_partition_key(name)))
    previous, were_covered = (task.tables.scan(one).collect() for one in (table, covered))
    update = SnapshotUpdate(previous, were_covered, {record: writes[record] for record in own["id"]})
    if name in plan.files:
        outlines, columns = _in_order(parsed, name)
        pieces = pl.collect_all(task.pieces(parsed.rows.get(name, NO_ROWS)))
        snapshot = Snapshot(task.config, name, source).join([*columns, *pieces], outlines)
        update.take_snapshot(snapshot, partial(erased.records, task.config, name, source), whole=bool(outlines))
        for column in previous.drop(*table.columns):
            filled[column.name[1:]] = column.count(), snapshot[column.name].count() if column.name in snapshot else 0
    update.take_writes()
    if writes or covered.name in task.tables.layouts:
        task.tables.put(covered, update.covered.with_columns(digest=digests(name, update.covered["id"])))

    # Each changed row gets this run's number, which tells blending and matching what is new.
    changed = update.changed.with_columns(run=pl.lit(task.tables.run, pl.Int32))
    if changed.drop(*table.columns).columns == previous.drop(*table.columns).columns:
        task.tables.patch(table, changed, update.gone)
    else:
        kept = previous.filter(~among("id", update.outdated["id"]))
        task.tables.replace(table, pl.concat([changed, kept], how="diagonal").select(changed.columns).lazy())
    after = changed if task.tables.run > 1 else changed.clear()
    return RecordChanges(update.tally, task.keep(update.outdated), task.keep(after), filled)


def _update_sightings(task: Task, intake: Intake, plan: _Plan, delivered: Dataset) -> Sightings:
    """Add a source's new sightings, and delete those past its retention."""
    table, (former, files_read) = intake.table, plan.former.get(intake.name, (None, []))
    assert table.partition_key is not None
    settings = former if isinstance(former, LinksSource) else None
    sightings = Sightings(intake, task.as_of, task.tables.scan(table), settings, files_read, plan.clock)
    sightings.accumulate(intake.written(plan.sightings).filter(task.owns(table.partition_key)), task.read(delivered))
    if sightings.must_rewrite:
        task.tables.replace(table, sightings.stored)
    task.tables.append(table, sightings.added)
    sightings.stored, sightings.added = task.tables.scan(table), sightings.added.clear()
    return sightings


def _update_pairs(
    task: Task, name: str, source: MatchesSource, delivered: Dataset, erased: Erased
) -> tuple[pl.DataFrame, Tally]:
    """Replace a source's scored pairs by its new snapshot. Return those that it lacks, and the tally."""
    table = schema.pairs(name)
    rows = pl.concat([pl.LazyFrame(schema=table.columns), *task.pieces(delivered)], how="diagonal").collect()
    snapshot, previous = erased.pairs(source, distinct_pairs(rows)), task.before.scan(table).collect()
    came, gone = differing(snapshot, previous, table.key)
    task.tables.patch(table, came, gone)
    added = snapshot.height - previous.height + gone.height
    return gone, Tally(rows.height, added, came.height - added, gone.height, previous=previous.height)
