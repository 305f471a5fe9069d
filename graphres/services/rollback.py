"""`graphres rollback`: a new run with an earlier run's entities."""

from datetime import datetime
from typing import Any

import polars as pl

from graphres.config import Config
from graphres.core.errors import GraphresError
from graphres.core.progress import Progress
from graphres.engines import open_engine
from graphres.executors import LocalExecutor
from graphres.ledger import Draft, Journal, Ledger
from graphres.ledger.writer import amending
from graphres.model import schema
from graphres.model.manifest import Manifest, State
from graphres.pipeline.commit import Publication
from graphres.pipeline.consent import with_todays_opt_outs
from graphres.pipeline.regroup import regroup
from graphres.publish.blend import Blender
from graphres.publish.outputs import Outputs
from graphres.services.rebuild import republish


def rollback(config: Config, number: int | None = None) -> dict[str, Any]:
    """Publish a new run with the entities of a kept one, and return its report.

    If the store has just been rolled back, repeating that only puts its graph and outputs in place: it may have been
    killed after its commit, and undoing it would publish the bad run again.
    """
    store = config.locate(config.store)
    with amending(config) as ledger, open_engine(config.engine, store) as engine, Outputs.of(config) as outputs:
        engine.check(ledger.manifest.store)
        outputs.check(last := ledger.manifest)
        if last.is_rolled_back and number in (None, last.report.get("rollback")):
            republish(config, ledger, engine)
            notice = f"Run {last.changed} was a rollback already, and stays. To go to another run, give its number."
            return last.report | {"notices": [notice]}
        state = _kept_run(ledger.manifest, number)
        as_of = next(run["as_of"] for run in ledger.manifest.runs if run["run"] == state.run)
        publication = Publication(ledger, datetime.fromisoformat(as_of), Progress())
        rewound = Ledger(store, ledger.manifest.next_run().after_rewinding(state))
        draft = Draft.of(rewound, rewound.manifest.run)
        with Journal(store) as journal:
            barred = pl.Series(journal.erased_pids(), dtype=pl.String)
        members = with_todays_opt_outs(ledger, draft, draft.table(schema.MEMBERS))
        ranking, facts = regroup(ledger, draft, Blender.of(rewound), members, barred)
        manifest = rewound.manifest.after_regrouping(draft.layouts, ranking)
        facts |= {"model": manifest.model, "rollback": state.run}
        return publication.publish(manifest, facts, engine, outputs, LocalExecutor(store))


def _kept_run(manifest: Manifest, number: int | None) -> State:
    """Return the kept run with this number, or by default the one before the last that had anything to do."""
    states = {state.run: state for state in manifest.history}
    number = manifest.changed - 1 if number is None else number
    if number not in states:
        kept = f"Name one of runs {min(states)} to {max(states)}." if states else "There has been only one run."
        raise GraphresError(f"There is no {f'run {number}' if number else 'earlier result'} to roll back to. {kept}")
    return states[number]
