"""The `lookup` and `history` commands."""

from pathlib import Path
from typing import Any

import click

from graphres.commands.options import config_option, json_option, print_json, published_ledger
from graphres.commands.terminal import heading, say, section, table
from graphres.core.errors import counted

SHOWN_MEMBERS = 50


@click.command()
@click.argument("ref")
@config_option
@json_option
def lookup(ref: str, config_file: Path, as_json: bool) -> None:
    """Show the entity or household that REF names: source:id, identifier_type:value or a PID.

    Example: graphres lookup email:ann@example.org
    """
    from graphres.services import lookup as answers

    (print_json if as_json else print_entity)(answers.lookup(published_ledger(config_file), ref))


@click.command()
@click.argument("ref")
@config_option
@json_option
def history(ref: str, config_file: Path, as_json: bool) -> None:
    """Show the merges, splits and other changes of a PID, or of each PID that a member has held.

    Example: graphres history crm:1042
    """
    from graphres.services import history as answers

    (print_json if as_json else print_history)(answers.history(published_ledger(config_file), ref))


def print_entity(answer: dict[str, Any]) -> None:
    """Print a lookup's answer: the entity or household, its golden record, members, references and refusals."""
    from graphres.model.scores import probability_text

    if answer.get("redirected_from"):
        say(f"{answer['ref']} redirects to {answer['pid']}.")
    if answer["status"] == "retired":
        say(f"{answer['pid']} is retired: no entity holds it now. See `graphres history {answer['pid']}`.")
        return
    if answer["status"] != "active":
        say(f"{answer['ref']} is {answer['status']} ({answer['reason']}).")
        return
    if answer["level"] == "household":
        say(f"{answer['household_pid']}  household, {counted(answer['size'], 'person', 'people')}", "bold")
    else:
        home = f", in household {answer['household_pid']}" if answer["household_pid"] else ""
        consent = f"; consent: {answer['consent'] or 'not given'}" if "consent" in answer else ""
        sure = "" if answer["confidence"] is None else f", confidence {probability_text(answer['confidence'])}"
        say(f"{answer['pid']}  {answer['type']}, {counted(answer['size'], 'member')}{sure}{home}{consent}", "bold")
    if answer.get("fields"):
        rows = [[field, cell["value"], f"{cell['source']}:{cell['id']}"] for field, cell in answer["fields"].items()]
        section("Golden record", rows, ["field", "value", "from"])
    heading("Members")
    members = [[f"{row['source']}:{row['id']}", row.get("pid")] for row in answer["members"]]
    table(["", ""], members[:SHOWN_MEMBERS], header=False)
    if len(members) > SHOWN_MEMBERS:
        say(f"  and {len(members) - SHOWN_MEMBERS:,} more (--json lists all)")
    for key, title in {"references": "Refers to", "referred_by": "Referred to by"}.items():
        if answer.get(key):
            rows = [[row["relation"], row["pid"], row["name"]] for row in answer[key][:SHOWN_MEMBERS]]
            section(f"{title} {counted(answer[f'{key}_count'], 'entity', 'entities')}", rows)
    section("Refused merges", refusal_rows(answer.get("refused", [])[:SHOWN_MEMBERS]))


def refusal_rows(refused: list[dict[str, Any]]) -> list[list[str]]:
    """Return the two REFs and the reason of each refused merge."""
    return [[f"{r['source']}:{r['id']}", f"{r['other_source']}:{r['other_id']}", r["reason"]] for r in refused]


def print_history(answer: dict[str, Any]) -> None:
    """Print a history: the PID's changes, the earlier values of its fields, and the PIDs that a member has held."""
    now = "" if answer["ref"] == answer["pid"] else f"{answer['ref']} leads to "
    say(f"{now}{answer['pid']} ({answer['status']})", "bold")
    words = {"merged": "merged into", "split": "split from"}
    rows = [
        [row["run"], row["as_of"], row["pid"], f"{words.get(row['change'], row['change'])} {row['other_pid'] or ''}"]
        for row in answer["changes"]
    ]
    table(["run", "as of", "PID", "change"], rows)
    values = [[row["field"], row["value"], row["to_run"]] for row in answer["values"]]
    section("Earlier values", values, ["field", "value", "until run"])
    held = [[row["level"], row["pid"], row["from_run"], row["to_run"] or "now"] for row in answer["tenure"]]
    section("PIDs held", held, ["level", "PID", "from run", "to run"])
