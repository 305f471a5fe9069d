"""`graphres evaluate`: accuracy after each stage of the last run, and its worst errors."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from graphres.config import Config
from graphres.core.errors import GraphresError
from graphres.ledger import Ledger
from graphres.matching.pool import described, strata_of
from graphres.model import schema
from graphres.model.graph import ENDS, MATCHES
from graphres.services.evaluate import scores
from graphres.services.evaluate.scores import Score
from graphres.services.labels import COLUMNS, read_labels, scorers, side_by_side
from graphres.sources.delimited import LINE
from graphres.sources.table import FileTable, read_table

MAX_ERRORS = 10  # listed of each kind: false merges and missed ones
_CLUSTER_NAMES = ("cluster", "cluster_id", "entity", "entity_id", "person", "truth")


@dataclass(frozen=True)
class Evaluation:
    """How a run did against the truth: the summary, and the scored pairs from which the report draws its charts."""

    summary: dict[str, Any]  # what --json prints
    pairs: pl.DataFrame  # score, same, weight: each compared pair whose truth is known
    true_pairs: float  # how many true pairs there are, whether or not they were compared
    cut: int  # the run's threshold, as a score


def evaluate(config: Config, ledger: Ledger, path: Path, encoding: str | None = None) -> Evaluation:
    """Measure the last run against a file of true clusters or, if it has a `label` column, of labelled pairs."""
    if not path.is_file():
        raise GraphresError(
            f"There is no file {path}. Name a table of source, id and cluster, or of left, right and label."
        )
    table = read_table(path, ["source", "id", "cluster", *COLUMNS], encoding=encoding)
    by_type = scorers(config, ledger).values()
    compared = [scorer.score(scorer.candidates()).select(*MATCHES) for scorer in by_type]
    pairs = pl.concat([ledger.table(schema.MATCHES), *compared]).unique(ENDS, keep="first")
    records = ledger.table(schema.MEMBERS).filter(kind="record").select("vid", "source", "id", "component", "pid")
    if not table.find("label"):
        return _against_clusters(ledger, pairs, _true_clusters(table, records))
    labels = read_labels(table, ledger).drop_nulls()
    strata = [pl.DataFrame(schema={"src": pl.Int64, "dst": pl.Int64, "stratum": pl.String})]
    for scorer in by_type:
        vids = scorer.features["vid"].implode()
        own = pairs.select(ENDS).filter(pl.col("src").is_in(vids), pl.col("dst").is_in(vids))
        strata.append(own.with_columns(strata_of(described(scorer, own))))
    return _against_sample(ledger, pairs.join(pl.concat(strata), on=ENDS, how="left"), labels, records)


def _true_clusters(table: FileTable, records: pl.DataFrame) -> pl.DataFrame:
    """Return the records that the file lists, with their true cluster in `truth`."""
    named_in = "a truth file, which has source, id and cluster"
    cluster = next(filter(None, map(table.find, _CLUSTER_NAMES)), None) or table.column("cluster", named_in)
    key = ["source", "id"] if table.find("source") or records["source"].n_unique() > 1 else ["id"]
    truth = table.frame.select(LINE, truth=cluster, **{name: table.column(name, named_in) for name in key})
    twice = truth.unique([*key, "truth"], maintain_order=True).filter(pl.len().over(key) > 1)
    if not twice.is_empty():
        raise GraphresError(f'{table.at(twice[LINE][0])}: "{twice["id"][0]}" is in two clusters. Keep one of its rows.')
    known = records.join(truth.unique(key), on=key)
    if known.is_empty():
        raise GraphresError(f"No row of {table.path} names a record of the last run. Check its source and id columns.")
    own_cluster = "\0" + pl.col("vid").cast(pl.String)  # for a record whose cluster is blank
    return known.with_columns(pl.col("truth").fill_null(own_cluster))


def _with_ends(pairs: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Join each pair to the columns of its two records. Those of `dst` get the suffix `_dst`."""
    ends = records.drop("source", "id")
    return pairs.join(ends, left_on="src", right_on="vid").join(ends, left_on="dst", right_on="vid", suffix="_dst")


def _ends_agree(column: str) -> pl.Expr:
    return pl.col(column) == pl.col(f"{column}_dst")


