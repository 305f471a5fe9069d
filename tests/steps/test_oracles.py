"""The steps against NetworkX, igraph and plain Python, on seeded random graphs."""

import random
from collections import Counter

import igraph
import networkx as nx
import polars as pl
import pytest

from graphres.core.frames import relabelled
from graphres.engines import open_engine
from graphres.model import tiers
from graphres.steps import cluster, hashmin, persist, prune_betweenness
from graphres.steps.job import Job

SEEDS = range(3)


@pytest.fixture
def job(tmp_path, engine):
    with open_engine(engine, tmp_path) as database:
        database.begin("test")
        yield Job(database, shards=2)


def with_random_vids(graph, rng):
    return nx.relabel_nodes(graph, {node: rng.getrandbits(63) for node in graph})


def components(job, vids, edges):
    labels = hashmin.hashmin(job, pl.LazyFrame(list(edges), schema=["src", "dst"], orient="row"))
    return pl.DataFrame({"vid": list(vids)}).with_columns(label=relabelled("vid", labels))


def groups(labelled):
    return {label: set(vids) for label, vids in labelled.group_by("label").agg("vid").iter_rows()}


@pytest.mark.parametrize("seed", SEEDS)
def test_hashmin_finds_networkx_components(job, seed):
    rng = random.Random(seed)
    shapes = [
        nx.gnm_random_graph(3000, 1200 + 400 * seed, seed),
        nx.path_graph(500),
        nx.random_labeled_tree(400, seed=seed),
    ]
    graph = with_random_vids(nx.disjoint_union_all(shapes), rng)
    expected = {min(component): component for component in nx.connected_components(graph)}
    assert groups(components(Job(job.engine, shards=1 + seed), graph, graph.edges)) == expected


def measured_betweenness(job, graph):
    sizes = {vid: len(component) for component in nx.connected_components(graph) for vid in component}
    vertices = pl.DataFrame({"vid": list(graph), "size": [sizes[vid] for vid in graph], "candidate": [1] * len(graph)})
    near = pl.DataFrame(list(graph.to_directed().edges), schema=["src", "dst"], orient="row")
    with job.tables(TmpSuspect=prune_betweenness.searchable(vertices), TMP_NEAR=near):
        prune_betweenness.betweenness(job)
        _, rows = job.engine.console("MATCH (s:TmpSuspect) RETURN s.vid, s.flow", len(graph), 60)
    return {vid: flow / 2 / prune_betweenness.UNIT for vid, flow in rows}


