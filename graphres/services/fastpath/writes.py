"""FastPath's writes. Each is decided and journalled in one transaction, so it sees all before it, from any process."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from graphres.config import LinksSource, RecordsSource
from graphres.core.errors import Gone, GraphresError, NotFound, suggestion
from graphres.ledger import Journal, Ledger
from graphres.matching.compare import Features
from graphres.matching.features import features_of_row
from graphres.model import schema
from graphres.model.journal import MOVE, WRITES, Entry, Key
from graphres.model.pids import random_pid
from graphres.services.fastpath.choose import Choice
from graphres.services.fastpath.known import KnownMembers, Links, Member
from graphres.services.fastpath.rows import InputRow, identifiers_in, record_row, sighting_row
from graphres.sources.erased import Erased

S = TypeVar("S", RecordsSource, LinksSource)
SHOWN_OFFERS = 5


class FastPath:
    """Gives rows their PIDs at once, from one run's members, model and settings and the writes since."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._config = ledger, ledger.config()
        sources = self._config.of_kind(RecordsSource)
        self._columns = {name: ledger.own_columns(schema.records(name)) for name in sources}
        self._known, self._journal, self._lock = KnownMembers(ledger), Journal(ledger.path), threading.Lock()
        self._position, self._barred = ledger.manifest.records_upto, set[str]()
        self._erased = Erased.of(ledger.path, ledger.manifest, self._journal.marks())
        self._added: list[tuple[Entry, Choice | None]] = []  # to the journal, in this turn
        self._catch_up()

    def put(self, name: str, given: Mapping[str, Any], record_id: str | None = None) -> dict[str, Any]:
        """Add a record or, if its ID is known, replace it: then it keeps its PID until the next run.

        With `record_id`, the record must be known.
        """
        source = self._source(name, RecordsSource)
        row = record_row(self._config, source, self._columns[name], given)
        if record_id is not None and row.id not in (None, record_id):
            raise GraphresError(f'The row has another "{source.id}" than the record that it is to replace.')
        if record_id is not None:
            row = record_row(self._config, source, self._columns[name], {**given, source.id: record_id})
        if not row.id:
            raise GraphresError(f'The row needs an ID, in "{source.id}".')
        key = name, row.id
        with self._turn():
            before = self._record(key, required=record_id is not None)
            row = self._record_without_erased(name, source, row, is_known=bool(before))
            choice = self._choice(name, row)
            if before:
                answer = {"pid": before.pid, "household_pid": before.household_pid, "status": "updated"}
            else:
                answer = self._place(choice)
            claims = [*([] if before else [key]), *choice.claims(str(answer["pid"]))]
            self._write("record", name, row, answer, claims, choice)
        return {"source": name, "id": row.id, **answer}

    def delete(self, name: str, record_id: str) -> dict[str, Any]:
        """Delete a known record."""
        self._source(name, RecordsSource)
        with self._turn():
            before = self._record((name, record_id), required=True)
            assert before
            answer, row = {"pid": before.pid, "status": "deleted"}, InputRow(None, [], record_id)
            self._write("record", name, row, answer, [], self._choice(name, row))
        return {"source": name, "id": record_id, **answer}

    def sight(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Add a sighting. If it has only pruned and household identifiers, it is kept but gets no PID."""
        row = sighting_row(self._config, self._source(name, LinksSource), given)
        with self._turn():
            row = row.without_erased(self._erased, self._config, is_known=False)
            choice = self._choice(name, row)
            answer = self._place(choice)
            claims = choice.claims(answer["pid"])
            if answer["status"] == "new" and not claims:
                answer = {"pid": None, "household_pid": None, "status": "unplaced"}
            self._write("sighting", name, row, answer, claims, choice)
        return {"source": name, **answer}

    def match(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the entity that a row of either kind of source would join, if any. Nothing is stored."""
        if name in self._config.of_kind(LinksSource):
            row = sighting_row(self._config, self._source(name, LinksSource), given)
        else:
            row = record_row(self._config, self._source(name, RecordsSource), self._columns[name], given)
        with self._turn(writes=False):
            offers = [one for one in self._choice(name, row).offers if one.pid not in self._barred]
        shown = [{"pid": one.pid, "by": one.by, "score": round(one.score / 1000, 3) + 0} for one in offers]
        pid, home = (offers[0].pid, offers[0].household_pid) if offers else (None, None)
        return {"pid": pid, "household_pid": home, "candidates": shown[:SHOWN_OFFERS]}

    def _source(self, name: str, kind: type[S]) -> S:
        """Return the settings of a source of this kind, or raise NotFound."""
        sources = self._config.of_kind(kind)
        if name not in sources:
            what = "records" if kind is RecordsSource else "links"
            raise NotFound(
                f'The last run had no {what} source "{name[:100]}". '
                f"It had: {', '.join(sources) or 'none'}.{suggestion(name, sources)}"
            )
        return sources[name]

    @contextmanager
    def _turn(self, *, writes: bool = True) -> Iterator[None]:
        """Take the lock and catch up with the journal. New entries are applied in memory only once they are on disk."""
        with self._lock:
            self._added = []
            with self._journal.transaction() if writes else nullcontext():
                self._catch_up()
                yield
            for entry, choice in self._added:
                self._apply(entry, choice)

    def _record(self, key: Key, *, required: bool) -> Member | None:
        """Return a known record, or None. Raises if it was erased, or if it is `required` and unknown."""
        if self._erased.sharing(key) is not None:
            raise Gone("This record was erased, and is kept out for good. Nothing was stored.")
        member = self._known.member(key)
        if required and not member:
            raise NotFound(f'There is no record "{key[1][:100]}" in source "{key[0]}".')
        return member

    def _record_without_erased(self, name: str, source: RecordsSource, row: InputRow, *, is_known: bool) -> InputRow:
        """Return a record without erased identifiers, compared values and references. Raises if a run would drop it."""
        row = row.without_erased(self._erased, self._config, is_known=is_known)
        values = self._erased.compared_values(self._config, name, row.values or {}, is_known=is_known)
        if values is None:
            raise Gone("This row has an email of someone who was erased. Nothing was stored.")
        return replace(row, values=self._erased.without_references(source, values))

    def _choice(self, name: str, row: InputRow) -> Choice:
        """Work out which entities a row of a source may join, and which identifiers it contests."""
        known, record = self._known, None
        if name in self._columns:
            record = Member((name, row.id or ""), known.traits[name], features=self._features(name, row.values))
        identifiers = [*map(known.member_or_new, self._personal(row))]
        return Choice(self._config, known, record, identifiers, self._link_changes(name, row, None))

    def _personal(self, row: InputRow) -> list[Key]:
        """Return a row's distinct identifiers, without those of households."""
        return [key for key in row.keys if self._known.traits[key[0]].level == "entity"]

    def _link_changes(self, name: str, row: InputRow, written_at: str | None) -> Links:
        """Return what a row changes in the links. A sighting with no time of its own counts from when it is written."""
        time = datetime.fromisoformat(text) if (text := row.time or written_at) else datetime.now(UTC)
        record = (name, row.id or "") if name in self._columns else None
        seconds = int(time.replace(tzinfo=UTC).timestamp())
        return self._known.link_changes(record, self._personal(row), seconds)

    def _features(self, source: str, values: Mapping[str, str] | None) -> Features | None:
        """Return a record's features, or None if it is a deletion or its source is not matched."""
        type_name = self._known.traits[source].type
        scorer = self._known.scorers.get(type_name)
        if values is None or not scorer or source not in self._config.matched[type_name]:
            return None
        row = {f":{column}": values.get(f":{column}") for column in self._columns[source]}
        return features_of_row(scorer.batch.model.fields, source, row)

    def _place(self, choice: Choice) -> dict[str, Any]:
        """Return the answer for a new row: its best offer, or else a new PID."""
        for offer in choice.offers:
            if offer.pid not in self._barred:
                return {"pid": offer.pid, "household_pid": offer.household_pid, "status": "joined", "by": offer.by}
        return {"pid": random_pid(), "household_pid": None, "status": "new"}

    def _write(
        self, kind: str, name: str, row: InputRow, answer: dict[str, Any], claims: list[Key], choice: Choice
    ) -> None:
        """Journal a row, with the new members that it `claims` for its PID, and then each identifier that it moves."""
        pid = answer["pid"]
        body = {"source": name, "id": row.id, "row": row.values, "time": row.time, "pid": pid, "claims": claims}
        placed = [*claims, (name, row.id)] if row.id else claims
        mentions = dict.fromkeys(row.keys) | dict.fromkeys(placed, pid)
        self._added.append((self._journal.add(kind, body | {"founded": answer["status"] == "new"}, mentions), choice))
        for key, (left, now) in choice.contest.moves(pid).items() if choice.contest else []:
            if now.pid not in self._barred:
                self._added.append((self._journal.add_move(key, left, now.pid, now.pruned), None))

    def _catch_up(self) -> None:
        """Apply the entries that other processes have added to the journal."""
        for entry in self._journal.entries(*WRITES, MOVE, "erasure", after=self._position):
            if entry.kind == "erasure":
                self._erased, self._position = replace(self._erased, marks=self._journal.marks()), entry.position
                self._barred.update(entry.body["pids"])
            else:
                self._apply(entry, None)

    def _apply(self, entry: Entry, choice: Choice | None) -> None:
        """Bring the members in memory up to date with an entry. Its `choice`, if it was made here, saves work."""
        body, known, self._position = entry.body, self._known, entry.position
        name, key = body["source"], (body["source"], body["id"])
        if entry.kind == MOVE:
            if name in known.traits:
                pid, home, _ = self._destination(body)
                known.put(replace(known.member_or_new(key), pid=pid, household_pid=home, pruned=body["pruned"]), [])
            return
        source = self._config.sources.get(name)
        if choice:
            known.add_links(choice.links)
        elif isinstance(source, RecordsSource if entry.kind == "record" else LinksSource):
            identifiers = identifiers_in(self._config, source.identifiers, body["row"] or {})
            row = InputRow(body["row"], identifiers, body["id"], body.get("time"))
            known.add_links(self._link_changes(name, row, entry.at))
        is_record = entry.kind == "record" and name in self._columns
        if is_record and body["row"] is None:
            known.delete(key)
        elif is_record or body["claims"]:
            pid, home, fellows = self._destination(body)
            if is_record:
                features = choice.record.features if choice and choice.record else self._features(name, body["row"])
                before = known.member(key)
                known.put(Member(key, known.traits[name], before.pid if before else pid, home, None, features), fellows)
            for claim in map(tuple, body["claims"]):
                if claim[0] in known.traits and not known.member(claim):
                    known.put(Member(claim, known.traits[claim[0]], pid, home), [])

    def _destination(self, body: dict[str, Any]) -> tuple[str | None, str | None, list[Member]]:
        """Return the PID that an entry gives, as a run since may have merged it; its household; and its members."""
        pid = body["pid"]
        fellows = self._known.entity(pid) if pid else []
        chain = self._ledger.follow(pid) if pid and not (fellows or body.get("founded")) else []
        return chain[-1]["pid"] if chain else pid, next((one.household_pid for one in fellows), None), fellows
