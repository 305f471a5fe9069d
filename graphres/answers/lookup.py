"""`graphres lookup`: the entity or household that a REF names today."""

from typing import Any

import polars as pl

from graphres.answers.refs import as_pid, member_key, not_found
from graphres.errors import GraphresError
from graphres.ledger import schema
from graphres.ledger.ledger import Ledger
from graphres.ledger.pids import follow
from graphres.publish import views
from graphres.publish.blend import blend


def lookup(ledger: Ledger, ref: str) -> dict[str, Any]:
    """`status` is active or retired; or, for an identifier in no group, pruned or unplaced."""
    answer: dict[str, Any] = {"ref": ref, "run": ledger.manifest.run, "pid": None, "household_pid": None, "members": []}
    if pid := as_pid(ref):
        chain = follow(ledger.scan(schema.PIDS), pid)
        if not chain:
            raise missing(ledger, ref)
        answer |= {key: chain[-1][key] for key in ("pid", "status", "level")}
        answer["redirected_from"] = [row["pid"] for row in chain[:-1]]
    else:
        source, value = member_key(ledger, ref)
        found = (
            ledger.scan(schema.MEMBERS)
            .filter(source=source, id=value)
            .with_columns(reason=views.PRUNING_REASON)
            .collect()
        )
        if found.is_empty():
            raise missing(ledger, ref)
        member = found.row(0, named=True)
        answer |= {
            "pid": member["pid"],
            "household_pid": member["household_pid"],
            "level": member["level"],
            "status": "active",
        }
        if not member["pid"] and not member["household_pid"]:
            answer["status"] = "pruned" if member["pruned"] else "unplaced"
            answer["reason"] = member["reason"] or "it is nobody's most-seen identifier of its type"
    if answer["status"] != "active":
        return answer
    if answer["level"] == "entity":
        return answer | _entity(ledger, answer["pid"])
    return answer | _household(ledger, answer["household_pid"] or answer["pid"])


def missing(ledger: Ledger, ref: str) -> GraphresError:
    present = ledger.scan(schema.MEMBERS).select("source").unique().collect()["source"]
    sources = ledger.manifest.sources
    named = [
        *(name for name in sources if sources[name].kind == "records"),
        *(t for s in sources.values() for t in s.columns.values() if t),
    ]
    return not_found(ledger, ref, list({*present, *named}))


def _entity(ledger: Ledger, pid: str) -> dict[str, Any]:
    entity = ledger.scan(schema.ENTITIES).filter(pid=pid).select("type", "size", "household_pid").collect()
    members = ledger.scan(schema.MEMBERS).filter(pid=pid).collect()
    records = {
        name: ledger.scan(schema.records(name))
        .filter(pl.col("id").is_in(members.filter(source=name)["id"].implode()))
        .with_columns(label=0)
        .collect()
        for name, state in ledger.manifest.sources.items()
        if state.fields
    }
    golden = blend(records, ledger.manifest.sources)
    return entity.row(0, named=True) | {
        "fields": {field: rows.drop("label").row(0, named=True) for field, rows in golden if rows.height},
        "members": _listed(members).drop("pid").to_dicts(),
        "refused": views.refused(ledger, members["vid"]).collect().to_dicts(),
    }


def _household(ledger: Ledger, pid: str) -> dict[str, Any]:
    members = _listed(ledger.scan(schema.MEMBERS).filter(household_pid=pid).collect())
    people = members["pid"].drop_nulls().unique().sort().to_list()
    return {"household_pid": pid, "size": len(people), "people": people, "members": members.to_dicts()}


def _listed(members: pl.DataFrame) -> pl.DataFrame:
    return members.select("kind", "source", "id", "pid").sort("kind", "source", "id", descending=[True, False, False])
