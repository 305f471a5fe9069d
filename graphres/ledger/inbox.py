"""What a run takes from the journal."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from graphres.core.scalar import SingleValue
from graphres.ledger.decisions import Decision, read_decisions
from graphres.ledger.journal import Journal
from graphres.ledger.ledger import Ledger
from graphres.model.journal import WRITES, Entry, Key
from graphres.model.keys import digest_of
from graphres.model.manifest import Manifest
from graphres.normalise.spreadsheets import GUARDS, unguarded

_ENDS = dict.fromkeys(("a_source", "a_id", "b_source", "b_id"), pl.String)
PAIRS = {"position": pl.Int64, "same": pl.Boolean, **_ENDS}


@dataclass(frozen=True)
class Inbox:
    """The journal as it was when a run began."""

    position: int  # of the journal's last entry
    decisions: list[Decision]  # undone or not
    labels: pl.DataFrame  # PAIRS; `same` is null for unsure
    writes: list[Entry]  # FastPath's, since the last run
    replayed: list[Entry]  # and its earlier records, which a rollback took out
    erased: dict[bytes, bool]  # as `Journal.marks` gives them

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        manifest = ledger.manifest
        with Journal(ledger.path) as journal:
            position = journal.position()
            return cls(
                position,
                read_decisions(journal, manifest, position),
                read_labels(journal, manifest, position),
                journal.entries(*WRITES, after=manifest.journal, upto=position),
                journal.entries("record", after=manifest.records_upto, upto=manifest.journal),
                journal.marks(),
            )

    def with_todays_names(self, names: dict[str, str], identifier_types: Container[str]) -> Self:
        """Return the inbox with each former name of a source replaced by today's, as `names` maps them.

        An identifier that format 1 kept with a spreadsheet's guard, such as '0071, loses it.
        """

        def key(member: Key) -> Key:
            source, value = member
            is_guarded = source in identifier_types and value.startswith(GUARDS)
            return names.get(source, source), unguarded(SingleValue(value)).value if is_guarded else value

        def entry(write: Entry) -> Entry:
            source, claims = write.body["source"], [list(key(claim)) for claim in write.body["claims"]]
            return replace(write, body=write.body | {"source": names.get(source, source), "claims": claims})

        return replace(
            self,
            decisions=[
                replace(one, member=key(one.member), other=one.other and key(one.other)) for one in self.decisions
            ],
            labels=self.labels.with_columns(pl.col("a_source", "b_source").replace(names)),
            writes=[*map(entry, self.writes)],
            replayed=[*map(entry, self.replayed)],
        )

    def in_force(self, *actions: str) -> list[Decision]:
        """Return the decisions with these actions that have not been undone."""
        return [decision for decision in self.decisions if decision.action in actions and not decision.undone]


def named_digests(decisions: Iterable[Decision], labels: pl.DataFrame) -> pl.Series:
    """Return the digests of the members that these decisions and labels name."""
    keys = [key for decision in decisions for key in decision.members]
    keys += [key for end in "ab" for key in labels.select(f"{end}_source", f"{end}_id").rows()]
    return pl.Series([*map(digest_of, keys)], dtype=pl.Binary)


def add_label(journal: Journal, a: Key, b: Key, same: bool | None, decision: int | None = None) -> None:
    """Add a label on a pair of records. One that comes with a `decision` goes when that is undone."""
    journal.add("label", {"a": a, "b": b, "same": same, "decision": decision}, dict.fromkeys([a, b]))


def read_labels(journal: Journal, manifest: Manifest, upto: int = 2**62) -> pl.DataFrame:
    """Return the labels that stand, as PAIRS. A source that has been renamed has its name in the `manifest`."""
    undone = {entry.body["decision"] for entry in journal.entries("undo", upto=upto)}
    entries = (entry for entry in journal.entries("label", upto=upto) if entry.body["decision"] not in undone)
    labels = pairs_frame((entry.position, entry.body["same"], entry.body["a"], entry.body["b"]) for entry in entries)
    return labels.with_columns(pl.col("a_source", "b_source").replace(manifest.todays_names))


def pairs_frame(pairs: Iterable[tuple[int, bool | None, Key, Key]]) -> pl.DataFrame:
    """Return (position, same, member, member) tuples as a frame of PAIRS."""
    return pl.DataFrame([(position, same, *a, *b) for position, same, a, b in pairs], schema=PAIRS, orient="row")
