"""shard: assign whole components to shards, which later steps take one at a time."""

from graphres.steps.job import Job


def shard(job: Job) -> None:
    job.run("shard/assign")
    job.run("shard/members")
