"""What a run says of itself, in run.json. It holds counts and PIDs and no personal data, so it can be logged."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import polars as pl

from graphres.ledger import Ledger, Tables
from graphres.model import schema
from graphres.publish.views import PRUNING_REASON
from graphres.sources.tally import Tally

_ROW_COUNTS = ("read", "added", "changed", "deleted")
LARGEST = 5
CHANGE_KINDS = ["restored", "split", "new", "merged", "retired", "changed"]


def counts(ledger: Ledger) -> dict[str, Any]:
    """Count what a run has made, by streaming its tables. The ledger's own report is still that of the run before."""

    def tallied(rows: pl.LazyFrame, *by: str) -> pl.DataFrame:
        return rows.group_by(by).agg(count=pl.len()).collect(engine="streaming")

    changes = tallied(ledger.scan(schema.CHANGES).filter(run=ledger.manifest.run), "level", "change")
    tally = {(level, change): n for level, change, n in changes.iter_rows()}
    gains = {"restored": 1, "split": 1, "new": 1, "merged": -1, "retired": -1}
    households = sum(gain * tally.get(("household", change), 0) for change, gain in gains.items())
    sizes = tallied(ledger.scan(schema.ENTITIES), "size").sort("size", descending=True)
    least = sizes.filter(pl.col("count").cum_sum() - pl.col("count") < LARGEST)["size"].min() or 0
    largest = ledger.scan(schema.ENTITIES).select("pid", "type", "size").filter(pl.col("size") >= least)
    largest = largest.sort("size", "pid", descending=[True, False]).head(LARGEST)
    hubs = tallied(ledger.scan(schema.MEMBERS).drop_nulls("pruned"), "source", "level", "pruned", "crowd", "crowded_by")
    pruned = hubs.sort("crowd", "crowded_by", descending=True).group_by("pruned", type="source")
    rejected = ledger.scan(schema.REJECTED).group_by("source", "column", "reason").agg(pl.col("count").sum())
    return {
        **{table.name: ledger.count(table) for table in (schema.LINKS, schema.MATCHES)},
        "entities": sizes["count"].sum(),
        "households": ledger.manifest.report.get("households", 0) + households,
        "changes": {level: {c: tally.get((level, c), 0) for c in CHANGE_KINDS} for level in ("entity", "household")},
        "largest": largest.collect(engine="streaming").to_dicts(),
        "pruned": _commonest_first(pruned.agg(worst=PRUNING_REASON.first(), count=pl.col("count").sum())),
        "refused": _commonest_first(tallied(ledger.scan(schema.REFUSALS), "reason")),
        "rejected": _commonest_first(rejected.collect(engine="streaming")),
    }


def about_sources(
    tables: Tables, names: Iterable[str], tallies: dict[str, Tally], newest: dict[str, datetime]
) -> dict[str, dict[str, Any]]:
    """Return, for each source, what the run did with its rows, how many values stand rejected, and its newest time."""
    rejected = dict(tables.scan(schema.REJECTED).group_by("source").agg(pl.col("count").sum()).collect().rows())
    return {
        name: {key: getattr(tallies.get(name, Tally()), key) for key in _ROW_COUNTS}
        | {"rejected": rejected.get(name, 0), "newest": newest[name].isoformat() if name in newest else None}
        for name in names
    }


def unread_sources(last: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return `about_sources` for a run that read nothing, given the last run's report."""
    return {name: about | dict.fromkeys(_ROW_COUNTS, 0) for name, about in last.get("sources", {}).items()}


def unchanged(last: dict[str, Any]) -> dict[str, Any]:
    """Return the report of a run that found all as the last one left it."""
    changes = {level: dict.fromkeys(CHANGE_KINDS, 0) for level in last["changes"]}
    last = {key: value for key, value in last.items() if key not in ("rollback", "erased", "guard")}
    last |= {"sources": unread_sources(last)}
    return last | {"full": False, "in_scope": 0, "compared": 0, "comparing_seconds": 0, "changes": changes}


def _commonest_first(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return frame.sort(-pl.col("count").cast(pl.Int64), pl.exclude("count")).to_dicts()
