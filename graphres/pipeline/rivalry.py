"""Weighs each match against its rivals: of a record's candidates in a duplicate-free source, only one can be right.

The stored scores stay those of the two records alone. This pass is cheap, so every run makes it afresh.
"""

import polars as pl

from graphres.core.frames import both_ways
from graphres.executors import Dataset
from graphres.matching.rivals import outbid
from graphres.model import schema
from graphres.model.graph import ENDS, MATCHES
from graphres.pipeline.task import Run, Task


def weigh_rivals(run: Run, features: schema.Table, duplicate_free: list[str], scores: Dataset) -> Dataset:
    """Return the scores, with each match that a rival beats scored against that rival, and so below 0."""
    candidates = run.each(_send_candidates, features, duplicate_free, run.each(_send_to_each_end, scores))
    return run.each(_subtract_rivals, scores, run.each(_find_outbid, candidates))


def _send_to_each_end(task: Task, scores: Dataset) -> Dataset:
    matches = both_ways(task.read(scores).filter(pl.col("score") >= min(task.config.cut, 0)))
    return task.send(matches.select("score", centre="src", end="dst"), "end")


def _send_candidates(task: Task, features: schema.Table, duplicate_free: list[str], matches: Dataset) -> Dataset:
    """Send each record its matches in the duplicate-free sources, and their sources."""
    sources = task.tables.scan(features).filter(pl.col("source").is_in(duplicate_free)).select("source", end="vid")
    return task.send(task.read(matches).join(sources.collect(), on="end"), "centre")


def _find_outbid(task: Task, candidates: Dataset) -> Dataset:
    return task.send(outbid(task.read(candidates)), "src")


def _subtract_rivals(task: Task, scores: Dataset, beaten: Dataset) -> Dataset:
    rivals = task.read(beaten).group_by(ENDS).agg(pl.max("rival").clip(0))
    rows = task.read(scores).join(rivals, on=ENDS, how="left")
    return task.keep(rows.with_columns(pl.col("score") - pl.col("rival").fill_null(0)).select(*MATCHES))
