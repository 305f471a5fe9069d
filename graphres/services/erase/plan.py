"""Works out what an erasure would remove, without changing anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from graphres.config import LinksSource
from graphres.core.errors import GraphresError
from graphres.core.frames import among, both_ways, has_end_in
from graphres.ledger import Journal, Ledger
from graphres.ledger.decisions import ref_of
from graphres.ledger.tables import Tables
from graphres.model import schema
from graphres.model.journal import Key
from graphres.model.keys import digest_of
from graphres.model.keys import digests as digests_of
from graphres.model.schema import stored, stored_column
from graphres.normalise.identifiers import normalise
from graphres.services.erase.sparing import Entities
from graphres.services.erase.subjects import Subjects, find_subjects
from graphres.services.lookup import locate
from graphres.services.refs import member_key
from graphres.sources.erased import Erased

MAX_REFS = 10_000  # in one erasure


@dataclass(frozen=True)
class ErasurePlan:
    """The entities, members and PIDs that an erasure removes, and the members that it leaves."""

    entities: dict[str, list[Key]]  # the members to erase, by their entity's PID
    by_score: set[Key]  # the records among them that only a fuzzy score ties to what was named
    spared: dict[str, list[Key]]  # the members of those entities that are someone else
    kept: list[Key]  # identifiers that link a record on one side to another entity, and so are not erased
    unknown: dict[str, bool]  # the REFs that name nobody; true for those that are suppressed all the same
    former_members: int
    pids: list[str]  # the entities' PIDs, and those that redirect to them
    digests: dict[bytes, bool]  # of the members to erase, present and past; true if other people share the member

    def shown(self) -> dict[str, Any]:
        """Return the plan as `erase --json` prints it."""
        entities = [
            {
                "pid": pid,
                "members": [*map(ref_of, keys)],
                "by_score_alone": [ref_of(key) for key in keys if key in self.by_score],
                "spared": [*map(ref_of, self.spared.get(pid, []))],
            }
            for pid, keys in self.entities.items()
        ]
        unknown = [{"ref": ref, "suppressed": suppressed} for ref, suppressed in self.unknown.items()]
        kept = [*map(ref_of, self.kept)]
        return {"entities": entities, "former_members": self.former_members, "kept": kept, "unknown": unknown}


def plan_erasure(ledger: Ledger, refs: Iterable[str], keep: Iterable[str] = ()) -> ErasurePlan:
    """Return everything that erasing these REFs would remove, but for the records to `keep`.

    A REF that was erased before is skipped.
    """
    refs = list(dict.fromkeys(refs))
    if len(refs) > MAX_REFS:
        raise GraphresError(f"One erasure takes up to {MAX_REFS:,} REFs. Split the list.")
    with Journal(ledger.path) as journal:
        erased = Erased.of(ledger.path, ledger.manifest, journal.marks())
        subjects = find_subjects(ledger, journal, erased, refs)
        named = sorted(subjects.members)
        arrived, emptied = _moved_in(ledger, journal, named)
        pids = _with_redirects(ledger, named) | emptied
        has_arrived = among("digest", pl.Series([*map(digest_of, arrived)], dtype=pl.Binary))
        members = ledger.table(schema.MEMBERS).filter(pl.col("pid").is_in(named) | has_arrived)
        members = members.sort("role", "source", "id")
        pid_of = {(source, value): pid for pid, source, value in members.select("pid", "source", "id").rows()}
        pid_of |= _fastpath_members(ledger, journal, pids) | arrived

        whole = Entities(ledger, journal, members, pid_of, subjects.members)
        others = whole.split_off() | whole.tied_to({ref: member_key(ledger, ref) for ref in keep})
        spared = _by_entity({key: pid for key, pid in pid_of.items() if key in others})
        pid_of = {key: pid for key, pid in pid_of.items() if key not in others}
        is_spared = among("digest", pl.Series([*map(digest_of, others)], dtype=pl.Binary))
        members, spared_members = members.filter(~is_spared), members.filter(is_spared)
        pids = _without_pids_of_others(ledger, pids, members, spared_members)
        kept, shared = _identifiers_of_others_too(ledger, members, spared_members)
        _add_fastpath_sharing(ledger, journal, list(pid_of), set(pids), kept, shared)

    renamed = _digests_before_renames(ledger, erased)
    digests = dict.fromkeys(_former_members(ledger, list(pids), renamed), False)
    going = {key: pid for key, pid in pid_of.items() if key not in kept}
    former = len(digests.keys() - map(digest_of, going))
    digests |= dict.fromkeys(renamed.filter(among("today", pl.Series([*digests], dtype=pl.Binary)))["digest"], False)
    digests |= {digest_of((name, key[1])): key in shared for key in going for name in erased.names_of(key[0])}
    expired = dict.fromkeys(_expired_identifiers(ledger, erased, digests), True)
    former += len(expired.keys() - digests.keys())
    digests = expired | _suppressed(subjects, erased, kept | others) | digests
    entities = {pid: list[Key]() for pid in named} | _by_entity(going)
    by_score = whole.tied_by_score_alone() & going.keys()
    return ErasurePlan(entities, by_score, spared, sorted(kept), subjects.unknown, former, list(pids), digests)


def _by_entity(pid_of: dict[Key, str]) -> dict[str, list[Key]]:
    grouped: dict[str, list[Key]] = {}
    for key, pid in pid_of.items():
        grouped.setdefault(pid, []).append(key)
    return grouped


def _suppressed(subjects: Subjects, erased: Erased, staying: set[Key]) -> dict[bytes, bool]:
    """Return the digests of what the REFs name besides members, to keep that out too."""
    keys = subjects.suppressed - staying
    return dict.fromkeys(
        (digest_of((name, value)) for source, value in keys for name in erased.names_of(source)), False
    )


def _without_pids_of_others(
    ledger: Ledger, pids: dict[str, str], members: pl.DataFrame, spared: pl.DataFrame
) -> dict[str, str]:
    """Leave out the redirecting PIDs that only `spared` members have held."""
    spells = ledger.table(schema.TENURE).filter(pl.col("pid").is_in(list(pids)))
    theirs, own = (set(spells.filter(among("digest", rows["digest"]))["pid"]) for rows in (spared, members))
    return {pid: now for pid, now in pids.items() if pid == now or pid not in theirs - own}


def _add_fastpath_sharing(
    ledger: Ledger, journal: Journal, keys: list[Key], pids: set[str], kept: set[Key], shared: set[Key]
) -> None:
    """Add to `kept` and `shared` those identifiers that FastPath has seen with someone else since the last run."""
    types = ledger.config().types
    for key in (key for key in keys if key[0] in types):
        writes = journal.writes_about(key, ledger.manifest.records_upto)
        kinds = {write.kind for write in writes if write.body["pid"] and write.body["pid"] not in pids}
        move = journal.moves_about(key, ledger.manifest.records_upto).get(key)
        is_given_away = move and move["pid"] and move["pid"] not in pids and types[key[0]].strength == "strong"
        if "record" in kinds or is_given_away:
            kept.add(key)
        elif kinds and types[key[0]].strength == "weak":
            shared.add(key)


def _moved_in(ledger: Ledger, journal: Journal, pids: list[str]) -> tuple[dict[Key, str], dict[str, str]]:
    """Return the identifiers that FastPath has moved to these PIDs, and the heir of each PID that it emptied."""
    moves = {pid: journal.moves_about(pid, ledger.manifest.records_upto) for pid in pids}
    arrived = {key: move for pid in pids for key, move in moves[pid].items() if move["pid"] == pid}
    left = {move["left"] for move in arrived.values()} - {None, *pids}
    emptied = {pid: str(heir) for pid in left if (heir := locate(ledger, pid).pid) in pids}
    return {key: move["pid"] for key, move in arrived.items()}, emptied


def _fastpath_members(ledger: Ledger, journal: Journal, pids: dict[str, str]) -> dict[Key, str]:
    """Return the members that FastPath gave one of `pids` and that no run has placed, each with its entity's PID."""
    claimed: dict[Key, str] = {}
    for pid, current_pid in pids.items():
        for write in journal.writes_about(pid, 0):
            claimed |= {(key[0], key[1]): current_pid for key in write.body["claims"]}
    candidates = ledger.table(schema.MEMBERS).filter(pl.col("id").is_in([value for _, value in claimed]))
    placed = set(candidates.select("source", "id").rows())
    return {key: pid for key, pid in claimed.items() if key not in placed}


