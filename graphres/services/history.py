"""`graphres history`: what has happened to a PID, or to a member's PIDs."""

from typing import Any

import polars as pl

from graphres.ledger import Ledger
from graphres.model import schema
from graphres.model.keys import digest_of
from graphres.services.lookup import locate, stored_member
from graphres.services.refs import as_pid, member_key


def history(ledger: Ledger, ref: str) -> dict[str, Any]:
    """Return the history of a PID, or of the PIDs that a member has held.

    `changes` lists each change that names one of them, `tenure` the runs in which the member held each, and `values`
    their earlier golden values.
    """
    spells: list[dict[str, Any]] = []
    pid = as_pid(ref)
    if pid is None:
        spells = _tenure(ledger, *member_key(ledger, ref))
        own = [spell for spell in spells if spell["level"] == "entity"] or spells
        pid = own[-1]["pid"] if own else None
        pids = [spell["pid"] for spell in own]
    else:
        pids = [pid]
    chain = ledger.follow(pid) if pid else []
    if not chain:  # it may have come by FastPath since the last run
        found = locate(ledger, ref)
        return {"ref": ref, "pid": found.pid, "status": found.status, "changes": [], "tenure": [], "values": []}
    pids += [row["pid"] for row in chain]
    changes = pl.concat(ledger.find(schema.CHANGES, column, pids) for column in ("pid", "other_pid")).unique()
    values = ledger.find(schema.VALUES, "pid", pids)
    dates = {run["run"]: run["as_of"][:10] for run in ledger.manifest.runs}
    return {
        "ref": ref,
        "pid": chain[-1]["pid"],
        "status": chain[-1]["status"],
        "changes": [row | {"as_of": dates[row["run"]]} for row in changes.sort("run", "pid").to_dicts()],
        "tenure": spells,
        "values": values.sort("field", "to_run", "pid").to_dicts(),
    }


def _tenure(ledger: Ledger, source: str, value: str) -> list[dict[str, Any]]:
    """Return each period in which a member held a PID, as `level`, `pid`, `from_run` and `to_run` (None if open)."""
    spells = ledger.find(schema.TENURE, "digest", [digest_of((source, value))]).drop("digest").to_dicts()
    if member := stored_member(ledger, (source, value)):
        for level, (pid, since) in schema.PID_COLUMNS.items():
            if member[pid]:
                spells.append({"level": level, "pid": member[pid], "from_run": member[since], "to_run": None})
    return sorted(spells, key=lambda spell: (spell["level"], spell["from_run"]))
