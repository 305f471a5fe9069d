"""Resolves types in dependency order, each with the entities of those before it as evidence."""

from collections.abc import Callable, Iterator

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.frames import among
from graphres.graph.model import Graph
from graphres.ledger import schema
from graphres.matching.candidates import Scorer
from graphres.matching.linked import by_value, weigh_references
from graphres.progress import Progress
from graphres.steps.job import Job
from graphres.steps.resolve import Resolution
from graphres.steps.scope import EntityScope


def link(
    job: Job,
    config: Config,
    scorers: dict[str, Scorer],
    matches: pl.DataFrame,
    references: pl.DataFrame,
    graph_with: Callable[[pl.DataFrame], Graph],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the model's `matches` once references are weighed, and the affinities. `graph_with` adds all else."""
    affinities, labels = [pl.DataFrame(schema=schema.AFFINITIES.columns)], None
    waiting = [name for name in dependency_order(config) if name in scorers] if references.height else []
    while waiting:
        labels = _entities(job, graph_with(matches)) if labels is None else labels
        taken = labels
        for name in waiting:
            taken = by_value(taken, scorers[name])
        scorer = scorers[waiting.pop(0)]
        is_own = among("src", scorer.features["vid"])
        before = matches.filter(is_own)
        linked = weigh_references(scorer, before, references, taken)
        matches = pl.concat([matches.filter(~is_own), linked.matches])
        affinities.append(linked.affinities)
        if not linked.matches.sort(pl.all()).equals(before.sort(pl.all())):
            labels = None
    return matches, pl.concat(affinities)


def dependency_order(config: Config) -> list[str]:
    """The types at either end of a reference, each after those that it points at. A cycle is broken by name."""
    sources, targets = config.of_kind(RecordsSource), dict[str, set[str]]()
    for source in sources.values():
        for target in source.references.values():
            targets.setdefault(source.type, set()).add(sources[target].type)
    seen: set[str] = set()

    def visit(name: str) -> Iterator[str]:
        if name not in seen:
            seen.add(name)
            for target in sorted(targets.get(name, ())):
                yield from visit(target)
            yield name

    return [name for start in sorted(targets) for name in visit(start)]


def _entities(job: Job, graph: Graph) -> pl.DataFrame:
    """(vid, label) as the steps would group this graph."""
    resolution = Resolution(job, "entity", Progress())
    resolution.form_groups(EntityScope(graph, pl.DataFrame(schema=schema.MEMBERS.columns), graph.members["vid"]), {})
    return resolution.vertices.select("vid", "label").drop_nulls()