def _expired_identifiers(ledger: Ledger, erased: Erased, digests: dict[bytes, bool]) -> list[bytes]:
    """Return the digests of the identifiers that were sighted with the members `digests`, but are not members.

    They were past their ttl when they were first read, so no table of members has ever held them.
    """
    config, found = ledger.config(), [pl.Series(dtype=pl.Binary)]
    to_erase = Erased(erased.key, {erased.mark(digest): shared for digest, shared in digests.items()})
    for name, source in config.of_kind(LinksSource).items():
        kinds = {column: config.types[kind] for column, kind in source.identifiers.items()}
        if expiring := [column for column, kind in kinds.items() if kind.ttl and kind.level == "entity"]:
            sightings = Ledger.scan(ledger, schema.sightings(name))  # from disk, even if the ledger caches tables
            rows = sightings.select(map(stored_column, kinds)).unique().collect().with_row_index()
            rows = rows.join(to_erase.sightings(config, source.identifiers, rows), on="index", how="anti")
            for column in expiring:
                type_name = source.identifiers[column]
                values = normalise(rows[stored(column)], type_name, kinds[column], config.region)["value"]
                found.append(digests_of(type_name, values.drop_nulls()))
    seen = pl.concat(found).to_frame("digest")
    return seen.join(ledger.table(schema.MEMBERS), on="digest", how="anti")["digest"].to_list()


