"""The `demo` command."""

import shlex
from pathlib import Path
from typing import Any

import click

from graphres.commands.lookup import print_entity, print_history
from graphres.commands.options import json_option, print_json
from graphres.commands.summary import print_summary
from graphres.commands.terminal import heading, say, table


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="graphres-demo")
@click.option(
    "--people", type=click.IntRange(200, 10_000_000), default=3000, show_default=True, help="The company's size."
)
@json_option
def demo(folder: Path, people: int, as_json: bool) -> None:
    """Make a sample project in DIR, run two days of it, and show what happened.

    Example: graphres demo my-demo
    """
    from graphres.demo.tour import tour

    say(f"Making a company of {people:,} people in {folder}, and running two days of it.", stderr=True)
    story = tour(folder, people)
    if as_json:
        print_json(story)
    else:
        _print_tour(story, folder)


def _print_tour(story: dict[str, Any], folder: Path) -> None:
    """Print what `tour` returned, then some commands to try."""
    for report in story["runs"]:
        say()
        print_summary(report)
    if story["merge"]:
        heading("A merge: two entities turned out to be one person. The PID that gave way still finds them.")
        print_entity(story["merge"])
    if story["split"]:
        heading("A split: a member left its entity when the evidence changed, and the new PID says where it came from.")
        print_history(story["split"])
    heading("Against the generator's own truth, after day 2")
    scores = [[name, *(f"{value:.3f}" for value in story[name].values())] for name in ("people", "households")]
    table(["pairwise", "precision", "recall", "F1"], scores)
    say(f"  {story['churn']:.2%} of members changed PID overnight.")
    heading("The project is yours to try")
    for line in (
        f"cd {shlex.quote(str(folder))}",
        "graphres lookup crm:C000007",
        "graphres export pruned",
        'graphres query "MATCH (e:Entity) RETURN e.name, e.size ORDER BY e.size DESC LIMIT 5"',
    ):
        say(f"  {line}")
    heading("To see it in your browser, run this and open the link that it prints")
    say(f"  graphres serve -c {shlex.quote(str(folder.resolve() / 'graphres.toml'))}")
