"""Works out what an erasure takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from graphres.answers.history import history
from graphres.answers.lookup import locate
from graphres.errors import GraphresError, NotFound
from graphres.frames import among, both_ways, has_end_in
from graphres.graph.keys import digest_of
from graphres.ledger import schema
from graphres.ledger.decisions import ref_of
from graphres.ledger.journal import Journal, Key
from graphres.ledger.ledger import Ledger
from graphres.read.erased import Erased

MAX_REFS = 10_000  # in one erasure


@dataclass(frozen=True)
class Doomed:
    entities: dict[str, list[Key]]  # each one's members
    kept: list[Key]  # those of its identifiers that are also on another entity's record
    pids: list[str]  # theirs, and those that redirect to them
    digests: dict[bytes, bool]  # of their members, present and past; true if others have been seen with it

    def shown(self) -> dict[str, Any]:
        entities = [{"pid": pid, "members": [*map(ref_of, keys)]} for pid, keys in self.entities.items()]
        former = len(self.digests) - sum(map(len, self.entities.values()))
        return {"entities": entities, "former_members": former, "kept": [*map(ref_of, self.kept)]}


def doomed(ledger: Ledger, refs: Iterable[str]) -> Doomed:
    """A REF that was erased before is passed over."""
    refs = list(dict.fromkeys(refs))
    if len(refs) > MAX_REFS:
        raise GraphresError(f"One erasure takes up to {MAX_REFS:,} REFs. Split the list.")
    with Journal(ledger.path) as journal:
        erased, before = Erased.of(ledger.path, journal), journal.entries("erasure")
        done = {pid for entry in before for pid in entry.body["pids"]}
        named = sorted({pid for ref in refs if (pid := _entity(ledger, erased, ref))} - done)
        pids = _with_redirects(ledger, named)
        waiting = {pid: journal.writes_about(pid, ledger.manifest.journal) for pid in pids}
    everyone = ledger.table(schema.MEMBERS)
    members = everyone.filter(pl.col("pid").is_in(named)).sort("role", "source", "id")
    on_records, shared = _shared(ledger, members)
    kept, members = members.filter(among("vid", on_records)), members.filter(~among("vid", on_records))

    entities: dict[str, list[Key]] = {pid: [] for pid in named}
    digests = dict(zip(members["digest"], members["vid"].is_in(shared.implode()), strict=True))
    for pid, source, value in members.select("pid", "source", "id").rows():
        entities[pid].append((source, value))
    for pid, entries in waiting.items():
        for key in (tuple(key) for entry in entries for key in entry.body["claims"]):
            if digest_of(key) not in digests:
                entities[pids[pid]].append(key)
                digests[digest_of(key)] = False
    return Doomed(
        entities,
        kept.select("source", "id").rows(),
        list(pids),
        dict.fromkeys(_departed(ledger, list(pids)), False) | digests,
    )


def _entity(ledger: Ledger, erased: Erased, ref: str) -> str | None:
    try:
        found = locate(ledger, ref)
    except NotFound as error:
        if error.key and erased.sharing(error.key) is not None:
            return None
        pid, level = history(ledger, ref)["pid"], "entity"  # a member that has left is still in the store's past
    else:
        pid, level = found.pid, found.level
    if level == "household" or not pid or pid.startswith("h"):
        raise GraphresError(
            f"{ref} is {'of a household' if pid or level == 'household' else 'a pruned identifier'}, which belongs to "
            "others too. Name a record, an identifier or the PID of the person. Nothing was erased."
        )
    return str(pid)


def _with_redirects(ledger: Ledger, named: list[str]) -> dict[str, str]:
    """These PIDs and all that lead to them, each with its end."""
    merged = ledger.scan(schema.PIDS).filter(status="merged").select("pid", "into").collect()
    ends, latest = dict(zip(named, named, strict=True)), named
    while latest:
        rows = merged.filter(pl.col("into").is_in(latest)).rows()
        ends |= {pid: ends[into] for pid, into in rows}
        latest = [pid for pid, _ in rows]
    return ends


def _shared(ledger: Ledger, members: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The vids of the identifiers that are on another entity's record; and of weak ones seen with its strong ones."""
    links = both_ways(ledger.scan(schema.LINKS).filter(has_end_in(members["vid"])).select("src", "dst").collect())
    others = ledger.table(schema.MEMBERS).filter(among("vid", links["dst"]), ~among("vid", members["vid"]))
    links = links.join(members.filter(kind="identifier").select("role", src="vid"), on="src")
    links = links.join(others.drop_nulls("pid").select(dst="vid", other="role"), on="dst")
    return links.filter(other="record")["src"], links.filter(role="weak", other="strong")["src"]


def _departed(ledger: Ledger, pids: list[str]) -> pl.Series:
    """The digests of the members that are gone, and whose last PID was one of these."""
    spells = ledger.table(schema.TENURE).filter(level="entity")
    spells = spells.filter(among("digest", spells.filter(pl.col("pid").is_in(pids))["digest"]))
    last = spells.filter(pl.col("to_run") == pl.col("to_run").max().over("digest")).filter(pl.col("pid").is_in(pids))
    return last.join(ledger.table(schema.MEMBERS), on="digest", how="anti")["digest"]
