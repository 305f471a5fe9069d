"""The data behind the browser's overview page and its entity page."""

from typing import Any

import polars as pl

from graphres.ledger import Ledger
from graphres.model import schema
from graphres.model.graph import REF
from graphres.publish import views
from graphres.services.browse.neighbourhood import neighbourhood_of
from graphres.services.explain.explain import members_of
from graphres.services.history import history
from graphres.services.lookup import answer_for, locate, records_of
from graphres.services.search import cards

MAX_DRAWN = 120  # members: a larger entity is summarised
MAX_RECORDS = 30  # shown side by side
MAX_LISTED = 200
SHOWN_RUNS, SHOWN_ROWS = 60, 10
SIZE_BANDS = [1, 2, 3, 5, 10, 20, 50, 100, 1000]  # the upper bound of each bar in the histogram of entities' sizes


def overview(ledger: Ledger) -> dict[str, Any]:
    """Return the last report, the recent runs, the sizes of entities, the largest hubs and the largest entities."""
    entities = ledger.table(schema.ENTITIES).select("pid", "size")
    starts, sizes = [1, *(size + 1 for size in SIZE_BANDS)], entities["size"]
    bands = [
        {"from": low, "to": high, "entities": sizes.is_between(low, high or 2**62).sum()}
        for low, high in zip(starts, [*SIZE_BANDS, None], strict=True)
        if low <= max(int(sizes.max() or 0), 3)  # type: ignore[arg-type]
    ]
    pruned = ledger.scan(schema.MEMBERS).drop_nulls("pruned")
    pruned = pruned.sort("crowd", "id", descending=[True, False], nulls_last=True)
    largest = entities.top_k(SHOWN_ROWS, by=["size", "pid"], reverse=[False, True])
    largest = largest.sort("size", "pid", descending=[True, False])
    return {
        "report": ledger.manifest.report,
        "runs": ledger.manifest.runs[-SHOWN_RUNS:],
        "sizes": bands,
        "pruned": pruned.select(REF, reason=views.PRUNING_REASON).head(SHOWN_ROWS).collect().to_dicts(),
        "largest": cards(ledger, largest["pid"].to_list()),
    }


def page(ledger: Ledger, ref: str) -> dict[str, Any]:
    """Return what `lookup` says of a REF, with its records, household, history, decisions and graph."""
    found = locate(ledger, ref)
    answer, members = answer_for(ledger, ref, found), members_of(ledger, found)
    pid = found.pid or found.household_pid
    housemates = []
    if found.status == "active" and (household := answer["household_pid"]):
        people = ledger.find(schema.ENTITIES, "household_pid", [household])
        housemates = people["pid"].sort().head(MAX_LISTED).to_list()
    by_pid = {card["pid"]: card for card in cards(ledger, [*housemates, *filter(None, [found.pid])])}
    past = history(ledger, pid) if pid else {}
    keys = {(row["source"], row["id"]) for row in answer["members"]}
    decisions = [one for one in ledger.decisions() if not one.undone and keys & {*one.members}]
    records = members.filter(kind="record").sort("source", "id").head(MAX_RECORDS if found.level == "entity" else 0)
    return answer | {
        "name": by_pid[found.pid]["name"] if found.pid else None,
        "members": answer["members"][:MAX_LISTED],
        "refused": answer.get("refused", [])[:MAX_LISTED],
        "counts": members.group_by("kind", "source").len("count").sort("count", "source", descending=True).to_dicts(),
        "records": _refs_and_fields(ledger, records_of(ledger, records, found.writes)),
        "household": [by_pid[one] for one in housemates],
        **{key: past.get(key, [])[-MAX_LISTED:] for key in ("changes", "values")},
        "decisions": [one.shown() | {"waiting": one.number > ledger.manifest.records_upto} for one in decisions],
        "graph": None if members.height > MAX_DRAWN else neighbourhood_of(ledger, found, members, MAX_DRAWN),
    }


def _refs_and_fields(ledger: Ledger, records: dict[str, pl.DataFrame]) -> list[dict[str, Any]]:
    """Return each record's `ref` and `fields`. Of several columns for one field, the first that is filled counts."""
    shown = []
    for name, rows in records.items():
        for row in rows.sort("id").to_dicts():
            fields: dict[str, str | None] = {}
            for column, field in ledger.manifest.sources[name].fields.items():
                fields[field] = fields.get(field) or row[f":{column}"]
            shown.append({"ref": f"{name}:{row['id']}", "fields": fields})
    return shown


def fields_by_ref(ledger: Ledger, vids: pl.Series) -> dict[str, dict[str, Any]]:
    """Return the fields of the records with these vids, by REF."""
    members = ledger.find(schema.MEMBERS, "vid", vids)
    return {one["ref"]: one["fields"] for one in _refs_and_fields(ledger, records_of(ledger, members, []))}
