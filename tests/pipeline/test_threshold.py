"""The threshold, and the one probability that each pair shows."""

import polars as pl
import pytest
from click.testing import CliRunner
from project import sets

import graphres
from graphres.commands import cli
from graphres.ledger import Ledger
from graphres.services.browse.review import review

ANN = {"first_name": "Ann", "last_name": "Whitlock", "city": "Leeds"}
OTHERS = [
    {"id": "x", "first_name": "Bob", "last_name": "Marsh", "city": "York"},
    {"id": "y", "first_name": "Cleo", "last_name": "Nunez", "city": "Bath"},
]


def alike(project, **shared):
    """Deliver two records that the model takes for a likely match. Return their probability."""
    rows = [{"id": "a", **ANN, **shared}, {"id": "b", **ANN, **shared}, *OTHERS]
    fields = {"first_name": "given_name", "last_name": "family_name", "city": "city"}
    project.records(rows, identifiers=list(shared), fields=fields)
    project.run()
    probability = project.json("explain", "crm:a", "crm:b")["comparison"]["probability"]
    assert 0.5 < probability < 0.9999999
    return probability


def label(project, answer):
    project.cli("label", "--import", project.write("labels.csv", [{"left": "a", "right": "b", "label": answer}]))


@pytest.mark.parametrize(
    ("threshold", "groups"),
    [
        (0.2, sets("a b", "c d", "e f", "g h")),
        (0.5, sets("a", "b", "c d", "e f", "g h")),
        (0.9, sets("a", "b", "c", "d", "e f", "g h")),
        (0.999999999999, sets("a", "b", "c", "d", "e", "f", "g h")),
    ],
)
def test_a_pair_at_or_above_the_threshold_merges(local, threshold, groups):
    local.records("a b c d e f g h")
    local.pairs([("a", "b", 0.2), ("c", "d", 0.899), ("e", "f", 0.9), ("g", "h", 1), ("a", "c", 0.199)])
    local.settings["threshold"] = threshold
    local.run()
    assert local.groups() == groups
    scores = local.json("query", "MATCH (:Member)-[m:MATCH]->(:Member) RETURN m.score AS score ORDER BY score")
    assert [row["score"] for row in scores] == [-1393, -1387, 2186, 2197, 20_000]


@pytest.mark.parametrize(
    ("threshold", "scores", "groups"),
    [
        (0.9, (0.999, 0.95, 0.85), sets("a b c")),  # 0.75 above the cut, and 0.46 below
        (0.9, (0.999, 0.95, 0.7), sets("a b", "c")),
        (0.1, (1 - 1e-9, 0.3, 0.05), sets("a b c")),
        (0.1, (1 - 1e-9, 0.3, 0.01), sets("a b", "c")),  # the first is over 20 log-odds from the cut
    ],
)
def test_clustering_weighs_a_score_by_its_distance_from_the_threshold(project, threshold, scores, groups):
    project.records("a b c")
    project.pairs([(*ends, score) for ends, score in zip(("ab", "bc", "ac"), scores, strict=True)])
    project.settings["threshold"] = threshold
    project.run()
    assert project.groups() == groups


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_new_threshold_takes_effect_in_the_next_run(local, partitions):
    local.records("a b c d")
    local.pairs([("a", "b", 0.8), ("c", "d", 0.3)])
    for threshold, groups in {0.5: sets("a b", "c", "d"), 0.9: sets(*"abcd"), 0.3: sets("a b", "c d")}.items():
        local.settings["threshold"] = threshold
        assert local.run(partitions=partitions)["full"] and local.groups() == groups
    local.records("a b c d e")
    assert not local.run(partitions=partitions)["full"]


@pytest.mark.parametrize("threshold", [0, 1, -0.1, 90, "high", True])
def test_a_threshold_must_be_a_probability(local, threshold):
    local.records("a")
    local.settings["threshold"] = threshold
    assert f"threshold = {threshold!r} is not valid" in local.error()


def test_a_high_threshold_makes_no_placeholder_of_an_email(local):
    alike(local, email="ann@example.org")
    local.settings["threshold"] = 0.9999999
    local.run()
    assert local.pruned() == {} and sets("a b") < local.groups("crm")
    project = graphres.Project(local.config_file)
    assert project.add("crm", {"id": "c", **ANN, "email": "ann@example.org"})["pid"] == local.pids()["crm:a"]
    assert project.lookup("email:ann@example.org")["status"] == "active"


def test_fastpath_explain_review_and_evaluate_follow_the_threshold(local):
    probability = alike(local)
    truth = local.write("truth.csv", [{"id": one, "cluster": "ann"} for one in "ab"])
    for threshold, is_match in ((probability, True), ((1 + probability) / 2, False)):
        local.settings["threshold"] = threshold
        local.run()
        assert bool(graphres.Project(local.config_file).match("crm", ANN)["pid"]) == is_match
        assert local.json("evaluate", truth)["stages"]["matching"]["pairwise"]["recall"] == is_match
        answer = local.json("explain", "crm:a", "crm:b")
        [edge] = answer["path"] or answer["reasons"]
        assert edge["text"].count("below the threshold") != is_match == answer["together"]
        assert edge["probability"] == answer["comparison"]["probability"] == probability
        assert review(Ledger.open(local.store), "pairs", 10)["remain"] == 1


@pytest.mark.parametrize(("threshold", "answer"), [(1e-30, "no"), (0.999999999999, "yes")])
def test_labels_keep_their_force(local, threshold, answer):
    alike(local)
    label(local, answer)
    local.settings["threshold"] = threshold
    local.run()
    explained = local.json("explain", "crm:a", "crm:b")
    assert explained["together"] == explained["comparison"]["probability"] == (answer == "yes")
    assert explained["comparison"]["overruled_by"] == "a label"


def test_a_given_score_shows_one_probability_everywhere(local):
    alike(local)
    local.pairs([("b", "a", 0.7)])
    local.run()
    answer = local.json("explain", "crm:a", "crm:b")
    [hop], weights = answer["path"], answer["comparison"]
    assert hop["probability"] == hop["comparison"]["probability"] == weights["probability"] == 0.7
    assert weights["overruled_by"] == "source pairs" and weights["score"] == 0.847
    parts = [weights["prior"], weights["adjustment"], *(field["weight"] for field in weights["fields"])]
    assert sum(parts) == pytest.approx(0.847)
    printed = local.cli("explain", "crm:a", "crm:b").stdout
    assert printed.count("probability") == printed.count("probability 0.700") == 2
    assert local.json("lookup", "crm:a")["confidence"] == 0.7
    assert review(Ledger.open(local.store), "pairs", 10)["items"][0]["why"].endswith("0.700")


def test_resolve_takes_a_threshold(local):
    rows = [{"id": one, **ANN, "birth_date": "1980-03-04"} for one in "ab"]
    file, out = local.write("in.csv", [*rows, *OTHERS]), local.folder / "out.csv"

    def resolve(threshold):
        return CliRunner().invoke(cli, ["resolve", str(file), "-o", str(out), "--threshold", threshold])

    for threshold, entities in (("0.5", 3), ("0.999999999", 4)):
        assert resolve(threshold).exit_code == 0 and pl.read_csv(out)["pid"].n_unique() == entities
    for wrong in ("1", "0", "nan"):
        assert "above 0 and below 1" in resolve(wrong).stderr
