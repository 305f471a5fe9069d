"""Loads the last run's edges around some members, and describes them in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from graphres.core.errors import counted
from graphres.core.frames import among, both_ways
from graphres.ledger import Ledger
from graphres.ledger.decisions import Decision
from graphres.model import schema, tiers
from graphres.model.graph import CERTAIN_SCORE, ENDS, REF, Graph, ordered_ends
from graphres.model.scores import probability_of, probability_text
from graphres.publish import views
from graphres.steps.evidence import evidence_among


@dataclass
class Surroundings:
    """Some members of the last run, with their edges, neighbours and refused merges, each loaded on first use."""

    ledger: Ledger
    members: pl.DataFrame

    @cached_property
    def graph(self) -> Graph:
        """The members' edges, and the members at either end, each with its `ref` and any `reason` for pruning it."""
        tables = schema.LINKS, schema.MATCHES, schema.RULES
        edges = [self.ledger.edges_at(table, self.members["vid"]) for table in tables]
        vids = pl.concat([self.members["vid"], *(frame[end] for frame in edges for end in ENDS)])
        members = self.ledger.find(schema.MEMBERS, "vid", vids)
        return Graph(members.with_columns(REF, reason=views.PRUNING_REASON), *edges)

    @cached_property
    def refusals(self) -> pl.DataFrame:
        return self.ledger.edges_at(schema.REFUSALS, self.members["vid"]).filter(level="entity")

    @cached_property
    def refs(self) -> dict[int, str]:
        return dict(self.graph.members.select("vid", "ref").rows())

    @cached_property
    def decisions(self) -> dict[int, Decision]:
        return {decision.number: decision for decision in self.ledger.decisions()}

    def evidence_within(self) -> pl.DataFrame:
        """Return the edges that join the members to each other, in the order in which `cluster` applies them."""
        edges = evidence_among(
            self.graph, self.members, self.members.drop_nulls("pruned")["vid"], self.ledger.config().cut
        )
        return edges.filter(pl.col("tier") > 0).sort("tier", "weight", *ENDS, descending=[False, True, False, False])

    def neighbours(self, members: pl.DataFrame) -> pl.Series:
        """Return the vids of the members that have a link with any of these."""
        return both_ways(self.graph.links.select(ENDS)).filter(among("src", members["vid"]))["dst"]

    def describe_edges(self, edges: pl.DataFrame) -> list[dict[str, Any]]:
        """Describe each (src, dst, tier) as `describe_edge` does, with the REFs of its ends as `left` and `right`."""
        ruled = pl.when(pl.col("tier").is_in([tiers.MUST, tiers.CANNOT])).then(pl.lit("rule"))
        kind = ruled.when(pl.col("tier").is_in([tiers.CERTAIN, tiers.SCORED, tiers.AGAINST])).then(pl.lit("match"))
        rows = edges.select(*ordered_ends(*ENDS), left="src", right="dst", kind=kind.otherwise(pl.lit("link")))
        for frame in self.graph.edges.values():
            rows = rows.join(frame, on=ENDS, how="left", maintain_order="left")
        return [
            self.describe_edge(row["kind"], row) | {side: self.refs[row[side]] for side in ("left", "right")}
            for row in rows.to_dicts()
        ]

    def describe_edge(self, kind: str, edge: dict[str, Any]) -> dict[str, Any]:
        """Return an edge's `kind` (link, match or rule), a `text` for people, and its count, score or decision."""
        if kind == "link":
            last, times = edge["last_seen"], counted(edge["count"], "time")
            text = f"seen together {times}, last on {last:%Y-%m-%d}" if last else "in one row of a source"
            return {"kind": kind, "text": text, "count": edge["count"]}
        if kind == "match":
            score, config, chance = edge["score"], self.ledger.config(), probability_of(edge["score"])
            doubt = "scored against" if score < 0 else f"below the threshold of {config.threshold}"
            text = f"{'a match' if score >= config.cut else doubt}, at probability {probability_text(chance)}"
            text = "a certain match" if score == CERTAIN_SCORE else text
            return {"kind": kind, "text": text, "score": score / 1000, "probability": chance}
        if decision := self.decisions.get(edge["decision"]):
            why = f": {decision.reason}" if decision.reason else ""
            signed = f"by {decision.by} on {decision.at[:10]} (decision {decision.number})"
            text = f"a steward's {decision.action}, {signed}{why}"
            return {"kind": kind, "text": text, "decision": decision.number}
        verb = "forces" if edge["same"] else "forbids"
        return {"kind": kind, "text": f"a rule of the configuration {verb} the match"}
