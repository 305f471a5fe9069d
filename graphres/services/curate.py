"""Records and undoes stewards' decisions. Each is tied to members, not PIDs, and is in force from the next run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast, get_args

import polars as pl

from graphres.config.values import folded
from graphres.core.errors import Conflict, GraphresError, NotFound, suggestion
from graphres.core.frames import among
from graphres.ledger import Journal, Ledger
from graphres.ledger.decisions import Action, Decision, Merges, add_decision, read_decisions
from graphres.ledger.inbox import add_label
from graphres.model import schema
from graphres.model.graph import IS_ANCHOR
from graphres.model.journal import Key
from graphres.model.keys import digest_of
from graphres.services.lookup import locate
from graphres.services.refs import as_pid
from graphres.sources.delimited import LINE
from graphres.sources.table import FileTable

MAX_TEXT_CHARS = 2_000  # of a value, a reason or a steward's name
FILE_COLUMNS = ("action", "ref", "other", "pid", "field", "value", "by", "reason")


@dataclass(frozen=True)
class DecisionRequest:
    """A decision as a steward asks for it, before its REFs are resolved to members."""

    action: str
    ref: str
    other: str | None = None
    pid: str | None = None
    field: str | None = None
    value: str | None = None
    by: str = ""
    reason: str | None = None
    label: bool = False  # a merge or split of two records also teaches the model
    place: str = ""  # where it was written, for messages


def decide(ledger: Ledger, requests: Iterable[DecisionRequest]) -> list[Decision]:
    """Record all the decisions, or none if one is invalid. One that is already in force is returned as it stands."""
    wanted = []
    for request in requests:
        with _naming_the_line(request):
            wanted.append((request, _to_decision(ledger, request)))
    with Journal(ledger.path) as journal, journal.transaction():
        in_force = _DecisionsInForce(
            [decision for decision in read_decisions(journal, ledger.manifest) if not decision.undone]
        )
        erased = set(journal.erased_pids())
        made = []
        for request, decision in wanted:
            if decision.pid in erased:
                raise Conflict(f"{request.place}{decision.pid} was erased, and is never given to anyone again.")
            if not (found := in_force.same_as(decision)):
                with _naming_the_line(request):
                    in_force.check(decision)
                found = add_decision(journal, decision)
                in_force.add(found)
                if request.label and found.other and all(key[0] in ledger.manifest.sources for key in found.members):
                    add_label(journal, found.member, found.other, found.action == "merge", found.number)
            made.append(found)
    return made


def undo(ledger: Ledger, number: int | None, by: str, reason: str | None = None) -> Decision:
    """Undo a decision; by default the latest that is in force."""
    _check_lengths(by, reason)
    with Journal(ledger.path) as journal, journal.transaction():
        decisions = {decision.number: decision for decision in read_decisions(journal, ledger.manifest)}
        decision = decisions.get(number or max((n for n, one in decisions.items() if not one.undone), default=0))
        if not decision:
            raise NotFound(f"There is no decision {number or 'in force'}. `graphres curate list` shows them.")
        if decision.undone:
            raise Conflict(f"Decision {number} was already undone, by {decision.undone['by']}.")
        body = {"by": by, "reason": reason}
        entry = journal.add("undo", {"decision": decision.number, **body}, dict.fromkeys(decision.members))
    return replace(decision, undone={"number": entry.position, "at": entry.at, **body})


def listed(ledger: Ledger) -> list[dict[str, Any]]:
    """Return every decision, with its `state`.

    That is waiting (for a run), in force, dormant (a member is absent) or undone.
    """
    decisions = ledger.decisions()
    ids = pl.Series([key[1] for decision in decisions for key in decision.members], dtype=pl.String)
    present = set(ledger.scan(schema.MEMBERS).select("source", "id").filter(among("id", ids)).collect().rows())

    def state(decision: Decision) -> str:
        if decision.undone or decision.number > ledger.manifest.records_upto:
            return "undone" if decision.undone else "waiting"
        return "in force" if present.issuperset(decision.members) else "dormant"

    return [decision.shown() | {"state": state(decision)} for decision in decisions]


def requests_in(table: FileTable, by: str, reason: str | None) -> Iterator[DecisionRequest]:
    """Yield a request for each row of a file of decisions. `by` and `reason` are defaults for rows that give none."""
    for column in table.columns:
        if folded(column) not in FILE_COLUMNS:
            raise GraphresError(
                f'{table.path} has a column "{column}". The columns of decisions are: {", ".join(FILE_COLUMNS)}.'
                f"{suggestion(column, FILE_COLUMNS)}"
            )
    for column in ("action", "ref"):
        table.column(column, "a file of decisions")
    for row in table.frame.iter_rows(named=True):
        place = f"{table.at(row.pop(LINE))}: "
        given = {folded(column): value for column, value in row.items() if value is not None}
        yield DecisionRequest(**{"action": "", "ref": "", "by": by, "reason": reason, **given, "place": place})


@contextmanager
def _naming_the_line(request: DecisionRequest) -> Iterator[None]:
    """Prefix any error raised in the block with the file and line of the request, if it came from a file."""
    try:
        yield
    except GraphresError as error:
        outcome = " Nothing was recorded." if request.place else ""
        raise type(error)(f"{request.place}{error}{outcome}") from None


def _to_decision(ledger: Ledger, request: DecisionRequest) -> Decision:
    """Validate a request and return it as a decision, with its REFs resolved to members."""
    action = request.action.lower()
    needs = {"merge": "other", "split": "other", "pin": "pid", "set": "field"}
    if action not in get_args(Action):
        raise GraphresError(f'"{request.action}" is not an action. Write merge, split, pin or set.')
    if not request.ref or not getattr(request, needs[action]):
        raise GraphresError(f"{action} needs `ref` and `{needs[action]}`.")
    _check_lengths(request.by, request.reason, request.value)
    member, pid = _member_named(ledger, request.ref)
    decision = Decision(cast(Action, action), member, by=request.by, reason=request.reason, run=ledger.manifest.run)
    if action == "pin":
        return replace(decision, pid=_issued_pid(ledger, str(request.pid)), former=pid)
    if action == "set":
        value = (request.value or "").strip() or None
        return replace(decision, field=_known_field(ledger, str(request.field)), value=value)
    other, other_pid = _member_named(ledger, str(request.other))
    names_a_pid = ":" not in request.ref or ":" not in str(request.other)
    if member == other or (action == "split" and pid == other_pid and names_a_pid):
        raise GraphresError(f"{request.ref} and {request.other} are the same. Name two members, each as source:id.")
    return replace(decision, other=other)


def _check_lengths(*texts: str | None) -> None:
    if any(len(text or "") > MAX_TEXT_CHARS for text in texts):
        raise GraphresError(f"A value, reason or name may have up to {MAX_TEXT_CHARS:,} characters. Shorten it.")


def _member_named(ledger: Ledger, ref: str) -> tuple[Key, str | None]:
    """Return the member that a REF names, and its PID. A PID names its entity's longest-standing anchor."""
    try:
        found = locate(ledger, ref)
    except NotFound as error:  # a former member can be named too, as it may come back
        tenure = ledger.scan(schema.TENURE).filter(level="entity")
        if error.key and tenure.filter(digest=digest_of(error.key)).head(1).collect().height:
            return error.key, None
        raise
    if found.level == "household":
        raise GraphresError(f"{ref} belongs to a household, and decisions are about entities. Name one of its people.")
    if found.key:
        return found.key, found.pid
    members = ledger.scan(schema.MEMBERS).filter(pid=found.pid).sort(~IS_ANCHOR, "role", "since", "source", "id")
    keys = [*members.select("source", "id").head(1).collect().rows(), *found.newcomers]
    if not keys:
        raise GraphresError(f"{ref} is retired, so it names no member. Name one as source:id.")
    return keys[0], found.pid


