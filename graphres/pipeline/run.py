"""`graphres run`: from the sources to a published run."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from graphres.config import Config
from graphres.config.load import expand
from graphres.core import plugins
from graphres.core.errors import GraphresError, TransientError, suggestion
from graphres.core.progress import Progress
from graphres.engines import open_engine
from graphres.engines.cypher import ROOT
from graphres.executors import open_executor
from graphres.ledger import Draft
from graphres.ledger.writer import writing
from graphres.model.manifest import fingerprint
from graphres.pipeline.commit import Publication
from graphres.pipeline.inputs import find_inputs
from graphres.pipeline.options import Options
from graphres.pipeline.task import Run
from graphres.publish.outputs import Outputs

ATTEMPTS = 3


def run(config: Config, options: Options, progress: Progress | None = None) -> dict[str, Any]:
    """Resolve the project's sources and publish the result. Return the report that run.json holds."""
    progress = progress or Progress()
    if options.spark:  # whose tasks have another working folder
        config = config.model_copy(update={"file": config.file.absolute()})
    for _ in range(ATTEMPTS - 1):
        with suppress(TransientError):
            return _attempt(config, options, progress)
    return _attempt(config, options, progress)


def _attempt(config: Config, options: Options, progress: Progress) -> dict[str, Any]:
    """Make one attempt at a run. If its inputs are all as the last run found them, it only publishes again."""
    today = datetime.now(UTC)
    as_of = options.as_of or datetime(today.year, today.month, today.day)
    store = config.locate(config.store)
    with (
        open_engine(options.engine or config.engine, store) as engine,
        writing(store) as last,
        Outputs.of(config) as outputs,
        ExitStack() as stack,
    ):
        publication = Publication(last, as_of, progress)
        given = config.secret and str(expand(config.secret, config.file, "secret")).encode()
        secret = options.secret or given or last.secret()
        engine.check(last.manifest.store)  # first, so that a wrong password is told at once
        engine.replaced = _own_queries(config)
        executor = stack.enter_context(open_executor(options.spark, store))
        code = f"{version('graphres')} {fingerprint(plugins.digest(config.plugins), engine.replaced)}"
        # Other code may normalise and group differently, and another threshold weighs every score differently.
        if code != last.manifest.version or config.cut != last.config().cut:
            options = replace(options, full=True)
        with progress.step("find"):
            inputs = find_inputs(config, last, as_of, code, allow_deletes=options.allow_deletes)
        manifest = last.manifest.next_run().after_finding(inputs.finder.seen, inputs.inbox.position)
        is_forced = options.full or options.retrain or options.until
        if not is_forced and inputs.basis(last.manifest.model) == last.manifest.basis:
            return publication.publish(manifest, {}, engine, outputs, executor)

        from graphres.pipeline.resolve import resolve  # with all of matching, which an idle run does without

        current = Run(config, options, as_of, last, Draft.of(last, manifest.run), engine, executor, progress, last)
        resolved = resolve(current, inputs, secret)
        if options.until:
            return publication.report(resolved.facts, published=False)
        model = last.manifest.model if resolved.model == last.model() else current.draft.write_model(resolved.model)
        shards = current.shards * executor.partitions
        manifest = manifest.after_regrouping(current.draft.layouts, resolved.ranking)
        manifest = manifest.after_resolving(config.to_manifest(), resolved.sources, model)
        manifest = manifest.after_working(version=code, basis=inputs.basis(model), shards=shards)
        facts = resolved.facts | {"shards": shards, "partitions": executor.partitions, "model": model}
        del current
        return publication.publish(manifest, facts, engine, outputs, executor)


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
