"""Deals rows out by ranges of a key, so that the shards, each sorted, are in order."""

from collections.abc import Callable, Mapping
from itertools import accumulate

import polars as pl

from graphres.spark.cluster import Cluster
from graphres.spark.task import STRIDE, Task

SAMPLED_KEYS = 64  # from each shard
_KEY = "\0key"

Keyed = Mapping[str, tuple[pl.DataFrame, pl.Expr]]  # frames by name, each with its key as text


def deal_in_order(cluster: Cluster, tables: Callable[[Task], Keyed]) -> dict[str, list[int]]:
    """For `take_in_order`. Returns, for each frame, how many of its rows come before each shard's."""
    samples, bounds = cluster.step(_sample, tables), {}
    for name in samples[0]:
        keys = pl.concat(sample[name] for sample in samples).sort()
        bounds[name] = keys.gather([len(keys) * at // cluster.shards for at in range(1, cluster.shards) if len(keys)])
    sent = cluster.step(_deal, bounds)
    return {
        name: list(accumulate((sum(one[name].get(at, 0) for one in sent) for at in range(cluster.shards)), initial=0))
        for name in bounds
    }


def take_in_order(task: Task, name: str) -> pl.DataFrame:
    return task.take(f"ordered {name}").sort(_KEY).drop(_KEY)


def _sample(task: Task, tables: Callable[[Task], Keyed]) -> dict[str, pl.Series]:
    samples = {}
    for name, (rows, key) in tables(task).items():
        task.keep(f"ordered {name}", keyed := rows.with_columns(key.alias(_KEY)))
        samples[name] = keyed[_KEY].gather_every(max(1, rows.height // SAMPLED_KEYS))
    return samples


def _deal(task: Task, bounds: dict[str, pl.Series]) -> dict[str, dict[int, int]]:
    sent = {}
    for name, keys in bounds.items():
        rows = task.take(f"ordered {name}")
        shards = keys.search_sorted(rows[_KEY]).cast(pl.Int64)
        task.send(f"ordered {name}", rows, shards * STRIDE)
        sent[name] = dict(shards.value_counts().iter_rows())
    return sent
