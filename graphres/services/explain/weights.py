"""Breaks the score of two records down by field."""

import math
from typing import Any

import numpy as np
import polars as pl

from graphres.core.frames import among
from graphres.ledger import Ledger
from graphres.matching.candidates import Scorer
from graphres.matching.compare import MISSING
from graphres.matching.conflicts import Conflict
from graphres.matching.features import with_all_columns
from graphres.matching.kinds import NAME_KINDS, PARTS_OF
from graphres.matching.rows import RowScorer
from graphres.matching.weigh import NO_EVIDENCE, Weighed
from graphres.model import schema
from graphres.model.matching import MatchField
from graphres.model.schema import stored

MAX_RECORDS = 12  # of each entity, among which the most alike pair is sought


def scorer_for(ledger: Ledger, type_name: str) -> RowScorer | None:
    """Return the scorer of single records of an entity type, or None if it has no model. It is made once a run."""

    def make() -> RowScorer | None:
        model = ledger.memo("model", ledger.model).types.get(type_name)
        features, config = ledger.table(schema.features(type_name)), ledger.config()
        if model and model.neighbours:
            features = features.sort("vid")
        return RowScorer(Scorer(model, features, config.duplicate_free, config.cut)) if model else None

    return ledger.memo(f"scorer of {type_name}", make)


def best_comparison(ledger: Ledger, left: pl.DataFrame, right: pl.DataFrame) -> dict[str, Any] | None:
    """Return the weights of the best-scoring two records, one from each frame of members, or None if there are none.

    `compared` says whether the last run compared them. `prior`, the fields' weights and `adjustment` add up to
    `score`, in log-odds. The adjustment is for relatives, namesakes and the like, for a learned classifier, and for
    the squeezing of very sure scores.
    """
    for type_name in sorted(set(left["type"]) & set(right["type"]) - {""}):
        if scorer := scorer_for(ledger, type_name):
            features = ledger.find(schema.features(type_name), "vid", [*left["vid"], *right["vid"]]).sort("vid")
            features = with_all_columns(scorer.batch.model.fields, features)
            mine, theirs = (
                features.filter(among("vid", side["vid"])).head(MAX_RECORDS).to_dicts() for side in (left, right)
            )
            if mine and theirs:
                scores = np.array([scorer.weigh(row, theirs).score for row in mine])
                a, b = np.unravel_index(scores.argmax(), scores.shape)
                return _weights(ledger, scorer, pl.concat([left, right]), mine[a], theirs[b])
    return None


def _weights(
    ledger: Ledger, scorer: RowScorer, members: pl.DataFrame, a: dict[str, Any], b: dict[str, Any]
) -> dict[str, Any]:
    """Return what `best_comparison` does, for the records with the features `a` and `b`."""
    affinity = sum(edge["affinity"] for edge in _edges_between(ledger, schema.AFFINITIES, a, b)) / 1000
    model, weighed = scorer.batch.model, scorer.weigh(a, [b], affinity)
    keys = [members.filter(vid=row["vid"]).select("source", "id").row(0) for row in (a, b)]
    records = [ledger.find(schema.records(source), "id", [value]).row(0, named=True) for source, value in keys]
    fields: list[dict[str, Any]] = []
    for at, field in enumerate(model.fields):
        level = int(weighed.compared.levels[at, 0])
        left, right = (_as_written(field, key[0], row) for key, row in zip(keys, records, strict=True))
        agreement = "missing" if level == MISSING else field.levels[level].name
        if field.kind in NAME_KINDS:  # of a whole name, show the part that was compared
            left, right = (
                text if _has_own_column(field, key[0]) else row[field.column]
                for text, key, row in zip((left, right), keys, (a, b), strict=True)
            )
        if field.kind == "row":
            left, right, agreement = None, None, f"likeness {weighed.compared.rows.likeness[0]:.2f}"
        weight = round(math.log(weighed.by_field[at, 0]), 3)
        fields.append({"field": field.name, "left": left, "right": right, "level": agreement, "weight": weight})
    if affinity:
        agreement = "neighbours in common" if affinity > 0 else "other neighbours"
        fields.append({"field": "references", "left": None, "right": None, "level": agreement, "weight": affinity})
    score, prior = int(weighed.score[0]) / 1000, round(math.log(model.odds), 3)
    if weighed.is_ruled_out[0]:
        weight = round(min(score - prior - sum(field["weight"] for field in fields), 0), 3)
        fields.append(
            {"field": "conflict", "left": None, "right": None, "level": _why_ruled_out(weighed), "weight": weight}
        )
    type_name = members.filter(vid=a["vid"])["type"][0]
    return {
        "left": ":".join(keys[0]),
        "right": ":".join(keys[1]),
        "score": score,
        "prior": prior,
        "adjustment": round(score - prior - sum(field["weight"] for field in fields), 3),
        "fields": fields,
        "against": bool(NO_EVIDENCE < weighed.evidence(scorer.batch.cut)[0] < scorer.batch.cut),
        "compared": bool(affinity) or _were_compared(ledger, scorer, type_name, a, b),
    }


def _why_ruled_out(weighed: Weighed) -> str:
    conflicts = [str(one.name).lower().replace("_", " ") for one in Conflict(int(weighed.compared.conflicts[0]))]
    if Conflict.ANOTHER_GIVEN_NAME & int(weighed.compared.conflicts[0]):
        conflicts = [text for text in conflicts if not text.startswith("perhaps")]
    return ", ".join(conflicts) or "their source seems to hold no duplicates"


def _has_own_column(field: MatchField, source: str) -> bool:
    return any(column.source == source and column.kind == field.kind for column in field.columns)


def _as_written(field: MatchField, source: str, record: dict[str, Any]) -> str | None:
    """Return a record's own text for a field: its parts, or else the first of its columns that is filled."""
    kinds = {one.name: one.kind for one in field.columns if one.source == source and record.get(stored(one.name))}
    parts = [name for name, kind in kinds.items() if kind in PARTS_OF.get(field.kind, ())]
    own = [
        name
        for name, kind in kinds.items()
        if kind == field.kind or kind not in ("middle_name", "other_name", "suffix")
    ]
    own.sort(key=lambda name: kinds[name] != field.kind)
    return " ".join(record[stored(name)] for name in parts or own[:1]) or None


def _edges_between(ledger: Ledger, table: schema.Table, a: dict[str, Any], b: dict[str, Any]) -> list[dict[str, Any]]:
    src, dst = sorted((a["vid"], b["vid"]))
    return [edge for edge in ledger.find(table, "src", [src]).to_dicts() if edge["dst"] == dst]


def _were_compared(ledger: Ledger, scorer: RowScorer, type_name: str, a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Test whether the last run scored this pair of records: it kept their score, or its blocking finds them."""
    if any(_edges_between(ledger, table(type_name), a, b) for table in (schema.scores, schema.weak_scores)):
        return True
    if scorer.batch.is_local:
        is_possible = a["source"] != b["source"] or a["source"] not in scorer.batch.duplicate_free
        return is_possible and a["vid"] != b["vid"] and scorer.share_a_block(a, b)
    src, dst = sorted((a["vid"], b["vid"]))
    return ledger.memo(f"candidates of {type_name}", scorer.batch.candidates).filter(src=src, dst=dst).height > 0
