"""`graphres run`: from the sources to a published run."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from graphres.config import Config
from graphres.config.load import expand
from graphres.engines import open_engine
from graphres.errors import TransientError
from graphres.ledger.writer import writing
from graphres.pipeline.commit import NextRun
from graphres.pipeline.options import Options
from graphres.progress import Progress
from graphres.publish.outputs import Outputs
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
    today = datetime.now(UTC)
    as_of = options.as_of or datetime(today.year, today.month, today.day)
    store = config.locate(config.store)
    with (
        open_engine(options.engine or config.engine, store) as engine,
        writing(store) as ledger,
        Outputs.of(config) as outputs,
    ):
        given = config.secret and str(expand(config.secret, config.file, "secret")).encode()
        secret = options.secret or given or ledger.secret()
        engine.check(ledger.manifest.store)  # first, so that a wrong password is told at once
        coming = NextRun(ledger, as_of, progress)
        manifest = coming.draft.manifest
        manifest.version = version("graphres")
        if manifest.version != ledger.manifest.version:  # whose normalisers and steps may have differed
            options = replace(options, full=True)
        with progress.step("find"):
            reading = Reading(config, coming.draft, as_of, options.allow_deletes)
        if reading.basis() != ledger.manifest.basis or options.full or options.retrain or options.until:
            from graphres.pipeline.resolve import resolve  # with all of matching, which an idle run does without

            coming.has_work()
            coming.facts |= resolve(engine, reading, secret, options, progress)
            if options.until:
                return coming.report(published=False)
            manifest.basis = reading.basis()
            ledger.forget()
        return coming.publish(engine, outputs)
