"""An entity's members and their neighbours, as vertices and edges to draw or export."""

import re
from typing import Any

import polars as pl

from graphres.core.frames import among
from graphres.ledger import Ledger
from graphres.model import tiers
from graphres.model.graph import ENDS
from graphres.services.explain.explain import members_of
from graphres.services.explain.surroundings import Surroundings
from graphres.services.lookup import Location, locate

_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def neighbourhood(ledger: Ledger, ref: str, limit: int | None = None) -> dict[str, Any]:
    """Return the graph around the entity that a REF names. See `neighbourhood_of`."""
    found = locate(ledger, ref)
    return neighbourhood_of(ledger, found, members_of(ledger, found), limit)


def neighbourhood_of(ledger: Ledger, found: Location, members: pl.DataFrame, limit: int | None) -> dict[str, Any]:
    """Return the `vertices` and `edges` of these members and their neighbours, and how many `more` were left out.

    An edge that is evidence for a match has the reason in `cut` if an end is pruned or its ends are in different
    entities. With over `limit` members, only the member that was looked up is included. Neighbours stop at `limit`, and
    edges at ten times that.
    """
    limit, size = limit or 2**31, members.height
    if size > limit:
        members = members.filter(vid=found.member["vid"]) if found.member else members.clear()
    around = Surroundings(ledger, members)
    graph = around.graph
    vertices = graph.members.with_columns(inside=among("vid", members["vid"])).sort(~pl.col("inside"), "role", "ref")
    shown = vertices.head(members.height + limit)
    links = graph.links.select(*ENDS, tier=pl.lit(0), is_for=True)
    matches = graph.matches.select(*ENDS, tier=pl.lit(tiers.SCORED), is_for=pl.col("score") >= ledger.config().cut)
    rules = graph.rules.select(*ENDS, tier=pl.lit(tiers.MUST), is_for="same")
    edges = pl.concat([links, matches, rules]).filter(among("src", shown["vid"]), among("dst", shown["vid"]))
    edges = edges.sort("is_for", *ENDS).head(10 * limit)
    edges = edges.join(around.refusals, on=ENDS, how="left", maintain_order="left")
    by_ref = {row["ref"]: row for row in shown.to_dicts()}
    described = []
    for edge, is_for, refusal in zip(around.describe_edges(edges), edges["is_for"], edges["reason"], strict=True):
        ends = by_ref[edge["left"]], by_ref[edge["right"]]
        is_apart = ends[0]["pid"] != ends[1]["pid"] and all(end["level"] == "entity" for end in ends)
        pruning = next((f"{end['ref']} is pruned ({end['reason']})" for end in ends if end["pruned"]), None)
        cut = (refusal or pruning) if is_for and (is_apart or pruning) else None
        described.append(edge | {"against": not is_for, "cut": cut})
    columns = ["ref", "kind", "source", "id", "level", "pid", "household_pid", "inside"]
    return {
        "vertices": shown.select(*columns, pruned="reason").to_dicts(),
        "edges": described,
        "more": size - members.height + vertices.height - shown.height,
    }


def as_networkx(found: dict[str, Any]) -> Any:
    """Return a neighbourhood as a MultiGraph whose nodes are REFs.

    Null attributes are left out, as GraphML has no null.
    """
    import networkx

    def attributes(row: dict[str, Any], *excluded: str) -> dict[str, Any]:
        return {key: value for key, value in row.items() if value is not None and key not in excluded}

    graph = networkx.MultiGraph()
    graph.add_nodes_from((row["ref"], attributes(row, "ref", "id") | {"label": row["id"]}) for row in found["vertices"])
    for number, edge in enumerate(found["edges"]):
        graph.add_edge(edge["left"], edge["right"], number, **attributes(edge, "left", "right"))
    return graph


def as_graphml(found: dict[str, Any]) -> str:
    """Return a neighbourhood as a GraphML document. A character that XML forbids becomes U+FFFD."""
    import networkx

    text = "\n".join(networkx.generate_graphml(as_networkx(found), named_key_ids=True))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_FORBIDDEN_IN_XML.sub("&#65533;", text)}\n'
