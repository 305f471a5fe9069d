"""cluster: correlation clustering under hard constraints.

A component with no score against and no broken constraint is one group. In the others, evidence is applied
tier by tier (`tiers`), in rounds of merges, and every merge is checked against the constraints.
"""

from dataclasses import dataclass

import polars as pl

from graphres.core.frames import among, both_ways, has_end_in
from graphres.model import tiers
from graphres.model.graph import ENDS
from graphres.steps.evidence import DST, SRC, with_link_ends
from graphres.steps.hashmin import LABELS
from graphres.steps.job import Job, constants

EXACT_ROUNDS = 64

_REFUSALS = {"src": pl.Int64, "dst": pl.Int64, "reason": pl.String}
_APART = {"src": pl.Int64, "dst": pl.Int64, "worst": pl.Int64, "clash": pl.Boolean, "quota": pl.Int64}


@dataclass(frozen=True)
class Clustering:
    """What `cluster` decided."""

    labels: pl.DataFrame  # (vid, label) for the vertices of contested components: the smallest vid of its group
    disowned: pl.Series  # the identifiers that several claim, and that are given to nobody
    refusals: pl.DataFrame  # (src, dst, reason)


def cluster(job: Job, vertices: pl.LazyFrame, edges: pl.LazyFrame) -> Clustering:
    """Split the contested components. A vertex's `label` names its component."""
    labels, apart = [pl.DataFrame(schema=LABELS)], [pl.DataFrame(schema=_REFUSALS)]
    disowned = [pl.Series("vid", dtype=pl.Int64)]
    for shard in job.split("label", vertices.select("vid", "label", "role", "source", "type", "limit", "shared")):
        shard = _contested(shard, edges)
        if shard.is_empty():
            continue
        ties = _within(shard, edges)
        found, refused = _merge_all(job, shard, ties)
        if len(unowned := _unowned(shard, ties, refused)):
            found, refused = _merge_all(job, shard.filter(~among("vid", unowned)), ties.filter(~has_end_in(unowned)))
        labels.append(found.with_columns(label=pl.col("vid").min().over("label")))
        apart.append(refused)
        disowned.append(unowned)
    return Clustering(pl.concat(labels), pl.concat(disowned), pl.concat(apart))


def _merge_all(job: Job, vertices: pl.DataFrame, ties: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Merge clusters tier by tier. Return each vertex with its cluster's head, and the evidence that was refused."""
    quotas = _quotas(vertices)
    with job.tables(TmpCluster=_clusters(vertices.join(quotas, on="source", how="left"), ties), TMP_TIE=ties):
        current = 1
        for tier in ties.filter(pl.col("tier") > 0)["tier"].unique().sort():
            first = current
            while job.run("cluster/choose", tier=tier, round=current, grain=_grain(current - first)):
                job.run("cluster/merge", round=current)
                while job.run("cluster/jump", round=current):
                    pass
                job.run("cluster/absorb", round=current)
                if quotas.height:
                    job.run("cluster/absorb_quotas", round=current)
                current += 1
        labels, apart = job.read("cluster/labels", LABELS), job.read("cluster/refusals", _APART)
    reason = (
        pl.when(pl.col("worst") == tiers.CANNOT)
        .then(pl.lit("cannot-link"))
        .when("clash")
        .then(pl.lit("different entity types"))
        .otherwise(pl.col("reason").fill_null("scored against"))
    )
    return labels, apart.join(quotas, on="quota", how="left").select(*ENDS, reason=reason)


def _grain(rounds: int) -> int:
    """Return the steps in which merits count, after so many rounds of a tier.

    Along a chain whose evidence grows steadily firmer, only the last two clusters choose each other in each round. So
    after EXACT_ROUNDS, ever larger differences count as ties, and those are settled everywhere at once.
    """
    return 1 << min(max(rounds - EXACT_ROUNDS, 0), 62)


def _quotas(vertices: pl.DataFrame) -> pl.DataFrame:
    """Return (source, quota, reason) for each source with a limit. `reason` words a merge that the limit refuses.

    The queries have no structs, so they take a limit packed in one integer, its quota: the source's number in
    alphabetical order, times QUOTA, plus the limit.
    """
    limited = vertices.filter(pl.col("limit") > 0).unique("source").sort("source")
    return limited.select(
        "source",
        quota=pl.int_range(1, pl.len() + 1) * tiers.QUOTA + pl.col("limit"),
        reason=pl.when(role="record")
        .then(pl.format("{} is duplicate-free", "source"))
        .otherwise(pl.format("limit of {} {}", "limit", "source")),
    )


def _contested(vertices: pl.DataFrame, edges: pl.LazyFrame) -> pl.DataFrame:
    """Return the vertices of each component that has an edge against, a broken limit, or `mixed` entity types."""
    against = _within(vertices, edges.filter(pl.col("tier") < 0))["src"]
    limited = vertices.filter(pl.col("limit") > 0)
    over = limited.filter(pl.len().over("label", "source") > pl.col("limit"))["label"]
    records = vertices.filter(pl.col("type") != "")
    several = records["type"].n_unique() > 1
    mixed = (records.filter(pl.col("type").n_unique().over("label") > 1) if several else records.clear())["label"]
    labels = pl.concat([vertices.filter(among("vid", against))["label"], over, mixed])
    return vertices.filter(among("label", labels)).with_columns(mixed=among("label", mixed))


def _within(vertices: pl.DataFrame, edges: pl.LazyFrame) -> pl.DataFrame:
    """Return the edges whose ends are in one component of these vertices."""
    ends = edges.filter(among("src", vertices["vid"])).collect().join(vertices.select("label", src="vid"), on="src")
    return ends.join(vertices.select("label", dst="vid"), on=["dst", "label"]).drop("label")


def _clusters(vertices: pl.DataFrame, ties: pl.DataFrame) -> pl.DataFrame:
    """Make each vertex a cluster. Its `bound` is 2 under a hard constraint, and 1 with only a score against."""
    against = both_ways(ties.filter(pl.col("tier") < 0))
    is_constrained = (
        (pl.col("limit") > 0)
        | (pl.col("mixed") & (pl.col("type") != ""))
        | among("vid", against.filter(tier=tiers.CANNOT)["src"])
    )
    return vertices.select(
        "vid",
        label="vid",
        bound=pl.when(is_constrained).then(2).otherwise(among("vid", against["src"]).cast(pl.Int64)),
        records=(pl.col("role") == "record").cast(pl.Int64),
        type=pl.when("mixed").then("type").otherwise(pl.lit("")),
        quotas=pl.concat_list(pl.col("quota") * tiers.QUOTA + 1).list.drop_nulls(),
    ).with_columns(**constants(choice=0, chose=0, merged=0), eager=False)


def _unowned(vertices: pl.DataFrame, ties: pl.DataFrame, refused: pl.DataFrame) -> pl.Series:
    """Return the identifiers with shared = "nobody" that are a refused link's weaker end and have no must-link."""
    held = both_ways(ties.filter(tier=tiers.MUST))["src"]
    shared = vertices.filter(~among("vid", held), shared="nobody")
    cuts = with_link_ends(both_ways(refused.select(ENDS)), shared, vertices)
    return cuts.filter(tiers.goes_to_nobody(SRC, DST))["src"].unique()