def igraph_betweenness(graph):
    return dict(zip(graph, igraph.Graph.from_networkx(graph).betweenness(cutoff=prune_betweenness.RADIUS), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_betweenness_equals_igraph_with_the_same_cutoff(job, seed, monkeypatch):
    monkeypatch.setattr(prune_betweenness, "BATCH_PATHS", 20_000)
    shapes = [nx.gnm_random_graph(150, 160 + 80 * seed, seed), nx.barbell_graph(5, 3), nx.grid_2d_graph(6, 6)]
    graph = with_random_vids(nx.disjoint_union_all(shapes), random.Random(seed))
    assert measured_betweenness(job, graph) == pytest.approx(igraph_betweenness(graph), abs=0.001)


def test_sampled_betweenness_is_near_igraph_for_the_bridges_of_a_large_component(job):
    graph = nx.disjoint_union_all([nx.star_graph(300)] * 3)
    graph.add_edges_from(("bridge", centre) for centre in (0, 301, 602))
    graph = with_random_vids(graph, random.Random(1))
    exact, measured = igraph_betweenness(graph), measured_betweenness(job, graph)
    assert measured == pytest.approx(exact, rel=0.25)


def constrained_graph(rng, tier_choices):
    graph = with_random_vids(
        nx.disjoint_union_all(nx.gnm_random_graph(25, 45, rng.getrandbits(30)) for _ in range(8)), rng
    )
    weights = rng.sample(range(1, 9000), graph.number_of_edges())
    edges = [(a, b, rng.choice(tier_choices), weight) for (a, b), weight in zip(graph.edges, weights, strict=True)]
    edges = [(a, b, tier, {tiers.AGAINST: -weight, tiers.CANNOT: 0}.get(tier, weight)) for a, b, tier, weight in edges]
    return graph, edges, {vid: rng.choice([0, 0, 0, 0, 1, 2, 3]) for vid in graph}


def clustered(job, graph, edges, limits):
    vertices = components(job, graph, [(a, b) for a, b, tier, _ in edges if tier > 0]).with_columns(
        limit=pl.Series([limits[vid] for vid in graph]),
        source=pl.Series([f"limited to {limits[vid]}" for vid in graph]),
        role=pl.lit("record"),
        type=pl.lit(""),
        shared=pl.lit("most"),
    )
    frame = pl.DataFrame(edges, schema=["src", "dst", "tier", "weight"], orient="row")
    labels = cluster.cluster(job, vertices.lazy(), frame.lazy()).labels
    return groups(vertices.with_columns(label=relabelled("vid", labels, "label")))


def breaks_a_constraint(group, edges, limits):
    over = any(limit and held > limit for limit, held in Counter(limits[vid] for vid in group).items())
    return over or any(tier == tiers.CANNOT and {a, b} <= group for a, b, tier, _ in edges)


@pytest.mark.parametrize("seed", SEEDS)
def test_links_merge_as_if_taken_one_by_one_from_the_heaviest(job, seed):
    link_tiers = [tiers.STRONG, tiers.STRONG_PAIR, tiers.WEAK] * 4
    graph, edges, limits = constrained_graph(random.Random(seed), [*link_tiers, tiers.CANNOT, tiers.AGAINST])
    group_of = {vid: {vid} for vid in graph}
    for a, b, tier, _ in sorted((edge for edge in edges if edge[2] > 0), key=lambda edge: (edge[2], -edge[3])):
        one, other = group_of[a], group_of[b]
        against = any(t == tiers.AGAINST and {x, y} & one and {x, y} & other for x, y, t, _ in edges)
        if not breaks_a_constraint(one | other, edges, limits) and not (against and tier == tiers.WEAK):
            group_of |= dict.fromkeys(one | other, one | other)
    assert clustered(job, graph, edges, limits) == {min(group): group for group in group_of.values()}


@pytest.mark.parametrize("seed", SEEDS)
def test_scored_clusters_break_no_constraint_and_leave_no_good_merge(job, seed):
    graph, edges, limits = constrained_graph(
        random.Random(seed), [tiers.SCORED] * 6 + [tiers.AGAINST] * 2 + [tiers.CANNOT]
    )
    found = clustered(job, graph, edges, limits)
    assert not any(breaks_a_constraint(group, edges, limits) for group in found.values())
    label = {vid: name for name, group in found.items() for vid in group}
    for one, other in {tuple(sorted((label[a], label[b]))) for a, b, *_ in edges if label[a] != label[b]}:
        scores = [w for a, b, tier, w in edges if tier != tiers.CANNOT and {label[a], label[b]} == {one, other}]
        counted = max(min(len(found[one]) * len(found[other]), tiers.MOST_PAIRS), len(scores))
        total = sum(scores) - tiers.UNSCORED * (counted - len(scores))
        assert total < 0 or breaks_a_constraint(found[one] | found[other], edges, limits)
    assert len(found) < len(graph) * 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_the_matching_has_no_blocking_pair(job, seed):
    rng = random.Random(seed)
    heads, shared = [rng.getrandbits(63) for _ in range(60)], {}
    for head in rng.choices(heads, k=400):
        pair = head, (head + rng.randrange(4)) % 50
        anchors, members = shared.get(pair, (0, 0))
        shared[pair] = anchors + (rng.random() < 0.3), members + 1
    anchored = [rng.random() < 0.5 for _ in range(50)]
    rows = [(*pair, *overlap, 1, True, anchored[pair[1]]) for pair, overlap in shared.items()]
    columns = ["label", "prior", "anchors", "members", "since", "active", "anchored"]
    group_of = dict(persist.persist(job, pl.DataFrame(rows, schema=columns, orient="row")).partners.iter_rows())
    prior_of = {head: prior for prior, head in group_of.items()}
    assert len(prior_of) == len(group_of) > 30
    eligible = {
        (head, prior): overlap for (head, prior), overlap in shared.items() if overlap[0] or not anchored[prior]
    }
    assert set(prior_of.items()) <= set(eligible)
    for (head, prior), overlap in eligible.items():
        group_would = head not in prior_of or (overlap, -prior) > (eligible[head, prior_of[head]], -prior_of[head])
        prior_would = prior not in group_of or (overlap, -head) > (eligible[group_of[prior], prior], -group_of[prior])
        assert not (group_would and prior_would)
