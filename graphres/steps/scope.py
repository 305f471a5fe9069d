"""scope: copy what the changes can affect into working tables. Later steps look at nothing else."""

from graphres.steps.job import Job

TABLES = ("TmpVertex", "TMP_EDGE")


def scope(job: Job) -> None:
    job.engine.create(*TABLES)
    job.fill("TmpVertex", "scope/members")
    if job.level == "entity":
        job.run("scope/entity/rescue")
        for edges in ("links", "matches", "rules"):
            job.fill("TMP_EDGE", f"scope/entity/{edges}")
    else:
        job.run("scope/household/spread")
        job.fill("TmpVertex", "scope/household/people")
        job.fill("TMP_EDGE", "scope/household/links")
    job.run("scope/pardon")
    job.run("scope/reopen")
