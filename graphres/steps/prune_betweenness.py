"""prune_betweenness: find weak identifiers that bridge dense groups, such as a library's cookie."""

import polars as pl

from graphres.core.frames import among, both_ways
from graphres.model import tiers
from graphres.model.graph import ENDS, IS_FIRM
from graphres.steps.job import Job, constants

RADIUS = 4  # paths of up to this many hops count: cookie, email, bridge, email, cookie
UNIT = 1_000_000  # betweenness is held in millionths, as integers give one answer on every engine
BRANCH = 4  # a bridge carries more than this many paths for each pair of its neighbours
SIDE = 3  # and half this many for each vertex within its reach: two groups of three just qualify
SMALLEST = 7  # so no smaller component can hold one
LARGE = 200  # above this size, a component is suspect whatever it holds
EXACT = 256  # sources that reach no more vertices than this are all searched; others are sampled
BATCH_PATHS = 2_000_000  # shortest paths held at one time


def prune_betweenness(job: Job, vertices: pl.LazyFrame, edges: pl.LazyFrame) -> pl.Series:
    """Return the bridges among `vertices`, which have their `component`. `edges` are the evidence for."""
    found = [pl.Series("vid", dtype=pl.Int64)]
    for shard in job.split("component", vertices.select("vid", "component", "role", "source", "limit")):
        suspects = _suspects(shard)
        spokes = both_ways(edges.filter(among("src", suspects["vid"])).select(*ENDS, "tier").collect())
        suspects = suspects.join(_candidates(suspects, spokes), on="vid", how="left")
        suspects = suspects.filter(pl.col("candidate").is_not_null().any().over("component"))
        if suspects.height:
            near = spokes.filter(among("src", suspects["vid"])).select(ENDS).unique()
            with job.tables(TmpSuspect=searchable(suspects), TMP_NEAR=near):
                betweenness(job)
                rows = job.read("prune_betweenness/bridges", {"vid": pl.Int64}, unit=UNIT, branch=BRANCH, side=SIDE)
            found.append(rows["vid"])
    return pl.concat(found)


def searchable(suspects: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of TmpSuspect. `distance` is to the nearest candidate, and starts out of reach."""
    distance = pl.col("candidate").is_null().cast(pl.Int64) * RADIUS
    rows = suspects.select("vid", "size", pl.col("candidate").fill_null(0), distance=distance)
    return rows.with_columns(**constants(ball=1, stride=0, flow=0, reach=0))


def betweenness(job: Job) -> None:
    """Write 2 * UNIT * betweenness to each candidate's `flow`, counting paths of up to RADIUS hops.

    Brandes' algorithm, for a batch of sources at once and level by level. Exact in components of up to EXACT
    vertices; in larger ones, an unbiased estimate from sources chosen by their hash.
    """
    for _ in range(RADIUS):
        job.run("prune_betweenness/survey")
    batches = 1 + job.run("prune_betweenness/sample", radius=RADIUS, exact=EXACT) // BATCH_PATHS
    for batch in range(batches):
        with job.tables(TMP_PATH=None):
            job.fill("TMP_PATH", "prune_betweenness/start", batch=batch, batches=batches, unit=UNIT)
            for hops in range(2, RADIUS + 1):
                job.fill("TMP_PATH", "prune_betweenness/extend", hops=hops, unit=UNIT)
            for hops in range(RADIUS - 1, 0, -1):
                job.fill("TMP_PATH", "prune_betweenness/depend", hops=hops)
            job.run("prune_betweenness/total", radius=RADIUS)


def _suspects(vertices: pl.DataFrame) -> pl.DataFrame:
    """Return the vertices, and `size`, of each component that is LARGE or has two strong identifiers of one type."""
    vertices = vertices if (vertices["role"] == "weak").any() else vertices.clear()
    sized = vertices.with_columns(size=pl.len().over("component"))
    sized = sized.filter(pl.col("size") >= SMALLEST).cast({"size": pl.Int64})
    rivals = sized.filter(role="strong").filter(pl.len().over("component", "source") > 1)["component"]
    return sized.filter((pl.col("size") > LARGE) | among("component", rivals))


def _candidates(suspects: pl.DataFrame, spokes: pl.DataFrame) -> pl.DataFrame:
    """Return (vid, candidate): the weak identifiers that might bridge groups, each with its degree.

    A record or strong identifier is loose if no limit protects it, whether its own or a linked identifier's. A
    candidate joins a loose vertex to another record or strong identifier or, in a LARGE component, has no protected
    neighbour. Where limits keep all its neighbours apart anyway, a shared identifier is left to go to its main user.
    So is an end of a must-link, and one whose component is too small for it to score BRANCH.
    """
    firm = suspects.filter(IS_FIRM)
    protected = spokes.filter(among("dst", firm.filter(pl.col("limit") > 0, role="strong")["vid"]))["src"]
    loose = firm.filter(~among("vid", protected), limit=0)["vid"]
    weak = suspects.filter(role="weak").select("size", src="vid")
    around = (
        spokes.join(weak, on="src")
        .with_columns(firm=among("dst", firm["vid"]), loose=among("dst", loose))
        .group_by("size", vid="src")
        .agg(pl.col("firm", "loose").sum(), pl.col("tier").min(), candidate=pl.len().cast(pl.Int64))
    )
    size, degree = pl.col("size"), pl.col("candidate")
    return around.filter(
        pl.col("tier") > tiers.MUST,
        degree > 1,
        (size - 1) * (size - 2) > BRANCH * degree * (degree - 1),
        (pl.col("firm") > 1) & (pl.col("loose") > 0) | (size > LARGE) & (pl.col("firm") == pl.col("loose")),
    ).select("vid", "candidate")
