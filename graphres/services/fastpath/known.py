"""The graph as FastPath knows it: the last run's members and edges, indexed in memory, and the writes since."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import polars as pl

from graphres.core.frames import among, places_in
from graphres.core.index import Index
from graphres.core.scalar import SingleValue
from graphres.ledger import Ledger
from graphres.matching.blocking import ALL_PAIRS_BELOW, MAX_BLOCK
from graphres.matching.compare import Features
from graphres.matching.rows import Block, worth_comparing
from graphres.matching.weigh import NO_EVIDENCE, against_weak_link
from graphres.model import schema, tiers
from graphres.model.graph import ENDS, LINKS, Graph
from graphres.model.journal import Key
from graphres.model.keys import digest_of
from graphres.services.explain.weights import scorer_for
from graphres.sources.graph import traits_of
from graphres.steps.evidence import LINK_SUPPORT, evidence_among

MAX_MEMBERS = 1_000  # of one entity, that are looked at: those under a limit, then records


@dataclass(frozen=True, eq=False)
class Traits:
    """The settings that all members of a source or identifier type share. See `model.graph.MEMBERS`."""

    type: str
    level: str
    role: str
    cap: int
    limit: int
    shared: str

    @cached_property
    def end(self) -> tiers.LinkEnd[SingleValue]:
        return tiers.LinkEnd(*map(SingleValue, (self.role, self.limit, self.shared)))


RECORD = Traits("", "entity", "record", 0, 0, "most")  # stands for a record of any source


@lru_cache(1024)
def link_tier(a: Traits, b: Traits) -> int:
    return int(tiers.link_tier(a.end, b.end).value)


@dataclass
class Member:
    key: Key
    traits: Traits
    pid: str | None = None
    household_pid: str | None = None
    pruned: str | None = None
    features: Features | int | None = None  # or the number of their row in the last run's

    @cached_property
    def vid(self) -> int:
        return int.from_bytes(digest_of(self.key)[:8]) // 2

    @property
    def is_anchor(self) -> bool:
        return self.traits.role == "record" or self.traits.limit > 0

    @property
    def is_firm(self) -> bool:
        """True of a record or a strong identifier."""
        return self.traits.role != "weak"

    def can_match(self, other: "Member") -> bool:
        """Test whether a run would score two records: they are of one type, and not of one duplicate-free source."""
        return self.traits.type == other.traits.type and not (self.traits is other.traits and self.traits.limit)


class Support(NamedTuple):
    """How often two members were seen together, and the first and last time, in seconds since 1970."""

    times: int = 0
    first: int | None = None
    last: int | None = None

    def plus(self, other: "Support") -> "Support":
        seen = [time for time in (*self[1:], *other[1:]) if time is not None]
        return Support(self.times + other.times, min(seen, default=None), max(seen, default=None))


Links = dict[Key, dict[Key, Support]]  # each is listed under both its ends


class Edge(NamedTuple):
    a: Member
    b: Member
    tier: int
    weight: Support | int  # a link has its support


class EdgeIndex:
    """Finds a member's rows in a table of edges. Members go by their row numbers in `vids`."""

    def __init__(self, edges: pl.DataFrame, vids: pl.DataFrame) -> None:
        ends = [places_in(vids, edges.select(vid=end)).alias(end) for end in ENDS]
        self._edges, self._index = edges.with_columns(ends).rechunk(), Index(pl.concat(ends).cast(pl.UInt64))

    def of(self, member: int | None) -> Iterator[tuple[int, list[Any]]]:
        """Yield the other end of each of a member's edges, with the edge's other columns."""
        for place in [] if member is None else sorted((self._index[member] % max(self._edges.height, 1)).tolist()):
            src, dst, *rest = self._edges.row(place)
            yield src + dst - member, rest