def _issued_pid(ledger: Ledger, text: str) -> str:
    """Return the PID that `text` spells. Raise unless a run of this store has given it to an entity."""
    pid = as_pid(text)
    if not pid or ledger.scan(schema.PIDS).filter(pid=pid, level="entity").collect().is_empty():
        raise NotFound(
            f'"{text}" is not a PID that a run of this store has given to an entity, so it cannot be pinned.'
        )
    return pid


def _known_field(ledger: Ledger, name: str) -> str:
    """Return the field `name` as the store spells it. Raise if no source has it."""
    fields = {folded(field): field for state in ledger.manifest.sources.values() for field in state.fields.values()}
    if folded(name) not in fields:
        names = list(fields.values())
        raise GraphresError(
            f'There is no field "{name}". There are: {", ".join(names) or "none"}.{suggestion(name, names)}'
        )
    return fields[folded(name)]


class _DecisionsInForce:
    """The decisions in force, which never contradict each other."""

    def __init__(self, decisions: list[Decision]) -> None:
        self._merges = Merges([])
        self._about: dict[Key | str, list[Decision]] = {}  # by member, and by pinned PID
        for decision in decisions:
            self.add(decision)

    def add(self, decision: Decision) -> None:
        self._merges.add(decision)
        for key in decision.members:
            self._about.setdefault(key, []).append(decision)
        if decision.pid:
            self._about.setdefault(decision.pid, []).append(decision)

    def same_as(self, new: Decision) -> Decision | None:
        """Return the decision in force that says the same as `new`, if there is one."""

        def content(one: Decision) -> object:
            return one.action, set(one.members), one.pid, one.field, one.value

        return next((old for old in self._about.get(new.member, []) if content(old) == content(new)), None)

    def check(self, new: Decision) -> None:
        """Raise Conflict if `new` contradicts a decision in force."""
        if clashes := self._contradicted_by(new):
            raise Conflict(
                f"{new.words} contradicts {' and '.join(one.citation for one in clashes)}. "
                f"To go ahead, first `graphres curate undo {clashes[0].number}`."
            )

    def _contradicted_by(self, new: Decision) -> list[Decision]:
        """Return one set of decisions in force that cannot hold together with `new`, or an empty list."""
        group = self._merges.around(new.member)
        on_group = self._non_merges_about(group)
        if not new.other:  # a pin or a value: the group has another, or another group is pinned to the PID
            rivals = [old for old in on_group if _are_rivals(old, new)]
            return rivals[:1] or [old for old in self._about.get(new.pid or "", []) if old.member not in group][:1]
        other_group = self._merges.around(new.other)
        if new.action == "split":
            return self._merges.between(new.member, new.other) if new.member in other_group else []
        # A merge: the two groups were split from each other, or are pinned to different PIDs.
        on_other = self._non_merges_about(other_group - group)
        splits = [old for old in on_group if old.action == "split" and old in on_other]
        pins = ([a, b] for a in on_group for b in on_other if a.action == "pin" and _are_rivals(a, b))
        return splits[:1] or next(pins, [])

    def _non_merges_about(self, members: set[Key]) -> list[Decision]:
        return [old for key in members for old in self._about.get(key, []) if old.action != "merge"]


def _are_rivals(one: Decision, other: Decision) -> bool:
    """Return whether two pins, or two values for a field, cannot both hold for one entity."""
    return (one.action, one.field) == (other.action, other.field) and (one.pid, one.value) != (other.pid, other.value)
