"""The `curate` command and its actions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphres.commands.options import (
    INPUT_FILE,
    config_option,
    encoding_option,
    json_option,
    print_json,
    print_result,
    published_ledger,
)
from graphres.commands.terminal import table
from graphres.core.errors import counted

if TYPE_CHECKING:
    from graphres.ledger.decisions import Decision


@click.group()
def curate() -> None:
    """Overrule the resolver. A decision is in force from the next run, until it is undone."""


def _decision_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that every action takes: --config, --by, --reason and --json."""
    by = click.option("--by", metavar="NAME", help="Who decides. By default, your login name.")
    reason = click.option("--reason", metavar="TEXT", help="Why.")
    return config_option(by(reason(json_option(command))))


def _decide(config_file: Path, by: str | None, as_json: bool, **request: Any) -> None:
    """Record one decision from a command's arguments, and print it."""
    from graphres.services.curate import DecisionRequest, decide
    from graphres.services.opening import steward_name

    [decision] = decide(published_ledger(config_file), [DecisionRequest(by=by or steward_name(), **request)])
    _print_decision(decision, as_json, "is in force from the next run")


def _print_decision(decision: "Decision", as_json: bool, outcome: str) -> None:
    """Print a decision as JSON, or in a sentence that ends in `outcome`."""
    print_result(as_json, decision.shown(), f"Decision {decision.number} ({decision.words}) {outcome}.")


@curate.command()
@click.argument("ref")
@click.argument("other", metavar="REF")
@_decision_options
def merge(**given: Any) -> None:
    """Put two members in one entity, whatever the limits, prunings and scores.

    Example: graphres curate merge crm:1042 crm:2210 --reason "confirmed by phone"
    """
    _decide(action="merge", **given)


@curate.command()
@click.argument("ref")
@click.argument("other", metavar="REF")
@_decision_options
def split(**given: Any) -> None:
    """Keep two members apart, whatever joins them.

    Example: graphres curate split crm:1042 crm:2210 --reason twins
    """
    _decide(action="split", **given)


@curate.command()
@click.argument("ref")
@click.argument("pid")
@_decision_options
def pin(**given: Any) -> None:
    """Give a member's entity a PID that this store has issued.

    Example: graphres curate pin crm:1042 e_2dmypbfrkd7fszpr7fd13zrfx8
    """
    _decide(action="pin", **given)


@curate.command("set")
@click.argument("ref")
@click.argument("field")
@click.argument("value")
@_decision_options
def set_value(**given: Any) -> None:
    """Set a field of the golden record of a member's entity. An empty VALUE blanks it.

    Example: graphres curate set crm:1042 last_name Okafor
    """
    _decide(action="set", **given)


@curate.command("import")
@click.argument("file", type=INPUT_FILE)
@encoding_option
@_decision_options
def import_file(
    file: Path, encoding: str | None, config_file: Path, by: str | None, reason: str | None, as_json: bool
) -> None:
    """Record all the decisions of a file, or none. Its columns: action, ref, other, pid, field, value, by, reason.

    Example: graphres curate import decisions.csv
    """
    from graphres.ledger import CachedLedger
    from graphres.services import curate as curating
    from graphres.services.opening import steward_name
    from graphres.sources.table import read_table

    ledger = published_ledger(config_file)
    rows = read_table(file, curating.FILE_COLUMNS, encoding=encoding)
    requests = curating.requests_in(rows, by or steward_name(), reason)
    made = curating.decide(CachedLedger.published(ledger.path), requests)
    sentence = f"{counted(len(made), 'decision')} in force from the next run."
    print_result(as_json, [decision.shown() for decision in made], sentence)


@curate.command()
@click.argument("number", type=click.IntRange(1), required=False)
@_decision_options
def undo(number: int | None, config_file: Path, by: str | None, reason: str | None, as_json: bool) -> None:
    """Undo a decision, by its number in `curate list`; by default the latest. The former PIDs come back.

    Example: graphres curate undo 3
    """
    from graphres.services import curate as curating
    from graphres.services.opening import steward_name

    decision = curating.undo(published_ledger(config_file), number, by or steward_name(), reason)
    _print_decision(decision, as_json, "is undone from the next run")


@curate.command("list")
@config_option
@json_option
def list_all(config_file: Path, as_json: bool) -> None:
    """Show every decision: waiting for a run, in force, dormant or undone.

    Example: graphres curate list
    """
    from graphres.services.curate import listed

    decisions = listed(published_ledger(config_file))
    if as_json:
        print_json(decisions)
    elif not decisions:
        click.echo("There are no decisions.")
    else:
        rows = []
        for one in decisions:
            what = one["other"] or one["pid"] or f"{one['field']} = {one['value'] or ''}"
            signed = one["by"], one["at"][:16].replace("T", " "), one["reason"]
            rows.append([str(one["number"]), one["state"], one["action"], one["ref"], what, *signed])
        table(["number", "state", "action", "member", "", "by", "when (UTC)", "reason"], rows)