def _with_redirects(ledger: Ledger, named: list[str]) -> dict[str, str]:
    """Return these PIDs and all that redirect to them, each mapped to the one of `named` that it leads to."""
    merged = ledger.scan(schema.PIDS).filter(status="merged").select("pid", "into").collect()
    targets, frontier = dict(zip(named, named, strict=True)), named
    while frontier:
        rows = merged.filter(pl.col("into").is_in(frontier)).rows()
        targets |= {pid: targets[into] for pid, into in rows}
        frontier = [pid for pid, _ in rows]
    return targets


def _identifiers_of_others_too(
    ledger: Ledger, members: pl.DataFrame, spared: pl.DataFrame
) -> tuple[set[Key], set[Key]]:
    """Return two sets of identifiers that link these members to other entities: those to keep, and those shared.

    To keep: the members' identifiers that are on another entity's record, and another entity's that are on the members'
    records. Shared: the members' weak identifiers that were seen with another entity's strong identifier, and any that
    were seen with a `spared` one, whose sightings must stay.
    """
    links = both_ways(ledger.scan(schema.LINKS).filter(has_end_in(members["vid"])).select("src", "dst").collect())
    others = ledger.table(schema.MEMBERS).drop_nulls("pid")
    others = others.filter(among("vid", links["dst"]), ~among("vid", members["vid"]))
    own = members.filter(kind="identifier")

    def linked_to(identifiers: pl.DataFrame, neighbours: pl.DataFrame) -> set[Key]:
        """Return the keys of those `identifiers` that have a link to one of `neighbours`."""
        linked = links.filter(among("dst", neighbours["vid"]))["src"]
        return set(identifiers.filter(among("vid", linked)).select("source", "id").rows())

    kept = linked_to(own, others.filter(role="record")) | linked_to(others, members.filter(role="record"))
    return kept, linked_to(own.filter(role="weak"), others.filter(role="strong")) | linked_to(
        own, spared.filter(role="strong")
    )


def _digests_before_renames(ledger: Ledger, erased: Erased) -> pl.DataFrame:
    """Return the `digest` of each kept record under each former name of its source, and the one it has `today`."""
    found = [pl.DataFrame(schema={"digest": pl.Binary, "today": pl.Binary})]
    runs = [Tables(ledger.path, state.tables) for state in (ledger.manifest, *ledger.manifest.history)]
    for old, name in ledger.manifest.todays_names.items():
        is_own = pl.col("source").is_in(erased.names_of(name))
        ids = pl.concat(run.scan(schema.MEMBERS).filter(is_own).select("id") for run in runs).unique().collect()["id"]
        found.append(pl.DataFrame({"digest": digests_of(old, ids), "today": digests_of(name, ids)}))
    return pl.concat(found)


def _former_members(ledger: Ledger, pids: list[str], renamed: pl.DataFrame) -> pl.Series:
    """Return the digests of the members that have left the store, and whose last PID was one of these.

    A record has not left if it has only been `renamed`.
    """
    tenures = ledger.table(schema.TENURE).filter(level="entity").join(renamed, on="digest", how="left")
    tenures = tenures.with_columns(digest=pl.coalesce("today", "digest"))
    tenures = tenures.filter(among("digest", tenures.filter(pl.col("pid").is_in(pids))["digest"]))
    last = tenures.filter(pl.col("to_run") == pl.col("to_run").max().over("digest")).filter(pl.col("pid").is_in(pids))
    return last.join(ledger.table(schema.MEMBERS), on="digest", how="anti")["digest"]
