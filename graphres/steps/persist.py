"""persist: match this run's groups to prior ones, by Gale and Shapley's deferred acceptance."""

from dataclasses import dataclass

import polars as pl

from graphres.steps.job import Job

TABLES = ("TmpPrior", "TMP_HELD", "TMP_OVERLAP")
_PAIRS = {"prior": pl.Int64, "label": pl.Int64}
_ORIGINS = {**_PAIRS, "shares_anchor": pl.Boolean}


@dataclass(frozen=True)
class Matching:
    """Frames of (prior, label): a prior group's number and a current group's label."""

    partners: pl.DataFrame
    heirs: pl.DataFrame  # where each active prior with no partner redirects
    origins: pl.DataFrame  # where each group with no partner came from; also has `shares_anchor`


def persist(job: Job, priors: pl.DataFrame, held: pl.DataFrame) -> Matching:
    """Find the stable matching: first with priors that share an anchor, active and then former; then with the rest.

    So a record that returns takes its PID back from the one that its stray cookies were given meanwhile.

    `priors` is (vid, active, anchored), numbered from the oldest. `held` is (src, dst, anchors, members, since):
    what each vertex brings to a group's overlap with a prior, and the run from which it has held that PID.
    """
    if held.is_empty():
        return Matching(pl.DataFrame(schema=_PAIRS), pl.DataFrame(schema=_PAIRS), pl.DataFrame(schema=_ORIGINS))
    job.engine.create(*TABLES)
    job.engine.load("TmpPrior", priors.with_columns(partner=pl.lit(-1, pl.Int64), claim=pl.lit(0, pl.Int64)))
    job.engine.load("TMP_HELD", held)
    for shard in range(job.shards):
        job.fill("TMP_OVERLAP", "persist/overlap", shard=shard)
    kinds = held.join(priors, left_on="dst", right_on="vid").select(pl.col("anchors") > 0, "active").unique()
    for anchored, active in sorted(kinds.iter_rows(), reverse=True):
        while sum(job.run("persist/propose", shard=n, anchored=anchored, active=active) for n in range(job.shards)):
            pass
    matching = Matching(
        job.read("persist/partners", _PAIRS), job.read("persist/heirs", _PAIRS), job.read("persist/origins", _ORIGINS)
    )
    job.engine.drop(*TABLES)
    return matching


def write_texts(job: Job, what: str, texts: pl.DataFrame) -> None:
    """Set the "pids" or "names" of the level's group vertices from rows of vid and pid, or name."""
    if not texts.is_empty():
        job.engine.create("TmpText")
        job.engine.load("TmpText", texts)
        job.run(f"persist/{job.level}/{what}")
        job.engine.drop("TmpText")
