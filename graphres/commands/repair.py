"""The `erase`, `rollback` and `retract` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphres.commands.options import (
    INPUT_FILE,
    config_option,
    encoding_option,
    json_option,
    open_config,
    print_json,
    print_result,
)
from graphres.commands.summary import print_summary
from graphres.commands.terminal import say
from graphres.core.errors import GraphresError, counted

if TYPE_CHECKING:
    from graphres.services.erase.plan import ErasurePlan

SHOWN_MEMBERS = 20


@click.command()
@click.argument("refs", metavar="REF...", nargs=-1)
@config_option
@click.option("--from", "list_file", type=INPUT_FILE, help="A file with further REFs, in a column `ref`.")
@encoding_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even at a terminal.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and erase nothing.")
@json_option
def erase(
    refs: tuple[str, ...],
    config_file: Path,
    list_file: Path | None,
    encoding: str | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Forget the entity that each REF names, for good: no run or rollback brings it back.

    Example: graphres erase email:ann@example.org
    """
    if not refs and not list_file:
        raise click.UsageError("Name at least one REF, or a file of them with --from.")
    from graphres.services.erase import erase as erasing
    from graphres.sources.table import read_table

    if list_file:
        table = read_table(list_file, ["ref"], encoding=encoding)
        refs = (*refs, *table.frame[table.column("ref", "--from")].drop_nulls())

    def confirm(plan: "ErasurePlan") -> bool:
        """Show the plan, ask if someone is at a terminal, and return whether to erase."""
        asks = bool(plan.pids) and sys.stdin.isatty() and not (yes or dry_run)
        if asks or not as_json:
            _print_plan(plan, values=asks or dry_run, stderr=as_json)
        if dry_run and as_json:
            print_json(plan.shown() | {"erased": False})
        if asks and not click.confirm("Erase all this, for good?", err=True):
            raise GraphresError("Nothing was erased.")
        return not dry_run

    plan = erasing.erase(open_config(config_file), refs, confirm)
    if plan and as_json:
        print_json(plan.shown() | {"erased": True})
    elif not as_json:
        click.echo(f"Erased {counted(len(plan.entities), 'entity', 'entities')}." if plan else "Nothing was erased.")


def _print_plan(plan: "ErasurePlan", *, values: bool, stderr: bool) -> None:
    """Print what an erasure would remove and keep.

    The members' values are printed only with `values`, for someone who is there to decide, so that they stay out of a
    job's log.
    """
    for pid, keys in plan.entities.items():
        kinds = ", ".join(f"{sum(key[0] == kind for key in keys)} {kind}" for kind in dict(keys))
        say(f"{pid}: {kinds or 'no present members'}; with all their rows and sightings", "bold", stderr=stderr)
        for key in keys[:SHOWN_MEMBERS] if values else []:
            say(f"  {':'.join(key)}", stderr=stderr)
    if former := plan.shown()["former_members"]:
        say(f"Also {counted(former, 'former member')}.", stderr=stderr)
    for kind, value in plan.kept:
        identifier = f"{kind}:{value}" if values else f"a {kind}"
        say(f"Kept, as another entity has it too: {identifier}", stderr=stderr)


@click.command()
@click.argument("run", type=click.IntRange(1), required=False)
@config_option
@json_option
def rollback(run: int | None, config_file: Path, as_json: bool) -> None:
    """Publish a new run with the entities of RUN, one of the last 7. By default, undo the last run's changes.

    Example: graphres rollback 41
    """
    from graphres.services import rollback as rolling

    (print_json if as_json else print_summary)(rolling.rollback(open_config(config_file), run))


@click.command()
@click.argument("file", type=INPUT_FILE)
@config_option
@json_option
def retract(file: Path, config_file: Path, as_json: bool) -> None:
    """Withdraw the sightings that an events file brought. The next run resolves without them.

    Example: graphres retract events/2026-01-31.csv
    """
    from graphres.services import retract as retracting

    done = retracting.retract(open_config(config_file), file)
    withdrawn = counted(done["sightings"], "sighting")
    print_result(as_json, done, f"Withdrew {withdrawn} of {done['file']}, from the next run.")
