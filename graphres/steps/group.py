"""group: replace the scope's Entity or Household vertices by those of its new groups."""

import polars as pl

from graphres.steps.job import Job


def group(job: Job, groups: pl.DataFrame) -> None:
    """`groups` is (vid, name, pid), by label. A vertex starts with that PID; `persist` writes only inherited ones."""
    job.engine.create("TmpText")
    job.engine.load("TmpText", groups)
    if job.level == "entity":
        for query in ("expire", "vacate", "dissolve_households", "dissolve"):
            job.run(f"group/entity/{query}")
        for shard in range(job.shards):
            job.fill("Entity", "group/entity/groups", shard=shard)
            job.fill("MEMBER_OF", "group/entity/members", shard=shard)
    else:
        job.run("group/household/dissolve")
        for shard in range(job.shards):
            job.fill("Household", "group/household/groups", shard=shard)
            job.run("group/household/abandon", shard=shard)
            job.fill("LIVES_IN", "group/household/people", shard=shard)
            job.fill("IDENTIFIES", "group/household/identifiers", shard=shard)
    job.engine.drop("TmpText")
