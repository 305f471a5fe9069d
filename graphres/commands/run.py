"""`run` and `rebuild`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from graphres.commands.options import (
    config_option,
    engine_option,
    json_option,
    open_config,
    print_json,
    print_result,
    verbose_option,
)
from graphres.commands.summary import print_doubts, print_summary
from graphres.commands.terminal import print_notices, spinner, timed_step
from graphres.core.errors import GraphresError, Held
from graphres.core.memory import MAX_SHARDS
from graphres.pipeline.options import Options, in_utc
from graphres.steps import STEPS, STOPS


def _shards(context: click.Context, option: click.Parameter, text: str) -> int | None:
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= MAX_SHARDS):
        raise click.BadParameter(f'"{text}" is neither auto nor a number from 1 to {MAX_SHARDS}.')
    return None if text == "auto" else int(text)


def _as_of(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or not 1900 <= moment.year < 3000:
        raise click.BadParameter(f'"{text}" is not a date such as 2026-01-31.')
    return in_utc(moment)


@click.command()
@config_option
@click.option("--full", is_flag=True, help="Resolve everything again, not only what changed. The result is the same.")
@click.option(
    "--shards",
    callback=_shards,
    default="auto",
    metavar="N",
    help="Work on 1/N of the graph at a time. By default, as memory calls for.",
)
@click.option(
    "--partitions",
    type=click.IntRange(1, MAX_SHARDS),
    metavar="N",
    help="Take the whole run in N pieces, to save memory. By default, as its size calls for.",
)
@engine_option
@click.option("--spark", metavar="MASTER", help="Spread the work over Spark, such as spark://host:7077 or yarn.")
@click.option(
    "--until",
    type=click.Choice(STOPS),
    metavar="STEP",
    help=f"Stop after this step and publish nothing: {', '.join(STEPS)}; or household.STEP.",
)
@click.option("--as-of", callback=_as_of, metavar="DATE", help="Count ttl and retention back from this day, not today.")
@click.option("--retrain", is_flag=True, help="Make the matching model again from today's records.")
@click.option(
    "--allow-deletes", is_flag=True, help="Publish the run although rows are missing, with what follows from that."
)
@click.option("--allow-changes", is_flag=True, help="Publish the run, whatever the guard finds.")
@click.option(
    "--dry-run", is_flag=True, help="Report what the run would do, and change nothing. Exits 1 if it would be held."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="With --dry-run, write the tables that the run would publish to this folder.",
)
@verbose_option
@json_option
def run(config_file: Path, as_json: bool, verbose: bool, **given: Any) -> None:
    """Read the sources, resolve them and publish the result.

    Example: graphres run --as-of 2026-01-31
    """
    if given["output"] is not None and not given["dry_run"]:
        raise click.UsageError("-o goes with --dry-run. A published run writes to the configuration's `output`.")
    if given["until"] and given["dry_run"]:
        raise click.UsageError(
            "--until changes the graph that `query` shows, so it cannot be a dry run. Give one of them."
        )
    options = Options(**given)
    if options.spark is not None and not options.spark.strip():
        raise click.UsageError("--spark needs a master, such as spark://host:7077.")
    if options.until and (options.spark or (options.partitions or 1) > 1):
        raise click.UsageError("--until shows a step's result in one piece. Leave it out, or --spark and --partitions.")
    from graphres.core.progress import Progress
    from graphres.pipeline import run as pipeline

    try:
        report = pipeline.run(open_config(config_file), options, Progress(timed_step if verbose else spinner))
    except Held as held:
        print_notices(held.report["notices"])
        if as_json:
            print_json(held.report)
        raise
    print_notices(report["notices"])
    (print_json if as_json else print_summary)(report)
    print_doubts(report)
    if options.dry_run and report["guard"]["held"]:
        raise GraphresError("This run would be held. Nothing was changed.")


@click.command()
@config_option
@engine_option
@json_option
def rebuild(config_file: Path, engine: str | None, as_json: bool) -> None:
    """Make the graph and the output files again from the ledger. No PID changes.

    Example: graphres rebuild
    """
    from graphres.services import rebuild as pipeline

    number = pipeline.rebuild(open_config(config_file), engine)
    print_result(as_json, {"run": number}, f"The graph and the outputs reflect run {number}.")
