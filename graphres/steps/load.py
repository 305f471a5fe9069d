"""load: bring the graph's members and edges up to date, and mark what changed."""

import polars as pl

from graphres.engines import Engine
from graphres.errors import GraphresError
from graphres.graph.diff import Change
from graphres.graph.model import Graph, link_priorities
from graphres.steps.job import Job


def load(job: Job, change: Change, graph: Graph) -> None:
    """Apply `change`, after which the database must hold `graph`."""
    engine = job.engine
    if not change.marked.is_empty():
        engine.create("TmpChange", "TMP_STALE")
        engine.load("TmpChange", change.marked)
        engine.load("TMP_STALE", change.stale_pairs)
        for query in ("unlink", "touch", "bereave"):
            job.run(f"load/{query}")
        engine.drop("TMP_STALE")
        job.run("load/remove")
        engine.drop("TmpChange")
    members = change.added.members.with_columns(component="vid", crowd=0, touched=job.number)
    add(engine, change.added, members, graph.members)
    held = dict(job.read("load/count", {"name": pl.String, "n": pl.Int64}).iter_rows())
    for name, frame in {"Member": graph.members, **graph.edges}.items():
        if held.get(name, 0) != frame.height:
            raise GraphresError(
                f"The graph holds {held.get(name, 0):,} of {name} where it should hold {frame.height:,}. "
                "Something else has changed it: `graphres run --full` builds it again."
            )


def add(engine: Engine, added: Graph, vertices: pl.DataFrame, members: pl.DataFrame) -> None:
    """Load `vertices`, then the edges of `added`, whose ends are among `members`."""
    numbers = pl.col("^(cap|quota|crowd|touched)$").cast(pl.Int64)
    engine.load("Member", vertices.drop("digest").with_columns(numbers, shard=pl.lit(0, pl.Int64)))
    engine.load("LINK", link_priorities(added.links, members))
    engine.load("MATCH", added.matches)
    engine.load("RULE", added.rules)


def load_people(job: Job) -> None:
    """The household level's load: the edges between this run's people and their household identifiers."""
    job.fill("SEEN_AT", "load/household/seen_at")
    job.run("load/household/touch")
