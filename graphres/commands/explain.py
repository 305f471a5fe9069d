"""The `explain` command."""

from pathlib import Path
from typing import Any

import click

from graphres.commands.lookup import refusal_rows
from graphres.commands.options import config_option, json_option, print_json, published_ledger
from graphres.commands.terminal import heading, say, section, table
from graphres.core.errors import counted

SHOWN_ROWS = 50


@click.command()
@click.argument("ref")
@click.argument("other", required=False, metavar="[REF]")
@config_option
@json_option
def explain(ref: str, other: str | None, config_file: Path, as_json: bool) -> None:
    """Show how an entity came together; or, given two REFs, why they are together or apart.

    Example: graphres explain crm:1042 crm:2210
    """
    from graphres.services.explain import explain as answers

    answer = answers.explain(published_ledger(config_file), ref, other)
    print_text = _print_how_formed if other is None else _print_why_together_or_apart
    (print_json if as_json else print_text)(answer)


def _print_how_formed(answer: dict[str, Any]) -> None:
    """Print how one entity came together."""
    if answer["status"] != "active":
        say(f"{answer['ref']} is {answer['status']}.", "bold")
    else:
        alone = "" if answer["steps"] or answer["written"] else ": no evidence joins it to anything"
        say(f"{answer['pid']}  {counted(answer['size'], 'member')}{alone}", "bold")
    steps = [[step["left"], step["right"], step["text"]] for step in answer["steps"]]
    decisions = [
        [one["number"], one["action"], one["ref"], one["other"] or one["pid"] or one["field"], one["by"]]
        for one in answer["decisions"]
    ]
    for title, rows in {
        "How it came together, from the firmest evidence": steps,
        "Added by FastPath since the last run": [[ref] for ref in answer["written"]],
        "Pruned identifiers": [[row["ref"], row["reason"]] for row in answer["pruned"]],
        "Refused merges": refusal_rows(answer["refused"]),
        "Stewards' decisions": decisions,
    }.items():
        section(title, rows[:SHOWN_ROWS])
        if len(rows) > SHOWN_ROWS:
            say("  and more, which --json lists")


def _print_why_together_or_apart(answer: dict[str, Any]) -> None:
    """Print why two members are together or apart, with the path between them and the model's weights."""
    both = f"{answer['left']} and {answer['right']}"
    say(f"{both} are one entity, {answer['left_pid']}." if answer["together"] else f"{both} are apart.", "bold")
    for reason in answer["reasons"]:
        say(f"  - {reason['text']}.")
    if answer["path"]:
        heading("The strongest path")
    for hop in answer["path"]:
        say(f"  {hop['left']} - {hop['right']}: {hop['text']}")
        if hop.get("comparison"):
            _print_weights(hop["comparison"])
    weights = answer["comparison"]
    is_printed = any(hop.get("comparison") == weights for hop in answer["path"])
    if weights and weights["left"] != weights["right"] and not is_printed:
        heading("What the model makes of them")
        _print_weights(weights)


def _print_weights(weights: dict[str, Any]) -> None:
    """Print a comparison of two records: each field's weight, and how they add up to the score."""
    from graphres.model.scores import probability_text

    rows = [
        [one["field"], one["left"], one["right"], one["level"], f"{one['weight']:+6.2f}"] for one in weights["fields"]
    ]
    rows.append(["prior", "", "", "any two records", f"{weights['prior']:+6.2f}"])
    if abs(weights["adjustment"]) >= 0.01:
        rows.append(
            ["adjustment", "", "", "relatives, namesakes, labels; scores stop at ±20", f"{weights['adjustment']:+6.2f}"]
        )
    rows.append(
        ["log-odds", "", "", f"probability {probability_text(weights['probability'])}", f"{weights['score']:+6.2f}"]
    )
    table(["field", weights["left"], weights["right"], "agreement", "weight"], rows)
