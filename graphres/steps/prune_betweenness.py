"""prune_betweenness: exclude weak identifiers that bridge dense groups, such as a library's cookie."""

from graphres.steps.hashmin import propagate
from graphres.steps.job import Job

RADIUS = 4  # paths of up to this many hops count: cookie, email, bridge, email, cookie
UNIT = 1_000_000  # betweenness is held in millionths, as integers give one answer on every engine
BRANCH = 4  # a bridge carries more than this many paths for each pair of its neighbours
SIDE = 3  # and half this many for each vertex within its reach: two groups of three just qualify
SMALLEST = 7  # so no smaller component can hold one
LARGE = 200  # above this size, a component is suspect whatever it holds
EXACT = 256  # sources that reach no more vertices than this are all searched; others are sampled
BATCH_PATHS = 2_000_000  # shortest paths held at one time

TABLES = ("TmpSuspect", "TMP_NEAR")


def prune_betweenness(job: Job, last_round: int) -> None:
    """Prune bridges a shard at a time, then label the pieces of the components that they held together."""
    if sum(_prune_shard(job, shard) for shard in range(job.shards)):
        job.run("prune_betweenness/members")
        job.run("prune_betweenness/breach", round=last_round + 1)
        job.run("prune_betweenness/unlabel", round=last_round + 1)
        propagate(job, after=last_round + 1)


def _prune_shard(job: Job, shard: int) -> int:
    if not job.run("prune_betweenness/measure", shard=shard, smallest=SMALLEST, large=LARGE):
        return 0
    job.run("prune_betweenness/loosen", shard=shard)
    if not job.run("prune_betweenness/nominate", shard=shard, branch=BRANCH, large=LARGE):
        return 0
    job.run("prune_betweenness/suspect", shard=shard)
    job.engine.create(*TABLES)
    job.fill("TmpSuspect", "prune_betweenness/vertices", shard=shard, radius=RADIUS)
    job.fill("TMP_NEAR", "prune_betweenness/edges")
    betweenness(job)
    pruned = job.run("prune_betweenness/prune", unit=UNIT, branch=BRANCH, side=SIDE)
    job.engine.drop(*TABLES)
    return pruned


def betweenness(job: Job) -> None:
    """Write 2 * UNIT * betweenness to each candidate's `flow`, counting paths of up to RADIUS hops.

    Brandes' algorithm, for a batch of sources at once and level by level. Exact in components of up to EXACT
    vertices; in larger ones, an unbiased estimate from sources chosen by their hash.
    """
    for _ in range(RADIUS):
        job.run("prune_betweenness/survey")
    batches = 1 + job.run("prune_betweenness/sample", radius=RADIUS, exact=EXACT) // BATCH_PATHS
    for batch in range(batches):
        job.engine.create("TMP_PATH")
        job.fill("TMP_PATH", "prune_betweenness/start", batch=batch, batches=batches, unit=UNIT)
        for hops in range(2, RADIUS + 1):
            job.fill("TMP_PATH", "prune_betweenness/extend", hops=hops, unit=UNIT)
        for hops in range(RADIUS - 1, 0, -1):
            job.fill("TMP_PATH", "prune_betweenness/depend", hops=hops)
        job.run("prune_betweenness/total", radius=RADIUS)
        job.engine.drop("TMP_PATH")
