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
from graphres.commands.terminal import print_notices, say
from graphres.core.errors import GraphresError, counted

if TYPE_CHECKING:
    from graphres.services.erase.plan import ErasurePlan

SHOWN_MEMBERS = 20


@click.command()
@click.argument("refs", metavar="REF...", nargs=-1)
@config_option
@click.option("--from", "list_file", type=INPUT_FILE, help="A file with further REFs, in a column `ref`.")
@encoding_option
@click.option("--keep", metavar="REF", multiple=True, help="Leave out this record, which joined on a score alone.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even at a terminal.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and erase nothing.")
@json_option
def erase(
    refs: tuple[str, ...],
    config_file: Path,
    list_file: Path | None,
    encoding: str | None,
    keep: tuple[str, ...],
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
        asks = bool(plan.pids or plan.digests) and sys.stdin.isatty() and not (yes or dry_run)
        if asks or not as_json:
            _print_plan(plan, values=asks or dry_run, stderr=as_json)
        if dry_run and as_json:
            print_json(plan.shown() | {"erased": False})
        if asks and not click.confirm("Erase all this, for good?", err=True):
            raise GraphresError("Nothing was erased.")
        return not dry_run

    plan = erasing.erase(open_config(config_file), refs, confirm, keep)
    if as_json and not dry_run:
        print_json(plan.shown() | {"erased": True})
    elif not as_json:
        click.echo("Nothing was erased." if dry_run else f"Erased {counted(len(plan.entities), 'entity', 'entities')}.")
    if not dry_run and (unusable := [ref for ref, suppressed in plan.unknown.items() if not suppressed]):
        raise GraphresError(
            f"The rest was erased, but nothing could be done for {counted(len(unusable), 'REF')}: "
            f"{', '.join(unusable)}. Name a record as source:id, an identifier as type:value, or a PID of this store."
        )


def _print_plan(plan: "ErasurePlan", *, values: bool, stderr: bool) -> None:
    """Print what an erasure would remove and keep.

    The members' values are printed only with `values`, for someone who is there to decide, so that they stay out of a
    job's log.
    """
    for pid, keys in plan.entities.items():
        kinds = ", ".join(f"{sum(key[0] == kind for key in keys)} {kind}" for kind in dict(keys))
        say(f"{pid}: {kinds or 'no present members'}; with all their rows and sightings", "bold", stderr=stderr)
        for place, key in enumerate(keys if values else []):
            if key in plan.by_score:
                say(
                    f"  {':'.join(key)}  (joined on a fuzzy score alone; --keep leaves it out)", "yellow", stderr=stderr
                )
            elif place < SHOWN_MEMBERS:
                say(f"  {':'.join(key)}", stderr=stderr)
        if not values and (doubtful := len(plan.by_score.intersection(keys))):
            say(f"  {counted(doubtful, 'record')} joined on a fuzzy score alone.", stderr=stderr)
        if spared := plan.spared.get(pid):
            who = ", ".join(map(":".join, spared[:SHOWN_MEMBERS])) if values else counted(len(spared), "member")
            say(f"  Not erased, as someone else: {who}", stderr=stderr)
    if plan.former_members:
        say(f"Also {counted(plan.former_members, 'former member')}.", stderr=stderr)
    for ref, suppressed in plan.unknown.items():
        say(f"Not found{', but erasing keeps it out' if suppressed else ''}: {ref}", "yellow", stderr=stderr)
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

    report = rolling.rollback(open_config(config_file), run)
    (print_json if as_json else print_summary)(report)
    print_notices(report["notices"])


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
