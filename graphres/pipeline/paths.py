"""Looks along every path of links, before any grouping, for the records that must not be joined by it.

Blocking compares records that are alike. Two strangers who used one browser are not, so they are found here. So are
the pairs that a rule forbids.
"""

from typing import NamedTuple

import polars as pl

from graphres.config import Config
from graphres.core.frames import has_end_in
from graphres.executors import Dataset
from graphres.executors.components import bring_together, label_components
from graphres.matching.candidates import Scorer
from graphres.matching.kinds import NAME_KINDS
from graphres.matching.paths import Paths
from graphres.matching.rules import with_forbidden
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.model.matching import TypeModel
from graphres.pipeline.matching import Matched
from graphres.pipeline.scoring import score_weakly_joined
from graphres.pipeline.task import Run, Task
from graphres.sources.graph import traits_of


class _Components(NamedTuple):
    """What is needed of each component, once it is in one partition."""

    edges: Dataset  # (src, dst, weak)
    features: tuple[Dataset, ...]  # of each matched type, with `has_name`; if no rule forbids, only that and `vid`
    musts: Dataset
    direct: Dataset  # the pairs of records that match, or share an identifier, if there is a rule that forbids


def check_paths(
    run: Run,
    matched: Matched,
    links: Dataset,
    placeholders: Dataset,
    matches: Dataset,
    musts: Dataset,
    merges: pl.DataFrame,
) -> tuple[Dataset, Dataset]:
    """Return the matches with the scores against weakly joined records, and the must-links with the cannot-links.

    `musts` are those of rules, and `merges` the (src, dst) pairs that stewards have merged.
    """
    is_comparing = bool(_weak_types(run.config) and matched.comparisons)
    if not is_comparing:
        for name in matched.comparisons:
            run.draft.drop(schema.weak_scores(name))
        if not _forbids(run.config):
            return matches, musts
    pruned = run.each(_find_pruned, run.each(_send_link_counts, links), placeholders)
    components = run.each(_send_components, matched, links, pruned, matches, musts, merges)
    components = bring_together(run.executor, label_components(run.executor, components.edges), components)
    pairs, rules = run.each(_follow_paths, matched, components)
    if is_comparing:
        for name, comparison in matched.comparisons.items():
            matches = run.each(_add_scores, matches, score_weakly_joined(run, comparison, pairs[name]))
    return matches, rules


def _weak_types(config: Config) -> list[str]:
    return [name for name, one in config.types.items() if one.strength == "weak" and one.level == "entity"]


def _forbids(config: Config) -> bool:
    return any(rule.match == "forbid" for rule in config.rules)


def _personal_links(task: Task, links: Dataset) -> pl.LazyFrame:
    """Return this partition's links, but for those of household identifiers."""
    homes = list(task.config.household_types)
    return task.scan(links).filter(~pl.col("src_source").is_in(homes), ~pl.col("dst_source").is_in(homes))


def _send_link_counts(task: Task, links: Dataset) -> Dataset:
    """Tell each identifier how many neighbours of each source it has in this partition's links."""
    rows, types = _personal_links(task, links), list(task.config.types)
    spokes = pl.concat(
        rows.filter(pl.col(f"{end}_source").is_in(types)).select(vid=end, source=f"{other}_source")
        for end, other in (ENDS, ENDS[::-1])
    )
    return task.send(spokes.group_by("vid", "source").len(), "vid")


def _find_pruned(task: Task, counts: Dataset, placeholders: Dataset) -> pl.DataFrame:
    """Return the identifiers that `prune_degree` will find to be hubs, and the placeholders."""
    is_record = pl.col("role") == "record"
    caps = traits_of(task.config).select("source", "cap", type=pl.when(~is_record).then("source"))
    crowded = task.read(counts).filter(pl.col("len").sum().over("vid") > caps["cap"].min())
    crowds = (
        crowded.cast({"source": pl.String}).join(caps, on="source").group_by("vid", "type", "cap").agg(pl.sum("len"))
    )
    hubs = crowds.filter(pl.col("len") > pl.col("cap"))
    return pl.concat([hubs.select("vid"), task.read(placeholders)])


def _send_components(
    task: Task,
    matched: Matched,
    links: Dataset,
    pruned: pl.DataFrame,
    matches: Dataset,
    musts: Dataset,
    merges: pl.DataFrame,
) -> _Components:
    """Return the edges that could join members, and what goes with their components."""
    weak, forbids = _weak_types(task.config), _forbids(task.config)
    is_weak = pl.col("src_source").is_in(weak) | pl.col("dst_source").is_in(weak)
    usable = _personal_links(task, links).filter(~has_end_in(pruned["vid"])).select(*ENDS, weak=is_weak).collect()
    alike = task.read(matches).filter(pl.col("score") >= task.config.cut).select(ENDS)
    forced = task.read(musts).select(ENDS)
    direct = pl.concat([alike, task.read(matched.sharing).select(ENDS)]) if forbids else alike.clear()
    firm = pl.concat([alike, forced, merges.filter(task.owns("src"))])
    tables = (
        task.tables.scan(schema.features(name)).with_columns(has_name=_has_name(model))
        for name, model in matched.model.types.items()
    )
    return _Components(
        edges=task.send(pl.concat([usable, firm.with_columns(weak=False)]), "src"),
        features=tuple(task.send(rows if forbids else rows.select("vid", "has_name"), "vid") for rows in tables),
        musts=task.send(forced, "src"),
        direct=task.send(direct, "src"),
    )


def _has_name(model: TypeModel) -> pl.Expr:
    """Test for a record that has a person's name or a thing's title."""
    names = (pl.col(field.column).is_not_null() for field in model.fields if field.kind in NAME_KINDS or field.is_title)
    return pl.any_horizontal(pl.lit(False), *names)


def _follow_paths(task: Task, matched: Matched, components: _Components) -> tuple[dict[str, Dataset], Dataset]:
    """Return each type's weakly joined pairs; and the must-links, with the cannot-links of rules laid over them."""
    paths, musts = Paths(task.read(components.edges)), task.read(components.musts)
    features = dict(zip(matched.model.types, map(task.read, components.features), strict=True))
    pairs = {
        name: task.send(paths.weakly_joined(rows.select("vid", "has_name")), "src") for name, rows in features.items()
    }
    scorers = {name: Scorer(matched.model.types[name], rows, set()) for name, rows in features.items()}
    return pairs, task.send(with_forbidden(task.config, scorers, task.read(components.direct), musts, paths), "src")


def _add_scores(task: Task, matches: Dataset, against: Dataset) -> Dataset:
    """Add the scores of the pairs that have none yet. So a label or a given score outranks them."""
    known = task.read(matches)
    return task.keep(pl.concat([known, task.read(against).join(known, on=ENDS, how="anti")]))
