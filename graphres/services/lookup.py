"""`graphres lookup`: the entity or household that a REF names today, with what FastPath has written since the run."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from graphres.core.frames import among
from graphres.ledger import Journal, Ledger
from graphres.ledger.opt_outs import OptOuts
from graphres.model import schema
from graphres.model.journal import Entry, Key, latest_records, written_rows
from graphres.model.keys import digest_of
from graphres.publish import views
from graphres.publish.blend import Blender
from graphres.publish.entities import edits_of, entity_name, with_consent
from graphres.services.refs import as_pid, member_key, not_found
from graphres.sources.answers import says_no

MAX_REFERENCES = 1_000  # that are listed, each way


@dataclass
class Location:
    """Where a REF leads. `status` is active or retired; or, for an identifier in no group, pruned or unplaced."""

    level: str
    status: str = "active"
    pid: str | None = None
    household_pid: str | None = None
    key: Key | None = None  # if the REF names a member
    member: dict[str, Any] | None = None  # and its row, if the last run had it
    redirected_from: list[str] = field(default_factory=list)
    writes: list[Entry] = field(default_factory=list)  # FastPath's to this entity, since the last run
    moves: dict[Key, dict[str, Any]] = field(default_factory=dict)  # and the identifiers that they moved in or out
    reason: str | None = None  # why an identifier is pruned

    @property
    def newcomers(self) -> list[Key]:
        """The members that those writes brought, and that are still there."""
        keys = dict.fromkeys((source, value) for entry in self.writes for source, value in entry.body["claims"])
        departed = self.departed
        return [key for key in keys | self.moves if key not in departed]

    @property
    def departed(self) -> set[Key]:
        """The records that those writes deleted, and the identifiers that they moved out."""
        moved = {key for key, move in self.moves.items() if move["pid"] != self.pid}
        last = {(one.body["source"], one.body["id"]): one for one in self.writes if one.kind == "record"}
        return moved | {key for key, entry in last.items() if entry.body["row"] is None}


def locate(ledger: Ledger, ref: str) -> Location:
    """Return where a REF leads today, after redirects and FastPath's writes. Raises NotFound."""
    with Journal(ledger.path) as journal:
        pid = as_pid(ref)
        found = _by_pid(ledger, journal, pid) if pid else _by_key(ledger, journal, member_key(ledger, ref))
        if not found:
            raise not_found(ledger, ref)
        if found.pid and found.status == "active":
            found.writes = journal.writes_about(found.pid, ledger.manifest.records_upto)
            found.moves = journal.moves_about(found.pid, ledger.manifest.records_upto)
    return found


def _by_pid(ledger: Ledger, journal: Journal, pid: str, emptied: tuple[str, ...] = ()) -> Location | None:
    """Locate a PID, following its redirects.

    A PID that no run has seen, or that a rollback has retired, is active while FastPath's rows hold it. One whose
    identifiers have all moved to another entity redirects there, as it will after the next run. `emptied` are
    those that have led here in that way.
    """
    chain = ledger.follow(pid) or [{"level": "entity", "status": "", "pid": pid}]
    last, passed = chain[-1], [row["pid"] for row in chain]
    found = Location(last["level"], last["status"], last["pid"], redirected_from=passed[:-1])
    found.moves = journal.moves_about(last["pid"], ledger.manifest.records_upto)
    if found.status != "active" or found.moves:
        found.writes = journal.writes_about(pid, ledger.manifest.records_upto)
        if found.status != "active":
            found.status = "active" if found.newcomers else "retired" if found.writes else found.status
    if (heirs := [move["pid"] for move in found.moves.values() if move["pid"]]) and not found.newcomers:
        stored = ledger.find(schema.MEMBERS, "pid", [found.pid]).select("source", "id").rows()
        is_emptied = found.departed.issuperset(stored) and heirs[-1] not in (found.pid, *emptied)
        if is_emptied and (heir := _by_pid(ledger, journal, heirs[-1], (*emptied, last["pid"]))):
            return replace(heir, redirected_from=[*passed, *heir.redirected_from])
    return found if found.status else None


def _by_key(ledger: Ledger, journal: Journal, key: Key) -> Location | None:
    """Locate a member: where FastPath has moved it, or else the last run put it, or else FastPath added it."""
    written = Location("entity", writes=journal.writes_about(key, ledger.manifest.records_upto))
    if key in written.departed:
        return None
    member = stored_member(ledger, key)
    if move := journal.moves_about(key, ledger.manifest.records_upto).get(key):
        if move["pid"] and (found := _by_pid(ledger, journal, move["pid"])):
            return replace(found, key=key, redirected_from=[])
        why = {"pruned": move["pruned"] or "", "level": "entity", "crowd": "too many", "crowded_by": "other"}
        reason = pl.DataFrame(why).select(views.PRUNING_REASON).item()
        return Location("entity", "pruned", key=key, member=member, reason=reason)
    if member:
        status = "active" if member["pid"] or member["household_pid"] else "pruned" if member["pruned"] else "unplaced"
        pids = member["pid"], member["household_pid"]
        reason = pl.DataFrame([member]).select(views.PRUNING_REASON).item() if member["pruned"] else None
        return Location(member["level"], status, *pids, key, member, reason=reason)
    for entry in reversed(written.writes):
        if [*key] in entry.body["claims"] and (found := _by_pid(ledger, journal, entry.body["pid"])):
            return replace(found, key=key, redirected_from=[])
    return None


