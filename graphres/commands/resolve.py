"""The `resolve` and `init` commands, which start from files with no configuration."""

from pathlib import Path

import click

from graphres.commands.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    config_option,
    encoding_option,
    json_option,
    print_json,
    print_result,
)
from graphres.commands.summary import print_doubts, print_fields, print_matching
from graphres.commands.terminal import print_notices, say, spinner
from graphres.core.errors import GraphresError, counted

files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=INPUT_FILE)
id_option = click.option("--id", "id_column", metavar="COLUMN", help="The column that holds each row's own ID.")


@click.command()
@files_argument
@id_option
@click.option("--duplicate-free", is_flag=True, help="No file holds the same entity twice: only link across files.")
@click.option(
    "--region", default="US", show_default=True, help="The country whose order of day and month settles unclear dates."
)
@click.option("--threshold", default=0.5, show_default=True, help="The least probability at which two rows match.")
@click.option(
    "--field",
    "kinds",
    metavar="COLUMN=KIND",
    multiple=True,
    help="Say what a column holds, such as tel=phone or notes=ignore.",
)
@encoding_option
@click.option("-o", "--output", required=True, type=OUTPUT_FILE, help="A .csv, .tsv, .parquet, .jsonl or .json file.")
@json_option
def resolve(
    files: tuple[Path, ...],
    id_column: str | None,
    duplicate_free: bool,
    region: str,
    threshold: float,
    kinds: tuple[str, ...],
    encoding: str | None,
    output: Path,
    as_json: bool,
) -> None:
    """Find the rows that are the same person, company or thing, and write all rows out with a `pid` column.

    Example: graphres resolve customers.csv -o out.csv
    """
    from phonenumbers import SUPPORTED_REGIONS

    from graphres.core.progress import Progress
    from graphres.publish.export import check_destination, write_table
    from graphres.services import resolve_files as one_shot

    check_destination(output)
    if region.upper() not in SUPPORTED_REGIONS:
        raise click.BadParameter(f'"{region}" is not a two-letter country code, such as GB.', param_hint="--region")
    if output.exists() and any(path.exists() and path.samefile(output) for path in files):
        raise GraphresError(f"{output} is one of the inputs. Name another file with -o.")
    if malformed := [text for text in kinds if "=" not in text]:
        raise click.BadParameter(f'"{malformed[0]}" is not of the form COLUMN=KIND.', param_hint="--field")
    by_column = {column: kind for column, _, kind in (text.rpartition("=") for text in kinds)}
    progress = Progress(spinner)
    rows, report = one_shot.resolve(
        files, id_column, duplicate_free, region.upper(), progress, threshold, by_column, encoding
    )
    write_table(rows, output)
    print_notices(report["notices"])
    if as_json:
        print_json(report)
    else:
        entities = counted(report["entities"], "entity", "entities")
        say(f"{counted(rows.height, 'row')} are {entities}. Wrote {output}.", "bold")
        print_fields(report)
        print_matching(report)
    print_doubts(report)


@click.command()
@files_argument
@id_option
@encoding_option
@config_option
@json_option
def init(
    files: tuple[Path, ...], id_column: str | None, encoding: str | None, config_file: Path, as_json: bool
) -> None:
    """Write a commented configuration for these files, which shows what was inferred.

    Example: graphres init crm.csv billing.xlsx
    """
    from graphres.services.draft_config import draft_config

    if config_file.exists():
        raise GraphresError(f"{config_file} exists. Remove it, or name another file with -c.")
    text, notices = draft_config(files, config_file, id_column, encoding)
    config_file.write_text(text, encoding="utf-8")
    print_notices(notices)
    print_result(
        as_json, {"config": config_file, "notices": notices}, f"Wrote {config_file}. Check it, then run `graphres run`."
    )
