"""The `evaluate` command."""

from pathlib import Path

import click

from graphres.commands.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    config_option,
    encoding_option,
    json_option,
    open_published,
    print_json,
)
from graphres.commands.terminal import section

SHOWN_ERRORS = 5
MEASURE_TITLES = {"b_cubed": "B-cubed", "sample": "On the labelled pairs", "adjusted": "Adjusted for strata"}


@click.command()
@click.argument("truth", type=INPUT_FILE)
@config_option
@click.option(
    "--html",
    "html_file",
    type=OUTPUT_FILE,
    is_flag=False,
    flag_value="evaluation.html",
    help="Also write a report with charts.",
)
@encoding_option
@json_option
def evaluate(truth: Path, config_file: Path, html_file: Path | None, encoding: str | None, as_json: bool) -> None:
    """Measure the last run against TRUTH: a table of source, id and cluster, or a labelled sample of pairs.

    Example: graphres evaluate truth.csv --html report.html
    """
    from graphres.core import files
    from graphres.services.evaluate import evaluate as quality

    config, ledger = open_published(config_file)
    evaluation = quality.evaluate(config, ledger, truth, encoding)
    summary = evaluation.summary
    if html_file:
        from graphres.services.evaluate.html import render_report

        files.write_text(html_file, render_report(evaluation, ledger.model()))
        click.echo(f"Wrote {html_file}.", err=True)
    if as_json:
        print_json(summary)
        return
    for measure in summary["stages"]["clustering"]:
        rows = [
            [stage, *(f"{value:.3f}" for value in scores[measure].values())]
            for stage, scores in summary["stages"].items()
        ]
        section(MEASURE_TITLES.get(measure, "Pairwise"), rows, ["after", "precision", "recall", "F1"])
    for title, key in (("Worst false merges", "false_merges"), ("Worst missed merges", "missed_merges")):
        rows = []
        for pair in summary[key][:SHOWN_ERRORS]:
            score = "not compared" if pair["score"] is None else f"{pair['score']:+.1f}"
            for side in ("left", "right"):
                values = [value[:40] for name, value in pair.items() if name.startswith(f"{side} ") and value]
                rows.append([score if side == "left" else "", pair[side], " | ".join(values)])
        section(title, rows, ["score", "record", "values"])
