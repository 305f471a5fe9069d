"""Stewards' decisions, as the journal holds them."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from graphres.ledger.journal import Journal
from graphres.model.journal import Key
from graphres.model.manifest import Manifest

Action = Literal["merge", "split", "pin", "set"]


@dataclass(frozen=True)
class Decision:
    """A steward's ruling: merge or split two members, pin a member's entity to a PID, or set one of its fields."""

    action: Action
    member: Key
    other: Key | None = None  # merge, split
    pid: str | None = None  # pin
    field: str | None = None  # set
    value: str | None = None
    by: str = ""
    reason: str | None = None
    run: int = 0  # the last published run when the decision was made
    former: str | None = None  # pin: the member's PID in that run
    number: int = 0  # its position in the journal
    at: str = ""
    undone: dict[str, Any] | None = None  # `number`, `at`, `by` and `reason`

    @property
    def members(self) -> list[Key]:
        return [self.member, self.other] if self.other else [self.member]

    @property
    def words(self) -> str:
        """The decision as a phrase, such as "merge crm:1 crm:2"."""
        what = ref_of(self.other) if self.other else self.pid or f'{self.field} = "{self.value or ""}"'
        return f"{self.action} {ref_of(self.member)} {what}"

    @property
    def citation(self) -> str:
        """The phrase with the decision's number, author and date, for messages."""
        return f"decision {self.number} ({self.words}, by {self.by} on {self.at[:10]})"

    def shown(self) -> dict[str, Any]:
        """Return the decision as the API and `--json` give it."""
        refs = {"ref": ref_of(self.member), "other": self.other and ref_of(self.other)}
        rest = {name: getattr(self, name) for name in ("pid", "field", "value", "by", "at", "reason", "undone")}
        return {"number": self.number, "action": self.action, **refs, **rest}


def ref_of(key: Key) -> str:
    """Return a member's REF, `source:id`."""
    return ":".join(key)


def add_decision(journal: Journal, decision: Decision) -> Decision:
    """Append a decision to the journal, and return it with its number and time."""
    body = {name: value for name, value in asdict(decision).items() if name not in ("number", "at", "undone")}
    entry = journal.add("decision", body, dict.fromkeys(decision.members))
    return replace(decision, number=entry.position, at=entry.at)


def read_decisions(journal: Journal, manifest: Manifest, upto: int = 2**62) -> list[Decision]:
    """Return every decision up to a position of the journal, in order, including those that were undone.

    A source that has been renamed has its name in the `manifest`.
    """
    names = manifest.todays_names
    found: dict[int, Decision] = {}
    for entry in journal.entries("decision", "undo", upto=upto):
        body = entry.body
        stamp: dict[str, Any] = {"number": entry.position, "at": entry.at}
        if entry.kind == "decision":
            named = {end: body[end] for end in ("member", "other") if body[end]}
            keys: dict[str, Any] = {end: (names.get(source, source), id) for end, (source, id) in named.items()}
            found[entry.position] = Decision(**{**body, **keys, **stamp})
        else:
            number = body.pop("decision")
            found[number] = replace(found[number], undone=stamp | body)
    return list(found.values())


class Merges:
    """The sets of members that merge decisions join."""

    def __init__(self, decisions: list[Decision]) -> None:
        self._sets: dict[Key, set[Key]] = {}
        self._edges: dict[Key, list[Decision]] = {}
        for decision in decisions:
            self.add(decision)

    def add(self, decision: Decision) -> None:
        """Join the sets of a merge's two members. Any other decision is ignored."""
        if decision.action == "merge":
            small, large = sorted((self.around(key) for key in decision.members), key=len)
            large |= small
            self._sets |= dict.fromkeys([*small, *decision.members], large)
            for key in decision.members:
                self._edges.setdefault(key, []).append(decision)

    def around(self, key: Key) -> set[Key]:
        """Return the members that merges join to `key`, itself included."""
        return self._sets.get(key) or {key}

    def between(self, start: Key, end: Key) -> list[Decision]:
        """Return a shortest chain of merges from one member to another of the same set."""
        chains: dict[Key, list[Decision]] = {start: []}
        queue = [start]
        for key in queue:
            for decision in self._edges.get(key, []):
                for other in set(decision.members) - chains.keys():
                    chains[other] = [*chains[key], decision]
                    queue.append(other)
        return chains[end]
