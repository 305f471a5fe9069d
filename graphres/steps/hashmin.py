"""hashmin: connected components by minimum label."""

import polars as pl

from graphres.steps.job import Job


def hashmin(job: Job) -> int:
    """Label each vertex in scope with the smallest vid of its component. Returns the last round's number."""
    rounds = propagate(job, after=0)
    job.run("hashmin/members")
    if job.level == "household":
        job.run("hashmin/people")
    return rounds


def propagate(job: Job, after: int) -> int:
    """Spread labels from the vertices that moved in round `after` until none moves.

    Each round hooks whole trees onto their lowest neighbour and flattens them by pointer jumping, as in
    Shiloach and Vishkin's algorithm, so a chain of n vertices takes O(log n) rounds.
    """
    current = after + 1
    while job.run("hashmin/hook", round=current):
        while job.run("hashmin/jump", round=current):
            pass
        current += 1
    return current


def labels(job: Job) -> pl.DataFrame:
    """(vid, label, live) for every vertex in scope."""
    return job.read("hashmin/labels", {"vid": pl.Int64, "label": pl.Int64, "live": pl.Boolean})
