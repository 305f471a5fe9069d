"""A run that is not published: a dry run, or one that the guard holds."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphres.config import Config
from graphres.core.errors import GraphresError
from graphres.executors import Executor
from graphres.ledger import Ledger
from graphres.model.manifest import Manifest
from graphres.pipeline.guard.verdict import Verdict
from graphres.pipeline.options import Options
from graphres.publish import report
from graphres.publish.output_tables import OUTPUT_TABLES, write_output
from graphres.publish.outputs import REPORT_FILE, Outputs


@contextmanager
def rehearsing(config: Config, options: Options) -> Iterator[Config]:
    """Yield the configuration for a dry run. A project that has no store gets one that is then thrown away."""
    if options.output is not None:
        folder, output = Path(options.output).resolve(), config.locate(config.output).resolve()
        if "://" in str(options.output):
            raise GraphresError("A dry run writes its outputs to a local folder. Name one.")
        if (
            folder == output
            or (folder / REPORT_FILE).exists()
            or any(config.owns(folder / name) for name in OUTPUT_TABLES)
        ):
            raise GraphresError(
                f"{options.output} holds published outputs, a source or the store, which a dry run must leave as they "
                "are. Name another folder."
            )
    store = config.locate(config.store)
    if store.exists() and (store.is_file() or any(store.iterdir())):
        yield config
        return
    Outputs.of(config).check(Manifest(store=""))
    with tempfile.TemporaryDirectory(prefix=".graphres-dry-run-", dir=config.file.parent) as scratch:
        yield config.model_copy(update={"store": str(Path(scratch).absolute())})


def rehearse(
    last: Ledger, manifest: Manifest, facts: dict[str, Any], options: Options, executor: Executor
) -> dict[str, Any]:
    """Return the facts that a run would report, and write its tables to the folder that a dry run names, if any."""
    coming = Ledger(last.path, manifest)
    if options.output is not None:
        Path(options.output).mkdir(parents=True, exist_ok=True)
        for name, table in OUTPUT_TABLES.items():
            path = Path(options.output).absolute() / name
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            write_output(executor, coming, table, last.manifest.run, path)
    if manifest.resolved < manifest.run:
        facts = report.unchanged(last.manifest.report) | {"guard": Verdict(False, [], [], 0).shown()}
    else:
        facts = facts | report.counts(coming)
    return facts | {"dry_run": options.dry_run}
