"""cluster: correlation clustering under hard constraints.

A component with no score against and no broken constraint is one group. In the others, evidence is applied
tier by tier (`tiers`), in rounds of merges, and every merge is checked against the constraints.
"""

import polars as pl

from graphres.steps import tiers
from graphres.steps.job import Job

TABLES = ("TmpCluster", "TMP_TIE")
_APART = {"src": pl.Int64, "dst": pl.Int64, "worst": pl.Int64, "clash": pl.Boolean, "quota": pl.Int64}


def cluster(job: Job, quotas: dict[int, str]) -> pl.DataFrame:
    """Label each vertex with its group. Returns the refused merges, as (src, dst, level, reason).

    `quotas` gives the words for each limit.
    """
    apart = pl.concat([cluster_shard(job, shard) for shard in range(job.shards)])
    limit = pl.col("quota").replace_strict(quotas, default=None, return_dtype=pl.String)
    reason = (
        pl.when(pl.col("worst") == tiers.CANNOT)
        .then(pl.lit("cannot-link"))
        .when("clash")
        .then(pl.lit("different entity types"))
        .otherwise(limit.fill_null("scored against"))
    )
    refusals = apart.select("src", "dst", level=pl.lit(job.level), reason=reason)
    job.engine.load("REFUSED", refusals)
    return refusals


def cluster_shard(job: Job, shard: int) -> pl.DataFrame:
    if not sum(job.run(f"cluster/contest_{cause}", shard=shard) for cause in ("edges", "limits", "types")):
        return pl.DataFrame(schema=_APART)
    _merge_all(job, shard)
    if job.run("cluster/disown"):
        job.run("prune_betweenness/members")
        job.engine.drop(*TABLES)
        _merge_all(job, shard)
    apart = job.read("cluster/refusals", _APART)
    job.run("cluster/relabel")
    job.engine.drop(*TABLES)
    return apart


def _merge_all(job: Job, shard: int) -> None:
    job.engine.create(*TABLES)
    job.fill("TmpCluster", "cluster/vertices", shard=shard)
    job.fill("TMP_TIE", "cluster/edges")
    job.run("cluster/bind")
    current = 1
    for tier in job.read("cluster/tiers", {"tier": pl.Int64})["tier"].sort():
        while job.run("cluster/choose", tier=tier, round=current):
            job.run("cluster/merge", round=current)
            while job.run("cluster/jump", round=current):
                pass
            job.run("cluster/absorb", round=current)
            job.run("cluster/absorb_quotas", round=current)
            current += 1