def stored_member(ledger: Ledger, key: Key) -> dict[str, Any] | None:
    """Return the last run's row for a member, if it had one."""
    return next(
        (row for row in ledger.find(schema.MEMBERS, "id", [key[1]]).to_dicts() if row["source"] == key[0]), None
    )


def lookup(ledger: Ledger, ref: str) -> dict[str, Any]:
    """Return the entity or household that a REF names, with its members and golden record."""
    return answer_for(ledger, ref, locate(ledger, ref))


def answer_for(ledger: Ledger, ref: str, found: Location) -> dict[str, Any]:
    """Return what `lookup` does, for a REF that has been located."""
    answer: dict[str, Any] = {"ref": ref, "run": ledger.manifest.run, "members": []}
    answer |= {name: getattr(found, name) for name in ("pid", "household_pid", "status", "level")}
    if not found.key:
        answer["redirected_from"] = found.redirected_from
    if found.status == "active" and found.level == "entity":
        return answer | _entity(ledger, found)
    if found.status == "active":
        return answer | _household(ledger, str(found.household_pid or found.pid))
    if found.member or found.reason:
        answer["reason"] = found.reason or "it is nobody's most-seen identifier of its type"
    return answer


def lookup_many(ledger: Ledger, refs: list[str]) -> pl.DataFrame:
    """Return (ref, pid, household_pid, status), a row for each REF. The status of an unknown one is "not found"."""
    keys = [member_key(ledger, ref) if ":" in ref else ("", ref.strip().lower()) for ref in refs]
    asked = pl.DataFrame(keys, schema={"source": pl.String, "id": pl.String}, orient="row")
    members = ledger.find(schema.MEMBERS, "id", asked.filter(pl.col("source") != "")["id"])
    members = members.select("source", "id", "pid", "household_pid").drop_nulls("pid")
    entities = ledger.find(schema.ENTITIES, "pid", asked.filter(source="")["id"])
    plain = pl.concat([members, entities.with_columns(source=pl.lit(""), id="pid").select(members.columns)])
    known = {(source, value): (pid, home, "active") for source, value, pid, home in plain.rows()}
    upto = ledger.manifest.records_upto
    with Journal(ledger.path) as journal:
        for ref, key in zip(refs, keys, strict=True):
            if key not in known or (journal.names(key, upto) if key[0] else journal.moves_about(key[1], upto)):
                found = _by_key(ledger, journal, key) if ":" in ref else _by_pid(ledger, journal, key[1])
                if found and found.pid and found.level == "entity":
                    homes = ledger.find(schema.ENTITIES, "pid", [found.pid])
                    found.household_pid = next(iter(homes["household_pid"]), None)
                known[key] = (found.pid, found.household_pid, found.status) if found else (None, None, "not found")
    rows = [(ref, *known[key]) for ref, key in zip(refs, keys, strict=True)]
    return pl.DataFrame(rows, schema=dict.fromkeys(("ref", "pid", "household_pid", "status"), pl.String), orient="row")


def records_of(ledger: Ledger, members: pl.DataFrame, writes: list[Entry]) -> dict[str, pl.DataFrame]:
    """Return each source's rows for these members, as FastPath has left them."""
    records, keys = {}, [*zip(members["source"].to_list(), members["id"].to_list(), strict=True)]
    for name, state in ledger.manifest.sources.items():
        if state.fields:
            latest = latest_records(writes, name)
            ids = (value for source, value in keys if source == name and value not in latest)
            records[name] = rows = ledger.find(schema.records(name), "id", ids)
            if latest:
                written = written_rows((one for one in latest.values() if one.body["row"] is not None), rows.schema)
                records[name] = pl.concat([rows, written.with_columns(run=pl.lit(ledger.manifest.run + 1, pl.Int32))])
    return records


