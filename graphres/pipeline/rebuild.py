"""`graphres rebuild`: the graph and the outputs, made again from the ledger."""

from dataclasses import replace

import polars as pl

from graphres.config import Config
from graphres.engines import Engine, Stamp, open_engine
from graphres.ledger import schema
from graphres.ledger.ledger import Ledger
from graphres.ledger.writer import writing
from graphres.publish.entities import entity_names
from graphres.publish.outputs import Outputs
from graphres.steps.job import Job
from graphres.steps.load import add, load_people


def rebuild(config: Config, engine_url: str | None = None) -> int:
    """Returns the number of the run that they now reflect."""
    store = config.locate(config.store)
    Ledger.published(store)
    with open_engine(engine_url or config.engine, store) as engine, writing(store) as ledger:
        rebuild_graph(engine, ledger)
        with Outputs.of(config) as outputs:
            outputs.prepare(ledger)
            outputs.deliver(ledger.manifest.report)
        return ledger.manifest.run


def rebuild_graph(engine: Engine, ledger: Ledger) -> None:
    """Load the last run's graph as it was left, so that the next run can build on it. No step decides anything."""
    manifest = ledger.manifest
    stamp = Stamp.of(manifest, "in progress")
    engine.begin(stamp, empty=True)
    members, entities, graph = ledger.table(schema.MEMBERS), ledger.table(schema.ENTITIES), ledger.graph()
    vertices = members.drop("pid", "since", "household_pid", "household_since")
    add(engine, graph, vertices.with_columns(pl.col("crowd").fill_null(0), touched=manifest.run), graph.members)
    engine.load("REFUSED", ledger.table(schema.REFUSALS))

    named = entities.with_columns(vid="leader", name=entity_names(entities))
    touched = pl.lit(manifest.run, pl.Int64)
    engine.load(
        "Entity", named.select("vid", "pid", "type", "size", "component", name="name", touched=touched, stale=False)
    )
    engine.load("MEMBER_OF", members.join(entities, on="pid").select(src="vid", dst="leader"))

    households = (
        ledger.table(schema.PIDS).filter(level="household", status="active").select(household_pid="pid", dst="leader")
    )
    people = entities.join(households, on="household_pid")
    engine.load("Household", people.group_by(vid="dst", pid="household_pid").agg(size=pl.len().cast(pl.Int64)))
    engine.load("LIVES_IN", people.select(src="leader", dst="dst"))
    engine.load(
        "IDENTIFIES",
        members.filter(level="household").join(households, on="household_pid").select(src="vid", dst="dst"),
    )
    job = Job(engine, "household", manifest.run)
    load_people(job)
    job.fill("KEEPS", "prune_degree/household/keep")

    engine.seal(replace(stamp, state="complete"))
    engine.publish()
