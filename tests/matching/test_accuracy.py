"""Accuracy with no setting tuned: on the generated company, and on public data where there is a copy."""

import os
from pathlib import Path

import accuracy
import polars as pl
import pytest
from click.testing import CliRunner

from graphres.commands import cli
from graphres.demo.tour import tour
from graphres.services.evaluate.scores import Score, pairwise


@pytest.fixture
def data():
    if "GRAPHRES_DATA" not in os.environ:
        pytest.skip("GRAPHRES_DATA does not name a folder of labelled sets (see docs/accuracy.md)")
    return Path(os.environ["GRAPHRES_DATA"]).resolve()


def test_pairwise_scores():
    assert pairwise(pl.Series(["a", "a", "a", None, None]), pl.Series([1, 1, 2, 2, 2])) == Score.of(1 / 3, 1 / 4)


def test_the_generated_company(tmp_path):
    story = tour(tmp_path, 10_000)
    assert story["people"]["f1"] >= 0.955
    assert story["households"]["f1"] >= 0.97
    assert story["churn"] < 0.01
    assert story["merge"]["redirected_from"]
    assert "split" in [row["change"] for row in story["split"]["changes"]]


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "crm.csv").write_text("mine")
    result = CliRunner().invoke(cli, ["demo", str(tmp_path)])
    assert result.exit_code == 1 and "overwrites nothing" in result.stderr
    assert (tmp_path / "crm.csv").read_text() == "mine"


def test_clustering_splinks_pairs_for_historical_people(local, data):
    folder = data / "historical_50k"
    local.source("people", kind="records", path=str(folder / "people.csv"), id="id", fields={})
    pairs = {"records": "people", "left": "id_l", "right": "id_r", "score": "match_probability"}
    local.source("splink", kind="matches", path=str(folder / "splink_pairs.parquet"), **pairs)
    local.run()
    found = local.output("members").join(pl.read_csv(folder / "truth.csv", infer_schema=False), on="id")
    assert pairwise(found["pid"], found["cluster"]).f1 >= 0.84


# Each is within 0.02 of its figure in docs/accuracy.md.
FLOORS = {
    "abt_buy": 0.915,
    "affiliations": 0.655,
    "baseball": 0.985,
    "cddb": 0.815,
    "chicago_sites": 0.93,
    "dblp_acm": 0.98,
    "fake_1000": 0.95,
    "febrl3": 0.995,
    "historical_50k": 0.925,
    "musicbrainz_20k": 0.97,
    "office_ally_patients": 0.86,
    "patstat_applicants": 0.775,
    "power_plants": 0.96,
    "rldata10000": 0.95,
    "senzing": 0.875,
}


@pytest.mark.parametrize("name", FLOORS)
def test_resolve_with_no_configuration(data, name):
    f1, verdict = accuracy.unlabelled(data / name)
    assert f1 >= FLOORS[name]
    assert verdict == "good" or f1 < 0.9


def test_a_survey_with_no_names_is_doubtful(data):
    assert accuracy.unlabelled(data / "italy_shiw")[1] == "doubtful"


@pytest.mark.parametrize("variant", list(accuracy.VARIANTS)[1:])
@pytest.mark.parametrize("name", ["fake_1000", "chicago_sites", "power_plants", "rldata10000"])
def test_names_order_and_size_matter_little(data, name, variant):
    assert accuracy.unlabelled(data / name, variant)[0] >= FLOORS[name] - 0.015
