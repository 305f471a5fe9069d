"""Chooses the entity that one row joins, by the order of evidence in `model.tiers` and `cluster`'s constraints."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

import polars as pl

from graphres.config import Config
from graphres.matching.candidates import Scorer
from graphres.matching.rules import apply_rules
from graphres.matching.weigh import NO_EVIDENCE
from graphres.model import tiers
from graphres.model.graph import ENDS
from graphres.model.journal import Key
from graphres.services.fastpath.contest import Contest, anchors_among, can_merge, firmly_linked
from graphres.services.fastpath.known import RECORD, Edge, KnownMembers, Links, Member, link_tier

MAX_COMPARED = 50  # records of one entity
MAX_VOTERS = 10  # of an identifier's records written since the last run, that are scored to test it for a placeholder


@dataclass(frozen=True, order=True)
class Offer:
    """An entity that the row may join. The best offer sorts first."""

    tier: int
    shortfall: float  # how far the row's scores with the entity's records are below the cut, on average
    pid: str
    by: str
    household_pid: str | None
    score: float  # the mean of those scores


@dataclass
class Choice:
    """The `offers` for one row; and its `contest`, if the row may move an identifier to another entity or prune it."""

    config: Config
    known: KnownMembers
    record: Member | None  # with no PID; a sighting has none
    identifiers: list[Member]  # of people; a new one has no PID
    links: Links  # what the row changes

    offers: list[Offer] = field(init=False)
    contest: Contest | None = None
    _scores: dict[Key, int] = field(default_factory=dict)
    _edges: list[Edge] = field(default_factory=list)  # that the model and rules give, and the last run does not have

    def __post_init__(self) -> None:
        near = self.known.candidates(self.record) if self.record else []
        self._score(near)
        matched = {member.pid for member in near if self._scores.get(member.key, NO_EVIDENCE) >= self.config.cut}
        matched |= {member.pid for member, same in self._ruled(self.record, near) if same}
        self.offers = self._offers(matched, self.identifiers)

        keys = [key for key in self.links if not (self.record and key == self.record.key)]
        seeds = [one for one in map(self.known.member_or_new, keys) if one.pruned in (None, "shared", "placeholder")]
        linked = {one.key: self.known.edges(one, self.links, self.record) for one in seeds}
        pruned = {one.key: reason for one in seeds if (reason := self._pruning(linked[one.key]))}
        neighbours = [edge.b for edges in linked.values() for edge in edges if edge.b.pruned in (None, "shared")]
        pids = {one.pid or one.pruned for one in (*seeds, *neighbours)} - {None}
        if pruned or pids - {offer.pid for offer in self.offers[:1]}:
            self.contest = Contest([*filter(None, [self.record]), *seeds], self._edges_of, pruned, self._opposed)
            self.offers = self._offers(matched, self._identifiers_beside_row(self.contest))

    def claims(self, pid: str) -> list[Key]:
        """Return the row's new identifiers, as many as the limits of this entity allow."""
        new = [one for one in self.identifiers if not one.pid and not one.pruned]
        held = Counter(member.traits for member in self.known.entity(pid)) if new else Counter()
        claims = []
        for one in new:
            held[one.traits] += 1
            if not 0 < one.traits.limit < held[one.traits]:
                claims.append(one.key)
        return claims

    def _identifiers_beside_row(self, contest: Contest) -> list[Member]:
        """Return the row's identifiers that cluster with its record, or else its firmest one, where they now belong."""
        placed = [one for one in self.identifiers if one.key in contest.clusters]
        firmest = self.record or min(placed, key=lambda one: link_tier(RECORD, one.traits), default=None)
        moved = {key: member for key, (_, member) in contest.moves(None).items()}
        together = contest.clusters[firmest.key] if firmest else None
        return [moved.get(one.key, one) for one in placed if contest.clusters[one.key] is together]

    def _edges_of(self, member: Member) -> list[Edge]:
        own = [edge for edge in self._edges if edge.a.key == member.key]
        return self.known.edges(member, self.links, self.record) + own

    def _pruning(self, edges: list[Edge]) -> str | None:
        """Return why the identifier with these edges links nothing: "degree", "placeholder" or None."""
        linked = [edge.b for edge in edges if not isinstance(edge.weight, int)]
        crowds = Counter(RECORD if one.traits.type else one.traits for one in linked)
        if any(count > (self.config.max_records if of is RECORD else of.cap) for of, count in crowds.items()):
            return "degree"
        records = [one for one in linked if one.features is not None]
        if self.record and not any(edge.tier == tiers.AGAINST for edge in self._edges):
            is_in_entity = [one.pid == offer.pid for one in records if one.pid for offer in self.offers[:1]]
            if is_in_entity and all(is_in_entity) and not edges[0].a.pruned:
                return None  # one more record that fits cannot tip the vote
        written = [one for one in records if isinstance(one.features, dict)][-MAX_VOTERS:]
        voters = [*written, *(one for one in records if isinstance(one.features, int))]
        against = [edge for one in voters for edge in self.known.scored_against(one)]
        for place, one in enumerate(written):
            others = [other for other in voters[place + 1 :] if one.can_match(other)]
            for other, score in zip(others, self.known.scores(one, others), strict=True):
                if NO_EVIDENCE < score < self.config.cut:
                    added = self._add_edge(one, other, tiers.AGAINST)
                    against += added if score < tiers.placeholder_cut(self.config.cut) else []
        opposed = {(edge.a.key, edge.b.key) for edge in against}
        pairs = [(a.key, b.key) for a, b in combinations(voters, 2) if a.traits.type == b.traits.type]
        return "placeholder" if tiers.is_placeholder(len(opposed.intersection(pairs)), len(pairs)) else None

    def _add_edge(self, a: Member, b: Member, tier: int) -> list[Edge]:
        """Note evidence between two records that the last run does not have. Return it from both ends."""
        both_ways = [Edge(a, b, tier, 0), Edge(b, a, tier, 0)]
        self._edges += both_ways
        return both_ways

    def _offers(self, matched: set[str | None], identifiers: list[Member]) -> list[Offer]:
        pids = matched | {one.pid for one in identifiers if not one.pruned}
        return sorted(offer for pid in pids if pid and (offer := self._offer(pid, identifiers)))

    def _offer(self, pid: str, identifiers: list[Member]) -> Offer | None:
        """Return the row's firmest evidence for an entity, unless it has none or a constraint forbids joining."""
        record, cut = self.record, self.config.cut
        members = [member for member in self.known.entity(pid) if not (record and member.key == record.key)]
        if not members or _breaks_a_constraint([*identifiers, *filter(None, [record])], members):
            return None
        evidence, mean, margin, is_against = [], 0.0, 0.0, False
        if record and record.features:
            compared = [member for member in members if member.features is not None][:MAX_COMPARED]
            self._score(compared)
            ruled = self._ruled(record, compared)
            for member, same in ruled:
                self._add_edge(record, member, tiers.MUST if same else tiers.CANNOT)
            if not all(same for _, same in ruled):
                return None
            scores = [(member, score) for member in compared if (score := self._scores[member.key]) != NO_EVIDENCE]
            total = sum(score for _, score in scores) - tiers.UNSCORED * (len(compared) - len(scores))
            mean, is_against = total / max(len(compared), 1), any(score < cut for _, score in scores)
            margin = (total - cut * len(scores)) / max(len(compared), 1)
            for member, score in scores if self.links else []:
                if score < cut or margin >= 0:
                    self._add_edge(record, member, tiers.AGAINST if score < cut else tiers.SCORED)
            if not ruled and self._is_only_weakly_joined_to_a_stranger(record, compared, identifiers):
                return None
            evidence += [(tiers.MUST, "a rule")] * bool(ruled)
            evidence += [(tiers.SCORED, "its fields")] * (margin >= 0 and any(score >= cut for _, score in scores))
        for one in identifiers:
            tier = link_tier(RECORD, one.traits)
            if one.pid == pid and not one.pruned and (tier < tiers.WEAK or not is_against):
                evidence.append((tier, one.key[0]))
        if not evidence:
            return None
        tier, by = min(evidence)
        home = next(filter(None, (member.household_pid for member in members)), None)
        return Offer(tier, -margin, pid, by, home, mean)

    def _is_only_weakly_joined_to_a_stranger(
        self, record: Member, entity: list[Member], identifiers: list[Member]
    ) -> bool:
        """Test whether the next run would part the row from all of an entity's records, though it has their email.

        It would if that email came to them only through a cookie or the like, and one of them is someone else.
        """
        unlike = [one for one in entity if self._scores[one.key] < self.config.cut]
        if len(unlike) < len(entity) or not self.known.opposed(record, unlike):
            return False
        seeds = [one for one in identifiers if one.is_firm and not one.pruned]
        firm = firmly_linked(seeds, lambda member: self.known.edges(member, self.links, record))
        return {one.key for one in firm}.isdisjoint(one.key for one in entity)

    def _score(self, members: list[Member]) -> None:
        members = [member for member in members if member.key not in self._scores]
        if self.record:
            self._scores |= zip((one.key for one in members), self.known.scores(self.record, members), strict=True)

    def _opposed(self, record: Member, others: list[Member]) -> list[Edge]:
        """Return the edges by which a run would keep a record apart from others that a path connects it with."""
        alike = [other for other in others if other.traits.type == record.traits.type]
        forbidden = [Edge(record, other, tiers.CANNOT, 0) for other, same in self._ruled(record, alike) if not same]
        return forbidden + [Edge(record, other, tiers.AGAINST, 0) for other in self.known.opposed(record, alike)]

    def _ruled(self, record: Member | None, members: list[Member]) -> list[tuple[Member, bool]]:
        """Return those of the `members` that a rule forces a record to match (True), or forbids it to (False)."""
        if not (self.config.rules and record and members):
            return []
        type_name = record.traits.type
        batch = self.known.scorers[type_name].batch
        rows = [self.known.features(member) for member in (record, *members)]
        features = pl.DataFrame([{**row, "vid": vid} for vid, row in enumerate(rows)], schema=batch.features.schema)
        pairs = pl.DataFrame({"src": [0] * len(members), "dst": range(1, len(rows))})
        rules = apply_rules(self.config, {type_name: Scorer(batch.model, features, set())}, pairs)
        return [(members[dst - 1], same) for _, dst, same in rules.filter(src=0).select(*ENDS, "same").rows()]


def _breaks_a_constraint(row: list[Member], entity: list[Member]) -> bool:
    """Test whether adding the row's members to an entity would mix entity types or exceed a limit."""
    keys = {member.key for member in entity}
    return not can_merge(anchors_among(one for one in row if one.key not in keys), anchors_among(entity))
