"""Scored pairs, constraints, and the awkward shapes of graph."""

import random
from collections import Counter

import pytest
from project import Project, sets

from graphres.steps.job import Job


@pytest.fixture
def queries_run(monkeypatch):
    counts, run = Counter(), Job.run
    monkeypatch.setattr(Job, "run", lambda job, query, **params: counts.update([query]) or run(job, query, **params))
    return counts


def chain(project, extra=()):
    project.records([{"id": n} for n in range(1000)])
    project.pairs([*((n, n + 1) for n in range(999)), *extra])


def test_g1_a_long_chain_is_one_entity_in_few_rounds(project, queries_run):
    chain(project)
    assert project.run()["entities"] == 1
    assert queries_run["hashmin/hook"] + queries_run["hashmin/jump"] <= 36


def test_certain_matches_contract_in_few_rounds_in_a_contested_chain(project, queries_run):
    chain(project, [(0, 999, 0.01)])
    assert project.run()["entities"] == 1
    assert 0 < queries_run["cluster/choose"] <= 12


def test_leaves_attach_together(project, queries_run):
    project.records([{"id": n} for n in range(302)])
    project.pairs([*((0, n, 0.9) for n in range(1, 302)), (300, 301, 0.4)])
    assert project.run()["largest"][0]["size"] >= 300
    assert queries_run["cluster/choose"] <= 5


def test_g2_a_loner_appears_once_with_a_pid(project):
    project.records("a b c")
    project.pairs("a-b")
    project.run()
    assert project.groups() == sets("a b", "c")
    assert project.output("members")["id"].to_list() == ["a", "b", "c"]


def test_g3_loops_and_repeats_count_once(project):
    project.records("a b")
    project.pairs("a-a a-b b-a a-b")
    assert project.run()["matches"] == 1
    assert project.groups() == sets("a b")


def test_g4_a_score_against_cuts_a_weak_bridge(project):
    project.records("a b c x y z")
    triangles = [(*pair, 0.99) for pair in ("ab", "bc", "ac", "xy", "yz", "xz")]
    project.pairs([*triangles, ("c", "x", 0.6), ("a", "z", 0.01)])
    project.run()
    assert project.groups() == sets("a b c", "x y z")
    assert project.refusals() == {(frozenset("cx"), "scored against")}


@pytest.mark.parametrize("contested", [False, True])
def test_g5_one_half_is_evidence_for(project, contested):
    project.records("a b c d e")
    project.pairs([("a", "b", 0.5), ("c", "d", 0.4999), *([("b", "e", 0.5), ("a", "e", 0.01)] if contested else [])])
    project.run()
    assert project.groups() in ([sets("a b", "c", "d", "e")] + [sets("a", "b e", "c", "d")] * contested)


@pytest.mark.parametrize("ids", ["", "a", "a b c"])
def test_g6_no_rows_one_row_no_edges(project, ids):
    project.records(ids)
    project.pairs("")
    project.cli("run")
    assert project.groups() == sets(*ids.split())
    assert project.output("entities").height == len(ids.split())
    assert project.output("members").columns == ["kind", "source", "id", "pid", "household_pid"]


def test_g7_ids_are_text_and_belong_to_their_source(project):
    ids = ["1", "007", "7", "NA", "null", "1" * 24 + "2", "1" * 24 + "3", "a:b"]
    project.records([{"id": text} for text in ids])
    project.records("1", name="billing")
    assert project.run()["entities"] == len(ids) + 1
    assert sorted(row["id"] for row in project.json("export", "members") if row["source"] == "crm") == sorted(ids)
    assert project.json("lookup", "crm:a:b")["size"] == 1


def test_g8_row_order_and_shards_change_nothing(tmp_path, engine, fresh_database):
    rng = random.Random(8)
    records = [{"id": n, "email": f"p{rng.randrange(50)}@example.org", "name": rng.choice("ABC")} for n in range(70)]
    pairs = [(rng.randrange(70), rng.randrange(70), rng.choice([0.1, 0.6, 0.6, 0.9, 1])) for _ in range(60)]
    events = [
        {"cookie": f"c{rng.randrange(40)}", "user_id": f"u{rng.randrange(30)}", "ip": f"10.0.0.{rng.randrange(12)}"}
        | ({"email": f"p{rng.randrange(50)}@example.org"} if rng.random() < 0.3 else {})
        for _ in range(70)
    ]
    results = []
    for shards in (1, 3, 7):
        fresh_database()
        project = Project(tmp_path / str(shards), engine)
        project.records(rng.sample(records, len(records)), identifiers=["email"])
        project.pairs(rng.sample(pairs, len(pairs)))
        project.events(rng.sample(events, len(events)))
        project.run(shards=shards)
        results.append(project.published())
    assert results[0] == results[1] == results[2]
    assert results[0]["refused"]


def test_g9_duplicate_free_sources_keep_the_better_match(project):
    project.records("a1 a2", name="a", duplicate_free=True)
    project.records("b1", name="b", duplicate_free=True)
    project.pairs([("a1", "b1", 0.95), ("a2", "b1", 0.9)], records=["a", "b"])
    project.run()
    assert project.groups() == sets("a1 b1", "a2")
    assert project.refusals() == {(frozenset(["a2", "b1"]), "a is duplicate-free")}


def test_g10_a_pair_with_an_unknown_record_is_reported(project):
    project.records("a b")
    project.pairs("a-b a-ghost b-ghost")
    report = project.run()
    assert report["rejected"] == [{"source": "pairs", "column": "r", "reason": "no such record in crm", "count": 2}]
    assert set(project.pids()) == {"crm:a", "crm:b"}


def test_records_of_two_types_never_join(project):
    project.records([{"id": "ann", "email": "ann@example.org"}], identifiers=["email"])
    project.records([{"id": "shop", "email": "ann@example.org"}], name="firms", identifiers=["email"], type="company")
    project.run()
    entities = project.output("entities").sort("type")
    assert entities["type"].to_list() == ["company", "person"]
    assert entities["household_pid"].is_null().to_list() == [True, False]
    assert {reason for _, reason in project.refusals()} == {"different entity types"}


def test_a_must_link_outranks_scores_limits_and_pruning(project):
    rows = [{"id": "a", "user_id": "u1"}, {"id": "b", "user_id": "u2"}, {"id": "c"}]
    project.records(
        rows + [{"id": f"x{n}", "email": "shop@example.org"} for n in range(101)], identifiers=["user_id", "email"]
    )
    project.pairs([("a", "b", 0.001)])
    project.run()
    project.decide("user_id:u1", "user_id:u2", same=True)
    project.decide("crm:c", "email:shop@example.org", same=True)
    project.run()
    assert project.groups() >= sets("a b u1 u2", "c shop@example.org", "x0")


def test_a_cannot_link_outranks_a_chain_of_must_links(project):
    project.records("a b c")
    project.run()
    project.decide("crm:a", "crm:b", same=True)
    project.decide("crm:b", "crm:c", same=True)
    project.decide("crm:a", "crm:c", same=False)
    project.run()
    assert project.groups() in (sets("a b", "c"), sets("a", "b c"))


def test_a_chain_whose_scores_rise_steadily_takes_few_rounds(local, queries_run):
    local.records([{"id": n} for n in range(601)])
    local.pairs([*((n, n + 1, 0.9 + n / 6100) for n in range(600)), (0, 600, 0.01)])
    assert 50 < local.run()["entities"] < 120
    assert queries_run["cluster/choose"] < 100
