"""`graphres run`: from the sources to a published run."""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from graphres.config import Config
from graphres.config.load import expand
from graphres.engines import Engine, Stamp, open_engine
from graphres.errors import GraphresError, TransientError
from graphres.ledger.draft import Draft
from graphres.ledger.ledger import Ledger
from graphres.ledger.writer import spare_files, writing
from graphres.pipeline.options import Options
from graphres.progress import Progress
from graphres.publish import report
from graphres.publish.outputs import Outputs
from graphres.publish.picture import picture
from graphres.read.sources import Reading

ATTEMPTS = 3


def run(config: Config, options: Options, progress: Progress | None = None) -> dict[str, Any]:
    """Resolve the project's sources and publish the result. Returns the report that run.json holds."""
    progress = progress or Progress()
    for _ in range(ATTEMPTS - 1):
        with suppress(TransientError):
            return _attempt(config, options, progress)
    return _attempt(config, options, progress)


def _attempt(config: Config, options: Options, progress: Progress) -> dict[str, Any]:
    started, now = time.perf_counter(), datetime.now(UTC)
    as_of = options.as_of or datetime(now.year, now.month, now.day)
    store = config.locate(config.store)
    with (
        open_engine(options.engine or config.engine, store) as engine,
        writing(store) as ledger,
        Outputs.of(config) as outputs,
    ):
        secret = options.secret or _secret(config, ledger)
        engine.check(ledger.manifest.store)  # first, so that a wrong password is told at once
        draft = Draft(ledger)
        draft.manifest.run, draft.manifest.version = ledger.manifest.run + 1, version("graphres")
        if draft.manifest.version != ledger.manifest.version:  # whose normalisers and steps may have differed
            options = replace(options, full=True)
        facts = {"run": draft.manifest.run, "started": now.isoformat(timespec="seconds"), "as_of": as_of.isoformat()}
        with progress.step("find"):
            reading = Reading(config, draft, as_of, options.allow_deletes)
        is_idle = reading.basis() == ledger.manifest.basis and not (options.full or options.retrain or options.until)
        if is_idle:
            facts = report.unchanged(ledger.manifest.report) | facts
        else:
            from graphres.pipeline.resolve import resolve  # with all of matching, which an idle run does without

            draft.manifest.resolved, draft.manifest.token = draft.manifest.run, secrets.token_hex(8)
            facts |= resolve(engine, reading, secret, options, progress)
            if options.until:
                return facts | {"published": False} | report.timing(progress, started)
            draft.manifest.basis = reading.basis()
            ledger.forget()

        with progress.step("publish"):
            outputs.prepare(draft)
            facts |= {} if is_idle else report.counts(draft)
            engine.stage(picture(ledger), picture(draft))
        facts |= {"published": True} | report.timing(progress, started)
        _commit(draft, engine, outputs, facts)
        return facts


def _secret(config: Config, ledger: Ledger) -> bytes:
    if config.secret:
        return str(expand(config.secret, config.file, "secret")).encode()
    return (ledger.path / "secret").read_bytes()


def _commit(draft: Draft, engine: Engine, outputs: Outputs, facts: dict[str, Any]) -> None:
    draft.manifest.report = facts
    draft.manifest.runs.append(report.brief(facts))
    draft.commit()
    try:
        spare_files(draft.base.manifest, draft)
        engine.publish(Stamp.of(draft.manifest))
        outputs.deliver(facts)
    except (OSError, GraphresError) as error:
        raise GraphresError(
            f"Run {draft.manifest.run} is in the store, but its graph or outputs are not in place: "
            f"{str(error).rstrip('.')}. Mend that, then run again or use `graphres rebuild`."
        ) from None
