"""prune_degree: exclude hub identifiers, such as a shop's phone number or an office's IP address."""

from graphres.steps.job import Job


def prune_degree(job: Job) -> None:
    """Recount the touched identifiers. At the household level, people then keep one identifier of each type."""
    job.run("prune_degree/forget")
    job.run(f"prune_degree/{job.level}/count")
    job.run(f"prune_degree/{job.level}/ripple")
    job.run("prune_degree/apply")
    if job.level == "household":
        job.run("prune_degree/household/touch_kept")
        job.run("prune_degree/household/release")
        job.fill("KEEPS", "prune_degree/household/keep")
        job.run("prune_degree/household/touch_kept")
