"""The `status` command."""

from pathlib import Path
from typing import Any

import click

from graphres.commands.options import config_option, json_option, open_config, print_json
from graphres.commands.summary import print_summary, print_verdict
from graphres.commands.terminal import heading, say, table

SHOWN_RUNS = 14


@click.command()
@config_option
@json_option
def status(config_file: Path, as_json: bool) -> None:
    """Show the last run's summary, and the runs before it.

    Example: graphres status --json
    """
    from graphres.ledger import Ledger
    from graphres.ledger.attempts import last_attempt

    config = open_config(config_file)
    manifest = Ledger.open(config.locate(config.store)).manifest
    attempt = last_attempt(config.locate(config.store))
    if as_json:
        print_json({"run": manifest.run, **manifest.report, "runs": manifest.runs, "last_attempt": attempt})
        return
    if attempt:
        _print_attempt(attempt)
    if not manifest.run:
        say("Nothing has been published yet. Start with `graphres run`.")
    else:
        print_summary(manifest.report)
        if manifest.model:
            say()
            say(f"The matching model is {config.locate(config.store) / manifest.model}")
        heading("Runs")
        counts, changes = ["members", "entities", "households"], ["new", "merged", "split", "retired"]
        rows = [
            [run["run"], run["as_of"][:10], *map(run.get, counts), *map(run["changes"]["entity"].get, changes)]
            for run in manifest.runs[-SHOWN_RUNS:]
        ]
        table(["run", "as of", *counts, *changes], rows)


def _print_attempt(attempt: dict[str, Any]) -> None:
    """Print what became of a run that was not published."""
    outcomes = {
        "held": "was held by the guard",
        "failed": f"failed in the step {attempt.get('step') or 'find'}; run it again to see why",
        "unfinished": "has not finished: it is still at work, or was killed",
    }
    say(f"The run that was started at {attempt['started']} {outcomes[attempt['outcome']]}.", "bold yellow")
    if "guard" in attempt:
        print_verdict(attempt["guard"])
    say()
