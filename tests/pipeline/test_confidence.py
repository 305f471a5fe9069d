"""An entity's confidence: the probability of the weakest edge that it needs."""

import json
import random

import networkx
import polars as pl
import pytest

import graphres


def confidences(project):
    """Each entity's, by its records' IDs."""
    rows = project.output("members").filter(kind="record").join(project.output("entities"), on="pid")
    return {"".join(sorted(ids)): one for _, one, ids in rows.group_by("pid", "confidence").agg("id").rows()}


def test_it_is_the_weakest_edge_that_is_needed(local):
    emails = {"d": "d@example.org", "e": "d@example.org"}
    local.records([{"id": one, "email": emails.get(one)} for one in "abcdefghijk"], identifiers=["email"])
    triangle = [("a", "b", 0.9), ("b", "c", 0.7), ("a", "c", 0.6)]
    local.pairs([*triangle, ("d", "e", 0.55), ("e", "f", 0.95), ("g", "h", 1), ("i", "j", 0.6), ("k", "a", 0.1)])
    local.run()
    local.decide("crm:i", "crm:j", same=True)
    local.run()
    assert confidences(local) == {"abc": 0.7, "def": 0.95, "gh": 1, "ij": 1, "k": 1}
    assert "confidence 0.700" in local.cli("lookup", "crm:a").stdout


@pytest.mark.parametrize(("partitions", "threshold"), [(1, 0.5), (3, 0.2)])
def test_it_agrees_with_networkx(local, partitions, threshold):
    dice, graph = random.Random(1), networkx.gnm_random_graph(400, 330, seed=1)
    for ends in graph.edges:
        graph.edges[ends]["weight"] = dice.randint(int(threshold * 20), 20) / 20
    local.records(" ".join(map(str, graph)))
    local.pairs(list(graph.edges(data="weight")))
    local.settings["threshold"] = threshold
    local.run(partitions=partitions)
    expected = {}
    for group in networkx.connected_components(graph):
        tree = networkx.maximum_spanning_tree(graph.subgraph(group))
        expected["".join(sorted(map(str, group)))] = min((p for *_, p in tree.edges(data="weight")), default=1)
    assert confidences(local) == expected


@pytest.mark.parametrize("partitions", [1, 2])
def test_it_follows_a_changed_score_a_rollback_and_an_erasure(local, partitions):
    local.records([{"id": one, "note": one} for one in "abcde"])
    local.pairs([("a", "b", 0.9), ("c", "d", 0.8)])
    local.run(partitions=partitions)
    local.pairs([("a", "b", 0.6), ("c", "d", 0.8)])
    assert not local.run(partitions=partitions)["full"]
    assert confidences(local) == {"ab": 0.6, "cd": 0.8, "e": 1} and local.changes() == {}
    local.cli("rollback")
    assert confidences(local) == {"ab": 0.9, "cd": 0.8, "e": 1} and local.changes() == {}
    local.run(partitions=partitions)
    local.records([{"id": one, "note": "edited"} for one in "abcde"])
    local.run(partitions=partitions)
    local.cli("erase", "crm:e")
    assert confidences(local) == {"ab": 0.6, "cd": 0.8}


def test_a_rollback_does_not_count_the_edge_of_an_erased_record(local):
    local.records("a b c")
    local.pairs([("a", "b", 0.9), ("b", "c", 0.6)])
    local.run()
    local.pairs([("a", "b", 0.9)])
    local.run()
    local.cli("erase", "crm:c")
    local.cli("rollback", 1)
    assert confidences(local) == {"ab": 0.9}


def test_a_users_own_column_of_that_name_is_kept(local):
    local.records([{"id": "a", "confidence": "high"}, {"id": "b", "confidence": "low"}])
    local.pairs([("a", "b", 0.9)])
    local.settings["fields"] = {"confidence": {"blend": "union"}}
    local.run()
    assert local.output("entities").select("confidence", "field_confidence").row(0) == (0.9, '["high", "low"]')
    answer = local.json("lookup", "crm:a")
    assert answer["confidence"] == 0.9 and answer["fields"]["confidence"]["value"] == '["high", "low"]'
    local.cli("export", "entities", "--hops", 1, "-o", local.folder / "nested.jsonl")
    nested = json.loads((local.folder / "nested.jsonl").read_text())
    assert (nested["confidence"], nested["field_confidence"]) == (0.9, ["high", "low"])


def test_resolve_puts_it_before_the_pid():
    people = pl.DataFrame({"name": ["Ann Whitlock", "Ann Whitlock", "Bob Marsh"], "born": ["1980-03-04"] * 2 + [None]})
    rows = graphres.resolve(people)
    assert rows.columns == ["source", "name", "born", "confidence", "pid"]
    assert 0.5 < rows["confidence"][0] == rows["confidence"][1] < rows["confidence"][2] == 1
    rows = graphres.resolve(people.with_columns(Confidence=pl.lit("mine")))
    assert rows.columns[-3:] == ["Confidence", "graphres_confidence", "pid"] and set(rows["Confidence"]) == {"mine"}
