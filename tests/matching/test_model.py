"""The matching model: inferred, frozen, steered by rules and labels, and measured."""

import json
import shutil
import tomllib

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from made_up import strangers
from project import Project, sets
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from test_matching_cases import ANN

from graphres.commands import cli
from graphres.demo.messy import messy_records, next_day
from graphres.matching import blocking, fit
from graphres.matching.classify import predict
from graphres.services.evaluate.scores import Score, b_cubed

THIN = ["id", "first_name", "last_name", "street", "city"]


def model_of(project):
    return json.loads((project.store / project.json("status")["model"]).read_text())["types"]["person"]


def deliver(project, rows):
    project.records("", fields=None)
    rows.drop("person", strict=False).write_csv(project.folder / "crm.csv")


def test_built_in_weights_serve_until_there_are_enough_rows_and_then_the_model_is_frozen(local):
    rows = messy_records(2000)
    deliver(local, rows.head(50))
    local.run()
    assert not model_of(local)["trained"]
    deliver(local, rows.head(500))
    assert local.run()["notices"] == []
    frozen = model_of(local)
    assert frozen["trained"] and frozen["rules"] and frozen["fields"][0]["levels"][0]["name"] == "exact"
    deliver(local, rows.with_columns(email=None))
    emptied, notice = local.run(allow_changes=True)["notices"]
    assert '"email"' in emptied
    assert "trained on 500 records" in notice and "email was filled" in notice
    assert model_of(local) == frozen
    assert local.run(retrain=True)["notices"] == []
    assert model_of(local)["rows"] == 2000


def test_d9_with_fuzzy_matching_a_differential_run_equals_a_full_one(local, tmp_path, monkeypatch):
    monkeypatch.setattr(blocking, "MAX_BLOCK", 3)  # so that blocks cross the cap every day
    twin, rows = Project(tmp_path / "twin"), messy_records(1500)
    for day in range(4):
        for project in (local, twin):
            deliver(project, rows)
            project.source("crm", identifiers={"email": "email"})
        report, full = local.run(allow_changes=True), twin.run(full=True, allow_changes=True)
        assert local.published() == twin.published()
        assert report["skipped_blocks"] == full["skipped_blocks"] != []
        assert report["matches"] == full["matches"]
        assert day == 0 or report["compared"] < full["compared"] / 3
        rows = next_day(rows, 0.06, day)


def test_a_bad_date_is_reported_and_its_row_resolves(local):
    local.records([{"id": "a", **ANN}, {"id": "b", **ANN, "dob": "1990-02-30"}, *strangers(8)], fields=None)
    assert local.run()["rejected"] == [
        {"source": "crm", "column": "dob", "reason": "not a valid birth date", "count": 1}
    ]
    assert local.groups() >= sets("a b")


def test_rules_force_and_forbid(local):
    rows = [
        {"id": "a", **ANN, "ssn": "521-21-2123"},
        {"id": "between", **ANN},
        {"id": "c", **ANN, "ssn": "521-21-2124"},
        strangers(1)[0] | {"id": "x", "ssn": "293-90-9090"},
        strangers(1, seed=6)[0] | {"id": "y", "ssn": "293909090"},
    ]
    local.records(rows, fields=None)
    local.run()
    assert local.groups() == sets("a between c", "x", "y")
    local.settings["rules"] = [{"match": "force", "same": ["ssn"]}, {"match": "forbid", "different": ["ssn"]}]
    local.run()
    assert local.groups() in (sets("a between", "c", "x y"), sets("a", "between c", "x y"))
    local.settings["rules"] = [{"match": "force", "same": ["sn"]}]
    assert 'rule 1 names "sn"' in local.error()


def test_init_writes_a_configuration_that_runs_as_the_inferred_one_does(local, tmp_path, monkeypatch):
    deliver(local, messy_records(600).rename({"first_name": "First Name"}))
    local.run()
    monkeypatch.chdir(tmp_path)
    shutil.copy(local.folder / "crm.csv", tmp_path)
    (tmp_path / "web.csv").write_text("ts,anonymous_id,ip\n2026-01-01,c1,10.0.0.1\n")
    (tmp_path / "scored.csv").write_text("id_l,id_r,match_probability\n")
    assert CliRunner().invoke(cli, ["init", "crm.csv", "web.csv", "scored.csv"]).exit_code == 0
    sources = tomllib.loads((tmp_path / "graphres.toml").read_text())["sources"]
    assert sources["crm"]["fields"].items() >= {"First Name": "given_name", "street": "address"}.items()
    assert sources["web"]["identifiers"] == {"anonymous_id": "cookie", "ip": "ip"} and sources["web"]["time"] == "ts"
    assert sources["scored"]["score"] == "match_probability"
    assert CliRunner().invoke(cli, ["run"]).exit_code == 0
    members = pl.read_parquet("out/members.parquet").filter(source="crm")
    assert {frozenset(ids) for ids in members.group_by("pid").agg("id")["id"].to_list()} == local.groups()
    assert "exists" in CliRunner().invoke(cli, ["init", "crm.csv"]).stderr


