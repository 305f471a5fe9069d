"""Renders an evaluation as one HTML page with no scripts. The layout is in report.html.jinja."""

import math
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from graphres.model.matching import Model
from graphres.services.evaluate.evaluate import Evaluation


def render_report(evaluation: Evaluation, model: Model) -> str:
    """Return the page: accuracy by stage, two charts of the scores, the model's weights and the worst errors."""
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    histogram, curve = _histogram(evaluation.pairs), _precision_recall_curve(evaluation)
    template = environment.get_template("report.html.jinja")
    return template.render(summary=evaluation.summary, model=model, histogram=histogram, curve=curve, log=math.log)


def _histogram(pairs: pl.DataFrame) -> dict[str, Any]:
    """Return the score histogram's ticks and its (same, x, height) bars, placed in a unit square.

    Each unit of log-odds from -20 to 20 has a bar for false pairs and one for true pairs. Heights are logarithmic.
    """
    bins = pairs.group_by("same", band=pl.col("score").clip(-20_000, 19_999) // 1000).agg(pl.col("weight").sum())
    decades = math.ceil(math.log10(max([10, *bins["weight"]]) + 1))
    return {
        "bars": [
            (same, (band + 20 + 0.45 * same) / 40, math.log10(count + 1) / decades)
            for same, band, count in bins.sort("band", "same").iter_rows()
        ],
        "x_ticks": {(score + 20) / 40: score for score in range(-20, 21, 10)},
        "y_ticks": {n / decades: f"{10**n:,}" if n < 4 else f"1e{n}" for n in range(1, decades + 1)},
    }


def _precision_recall_curve(evaluation: Evaluation) -> list[tuple[int, float, float]]:
    """Return (threshold, recall, precision), from the highest threshold down, in tenths of log-odds above the run's."""
    bands = evaluation.pairs.group_by(band=(pl.col("score") - evaluation.cut) // 100).agg(
        correct=(pl.col("same") * pl.col("weight")).sum(), predicted=pl.col("weight").sum()
    )
    correct = pl.col("correct").cum_sum()
    recall, precision = correct / max(evaluation.true_pairs, 1), correct / pl.col("predicted").cum_sum()
    return bands.sort("band", descending=True).select("band", recall=recall, precision=precision).rows()
