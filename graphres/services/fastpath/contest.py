"""Works out who gets an identifier that a FastPath write makes contested, such as a cookie seen with a second user.

It clusters the members near the row in memory, as the `cluster` step would, which takes too long to start for one
row. Only the places of identifiers are taken from the result: records and limited identifiers keep their PIDs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from heapq import heappop, heappush

from graphres.core.scalar import SingleValue
from graphres.model import tiers
from graphres.model.journal import Key
from graphres.services.fastpath.known import Edge, Member, Traits

MAX_CLUSTERED = 100  # members: the nearest, and weak identifiers last


@dataclass(eq=False)
class Cluster:
    head: Member
    members: list[Member]
    bound: int  # as in `steps.cluster`: 2 under a hard constraint, 1 with only a score against, else 0
    held: Counter[Traits]  # its anchors


def anchors_among(members: Iterable[Member]) -> Counter[Traits]:
    """Count the records and limited identifiers of each source."""
    return Counter(member.traits for member in members if member.is_anchor)


def can_merge(mine: Counter[Traits], theirs: Counter[Traits]) -> bool:
    """Test whether two groups with these anchors can be one, under the limits and with one entity type."""
    return not any(
        (a is b and 0 < a.limit < mine[a] + theirs[b]) or (a.type and b.type and a.type != b.type)
        for a in mine
        for b in theirs
    )


class Contest:
    """The clusters around `seeds`. `edges_of` gives a member's evidence; `pruned`, the seeds that link nothing.

    `opposed` gives the scores against, and the cannot-links, between a record and some others.
    """

    def __init__(
        self,
        seeds: list[Member],
        edges_of: Callable[[Member], list[Edge]],
        pruned: Mapping[Key, str],
        opposed: Callable[[Member, list[Member]], list[Edge]],
    ):
        self.pruned = dict(pruned)
        self._members, edges = _explore(seeds, edges_of, pruned)
        self._on_border = {edge.a.key for edge in edges if edge.b.key not in self._members and edge.b.is_firm}
        edges = [edge for edge in edges if edge.b.key in self._members]
        edges += _edges_against(list(self._members.values()), edges, opposed)
        self.clusters = _cluster([member for key, member in self._members.items() if key not in pruned], edges)
        held = {member.key for edge in edges if edge.tier == tiers.MUST for member in (edge.a, edge.b)}
        disowned = {
            one.key: "shared"
            for edge in edges
            if edge.tier > 0 and self.clusters[edge.a.key] is not self.clusters[edge.b.key]
            for one, other in ((edge.a, edge.b), (edge.b, edge.a))
            if one.key not in held and tiers.goes_to_nobody(one.traits.end, other.traits.end).value
        }
        if disowned:
            self.pruned |= disowned
            left = [member for key, member in self._members.items() if key not in self.pruned]
            self.clusters = _cluster(left, [edge for edge in edges if not disowned.keys() & {edge.a.key, edge.b.key}])

    def moves(self, row_pid: str | None) -> dict[Key, tuple[str | None, Member]]:
        """Return each identifier that changes hands, with the PID that it leaves and the member that it becomes.

        The row's new members have `row_pid`. An entity lies where its limited members do, or else its records. An
        identifier stays if its entity lies in its cluster, or if none does.
        """
        members = dict(self._members)
        members |= {key: replace(one, pid=row_pid) for key, one in members.items() if not (one.pid or one.pruned)}
        anchors = [one for one in members.values() if one.pid and one.is_anchor and one.key in self.clusters]
        limited = {one.pid for one in anchors if one.traits.limit}
        entities: dict[Cluster, list[str | None]] = {}
        for one in sorted(anchors, key=lambda one: (one.pid != row_pid, not one.traits.limit, one.key)):
            if one.traits.limit or one.pid not in limited:
                entities.setdefault(self.clusters[one.key], []).append(one.pid)
        moves = {}
        for key, one in members.items():
            if one.is_anchor or key in self._on_border:
                continue
            if key in self.pruned:
                pids: list[str | None] = [None]
            else:
                fellows = (members[fellow.key].pid for fellow in self.clusters[key].members)
                pids = entities.get(self.clusters[key]) or [one.pid or next(filter(None, fellows), None)]
            if one.pid not in pids:
                moves[key] = one.pid, replace(one, pid=pids[0], pruned=self.pruned.get(key))
        return moves


def _explore(
    seeds: list[Member], edges_of: Callable[[Member], list[Edge]], pruned: Mapping[Key, str]
) -> tuple[dict[Key, Member], list[Edge]]:
    """Return the members that evidence connects with the seeds, up to MAX_CLUSTERED, and their edges."""
    members: dict[Key, Member] = {}
    edges: list[Edge] = []
    queue = [(0, place, seed) for place, seed in enumerate(seeds)]
    seen = {seed.key for seed in seeds}
    while queue and len(members) < MAX_CLUSTERED:
        member = heappop(queue)[2]
        members[member.key] = member
        for edge in edges_of(member):
            other = edge.b
            if other.key not in seen and other.pruned in (None, "shared"):
                seen.add(other.key)
                heappush(queue, (2 - other.is_firm, len(seen), other))
            if other.key in seen and member.key not in pruned and other.key not in pruned:
                edges.append(edge)
    return members, edges


def _edges_against(
    members: list[Member], edges: list[Edge], opposed: Callable[[Member, list[Member]], list[Edge]]
) -> list[Edge]:
    """Return the edges against that a run would add between records of different entities, which have none yet."""
    records, known = [one for one in members if one.features is not None], {(edge.a.key, edge.b.key) for edge in edges}
    found = []
    for place, one in enumerate(records):
        others = [other for other in records[:place] if other.pid != one.pid and (one.key, other.key) not in known]
        found += opposed(one, others)
    return found


def firmly_linked(seeds: list[Member], edges_of: Callable[[Member], list[Edge]]) -> list[Member]:
    """Return the members that the seeds reach without any weak identifier, up to MAX_CLUSTERED."""

    def firm_edges(member: Member) -> list[Edge]:
        return [edge for edge in edges_of(member) if 0 < edge.tier < tiers.WEAK]

    return list(_explore(seeds, firm_edges, {})[0].values())


def _cluster(members: list[Member], edges: list[Edge]) -> dict[Key, Cluster]:
    """Return each member's cluster. The rounds, and their ties, are those of the queries cluster/choose and merge.

    Its few members need too few rounds for merits to count in coarser steps.
    """
    against = [edge for edge in edges if edge.tier < 0]
    is_mixed = len({member.traits.type for member in members} - {""}) > 1
    clusters = {
        one.key: Cluster(one, [one], 2 * bool(one.traits.limit or (is_mixed and one.traits.type)), anchors_among([one]))
        for one in members
    }
    for edge in against:
        for cluster in (clusters[edge.a.key], clusters[edge.b.key]):
            cluster.bound = max(cluster.bound, 2 if edge.tier == tiers.CANNOT else 1)
    for tier in sorted({edge.tier for edge in edges if edge.tier > 0}):
        ties = [(edge.a.key, edge.b.key, _weight(edge)) for edge in edges if edge.tier == tier]
        barriers = [edge for edge in against if edge.tier == tiers.CANNOT or tier >= tiers.WEAK]
        while choices := _choices(clusters, ties, barriers, tier):
            joining = [(x, y) for x, y in choices.items() if _joins(x, y, tier, is_mutual=choices[y] is x)]
            for x, y in joining:
                into = clusters[y.head.key]
                into.members += x.members
                into.bound, into.held = max(into.bound, x.bound), into.held + x.held
                clusters.update((member.key, into) for member in x.members)
    return clusters


def _joins(mine: Cluster, chosen: Cluster, tier: int, *, is_mutual: bool) -> bool:
    """Test whether a cluster joins its choice: the freer of two that chose each other, or a free one."""
    if is_mutual:
        return (mine.bound, chosen.head.vid) < (chosen.bound, mine.head.vid)
    return mine.bound < (2 if tier < tiers.WEAK else 1)


def _choices(
    clusters: dict[Key, Cluster], ties: list[tuple[Key, Key, int]], barriers: list[Edge], tier: int
) -> dict[Cluster, Cluster]:
    """Return the neighbour that each cluster picks: the heaviest that the constraints allow."""
    barred = [{clusters[edge.a.key], clusters[edge.b.key]} for edge in barriers]
    ranked = []
    for a, b, weight in ties:
        x, y = clusters[a], clusters[b]
        if x is not y and {x, y} not in barred and (tier == tiers.MUST or can_merge(x.held, y.held)):
            rank = weight, (x.head.vid + y.head.vid) % tiers.TIE_MODULUS
            ranked += [((rank, -y.head.vid), x, y), ((rank, -x.head.vid), y, x)]
    return {x: y for _, x, y in sorted(ranked, key=lambda offer: offer[0])}


def _weight(edge: Edge) -> int:
    """Return an edge's weight within its tier, as a run would give it."""
    if isinstance(edge.weight, int):
        return edge.weight
    src, dst = sorted((edge.a, edge.b), key=lambda member: member.vid)
    return int(tiers.link_priority(src.traits.end, dst.traits.end, *map(SingleValue, edge.weight)).value)
