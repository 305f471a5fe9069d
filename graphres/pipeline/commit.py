"""The end of anything that publishes a run: the outputs, the graph and the ledger's one commit."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from graphres.config import LinksSource
from graphres.core.errors import GraphresError
from graphres.core.progress import Progress
from graphres.engines import Engine, Stamp, open_engine
from graphres.executors import Executor
from graphres.ledger import Journal, Ledger
from graphres.ledger.writer import commit, spare_files
from graphres.model.manifest import Manifest
from graphres.publish import report
from graphres.publish.graph import graph_snapshot
from graphres.publish.outputs import Outputs


class Publication:
    """Publishes the run after a ledger's last. It is made when the work begins, so that it can time it."""

    def __init__(self, last: Ledger, as_of: datetime, progress: Progress) -> None:
        self._last, self._progress, self._started = last, progress, time.perf_counter()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._heading = {"run": last.manifest.run + 1, "started": now, "as_of": as_of.isoformat()}
        self._heading["store"], self._as_of = last.manifest.store, as_of

    def report(self, facts: dict[str, Any], *, published: bool) -> dict[str, Any]:
        """Return the run's report: these facts, with its number and its times."""
        seconds = round(time.perf_counter() - self._started, 3)
        ending = {"published": published, "steps": [*map(asdict, self._progress.steps)], "seconds": seconds}
        # The heading comes first, and an idle run's facts, which are the last run's, must not overwrite it.
        return self._heading | facts | self._heading | ending

    def publish(
        self, manifest: Manifest, facts: dict[str, Any], engine: Engine, outputs: Outputs | None, executor: Executor
    ) -> dict[str, Any]:
        """Prepare the outputs and the graph, commit the manifest, and put them in place. Return the report."""
        last, coming = self._last, Ledger(self._last.path, manifest)
        with self._progress.step("publish"):
            if outputs:
                outputs.prepare(coming, executor)
            is_idle = manifest.resolved < manifest.run
            facts = report.unchanged(last.manifest.report) if is_idle else facts | report.counts(coming)
            engine.prepare(graph_snapshot(last), graph_snapshot(coming))
        manifest = manifest.after_reporting(self.report(facts, published=True))
        commit(last, manifest)
        try:
            spare_files(last, manifest)
            engine.publish(Stamp.of(manifest))
            if outputs:
                outputs.deliver(manifest)
            self._discard_outdated(coming)
        except (OSError, GraphresError) as error:
            raise GraphresError(
                f"Run {manifest.run} is in the store, but its graph or outputs are not in place: "
                f"{str(error).rstrip('.')}. Mend that, then run again or use `graphres rebuild`."
            ) from None
        return manifest.report

    def _discard_outdated(self, published: Ledger) -> None:
        """Delete the journal's writes that no kept run needs, and an earlier run's embedded graph."""
        manifest = published.manifest
        retentions = [one.retention for one in published.config().of_kind(LinksSource).values() if one.retention]
        with Journal(published.path) as journal:
            journal.discard_writes(min(state.records_upto for state in [manifest, *manifest.history]))
            if retentions:
                journal.scrub_sightings_before(self._as_of - min(retentions))
        if (published.path / "graph").exists():  # whichever is the engine today
            with open_engine("embedded", published.path) as embedded:
                embedded.publish(Stamp.of(manifest))
