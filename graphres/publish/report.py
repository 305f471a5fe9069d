"""What a run says of itself, in run.json. It holds counts and PIDs and no personal data, so it can be logged."""

import time
from dataclasses import asdict
from typing import Any

import polars as pl

from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.progress import Progress
from graphres.publish.views import PRUNING_REASON

LARGEST = 5
CHANGE_ORDER = ["restored", "split", "new", "merged", "retired", "changed"]


def counts(draft: Draft) -> dict[str, Any]:
    members = (
        draft.scan(schema.MEMBERS)
        .drop_nulls("pruned")
        .select("source", "level", "pruned", "crowd", "crowded_by")
        .collect()
    )
    entities = draft.scan(schema.ENTITIES).select("size").collect()
    changes = draft.scan(schema.CHANGES).filter(run=draft.manifest.run).select("level", "change").collect()
    tally = {(level, change): n for level, change, n in changes.group_by("level", "change").len().iter_rows()}
    largest = draft.scan(schema.ENTITIES).filter(pl.col("size") >= (entities["size"].top_k(LARGEST).min() or 0))
    largest = largest.sort("size", "pid", descending=[True, False]).head(LARGEST)
    gains = {"restored": 1, "split": 1, "new": 1, "merged": -1, "retired": -1}
    households = sum(gain * tally.get(("household", change), 0) for change, gain in gains.items())
    pruned = members.sort("crowd", "crowded_by", descending=True)
    rejected = draft.table(schema.REJECTED).group_by("source", "column", "reason").agg(pl.col("count").sum())
    return {
        **{table.name: draft.scan(table).select(pl.len()).collect().item() for table in (schema.LINKS, schema.MATCHES)},
        "entities": entities.height,
        "households": draft.base.manifest.report.get("households", 0) + households,
        "changes": {level: {c: tally.get((level, c), 0) for c in CHANGE_ORDER} for level in ("entity", "household")},
        "largest": largest.select("pid", "type", "size").collect().to_dicts(),
        "pruned": _rows(pruned.group_by("pruned", type="source").agg(worst=PRUNING_REASON.first(), count=pl.len())),
        "refused": _rows(draft.table(schema.REFUSALS).group_by("reason").agg(count=pl.len())),
        "rejected": _rows(rejected),
    }


def unchanged(last: dict[str, Any]) -> dict[str, Any]:
    """The report of a run that found all as the last one left it."""
    changes = {level: dict.fromkeys(CHANGE_ORDER, 0) for level in last["changes"]}
    last = {key: value for key, value in last.items() if key not in ("rollback", "erased")}
    return last | {"full": False, "in_scope": 0, "compared": 0, "comparing_seconds": 0, "changes": changes}


def timing(progress: Progress, started: float) -> dict[str, Any]:
    return {"steps": [asdict(step) for step in progress.steps], "seconds": round(time.perf_counter() - started, 3)}


def brief(report: dict[str, Any]) -> dict[str, Any]:
    """The part of a report that the manifest keeps for every run."""
    keys = ("run", "started", "as_of", "full", "members", "in_scope", "entities", "households", "changes", "seconds")
    return {key: report[key] for key in keys}


def _rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return frame.sort(-pl.col("count").cast(pl.Int64), pl.exclude("count")).to_dicts()
