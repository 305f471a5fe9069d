"""`graphres run`: from the sources to a published run."""

from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from graphres.config import Config
from graphres.config.load import expand
from graphres.core import plugins
from graphres.core.errors import GraphresError, Held, TransientError, suggestion
from graphres.core.progress import Progress
from graphres.engines import open_engine
from graphres.engines.cypher import ROOT
from graphres.executors import open_executor
from graphres.ledger import Draft
from graphres.ledger.attempts import recording_attempt
from graphres.ledger.writer import writing
from graphres.model.manifest import Manifest, fingerprint
from graphres.pipeline.commit import Publication
from graphres.pipeline.inputs import Inputs, find_inputs
from graphres.pipeline.options import Options
from graphres.pipeline.rehearsal import rehearse, rehearsing
from graphres.pipeline.task import Run
from graphres.publish.outputs import Outputs

ATTEMPTS = 3


def run(config: Config, options: Options, progress: Progress | None = None) -> dict[str, Any]:
    """Resolve the project's sources and publish the result. Return the report that run.json holds.

    Raise Held if the guard holds the run. A dry run publishes nothing, and its report says whether it would be held.
    """
    progress = progress or Progress()
    if options.spark:  # whose tasks have another working folder
        config = config.model_copy(update={"file": config.file.absolute()})
    with ExitStack() as stack:
        if options.dry_run:
            config, options = stack.enter_context(rehearsing(config, options)), replace(options, engine="embedded")
        for _ in range(ATTEMPTS - 1):
            with suppress(TransientError):
                return _attempt(config, options, progress)
        return _attempt(config, options, progress)


def _attempt(config: Config, options: Options, progress: Progress) -> dict[str, Any]:
    """Make one attempt at a run. If its inputs are all as the last run found them, it only publishes again."""
    today = datetime.now(UTC)
    as_of = options.as_of or datetime(today.year, today.month, today.day)
    store, publishes = config.locate(config.store), not (options.dry_run or options.until)
    with (
        open_engine(options.engine or config.engine, store) as engine,
        writing(store) as last,
        recording_attempt(store, progress) if publishes else nullcontext(),
        Outputs.of(config) as outputs,
        ExitStack() as stack,
    ):
        publication = Publication(last, as_of, progress)
        given = config.secret and str(expand(config.secret, config.file, "secret")).encode()
        secret = options.secret or given or last.secret()
        engine.check(last.manifest.store)  # first, so that a wrong password is told at once
        outputs.check(last.manifest)
        engine.replaced = _own_queries(config)
        executor = stack.enter_context(open_executor(options.spark, store))
        code = f"{version('graphres')} {fingerprint(plugins.digest(config.plugins), engine.replaced)}"
        # Other code may normalise and group differently, and another threshold weighs every score differently.
        if code != last.manifest.version or config.cut != last.config().cut:
            options = replace(options, full=True)
        with progress.step("find"):
            inputs = find_inputs(
                config, last, as_of, code, allow_deletes=options.allow_deletes or options.allow_changes
            )
        manifest = last.manifest.next_run().after_finding(inputs.finder.seen, inputs.inbox.position)
        facts: dict[str, Any] = {}
        if options.full or options.retrain or options.until or inputs.basis(last.manifest.model) != last.manifest.basis:
            current = Run(config, options, as_of, last, Draft.of(last, manifest.run), engine, executor, progress, last)
            manifest, facts = _resolve(current, inputs, secret, manifest)
            del current
        if options.until:
            return publication.report(facts, published=False)
        if options.dry_run or facts.get("guard", {}).get("held"):
            report = publication.report(rehearse(last, manifest, facts, options, executor), published=False)
            if not options.dry_run:
                raise Held(report)
            return report
        return publication.publish(manifest, facts, engine, outputs, executor)


def _resolve(run: Run, inputs: Inputs, secret: bytes, manifest: Manifest) -> tuple[Manifest, dict[str, Any]]:
    """Take the inputs through every stage. Return the manifest to commit, and the facts for the report."""
    from graphres.pipeline.resolve import resolve  # with all of matching, which an idle run does without

    resolved, last, partitions = resolve(run, inputs, secret), run.last, run.executor.partitions
    if not resolved.verdict:
        return manifest, resolved.facts
    model = last.manifest.model if resolved.model == last.model() else run.draft.write_model(resolved.model)
    shards = run.shards * partitions
    manifest = manifest.after_regrouping(run.draft.layouts, resolved.ranking).after_answers(resolved.last_answer)
    manifest = manifest.after_resolving(run.config.to_manifest(), resolved.sources, model)
    manifest = manifest.after_working(version=inputs.version, basis=inputs.basis(model), shards=shards)
    facts = {"shards": shards, "partitions": partitions, "model": model, "guard": resolved.verdict.shown()}
    return manifest, resolved.facts | facts


def _own_queries(config: Config) -> dict[str, str]:
    """Read the files that the configuration puts in place of the steps' own queries."""
    for name in config.queries:
        if name not in (known := _step_queries()):
            raise GraphresError(
                f'{config.file}: [queries] names "{name}", which is not a query of a step.'
                f"{suggestion(name, known)} They are: {', '.join(known)}."
            )
    return {name: config.locate(file).read_text(encoding="utf-8-sig") for name, file in config.queries.items()}


def _step_queries() -> list[str]:
    """Return the names of the queries that a user may replace."""
    files = (ROOT / "queries" / "cypher").glob("*/*.cypher")
    return sorted(f"{file.parent.name}/{file.stem}" for file in files if file.parent.name != "graph")
