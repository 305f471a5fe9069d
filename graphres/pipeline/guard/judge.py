"""Applies the guard's limits to what a run would do. docs/guard.md explains each test."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from graphres.core.errors import counted
from graphres.core.frames import among
from graphres.model import schema
from graphres.pipeline.guard import excuses
from graphres.pipeline.guard.causes import find_causes
from graphres.pipeline.guard.entities import ConsentChanges, EntityChanges, growth_of_largest
from graphres.pipeline.guard.records import RecordEdits, compare_edits
from graphres.pipeline.guard.verdict import Finding, Verdict, examples_of
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.reading import RecordChanges
from graphres.pipeline.task import Run, Task
from graphres.sources.consent import UNKNOWN_WORD
from graphres.sources.tally import Tally

# However few entities it touches, a source may not lose all its rows, or over half if those are more than FEW_ROWS.
FEW_ROWS = 10
# Nor may it lose MUCH, if that is over MANY_ROWS. This is the only test of scored pairs, which come and go with the
# model that made them.
MUCH, MANY_ROWS = 0.2, 100

_ROWS = {"records": "record", "links": "sighting", "matches": "pair"}
_NO_PIDS = pl.Series("pid", dtype=pl.String)


@dataclass
class Guard:
    """Judges a run whose draft is complete."""

    run: Run
    inputs: Inputs
    tallies: dict[str, Tally]
    changes: dict[str, RecordChanges]
    is_retrained: bool

    def __post_init__(self) -> None:
        self._limits = self.run.config.guard
        self._affected = [_NO_PIDS]  # the entities that the findings are about

    def verdict(self) -> Verdict:
        """Return what the run would do, and whether that holds it. A store's first run is never held."""
        run, options = self.run, self.run.options
        if not run.last.manifest.run:
            return Verdict(False, [], [], 0)
        findings = [*self._deletions(), *self._edits(), *self._regroupings(), *self._answers()]
        held = not options.allow_changes and any(one.is_over_limit for one in findings)
        causes = []
        if (held or options.dry_run) and len(affected := pl.concat(self._affected)):
            causes = find_causes(run, self.inputs, affected, is_retrained=self.is_retrained)
        return Verdict(held, findings, causes, self._consent.waiting if self._consent else 0)

    def _is_over(self, count: int, total: int, share: float) -> bool:
        """Test whether a count is both more than a few, and at least a share of the total. A share of 1 is no limit."""
        return count >= self._limits.min_entities and count >= share * total and share < 1

    def _deletions(self) -> Iterator[Finding]:
        """Yield a finding for each source that loses rows."""
        run = self.run
        for name, tally in ((name, tally) for name, tally in self.tallies.items() if tally.lost):
            kind = (run.config.sources.get(name) or run.last.manifest.sources[name]).kind
            is_over, rows = self._loses_too_much(name, kind, tally), counted(tally.previous, _ROWS[kind])
            text = f'Source "{name}" would lose {tally.lost:,} of its {rows}: {self._why_lost(name, kind)}.'
            pids = self._bereft.get(name, _NO_PIDS) if is_over or run.options.dry_run else _NO_PIDS
            is_over &= not run.options.allow_deletes
            yield Finding("deleted", tally.lost, tally.previous, text, examples_of(pids), is_over, is_deletion=True)

    def _loses_too_much(self, name: str, kind: str, tally: Tally) -> bool:
        lost, previous, limit, few = tally.lost, tally.previous, self._limits.deleted, self._limits.min_entities
        is_much = lost > MANY_ROWS and lost > MUCH * previous
        is_most = lost == previous or (lost > FEW_ROWS and 2 * lost > previous)
        if limit == 1:
            return False
        if (is_much or (is_most and kind != "matches")) and lost >= limit * previous:
            return True
        if kind == "links":  # sightings may never be delivered again, so any share is too much
            return lost >= few and self.run.before.count(schema.ENTITIES) >= few
        return kind == "records" and self._is_over(lost, previous, limit) and self._bereft[name].n_unique() >= few

    def _why_lost(self, name: str, kind: str) -> str:
        config = self.run.config
        if name not in self.inputs.last_names:
            return f"it is no longer in {config.file.name}"
        if kind == "links":
            return f"its retention is shorter than it was ({config.place(name, 'retention')})"
        if not self.inputs.files[name]:
            return f"no file matches {config.sources[name].path}"
        return f"they are not among the {self.tallies[name].read:,} in {config.sources[name].path}"

    def _edits(self) -> Iterator[Finding]:
        """Yield findings on the edited records of each source that has enough of them to matter."""
        limits = self._limits
        for name, changes in self.changes.items():
            rows, edited = changes.tally.previous, changes.tally.changed
            has_emptied_column = any(
                after <= before * (1 - limits.blanked) for before, after in changes.filled.values() if before
            )
            least = 0 if has_emptied_column else min(limits.changed, limits.altered)
            if edited and (self.run.options.dry_run or self._is_over(edited, rows, least)):
                yield from self._edits_of(name, compare_edits(self.run, name, changes), rows)

    def _edits_of(self, name: str, edits: RecordEdits, rows: int) -> Iterator[Finding]:
        limits, where = self._limits, self.run.config.sources[name].path
        hint = "Has a column slipped, or do the IDs only number the rows?"
        tests = [
            ("replaced", edits.replaced, rows, limits.changed, f"become someone else under the same ID. {hint}"),
            ("consenting", edits.consenting, rows, limits.altered, "turn their consent to yes."),
        ]
        for loss in edits.losses:
            columns = ", ".join(f'"{column}"' for column in loss.columns)
            tests.append(("altered", loss.altered, rows, limits.altered, f"have another value in {columns}."))
            tests.append(("blanked", loss.blanked, loss.holders, limits.blanked, f"lose their value in {columns}."))
        for test, ids, total, share, what in (one for one in tests if len(one[1])):
            pids = self._pids_of(name, ids)
            text = f'{len(ids):,} of {counted(total, "record")} in source "{name}" ({where}) would {what}'
            is_over = self._is_over(len(ids), total, share) and pids.n_unique() >= limits.min_entities
            yield Finding(test, len(ids), total, text, examples_of(pids), is_over)
            self._affected.append(pids if is_over else _NO_PIDS)

    def _regroupings(self) -> Iterator[Finding]:
        """Yield findings on the known entities that merge, split or retire, and on the largest merge."""
        changes, is_deletion = self._entities, False
        if self._is_abnormal(changes) or self.run.options.dry_run:  # or else the excuses are not worth looking for
            changes, is_deletion = self._unexcused, not self._is_abnormal(self._apart_from_deletions)
        kinds = {
            "merged": ("merge", changes.merged),
            "split": ("split, or lose an identifier to another", changes.split),
            "retired": ("retire", changes.retired),
        }
        is_over = self._are_too_many(changes)
        for test, (verb, rows) in kinds.items():
            text = f"{rows.height:,} of {counted(changes.known, 'known entity', 'known entities')} would {verb}."
            yield Finding(
                test,
                rows.height,
                changes.known,
                text,
                examples_of(rows["pid"]),
                is_over and bool(rows.height),
                is_deletion,
            )
            self._affected.append(rows["pid"])
        if giant := self._giant(changes):
            pid, count, size, largest = giant
            text = (
                f"{count:,} entities would become one, of {size:,} records and strong identifiers. "
                f"The largest so far has {largest:,}."
            )
            yield Finding("growth", count, changes.known, text, [pid], True, is_deletion)
            self._affected.append(changes.absorbed.filter(into=pid)["pid"])

    def _is_abnormal(self, changes: EntityChanges) -> bool:
        return self._are_too_many(changes) or bool(self._giant(changes))

    def _are_too_many(self, changes: EntityChanges) -> bool:
        count = changes.merged.height + changes.split.height + changes.retired.height
        return self._is_over(count, changes.known, self._limits.changed)

    def _giant(self, changes: EntityChanges) -> tuple[str, int, int, int] | None:
        """Return the PID of the largest merge, its entities, its size and the largest before, if it is abnormal."""
        for pid, absorbed in changes.absorbed.group_by("into").len().top_k(1, by=["len", "into"]).rows():
            if absorbed + 1 >= self._limits.min_entities:
                size, largest = growth_of_largest(self.run, pid)
                return (pid, absorbed + 1, size, largest) if size > self._limits.growth * largest else None
        return None

    def _answers(self) -> Iterator[Finding]:
        """Yield findings on the opt-outs that would be lost with no excuse, and on answers that look wrong."""
        if consent := self._consent:
            lost, limit = consent.lost, self._limits.opt_outs
            if self._is_over(len(lost), consent.opted_out, limit):
                excused = set(self._entities.regrouped) - set(self._unexcused.regrouped)
                lost = lost.filter(~lost.is_in(list(excused)))
            text = f"{len(lost):,} of {counted(consent.opted_out, 'opt-out')} would be lifted or lost."
            is_over = self._is_over(len(lost), consent.opted_out, limit)
            yield Finding("opt_outs", len(lost), consent.opted_out, text, examples_of(lost), is_over)
            self._affected.append(lost)
            yield from self._swapped_answers(consent)
            if self._is_over(consent.waiting, consent.consented, self._limits.blanked):
                yield from self._unknown_answers(consent)

    def _swapped_answers(self, consent: ConsentChanges) -> Iterator[Finding]:
        """Yield a finding if consent turns both ways. In a column that has slipped, as many turn each way."""
        limits, to_yes, from_yes = self._limits, len(consent.to_yes), len(consent.from_yes)
        if each_way := min(to_yes, from_yes):
            text = f"{counted(to_yes, 'known entity', 'known entities')} would give consent, and {from_yes:,} end it."
            is_large = limits.opt_outs < 1 and each_way >= limits.opt_outs * consent.minority
            is_over = is_large and to_yes + from_yes >= limits.min_entities
            text += " Has a column slipped?" * is_over
            yield Finding("swapped_answers", each_way, consent.minority, text, examples_of(consent.to_yes), is_over)
            self._affected.append(consent.to_yes if is_over else _NO_PIDS)

    def _unknown_answers(self, consent: ConsentChanges) -> Iterator[Finding]:
        """Yield a finding if a source's unknown words are behind most new opt-outs, as those can never be undone."""
        for name, column in ((name, one.column) for name, one in self.run.config.consents.items()):
            is_unknown = (pl.col("source") == name) & (pl.col("reason") == UNKNOWN_WORD)
            now, before = (
                tables.scan(schema.REJECTED).filter(is_unknown).select(pl.sum("count")).collect().item()
                for tables in (self.run.draft, self.run.before)
            )
            if 2 * (now - before) > consent.waiting:
                text = (
                    f'{consent.waiting:,} entities would opt out for good, as {now - before:,} answers in "{column}" '
                    f'of source "{name}" are neither yes nor no. Is it the right column?'
                )
                yield Finding("unknown_answers", consent.waiting, consent.consented, text, is_over_limit=True)

    @cached_property
    def _entities(self) -> EntityChanges:
        return EntityChanges.of(self.run)

    @property
    def _unexcused(self) -> EntityChanges:
        """The changes to entities that count against the limits."""
        return self._apart_from_deletions if self.run.options.allow_deletes else self._unexpected

    @cached_property
    def _unexpected(self) -> EntityChanges:
        run, outdated = self.run, self.changes.items()
        edited = pl.concat([_NO_PIDS, *(self._pids_of(name, run.each(_outdated_ids, one)) for name, one in outdated)])
        changes = excuses.without_decided(run, self.inputs, self._entities)
        changes = changes if self.is_retrained else excuses.without_linked(run, changes, self.tallies, edited)
        return excuses.without_expired(run, self.inputs, changes, edited)

    @cached_property
    def _apart_from_deletions(self) -> EntityChanges:
        bereft = pl.concat([_NO_PIDS, *self._bereft.values()])
        return excuses.without_deleted(self.run, self._unexpected, self.tallies, bereft)

    @cached_property
    def _consent(self) -> ConsentChanges | None:
        return ConsentChanges.of(self.run) if self.run.config.consents else None

    @cached_property
    def _bereft(self) -> dict[str, pl.Series]:
        """The PIDs of the entities that lose a record, for each source that loses any."""
        found = {}
        for name in (name for name, tally in self.tallies.items() if tally.deleted):
            if name not in self.inputs.last_names:
                found[name] = self.run.before.scan(schema.MEMBERS).filter(source=name).select("pid").collect()["pid"]
            elif name in self.changes:
                found[name] = self._pids_of(name, self.run.each(_deleted_ids, self.changes[name]))
        return found

    def _pids_of(self, name: str, ids: pl.Series) -> pl.Series:
        """Return the PIDs that some of a source's records had."""
        members = self.run.before.scan(schema.MEMBERS).filter(
            among("id", ids), source=self.inputs.last_names.get(name, name)
        )
        return members.select("pid").collect()["pid"]


def _outdated_ids(task: Task, changes: RecordChanges) -> pl.Series:
    return task.scan(changes.before).select("id").collect()["id"]


def _deleted_ids(task: Task, changes: RecordChanges) -> pl.Series:
    return task.scan(changes.before).join(task.scan(changes.after), on="id", how="anti").select("id").collect()["id"]
