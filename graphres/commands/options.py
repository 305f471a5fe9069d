"""The options that mean the same in every command, and helpers that act on them."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphres.commands.terminal import say

if TYPE_CHECKING:
    from graphres.config import Config
    from graphres.ledger import Ledger

# The library checks that a file can be read, and its message says more than click's.
INPUT_FILE, OUTPUT_FILE = click.Path(path_type=Path, readable=False), click.Path(dir_okay=False, path_type=Path)

config_option = click.option(
    "-c",
    "--config",
    "config_file",
    type=INPUT_FILE,
    metavar="FILE",
    default="graphres.toml",
    show_default=True,
    help="The project's configuration.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Print the time that each step takes.")
engine_option = click.option("--engine", metavar="URL", help="Use this engine, not the configuration's.")


def _checked_encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from graphres.config.values import check_encoding

    try:
        return check_encoding(name)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    callback=_checked_encoding,
    help="The encoding of a text file that is not in UTF-8, such as windows-1252.",
)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def print_result(as_json: bool, value: Any, sentence: str) -> None:
    """Print a command's result: as JSON, or in a sentence."""
    print_json(value) if as_json else say(sentence)


def open_config(config_file: Path) -> "Config":
    """Load the configuration, and finish any erasure that was interrupted."""
    from graphres.config import load_config
    from graphres.services.opening import finish_pending_erasure

    return finish_pending_erasure(load_config(config_file))


def published_ledger(config_file: Path) -> "Ledger":
    """Open the project's ledger at its last published run."""
    return open_published(config_file)[1]


def open_published(config_file: Path) -> "tuple[Config, Ledger]":
    """Return the project's configuration, and its ledger at the last published run."""
    from graphres.ledger import Ledger

    config = open_config(config_file)
    return config, Ledger.published(config.locate(config.store))