def _against_clusters(ledger: Ledger, compared: pl.DataFrame, records: pl.DataFrame) -> Evaluation:
    """Score each stage, pairwise and by B-cubed, against records whose true cluster is known."""
    pairs = _with_ends(compared, records).with_columns(same=_ends_agree("truth"), joined=_ends_agree("pid"), weight=1.0)
    stages = {
        "blocking": scores.of_pairs(pairs, records),
        "matching": scores.of_pairs(pairs.filter(pl.col("score") >= ledger.config().cut), records),
    }
    truth = records["truth"]
    for stage, found in (("components", records["component"]), ("clustering", records["pid"])):
        stages[stage] = scores.pairwise(found, truth), scores.b_cubed(found, truth)
    # A true pair that was never compared is an error too: pair each stray record with the first of its true cluster.
    first = records.with_columns(src=pl.col("vid").min().over("truth"))
    strays = first.filter(pl.col("pid") != pl.col("pid").sort_by("vid").first().over("truth"))
    unseen = strays.select("src", dst="vid", same=True, joined=False).join(pairs, on=ENDS, how="anti")
    by_stage = {stage: {"pairwise": asdict(pair), "b_cubed": asdict(cubed)} for stage, (pair, cubed) in stages.items()}
    errors = _worst_errors(ledger, pl.concat([pairs, unseen], how="diagonal"))
    summary = {"records": records.height, "stages": by_stage, **errors}
    true_pairs = scores.pairs_within(records.select("truth"))
    return Evaluation(summary, pairs.select("score", "same", "weight"), true_pairs, ledger.config().cut)


def _against_sample(ledger: Ledger, compared: pl.DataFrame, labels: pl.DataFrame, records: pl.DataFrame) -> Evaluation:
    """Score each stage against labelled pairs, both as they are and adjusted for how they were sampled.

    A sample holds far more than its share of hard pairs, so the adjusted score weights each label by the number of
    compared pairs in its stratum that it stands for.
    """
    if not labels["same"].any():
        raise GraphresError(
            "No pair in the file is labelled yes, so there is no precision or recall. Label more pairs."
        )
    sizes = compared.drop_nulls("stratum").group_by("stratum").len()
    pairs = _with_ends(labels, records).join(compared, on=ENDS, how="left").join(sizes, on="stratum", how="left")
    pairs_per_label = (pl.col("len") / pl.len().over("stratum")).fill_null(1)
    pairs = pairs.with_columns(joined=_ends_agree("pid"), weight=pairs_per_label)
    predictions = {
        "blocking": pl.col("score").is_not_null(),
        "matching": pl.col("score") >= ledger.config().cut,
        "components": _ends_agree("component"),
        "clustering": _ends_agree("pid"),
    }

    def score(prediction: pl.Expr, weight: pl.Expr) -> dict[str, float]:
        predicted, same = prediction.fill_null(False), pl.col("same")
        weights = pairs.select(correct=(predicted & same) * weight, predicted=predicted * weight, actual=same * weight)
        return asdict(Score.of_counts(*weights.sum().row(0)))

    strata = sizes.join(pairs.group_by("stratum").agg(labelled=pl.len()), on="stratum", how="left")
    summary = {
        "labels": labels.height,
        "strata": strata.fill_null(0).rename({"len": "pairs"}).sort("stratum").to_dicts(),
        "stages": {
            stage: {"sample": score(prediction, pl.lit(1)), "adjusted": score(prediction, pl.col("weight"))}
            for stage, prediction in predictions.items()
        },
    }
    true_pairs = float(pairs.filter("same")["weight"].sum())
    summary |= _worst_errors(ledger, pairs)
    return Evaluation(summary, pairs.select("score", "same", "weight").drop_nulls(), true_pairs, ledger.config().cut)


def _worst_errors(ledger: Ledger, pairs: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Return the false merges with the highest scores, and the missed merges with the lowest."""
    wrong = pairs.filter(pl.col("joined") & ~pl.col("same")).sort("score", *ENDS, descending=True, nulls_last=True)
    missed = pairs.filter(~pl.col("joined") & pl.col("same")).sort("score", *ENDS)
    return {
        name: side_by_side(ledger, found).with_columns(score=found["score"] / 1000).to_dicts()
        for name, found in (("false_merges", wrong.head(MAX_ERRORS)), ("missed_merges", missed.head(MAX_ERRORS)))
    }
