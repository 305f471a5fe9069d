"""Finds whom the REFs of an erasure name: among the members, the former members, and the fields that are compared."""

from dataclasses import dataclass, field

import polars as pl

from graphres.config import RecordsSource
from graphres.core.errors import GraphresError, NotFound
from graphres.core.frames import among
from graphres.ledger import Journal, Ledger
from graphres.model import schema
from graphres.model.journal import Key, latest_records, written_rows
from graphres.model.schema import stored
from graphres.normalise.identifiers import normalise, normalise_one
from graphres.services.history import history
from graphres.services.lookup import locate
from graphres.services.refs import member_key
from graphres.sources.erased import COMPARED_TYPES, Erased

SHOWN_PIDS = 10

Holders = dict[str, set[Key]]  # by an entity's PID: those of its members that a REF names, if any


@dataclass
class Subjects:
    """What the REFs name."""

    members: Holders = field(default_factory=dict)
    suppressed: set[Key] = field(default_factory=set)  # the values and IDs that are no members, to keep out
    unknown: dict[str, bool] = field(default_factory=dict)  # the REFs that name nobody, and whether each is suppressed


def find_subjects(ledger: Ledger, journal: Journal, erased: Erased, refs: list[str]) -> Subjects:
    """Return what these REFs name. Raise if one belongs to several people, or if none is of any use."""
    keys = {ref: member_key(ledger, ref) for ref in refs if ":" in ref}
    in_fields = _holders_of_compared_values(ledger, journal, erased, set(keys.values()))
    subjects, erased_pids, errors = Subjects(), set(journal.erased_pids()), list[NotFound]()
    for ref in refs:
        key = keys.get(ref)
        if key and key not in in_fields and erased.sharing(key) is not None:
            continue
        holders = (
            {pid: set(own) for pid, own in in_fields.get(key, {}).items() if pid not in erased_pids} if key else {}
        )
        try:
            holders.setdefault(_entity_pid(ledger, journal, ref), set()).update([key] if key else [])
        except NotFound as error:
            if key and _can_be_suppressed(ledger, key):
                subjects.suppressed.add(key)
            if not holders and key not in in_fields:
                subjects.unknown[ref] = key in subjects.suppressed
                errors += [] if subjects.unknown[ref] else [error]
        if len(holders) > 1:
            raise GraphresError(
                f"{ref} is on the records of {len(holders):,} entities, and so may belong to others too. Name the "
                f"PIDs of those to erase: {', '.join(sorted(holders)[:SHOWN_PIDS])}. Nothing was erased."
            )
        for pid in holders.keys() - erased_pids:
            subjects.members.setdefault(pid, set()).update(holders[pid])
    if errors and len(errors) == len(refs):
        raise NotFound(f"{errors[0]} Nothing was erased.")
    return subjects


def _entity_pid(ledger: Ledger, journal: Journal, ref: str) -> str:
    """Return the PID of the entity that a REF names, or raise NotFound.

    A member that has left is looked for in the journal and in the store's history. Raise for a household or a pruned
    identifier, which belong to others too.
    """
    try:
        found = locate(ledger, ref)
        pid, level = found.pid, found.level
    except NotFound as error:
        writes = [one for one in (journal.writes_about(error.key, 0) if error.key else []) if one.body["pid"]]
        pid, level = history(ledger, writes[-1].body["pid"] if writes else ref)["pid"], "entity"
    if level == "household" or not pid or pid.startswith("h"):
        raise GraphresError(
            f"{ref} is {'of a household' if pid or level == 'household' else 'a pruned identifier'}, which belongs to "
            "others too. Name a record, an identifier or the PID of the person. Nothing was erased."
        )
    return str(pid)


def _can_be_suppressed(ledger: Ledger, key: Key) -> bool:
    """Test whether a source could deliver this member or value, as one person's."""
    config, (source, value) = ledger.config(), key
    if source in config.of_kind(RecordsSource):
        return bool(value)
    if source not in (*config.types, *COMPARED_TYPES) or source in config.household_types:
        return False
    return normalise_one(value, source, config.normalising_only(source), config.region) is not None


def _holders_of_compared_values(ledger: Ledger, journal: Journal, erased: Erased, keys: set[Key]) -> dict[Key, Holders]:
    """Return the entities whose records have each of these emails and phones in a field that is only compared.

    One that no record has any more is looked for among the golden values that were replaced.
    """
    found, former = dict[Key, Holders](), dict[Key, Holders]()
    writes = journal.entries("record", after=ledger.manifest.records_upto)
    for source, columns in erased.compared.items():
        latest = latest_records(writes, source)
        written = [entry for entry in writes if entry.body["source"] == source and entry.body["row"]]
        for column, kind in columns.items():
            if not (values := pl.Series([value for name, value in keys if name == kind], dtype=pl.String)).len():
                continue
            rows = Ledger.scan(ledger, schema.records(source)).select("id", stored(column)).collect()
            rows = pl.concat([rows, written_rows(written, rows.schema)]).rename({stored(column): "cell"})
            hits = _with_values(ledger, rows, kind, values)
            placed = ledger.scan(schema.MEMBERS).filter(among("id", hits["id"]), source=source)
            pids = {record: entry.body["pid"] for record, entry in latest.items()}
            pids |= dict(placed.select("id", "pid").collect().rows())
            for record, value in hits.select("id", "value").rows():
                if pid := pids.get(record):
                    found.setdefault((kind, value), {}).setdefault(pid, set()).add((source, record))
            replaced = ledger.scan(schema.VALUES).filter(field=ledger.manifest.sources[source].fields.get(column, ""))
            hits = _with_values(ledger, replaced.select("pid", cell="value").collect(), kind, values)
            for pid, value in hits.select("pid", "value").rows():
                former.setdefault((kind, value), {})[str(locate(ledger, pid).pid)] = set()
    return former | found


def _with_values(ledger: Ledger, rows: pl.DataFrame, kind: str, values: pl.Series) -> pl.DataFrame:
    """Return the rows whose `cell` has one of these values, each with that `value`. An invalid one is as written."""
    config = ledger.config()
    items = normalise(rows["cell"], kind, config.normalising_only(kind), config.region)
    items = items.select("cell", value=pl.coalesce("value", "raw")).filter(among("value", values))
    return rows.join(items, on="cell")
