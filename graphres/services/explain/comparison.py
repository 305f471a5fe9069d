"""The model's comparison of two records, ending in the score that the last run used for them."""

from typing import Any

import polars as pl

from graphres.config import MatchesSource
from graphres.ledger import Journal, Ledger
from graphres.ledger.inbox import read_labels
from graphres.model import schema
from graphres.model.graph import REF
from graphres.model.scores import probability_of
from graphres.services.explain.weights import best_comparison
from graphres.sources.graph import located
from graphres.sources.pairs import pairs_of_members
from graphres.sources.rows import Remarks


def comparison_of(ledger: Ledger, left: pl.DataFrame, right: pl.DataFrame) -> dict[str, Any] | None:
    """Return what `best_comparison` does, with the `score` and `probability` of the pair's edge if it has one.

    If a label or a `matches` source gave that score, `overruled_by` says so, and a last row of `fields` holds the
    difference from the model's. So it does if the pair lost to a rival. The weights then still add up to the score.
    """
    comparison = best_comparison(ledger, left, right)
    if comparison is None:
        return None
    ends = pl.concat([left, right]).filter(REF.is_in([comparison["left"], comparison["right"]])).unique("vid")
    edge = ledger.find(schema.MATCHES, "src", [ends["vid"].min()]).filter(dst=ends["vid"].max())
    score, author = round(1000 * comparison["score"]), None
    if edge.height:
        score, author = edge["score"][0], _overruled_by(ledger, ends)
        difference = round(score / 1000 - comparison["score"], 3)
        comparison |= {"score": score / 1000, "against": score < ledger.config().cut, "compared": True}
        if author or difference:
            field, level = ("overruled", f"by {author}") if author else ("rivals", "a better match in that source")
            row = {"field": field, "left": None, "right": None, "level": level, "weight": difference}
            comparison["fields"].append(row)
    return comparison | {"probability": probability_of(score), "overruled_by": author}


def _overruled_by(ledger: Ledger, ends: pl.DataFrame) -> str | None:
    """Return what scored two records in the model's place: "a label", "source NAME" or None."""
    with Journal(ledger.path) as journal:
        labels = read_labels(journal, ledger.manifest, ledger.manifest.records_upto)
    if located(labels, ends)["same"].count():
        return "a label"
    given, ids = dict[int, str](), ends["id"].implode()
    for name, source in ledger.config().of_kind(MatchesSource).items():
        rows = ledger.scan(schema.pairs(name)).filter(pl.col("left").is_in(ids), pl.col("right").is_in(ids)).collect()
        given |= dict.fromkeys(pairs_of_members(name, source, rows, ends, Remarks())["score"], name)
    return f"source {given[max(given)]}" if given else None