class KnownMembers:
    """Finds members by key, by PID, by their edges and by blocking. A written member hides the stored one."""

    def __init__(self, ledger: Ledger) -> None:
        members, config = ledger.table(schema.MEMBERS), ledger.config()
        self.traits = {row[0]: Traits(*row[2:]) for row in traits_of(config).rows()}
        self.scorers = {name: scorer for name in config.matched if (scorer := scorer_for(ledger, name))}
        rows = pl.repeat(None, members.height, dtype=pl.UInt32, eager=True)
        self._member_rows: dict[str, Any] = {}  # for each row of features, that of its member
        for name, scorer in self.scorers.items():
            _ = scorer.indexes, scorer.overly_common_values
            rows = rows.fill_null(places_in(scorer.batch.features.select("vid"), members.select("vid")))
            self._member_rows[name] = places_in(members.select("vid"), scorer.batch.features.select("vid")).to_numpy()
        self._members = members.select("source", "id", "pid", "household_pid", "pruned", row=rows).rechunk()
        self._by_key = Index(_numbers(members["digest"]))
        self._by_pid = Index(_numbers(members["pid"].cast(pl.Binary)))
        dispensability = (pl.col("limit") == 0).cast(pl.UInt8) + (pl.col("kind") != "record")
        self._dispensability = members.select(dispensability).to_series().to_numpy()

        homes, vids = members.filter(level="household")["vid"], members.select("vid")
        links = ledger.table(schema.LINKS).filter(~among("src", homes), ~among("dst", homes))
        self._links = EdgeIndex(links.select(*ENDS, *LINK_SUPPORT), vids)
        pairs = Graph(members, pl.DataFrame(schema=LINKS), ledger.table(schema.MATCHES), ledger.table(schema.RULES))
        self._pairs = EdgeIndex(evidence_among(pairs, members, homes, config.cut), vids)
        self._cut = config.cut

        self._written_links: Links = {}  # what writes have added to the stored links, or taken from them
        self._written_matches: dict[Key, list[Key]] = {}
        self._written: dict[Key, Member | None] = {}  # None: deleted
        self._written_by_pid: dict[str | None, dict[Key, None]] = {}
        self._written_records: dict[str, list[Key]] = {name: [] for name in self.scorers}
        self._written_blocks: dict[tuple[str, Block], list[int]] = {}  # as -1 - their place in that list

    def member(self, key: Key) -> Member | None:
        if key in self._written:
            return self._written[key]
        return None if (row := self._row_of(key)) is None else self._stored(row)

    def member_or_new(self, key: Key) -> Member:
        return self.member(key) or Member(key, self.traits[key[0]])

    def entity(self, pid: str) -> list[Member]:
        """Return an entity's members: all that were written, and up to MAX_MEMBERS of the last run's."""
        rows = self._by_pid[_number(pid.encode())]
        if len(rows) > MAX_MEMBERS:
            rows = rows[self._dispensability[rows].argsort(kind="stable")[:MAX_MEMBERS]]
        stored = (member for member in map(self._stored, rows) if member.key not in self._written)
        written = (self._written[key] for key in self._written_by_pid.get(pid, ()))
        return [member for member in (*stored, *written) if member and member.pid == pid]

    def edges(self, member: Member, pending: Links, record: Member | None) -> list[Edge]:
        """Return a member's evidence, with the `pending` links of a row that is not yet written, and its `record`.

        Matches and must-links count only within an entity: the last run has refused the others.
        """
        edges = []
        for key, support in self._links_of(member.key, pending).items():
            other = record if record and key == record.key else self.member_or_new(key)
            edges.append(Edge(member, other, link_tier(member.traits, other.traits), support))
        pairs = [(self._key(row), tier, weight) for row, (tier, weight) in self._pairs.of(self._row_of(member.key))]
        pairs += [(key, tiers.SCORED, 0) for key in self._written_matches.get(member.key, ())]
        for key, tier, weight in pairs:
            if (end := self.member(key)) and (tier < 0 or end.pid == member.pid):
                edges.append(Edge(member, end, tier, weight))
        return edges

    def scored_against(self, record: Member) -> list[Edge]:
        """Return the last run's scores that make strangers of a record and another, if neither is written since."""
        pairs = self._pairs.of(None if record.key in self._written else self._row_of(record.key))
        limit = tiers.placeholder_cut(self._cut) - self._cut  # as a weight
        edges = (
            Edge(record, self._stored(row), tier, weight)
            for row, (tier, weight) in pairs
            if tier == tiers.AGAINST and weight < limit
        )
        return [edge for edge in edges if edge.b.key not in self._written]

    def link_changes(self, record: Key | None, identifiers: list[Key], time: int | None) -> Links:
        """Return what a row adds to the links. A record that is replaced or deleted also takes back its old row's."""
        changes: Links = {}
        rows = [(identifiers, Support(1, time, time))]
        if record:
            rows = [([record, *self._links_of(record, {})], Support(-1)), ([record, *identifiers], Support(1))]
        for keys, support in rows:
            for a, b in permutations(keys, 2):
                _add_link(changes, a, b, support)
        return changes

    def _links_of(self, key: Key, pending: Links) -> dict[Key, Support]:
        """Return a member's links by their other end: the stored ones, with the written and `pending` changes."""
        links = {key: {self._key(row): Support(*rest) for row, rest in self._links.of(self._row_of(key))}}
        for other, support in (*self._written_links.get(key, {}).items(), *pending.get(key, {}).items()):
            _add_link(links, key, other, support)
        return {other: support for other, support in links[key].items() if support.times > 0}

    def features(self, record: Member) -> Features:
        if isinstance(record.features, int):
            return self.scorers[record.traits.type].batch.features.row(record.features, named=True)
        return record.features or {}

    def scores(self, record: Member, others: list[Member]) -> list[int]:
        """Return the score that a run would give a record with each of the others, or else NO_EVIDENCE."""
        if not others:
            return []
        scorer = self.scorers[record.traits.type]
        return list(
            scorer.weigh(self.features(record), [*map(self.features, others)]).evidence(scorer.batch.cut).tolist()
        )

    def opposed(self, record: Member, others: list[Member]) -> list[Member]:
        """Return those of some records that a run would not let a weak identifier join with this one."""
        others = [other for other in others if other.features is not None and record.can_match(other)]
        if not others or record.features is None:
            return []
        scorer = self.scorers[record.traits.type]
        weighed = scorer.weigh(self.features(record), [*map(self.features, others)])
        scores = against_weak_link(scorer.batch.model, weighed, self._cut)
        return [other for other, score in zip(others, scores, strict=True) if score != NO_EVIDENCE]

    def candidates(self, record: Member) -> list[Member]:
        """Return the records that a run would compare this one with."""
        type_name, row = record.traits.type, self.features(record)
        if not row:
            return []
        scorer, written = self.scorers[type_name], self._written_records[type_name]
        stored = scorer.batch.features.height
        if stored + len(written) < ALL_PAIRS_BELOW:
            numbers = set(range(-len(written), stored))
        else:
            numbers = worth_comparing((block, self._records_in(type_name, block)) for block in scorer.blocks(row))
            numbers.update(self._written_blocks.get((type_name, _copy_of(row)), ())[:1])
        found: dict[Key, Member | None] = {}
        for number in numbers:
            member = self._stored(self._member_rows[type_name][number]) if number >= 0 else None
            key = member.key if member else written[-1 - number]
            found[key] = self._written.get(key, member)
        return [member for member in found.values() if member]

    def _records_in(self, type_name: str, block: Block) -> list[int]:
        """Return a block's stored and written records: enough of them to tell whether it is over the cap."""
        stored = self.scorers[type_name].rows_in(block)[:MAX_BLOCK].tolist()
        return [*stored, *self._written_blocks.get((type_name, block), ())[:MAX_BLOCK]]

    def put(self, member: Member, fellows: list[Member]) -> None:
        """Add or replace a member. A record with features is taken to match the first such among its `fellows`."""
        type_name = member.traits.type
        self._written[member.key] = member
        self._written_by_pid.setdefault(member.pid, {})[member.key] = None
        if isinstance(member.features, dict):
            written = self._written_records[type_name]
            written.append(member.key)
            for other in [one.key for one in fellows if one.features is not None and one.key != member.key][:1]:
                self._written_matches.setdefault(member.key, []).append(other)
                self._written_matches.setdefault(other, []).append(member.key)
            for block in [*self.scorers[type_name].blocks(member.features), _copy_of(member.features)]:
                self._written_blocks.setdefault((type_name, block), []).append(-len(written))

    def delete(self, key: Key) -> None:
        self._written[key] = None

    def add_links(self, changes: Links) -> None:
        for a, others in changes.items():
            for b, support in others.items():
                _add_link(self._written_links, a, b, support)

    def _row_of(self, key: Key) -> int | None:
        return next((row for row in self._by_key[_number(digest_of(key))].tolist() if self._key(row) == key), None)

    def _key(self, row: int) -> Key:
        source, value = self._members.row(row)[:2]
        return source, value

    def _stored(self, row: int) -> Member:
        source, value, *rest = self._members.row(int(row))
        return Member((source, value), self.traits[source], *rest)


def _add_link(links: Links, a: Key, b: Key, support: Support) -> None:
    others = links.setdefault(a, {})
    others[b] = others[b].plus(support) if b in others else support


def _numbers(hashes: pl.Series) -> pl.Series:
    """Return the last eight bytes of digests or PIDs, which are random, as numbers to index them by."""
    return hashes.bin.tail(8).bin.reinterpret(dtype=pl.UInt64, endianness="big")


def _number(hashed: bytes) -> int:
    return int.from_bytes(hashed[-8:])


def _copy_of(row: Features) -> Block:
    """Return a block that only identical records share, so that they meet whatever the rules and their caps."""
    return "copy", hash(tuple(row.values()))
