"""The review queue: pairs that a steward's answer would settle."""

from typing import Any, Literal

import polars as pl

from graphres.core.frames import among
from graphres.ledger import Journal, Ledger
from graphres.ledger.decisions import read_decisions, ref_of
from graphres.ledger.inbox import read_labels
from graphres.model import schema, tiers
from graphres.model.graph import ENDS, REF
from graphres.model.scores import probability_of, probability_text
from graphres.services.browse.pages import fields_by_ref
from graphres.services.explain.explain import spanning_forest
from graphres.services.explain.surroundings import Surroundings
from graphres.services.search import cards

Queue = Literal["pairs", "entities"]
MAX_DOUBTFUL_DISTANCE = 2_200  # from the cut: at a threshold of 0.5, a probability between 0.1 and 0.9
CROWDED_ABOVE = 4  # records or strong identifiers of one source, above which an entity is suspect
MAX_QUEUED = 5_000
MAX_CROWDED = 30  # entities whose weakest edge is sought


def review(ledger: Ledger, queue: Queue, limit: int) -> dict[str, Any]:
    """Return the first `limit` pairs of a queue as `items`, and how many `remain`.

    A pair leaves the queue once a steward has decided on it or labelled it.
    """
    find_pairs = _doubtful_pairs if queue == "pairs" else _pairs_in_suspect_entities
    pairs = ledger.memo(f"review of {queue}", lambda: _with_refs_and_pids(ledger, find_pairs(ledger)))
    with Journal(ledger.path) as journal:
        settled = {
            frozenset(map(ref_of, one.members)) for one in read_decisions(journal, ledger.manifest) if not one.undone
        }
        settled |= {
            frozenset((f"{a}:{b}", f"{c}:{d}")) for *_, a, b, c, d in read_labels(journal, ledger.manifest).rows()
        }
    is_open = [frozenset(ends) not in settled for ends in pairs.select("left", "right").rows()]
    pairs = pairs.filter(pl.Series(is_open, dtype=pl.Boolean))
    first = pairs.head(limit)
    fields = fields_by_ref(ledger, pl.concat([first["src"], first["dst"]]))
    # An identifier has no fields, so it shows its entity's.
    pids = [*first["left_pid"].drop_nulls(), *first["right_pid"].drop_nulls()]
    golden = {card["pid"]: card["fields"] for card in cards(ledger, pids)}
    items = [
        row
        | {f"{side}_fields": fields.get(row[side], golden.get(row[f"{side}_pid"], {})) for side in ("left", "right")}
        for row in first.drop(ENDS).to_dicts()
    ]
    return {"remain": pairs.height, "items": items}


def _doubtful_pairs(ledger: Ledger) -> pl.DataFrame:
    """Return (src, dst, why) for the pairs scored near the threshold, then for those that a constraint kept apart."""
    distance = (pl.col("score") - ledger.config().cut).abs()
    near = ledger.scan(schema.MATCHES).filter(distance < MAX_DOUBTFUL_DISTANCE).sort(distance, *ENDS)
    scored = near.head(MAX_QUEUED).collect()
    chances = pl.Series([probability_text(probability_of(score)) for score in scored["score"]], dtype=pl.String)
    refused = ledger.scan(schema.REFUSALS).filter(pl.col("reason") != "cannot-link", level="entity").sort(ENDS)
    pairs = [
        scored.select(*ENDS, why="The probability that they are one is " + chances).lazy(),
        refused.select(*ENDS, why="Evidence for them was refused: " + pl.col("reason")),
    ]
    return pl.concat(pairs).head(MAX_QUEUED).collect()


def _pairs_in_suspect_entities(ledger: Ledger) -> pl.DataFrame:
    """Return (src, dst, why) for one pair from each entity that may be a false merge.

    It is two of the entity's records that score against each other or, in a crowded entity, the weakest edge.
    """
    members = ledger.table(schema.MEMBERS)
    against = ledger.table(schema.MATCHES).filter(pl.col("score") < ledger.config().cut)
    against = against.join(members.select("leader", src="vid"), on="src")
    against = against.join(members.select("leader", dst="vid"), on=["dst", "leader"])
    against = against.sort("score", *ENDS).unique("leader", keep="first", maintain_order=True).head(MAX_QUEUED)
    frames = [against.select(*ENDS, why=pl.lit("These two are in one entity, but score against each other"))]
    counts = members.filter(pl.col("role") != "weak").group_by("leader", "source").len().drop_nulls()
    crowded = counts.filter(pl.col("len") > CROWDED_ABOVE, ~among("leader", against["leader"]))
    crowded = crowded.sort("len", "leader", descending=True)
    for leader, source, count in crowded.unique("leader", keep="first", maintain_order=True).head(MAX_CROWDED).rows():
        group = members.filter(leader=leader)
        edges = spanning_forest(Surroundings(ledger, group).evidence_within())
        not_weak = group.filter(pl.col("role") != "weak")["vid"]
        ends = pl.concat([edges["src"], edges["dst"]])
        leaves = ends.filter(ends.is_unique() & ~ends.is_in(not_weak.implode()))  # a lone cookie holds nothing together
        weakest = edges.filter(pl.col("tier") > tiers.MUST, ~among("src", leaves), ~among("dst", leaves)).tail(1)
        frames.append(weakest.select(*ENDS, why=pl.lit(f"The weakest link in an entity with {count:,} of {source}")))
    return pl.concat(frames)


def _with_refs_and_pids(ledger: Ledger, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct pairs, with each end's REF (`left`, `right`) and PID (`left_pid`, `right_pid`)."""
    members = ledger.table(schema.MEMBERS).filter(among("vid", pl.concat([pairs["src"], pairs["dst"]])))
    for end, side in zip(ENDS, ("left", "right"), strict=True):
        ends = members.select(pl.col("vid").alias(end), REF.alias(side), pl.col("pid").alias(f"{side}_pid"))
        pairs = pairs.join(ends, on=end, maintain_order="left")
    return pairs.unique(ENDS, keep="first", maintain_order=True)
