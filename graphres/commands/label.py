"""The `label` and `train` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphres.commands.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    config_option,
    encoding_option,
    json_option,
    open_config,
    open_published,
    print_json,
    print_result,
)
from graphres.commands.terminal import say, table
from graphres.core.errors import GraphresError, counted

if TYPE_CHECKING:
    from graphres.ledger import Ledger
    from graphres.matching.pool import Pool

ROUND_SIZE = 10  # questions asked before the choice of pairs is refitted to the answers
QUESTION = "The same? (y)es, (n)o, (u)nsure, (q)uit"
ANSWER_CHOICE = click.Choice(["y", "n", "u", "q", "yes", "no", "unsure", "quit"], case_sensitive=False)
type_option = click.option("--type", "type_name", metavar="TYPE", help="The entity type, if the project has several.")


@click.command()
@config_option
@type_option
@click.option(
    "-n", "--count", type=click.IntRange(1, 10_000), default=200, show_default=True, help="How many pairs to ask about."
)
@click.option("--export", "to_file", type=OUTPUT_FILE, help="Write the pairs to a file to fill in, and ask nothing.")
@click.option(
    "--import", "from_file", type=INPUT_FILE, help="Take the answers from a file with left, right and label columns."
)
@encoding_option
@json_option
def label(
    config_file: Path,
    type_name: str | None,
    count: int,
    to_file: Path | None,
    from_file: Path | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Ask whether pairs of records are the same, choosing those that teach the most. Each answer is saved at once.

    Example: graphres label -n 50
    """
    if to_file and from_file:
        raise click.UsageError("Give --export or --import, not both.")
    import polars as pl

    from graphres.matching.pool import Pool
    from graphres.publish.export import write_table
    from graphres.services import labels
    from graphres.sources.table import read_table

    config, ledger = open_published(config_file)
    message = "Saved {}. `graphres train` learns from them."
    if from_file:
        answers = labels.read_labels(read_table(from_file, labels.COLUMNS, encoding=encoding), ledger)
        labels.store_labels(ledger, answers)
        done = answers.height
    elif to_file:
        if to_file.exists():
            raise GraphresError(f"{to_file} exists, and may hold answers. Name a new file.")
        pool = Pool(labels.scorer_for_type(config, ledger, type_name)[1])
        pairs = pool.pick(labels.stored_labels(ledger, pool.scorer.features["vid"]), count)
        blank_labels = pl.lit(None, pl.String).alias("label")
        write_table(labels.side_by_side(ledger, pairs).insert_column(2, blank_labels), to_file)
        done = pairs.height
        message = "Wrote pairs for {}. Fill in yes, no or unsure, then use `graphres label --import`."
    else:
        done = _ask(ledger, Pool(labels.scorer_for_type(config, ledger, type_name)[1]), count)
    print_result(as_json, {"labels": done}, message.format(counted(done, "label")))


def _ask(ledger: "Ledger", pool: "Pool", count: int) -> int:
    """Ask about up to `count` pairs at the terminal, saving each answer at once. Return how many were answered."""
    import polars as pl

    from graphres.services import labels

    done = 0
    while done < count:
        pairs = pool.pick(labels.stored_labels(ledger, pool.scorer.features["vid"]), min(ROUND_SIZE, count - done))
        if pairs.is_empty():
            break
        for at, pair in enumerate(labels.side_by_side(ledger, pairs).iter_rows(named=True)):
            _print_pair(pair, f"Pair {done + 1} of {count}")
            try:
                answer = click.prompt(QUESTION, type=ANSWER_CHOICE, show_choices=False, err=True)[0]
            except click.Abort:
                answer = "q"
            if answer == "q":
                return done
            labels.store_labels(ledger, pairs[at].with_columns(same=pl.lit(labels.ANSWERS[answer], pl.Boolean)))
            done += 1
    return done


def _print_pair(pair: dict[str, Any], title: str) -> None:
    """Print two records side by side on standard error, marking the fields that differ."""
    fields = [key.removeprefix("left ") for key in pair if key.startswith("left ")]
    rows = [[name, pair[f"left {name}"], pair[f"right {name}"]] for name in fields]
    marked = [["≠" if a and b and a.casefold() != b.casefold() else "", name, a, b] for name, a, b in rows if a or b]
    say(stderr=True)
    say(title, "bold", stderr=True)
    table(["", "", pair["left"], pair["right"]], marked, stderr=True)


@click.command()
@config_option
@type_option
@json_option
def train(config_file: Path, type_name: str | None, as_json: bool) -> None:
    """Learn from the labels, by the method that cross-validation favours. The next run uses the result.

    Example: graphres train
    """
    from graphres.services import train as learning

    classifier = learning.train(open_config(config_file), type_name)
    if as_json:
        print_json(classifier.model_dump(exclude={"parameters"}))
    else:
        table(["method", "cross-validated log loss"], classifier.loss.items())
        say(f"From {counted(classifier.labels, 'label')}, chose: {classifier.method}. The next run uses it.")
