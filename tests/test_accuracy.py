"""Accuracy with no setting tuned: on the generated company, and on public data where there is a copy."""

import os
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from graphres.commands import cli
from graphres.demo.tour import tour
from graphres.quality.scores import Score, pairwise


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
