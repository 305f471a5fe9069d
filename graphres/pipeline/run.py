"""`graphres run`: from the sources to a published run."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from graphres.config import Config
from graphres.config.load import expand
from graphres.engines import Stamp, open_engine
from graphres.errors import GraphresError, TransientError
from graphres.graph.diff import Change, diff, everything
from graphres.graph.model import Graph
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.ledger import Ledger
from graphres.ledger.writer import retire_files, writing
from graphres.pipeline.evidence import gather
from graphres.pipeline.placement import Placement
from graphres.pipeline.verify import verify
from graphres.progress import Progress
from graphres.publish import report
from graphres.publish.changes import list_changes
from graphres.publish.entities import blend_entities, entity_names
from graphres.publish.outputs import Outputs
from graphres.read.sources import Reading
from graphres.steps.job import Job
from graphres.steps.persist import write_texts
from graphres.steps.resolve import Stopped

ATTEMPTS = 3
REBUILD_ABOVE = 50_000  # members: a change this large, and over a third of the graph, is quicker loaded afresh


@dataclass(frozen=True)
class Options:
    full: bool = False
    shards: int = 1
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
    started = time.perf_counter()
    now = datetime.now(UTC)
    as_of = options.as_of or datetime(now.year, now.month, now.day)
    store = config.locate(config.store)
    with open_engine(options.engine or config.engine, store) as engine, writing(store) as ledger:
        secret = options.secret or _secret(config, ledger)
        current = engine.stamp() == Stamp.of(ledger.manifest)  # first, so that a wrong password is told at once
        draft = Draft(ledger)
        draft.manifest.region = config.region
        reading = Reading(config, draft, as_of, options.allow_deletes)
        evidence = gather(reading, progress, full=options.full, retrain=options.retrain)
        graph = evidence.graph
        stamp = Stamp.of(draft.manifest, "in progress")
        with progress.step("diff"):
            change, full = _plan(ledger, graph, options.full or not current)
            engine.begin(stamp, empty=full)
        placement = Placement(engine, draft, graph, secret, options.shards, progress, options.until)
        facts = {
            "run": draft.manifest.run,
            "started": now.isoformat(timespec="seconds"),
            "as_of": as_of.isoformat(),
            "full": full,
            "shards": options.shards,
            "model": draft.manifest.model,
            **evidence.facts,
        }
        try:
            placement.resolve(change)
        except Stopped:
            engine.seal(replace(stamp, state=f"stopped after {options.until}"))
            engine.publish()
            facts |= {"published": False, "until": options.until, "in_scope": placement.in_scope}
            return facts | report.timing(progress, started)

        with progress.step("blend"):
            _stage(draft, placement)
        with Outputs(config.locate(config.output), store) as outputs:
            with progress.step("publish"):
                engine.seal(replace(stamp, state="complete"))
                draft.write()
                outputs.prepare(Ledger(store, draft.manifest, draft.tables))
                facts |= {"published": True, "in_scope": placement.in_scope} | report.counts(draft)
            facts |= report.timing(progress, started)
            draft.manifest.report = facts
            draft.manifest.runs.append(report.brief(facts))
            draft.commit()
            try:
                engine.publish()
                outputs.deliver(facts)
                retire_files(ledger.manifest, Ledger(store, draft.manifest))
            except OSError as error:
                raise GraphresError(
                    f"Run {draft.manifest.run} is in the store, but its graph or outputs are not in place: {error}. "
                    "Mend that, then run `graphres rebuild`."
                ) from None
        return facts


def _secret(config: Config, ledger: Ledger) -> bytes:
    if config.secret:
        return str(expand(config.secret, config.file, "secret")).encode()
    return (ledger.path / "secret").read_bytes()


def _plan(ledger: Ledger, graph: Graph, full: bool) -> tuple[Change, bool]:
    """What to load, and whether into an empty graph."""
    if not full:
        change = diff(ledger.graph(), graph)
        if change.size < max(REBUILD_ABOVE, graph.members.height // 3):
            return change, False
    return everything(graph), True


def _stage(draft: Draft, placement: Placement) -> None:
    """Blend the entities, check the result, and stage all of it in the ledger."""
    graph = placement.graph
    entities, reblended = blend_entities(draft, placement.members, placement.entities, placement.regrouped)
    verify(placement.members, entities, graph.rules)
    draft.put(schema.MEMBERS, placement.members)
    draft.put(schema.LINKS, graph.links)
    draft.put(schema.MATCHES, graph.matches)
    draft.put(schema.RULES, graph.rules)
    draft.put(schema.ENTITIES, entities)
    draft.append(schema.CHANGES, list_changes(draft, pl.concat(placement.changes)))
    names = entity_names(entities.join(reblended.to_frame(), on="pid", how="semi"))
    renamed = names.filter(pl.col("text").is_not_null() | ~pl.col("pid").is_in(placement.regrouped.implode()))
    write_texts(Job(placement.engine, "entity", draft.manifest.run), "names", renamed.select("vid", "text"))
