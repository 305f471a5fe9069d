"""`graphres run`: from the sources to a published run."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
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
from graphres.progress import Progress
from graphres.publish import report
from graphres.publish.outputs import Outputs
from graphres.read.sources import Reading
from graphres.steps.resolve import Stopped

ATTEMPTS = 3


@dataclass(frozen=True)
class Options:
    full: bool = False
    shards: int | None = None  # by default, as the job and the memory call for
    engine: str | None = None
    until: str | None = None
    as_of: datetime | None = None  # in UTC, without a zone; by default the start of today
    allow_deletes: bool = False
    retrain: bool = False
    secret: bytes | None = None  # in place of the configuration's or the store's


def run(config: Config, options: Options, progress: Progress | None = None) -> dict[str, Any]:
    """Resolve the project's sources and publish the result. Returns the report that run.json holds."""
    progress = progress or Progress()
    for _ in range(ATTEMPTS - 1):
        # A step that stopped half way leaves the graph stamped "in progress", so the next attempt builds it afresh.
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
        is_current = engine.stamp() == Stamp.of(ledger.manifest)
        draft = Draft(ledger)
        draft.manifest.run, draft.manifest.version = ledger.manifest.run + 1, version("graphres")
        if draft.manifest.version != ledger.manifest.version:  # whose normalisers and steps may have differed
            options = replace(options, full=True)
        facts = {"run": draft.manifest.run, "started": now.isoformat(timespec="seconds"), "as_of": as_of.isoformat()}
        with progress.step("find"):
            reading = Reading(config, draft, as_of, options.allow_deletes)
        is_idle = (
            is_current
            and reading.basis() == ledger.manifest.basis
            and not (options.full or options.retrain or options.until)
        )
        if is_idle:
            facts = report.unchanged(ledger.manifest.report) | facts
        else:
            from graphres.pipeline.resolve import resolve  # with all of matching, which an idle run does without

            draft.manifest.resolved, draft.manifest.token = draft.manifest.run, secrets.token_hex(8)
            try:
                facts |= resolve(engine, reading, secret, options, progress, is_current)
            except Stopped:
                engine.seal(Stamp.of(draft.manifest, f"stopped after {options.until}"))
                engine.publish()
                facts |= {"published": False, "until": options.until, "notices": reading.remarks.notices}
                return facts | report.timing(progress, started)
            draft.manifest.basis = reading.basis()

        with progress.step("publish"), ThreadPoolExecutor(1) as beside:
            sealing = beside.submit(lambda: is_idle or engine.seal(Stamp.of(draft.manifest)))
            outputs.prepare(draft)
            facts |= {} if is_idle else report.counts(draft)
            sealing.result()
        facts |= {"published": True} | report.timing(progress, started)
        _commit(draft, None if is_idle else engine, outputs, facts)
        return facts


def _secret(config: Config, ledger: Ledger) -> bytes:
    if config.secret:
        return str(expand(config.secret, config.file, "secret")).encode()
    return (ledger.path / "secret").read_bytes()


def _commit(draft: Draft, engine: Engine | None, outputs: Outputs, facts: dict[str, Any]) -> None:
    draft.manifest.report = facts
    draft.manifest.runs.append(report.brief(facts))
    draft.commit()
    try:
        spare_files(draft.base.manifest, draft)
        if engine:
            engine.publish()
        outputs.deliver(facts)
    except (OSError, GraphresError) as error:
        raise GraphresError(
            f"Run {draft.manifest.run} is in the store, but its graph or outputs are not in place: "
            f"{str(error).rstrip('.')}. Mend that, then run again or use `graphres rebuild`."
        ) from None
