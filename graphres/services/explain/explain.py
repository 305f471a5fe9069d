"""`graphres explain`: how an entity came together, and why two members are together or apart."""

from collections import deque
from typing import Any

import polars as pl

from graphres.core.errors import GraphresError
from graphres.core.frames import among, both_ways
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.model.graph import ENDS, IS_ANCHOR
from graphres.publish import views
from graphres.services.explain.apart import reasons_apart
from graphres.services.explain.comparison import comparison_of
from graphres.services.explain.surroundings import Surroundings
from graphres.services.lookup import Location, locate

MAX_STEPS = 500  # that are listed
MAX_WEIGHED = 20  # matches on a path whose weights are given


def explain(ledger: Ledger, ref: str, other: str | None = None) -> dict[str, Any]:
    """Explain how the group of `ref` came together or, given `other`, why the two are together or apart."""
    return _explain_one(ledger, ref) if other is None else _explain_two(ledger, ref, other)


def _explain_one(ledger: Ledger, ref: str) -> dict[str, Any]:
    """Explain one group. Its `steps` are the fewest edges that hold it together, the firmest first."""
    found = locate(ledger, ref)
    members = members_of(ledger, found)
    around = Surroundings(ledger, members)
    answer = {"ref": ref, "pid": found.pid or found.household_pid, "status": found.status, "level": found.level}
    if found.level == "household":
        homes = members.filter(level="household")["vid"]
        links = both_ways(around.graph.links).filter(among("src", members["vid"]), among("dst", homes))
        links = links.join(members.select("pid", src="vid"), on="src").sort("count", "src", descending=True)
        steps = links.unique(["pid", "dst"], keep="first", maintain_order=True).with_columns(tier=0)
    else:
        steps = spanning_forest(around.evidence_within())
    is_near = among("vid", around.neighbours(members)) if found.status == "active" else among("vid", members["vid"])
    pruned = around.graph.members.filter(is_near).drop_nulls("pruned").sort("ref")
    keys = {*members.select("source", "id").rows(), *found.newcomers}
    return answer | {
        "size": members.height,
        "steps": around.describe_edges(steps.head(MAX_STEPS)),
        "more_steps": max(steps.height - MAX_STEPS, 0),
        "written": [":".join(key) for key in found.newcomers],
        "pruned": pruned.select("ref", "reason").head(MAX_STEPS).to_dicts(),
        "refused": views.refused_at(ledger, members["vid"])[:MAX_STEPS],
        "decisions": [one.shown() for one in around.decisions.values() if not one.undone and keys & {*one.members}],
    }


def _explain_two(ledger: Ledger, ref: str, other: str) -> dict[str, Any]:
    """Explain a pair: the `path` whose weakest edge is firmest if they are `together`, or else `reasons`."""
    sides = [locate(ledger, one) for one in (ref, other)]
    named, groups = [], []  # for each side: the member if the REF names one, and all that must stay with it
    for name, found in zip((ref, other), sides, strict=True):
        members = members_of(ledger, found)
        if found.status == "retired" or (found.level == "household" and not found.key):
            what = "retired" if found.status == "retired" else "a household"
            raise GraphresError(f"{name} is {what}. Name a member or an entity.")
        if members.is_empty() or (found.key and not found.member):
            raise GraphresError(
                f"{name} was placed by FastPath, and no run has weighed it yet. Ask again after the next run."
            )
        named.append(members.filter(vid=found.member["vid"]) if found.member else members)
        groups.append(named[-1] if found.level == "household" else members)
    around = Surroundings(ledger, pl.concat(groups).unique("vid"))
    is_together = sides[0].pid is not None and sides[0].pid == sides[1].pid
    answer: dict[str, Any] = {"left": ref, "right": other, "left_pid": sides[0].pid, "right_pid": sides[1].pid}
    answer |= {"together": is_together, "path": [], "reasons": [], "comparison": comparison_of(ledger, *named)}
    if not is_together:
        answer["comparison"] = answer["comparison"] or comparison_of(ledger, *groups)
        return answer | {"reasons": reasons_apart(around, groups[0], groups[1], answer["comparison"])}
    start, end = (one.sort(~IS_ANCHOR, "role", "since", "vid")["vid"][0] for one in named)
    hops = _firmest_path(around.evidence_within(), start, end)
    answer["path"] = around.describe_edges(hops)
    for hop, ends in list(zip(answer["path"], hops.select(ENDS).rows(), strict=True))[:MAX_WEIGHED]:
        if hop["kind"] == "match":
            hop["comparison"] = comparison_of(ledger, *(groups[0].filter(vid=vid) for vid in ends))
    return answer


def members_of(ledger: Ledger, found: Location) -> pl.DataFrame:
    """Return the last run's members of the group that was found, or the member alone if it is in no group."""
    if found.status != "active":
        return ledger.find(schema.MEMBERS, "vid", [found.member["vid"]] if found.member else [])
    if found.level == "household":
        return ledger.find(schema.MEMBERS, "household_pid", [found.household_pid or found.pid])
    return ledger.find(schema.MEMBERS, "pid", [found.pid])


def spanning_forest(edges: pl.DataFrame) -> pl.DataFrame:
    """Keep the edges that connect something new, taking them in the order given (Kruskal's algorithm)."""
    heads: dict[int, int] = {}

    def head(vid: int) -> int:
        while (up := heads.get(vid, vid)) != vid:
            heads[vid] = vid = heads.get(up, up)
        return vid

    joins = []
    for a, b in (map(head, ends) for ends in edges.select(ENDS).iter_rows()):
        joins.append(a != b)
        heads[a] = b
    return edges.filter(pl.Series(joins, dtype=pl.Boolean))


def _firmest_path(edges: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    """Return the shortest of the paths whose weakest edge is firmest. `edges` are sorted, the firmest first."""
    edges = edges.with_row_index("place")
    needed = _shortest_path(spanning_forest(edges), start, end)
    return _shortest_path(edges.filter(pl.col("place") <= (needed["place"].max() or 0)), start, end)


def _shortest_path(edges: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    """Return the edges of a path with the fewest hops, or none if there is no path. Ties go by `place`."""
    edges = both_ways(edges).sort("place")
    leaving: dict[int, list[tuple[int, int]]] = {}
    for row, (src, dst) in enumerate(edges.select(ENDS).iter_rows()):
        leaving.setdefault(src, []).append((dst, row))
    came_by, queue = {start: (start, -1)}, deque([start])
    while queue and end not in came_by:
        here = queue.popleft()
        for there, row in leaving.get(here, []):
            if there not in came_by:
                came_by[there] = here, row
                queue.append(there)
    rows = []
    while end != start and end in came_by:
        end, row = came_by[end]
        rows.append(row)
    return edges[rows[::-1]] if rows else edges.clear()