def _entity(ledger: Ledger, found: Location) -> dict[str, Any]:
    """Return an entity's type, size, household, confidence, golden fields, members and refused merges."""
    members = ledger.find(schema.MEMBERS, "pid", [found.pid])
    listed = {(row["source"], row["id"]): row for row in _listed(members, "kind", "source", "id")}
    for key in found.newcomers:
        kind = "record" if key[0] in ledger.manifest.sources else "identifier"
        listed.setdefault(key, {"kind": kind, "source": key[0], "id": key[1]})
    shown = [row for key, row in listed.items() if key not in found.departed]
    settings = ledger.manifest.settings["sources"]
    types = (settings[row["source"]].get("type", "person") for row in shown if row["kind"] == "record")
    answer = {
        "type": max(types, default="person"),
        "size": len(shown),
        "household_pid": members["household_pid"].first(),
        "confidence": _confidence(members, shown),
        "fields": _golden_fields(ledger, members, found),
        "members": shown,
        "refused": views.refused_at(ledger, members["vid"]),
    }
    if views.has_references(ledger):
        answer |= _references(ledger, str(found.pid), members)
    if views.has_consent(ledger):
        answer["consent"] = _consent(ledger, members, found)
    return answer


def _golden_fields(ledger: Ledger, members: pl.DataFrame, found: Location) -> dict[str, dict[str, Any]]:
    """Return each golden `value`, with the `source` and `id` that it came from."""
    blender, records = Blender.of(ledger), records_of(ledger, members, found.writes)
    if members.height and not found.writes and blender.can_trace(records):
        fields = blender.traced(ledger.find(schema.ENTITIES, "pid", [found.pid]).row(0, named=True), records)
    else:
        chosen = blender.golden_values({name: rows.with_columns(label=0) for name, rows in records.items()})
        fields = {field: rows.drop("label").row(0, named=True) for field, rows in chosen if rows.height}
    edits = ledger.find(schema.EDITS, "vid", members["vid"])
    for edit in edits_of(edits, members).to_dicts() if edits.height else ():
        fields[edit["field"]] = {"value": edit["value"], "source": "steward", "id": str(edit["decision"])}
    return fields


def _confidence(members: pl.DataFrame, shown: list[dict[str, Any]]) -> object:
    """Return an entity's confidence in the last run. One that FastPath founded has none, unless it needs no match."""
    if members.height:
        return members["confidence"][0]
    return 1.0 if sum(row["kind"] == "record" for row in shown) < 2 else None


def _consent(ledger: Ledger, members: pl.DataFrame, found: Location) -> object:
    """Return an entity's consent as the last run had it; or no, if FastPath has since brought it an opt-out.

    A yes waits for the next run.
    """
    config, upto = ledger.config(), ledger.manifest.records_upto
    newcomers = pl.Series([*map(digest_of, found.newcomers)], dtype=pl.Binary)
    with Journal(ledger.path) as journal:
        keys = [*members.select("source", "id").rows(), *found.newcomers] if journal.position() > upto else []
        writes = [write for key in keys for write in journal.writes_about(key, upto) if write.kind == "sighting"]
    if says_no(config, [*writes, *found.writes]):
        return "no"
    if len(newcomers):
        moved_in = ledger.find(schema.MEMBERS, "digest", newcomers)
        everyone = pl.concat([members, moved_in, OptOuts.of(ledger).find(newcomers)], how="diagonal")
        if with_consent(everyone.with_columns(leader=0))["consent"].first() is False:
            return "no"
    return members.select(views.CONSENT).to_series().first()


def _references(ledger: Ledger, pid: str, members: pl.DataFrame) -> dict[str, Any]:
    """Return an entity's `rank`, and the entities that it refers to and that refer to it, highest ranked first."""
    entities, references, answer = views.ranked(ledger), ledger.scan(schema.REFERENCES), dict[str, Any]()
    name = entity_name(entities.collect_schema().names())
    for key, (mine, theirs) in {"references": ("src", "dst"), "referred_by": ("dst", "src")}.items():
        edges = references.filter(among(mine, members["vid"])).select("relation", vid=theirs).collect()
        ends = ledger.scan(schema.MEMBERS).filter(among("vid", edges["vid"])).select("vid", "leader").collect()
        others = entities.filter(among("leader", ends["leader"])).select("leader", "pid", "type", "rank", name=name)
        rows = edges.join(ends, on="vid").drop("vid").unique().join(others.collect(), on="leader").drop("leader")
        rows = rows.sort("rank", "pid", "relation", descending=[True, False, False])
        answer |= {key: rows.head(MAX_REFERENCES).to_dicts(), f"{key}_count": rows.height}
    return answer | {"rank": entities.filter(pid=pid).select("rank").collect()["rank"].first()}


def _household(ledger: Ledger, pid: str) -> dict[str, Any]:
    """Return a household's size, people and members."""
    members = _listed(ledger.find(schema.MEMBERS, "household_pid", [pid]), "kind", "source", "id", "pid")
    people = sorted({row["pid"] for row in members} - {None})
    return {"household_pid": pid, "size": len(people), "people": people, "members": members}


def _listed(members: pl.DataFrame, *columns: str) -> list[dict[str, Any]]:
    """Return some columns of members, as a lookup lists them: records first, then by source and ID."""
    rows = members[list(columns)].to_dicts()
    return sorted(rows, key=lambda row: (row["kind"] != "record", row["source"], row["id"]))