@pytest.fixture
def thin(local):
    """People with too few columns to be sure of, and their truth."""
    rows = messy_records(3000)
    deliver(local, rows.select(THIN))
    rows.select("id", cluster="person").write_csv(local.folder / "truth.csv")
    local.run()
    return {f"crm:{key}": person for key, person in rows.select("id", "person").iter_rows()}


def test_a_terminal_session_saves_each_answer(local, thin):
    result = CliRunner().invoke(cli, ["label", "-c", str(local.config_file)], input="y\nmaybe\nn\nu\n")
    assert result.exit_code == 0 and "Saved 3 labels" in result.stdout and "first_name" in result.stderr
    assert "at least 5" in local.error("train")


def test_labels_from_a_file_train_a_classifier_and_serve_as_a_sample(local, thin):
    def f1():
        return local.json("evaluate", local.folder / "truth.csv")["stages"]["clustering"]["pairwise"]["f1"]

    before, file = f1(), local.folder / "labels.csv"
    local.cli("label", "--export", file, "-n", 150)
    asked = pl.read_csv(file, infer_schema=False)
    answers = [["no", "Yes"][thin[left] == thin[right]] for left, right in asked.select("left", "right").iter_rows()]
    asked.with_columns(label=pl.Series(answers)).write_csv(file)
    sample = local.json("evaluate", file)
    assert all(row["labelled"] >= 3 for row in sample["strata"]) and len(sample["strata"]) >= 3
    assert sample["stages"]["matching"]["adjusted"]["f1"] > sample["stages"]["matching"]["sample"]["f1"]

    assert local.json("label", "--import", file) == {"labels": 150}
    trained = local.json("train")
    assert set(trained["loss"]) == {"unsupervised", *fit.METHODS} and trained["method"] == min(
        trained["loss"], key=trained["loss"].get
    )
    local.run()
    assert f1() > before
    local.run(retrain=True)
    assert model_of(local)["classifier"]["labels"] == 150
    file.write_text("left,right,label\n1,2,perhaps\n")
    assert 'line 2: "perhaps" is not a label' in local.error("label", "--import", file)


@pytest.mark.parametrize(
    ("method", "kind"), [("boosting", GradientBoostingClassifier), ("random forest", RandomForestClassifier)]
)
def test_stored_trees_give_what_scikit_learn_gives(monkeypatch, method, kind):
    rows = np.random.default_rng(0).normal(size=(300, 5))
    fitted, real = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, *args: fitted.append(self) or real(self, *args))
    parameters = json.loads(json.dumps(fit._fit(method, fit.Examples(rows, rows[:, 1] * rows[:, 2] > 0, rows))))
    assert 1 / (1 + np.exp(-predict(parameters, rows))) == pytest.approx(fitted[0].predict_proba(rows)[:, 1], abs=0.003)


def test_b_cubed():
    assert b_cubed(pl.Series(list("aab")), pl.Series([1, 2, 2])) == Score.of(2 / 3, 2 / 3)


def test_evaluate_scores_each_stage_and_its_report_keeps_text_as_text(local):
    rows = [{"id": "a", **ANN, "note": "<script>alert(1)</script>"}, {"id": "b", **ANN}, *strangers(20)[::5]]
    local.records(rows, fields=None)
    local.run()
    truth = local.write(
        "truth.csv",
        [
            {"source": "crm", "id": row["id"], "cluster": "x" if row["id"] in ("s0", "s5") else row["id"]}
            for row in rows
        ],
    )
    result = local.json("evaluate", truth, "--html", local.folder / "report.html")
    assert list(result["stages"]) == ["blocking", "matching", "components", "clustering"]
    assert result["stages"]["blocking"]["pairwise"] == {"precision": 1 / 15, "recall": 1.0, "f1": 0.125}
    assert result["stages"]["clustering"]["b_cubed"]["recall"] == pytest.approx(5 / 6)
    assert [{pair["left"], pair["right"]} for key in ("false_merges", "missed_merges") for pair in result[key]] == [
        {"crm:a", "crm:b"},
        {"crm:s0", "crm:s5"},
    ]
    page = (local.folder / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "<polyline" in page and "nickname or typo" in page
    assert "Worst false merges" in local.cli("evaluate", truth).stdout
