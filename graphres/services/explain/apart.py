"""Explains why two entities are not one."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from graphres.core.frames import among, both_ways
from graphres.ledger.decisions import Merges
from graphres.model.graph import ENDS
from graphres.services.explain.surroundings import Surroundings

MAX_OF_A_KIND = 5

Reason = dict[str, Any]


def reasons_apart(
    around: Surroundings, left: pl.DataFrame, right: pl.DataFrame, comparison: Reason | None
) -> list[Reason]:
    """Return the reasons why two groups of members are apart, the strongest first.

    Each has a `text` and a `kind`: split, rule, limit, types, pruned, scored against, too little alike, indirect or
    never compared. Remarks of the kinds household and waiting may follow.
    """
    between = among("src", left["vid"]) & among("dst", right["vid"])
    rules, matches, refusals = (
        both_ways(edges).filter(between) for edges in (around.graph.rules, around.graph.matches, around.refusals)
    )
    reasons = []
    for edge in rules.filter(same=False).head(MAX_OF_A_KIND).to_dicts():
        words = around.describe_edge("rule", edge)
        reasons.append(words | _reason(around, "split" if "decision" in words else "rule", edge, words["text"]))
    for edge in refusals.sort(ENDS).unique("reason", maintain_order=True).to_dicts():
        if edge["reason"] == "different entity types":
            reasons.append(_reason(around, "types", edge, "their entities are of different types"))
        elif edge["reason"] not in ("cannot-link", "scored against"):
            reasons.append(_reason(around, "limit", edge, f"joining them would break a limit: {edge['reason']}"))
    reasons += _prunings(around, left, right)
    for edge in (
        matches.filter(pl.col("score") < around.ledger.config().cut).sort("score").head(MAX_OF_A_KIND).to_dicts()
    ):
        words = around.describe_edge("match", edge)
        reasons.append(words | _reason(around, "scored against", edge, words["text"]))
    if not reasons and refusals.height:
        text = (
            "their evidence was outweighed: over all the two entities' records, the mean score is below the threshold"
        )
        reasons.append(_reason(around, "scored against", refusals.row(0, named=True), text))
    if not reasons:
        reasons += _lack_of_evidence(around, left, right, comparison)
    return [*reasons, *_other_remarks(around, left, right)]


def _reason(around: Surroundings, kind: str, edge: dict[str, Any], text: str) -> Reason:
    left, right = around.refs[edge["src"]], around.refs[edge["dst"]]
    return {"kind": kind, "left": left, "right": right, "text": f"{left} and {right}: {text}"}


def _prunings(around: Surroundings, left: pl.DataFrame, right: pl.DataFrame) -> Iterator[Reason]:
    """Yield a reason for each pruned identifier that both sides were seen with, or that is one of the sides."""
    is_shared = among("vid", around.neighbours(left)) & among("vid", around.neighbours(right))
    is_named = among("vid", around.members["vid"]) & pl.col("pid").is_null()
    pruned = around.graph.members.filter(is_shared | is_named, level="entity").drop_nulls("pruned").sort("ref")
    for ref, reason, vid in pruned.select("ref", "reason", "vid").head(MAX_OF_A_KIND).rows():
        what = ref if vid in around.members["vid"] else f"both were seen with {ref}, but it"
        yield {"kind": "pruned", "ref": ref, "text": f"{what} was pruned ({reason})"}


def _lack_of_evidence(
    around: Surroundings, left: pl.DataFrame, right: pl.DataFrame, comparison: Reason | None
) -> Iterator[Reason]:
    """Yield why nothing joined the two sides, where no rule, limit, pruning or score kept them apart."""
    if set(left["component"]) & set(right["component"]) - {None}:
        cuts = around.refusals.sort(ENDS).unique("reason", maintain_order=True).to_dicts()
        cause = "; ".join(f"{around.refs[cut['src']]} from {around.refs[cut['dst']]} ({cut['reason']})" for cut in cuts)
        text = f"only a chain through other entities connects them, and it was cut: {cause or 'at a pruned identifier'}"
        yield {"kind": "indirect", "text": text}
    types = [set(side["type"]) - {""} for side in (left, right)]
    separate = around.ledger.config().duplicate_free & set(left["source"]) & set(right["source"])
    if all(types) and not types[0] & types[1]:
        text = f"one is a {min(types[0])} and the other a {min(types[1])}, which are never one entity"
        yield {"kind": "types", "text": text}
    elif separate:
        yield {"kind": "limit", "text": f"each has a record of {min(separate)}, which is duplicate-free"}
    elif comparison and comparison["compared"]:
        both, score = f"{comparison['left']} and {comparison['right']}", f"(log-odds {comparison['score']:.1f})"
        if comparison["against"]:
            yield {"kind": "scored against", "text": f"{both} were compared, and scored against {score}"}
        else:
            yield {"kind": "too little alike", "text": f"{both} were compared, and have too little in common {score}"}
    elif comparison:
        text = "never compared: they share no identifier, and no blocking rule brought their records together"
        yield {"kind": "never compared", "text": f"{text}. They would score {comparison['score']:.1f} log-odds"}
    else:
        yield {"kind": "never compared", "text": "never compared: no row, identifier or scored pair connects them"}


def _other_remarks(around: Surroundings, left: pl.DataFrame, right: pl.DataFrame) -> Iterator[Reason]:
    """Yield a remark if the two sides share a household, or if a steward has merged them since the last run."""
    if homes := set(left["household_pid"]) & set(right["household_pid"]) - {None}:
        text = f"they are in one household, {min(homes)}, which never makes two people one"
        yield {"kind": "household", "text": text}
    mine, theirs = (set(side.select("source", "id").rows()) for side in (left, right))
    merges = Merges([decision for decision in around.decisions.values() if not decision.undone])
    if any(merges.around(key) & theirs for key in mine):
        yield {"kind": "waiting", "text": "a steward has merged them, which the next run will do"}
