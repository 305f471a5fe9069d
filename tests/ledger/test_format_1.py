"""A store that graphres 0.1.0 wrote opens whole, and answers as it did then. `format_1_store` says what is in it."""

import json
import shutil
import signal
import subprocess
import sys

import polars as pl
import pytest
from format_1_store import (
    ABSORBED,
    ANSWERS,
    ERASED,
    ERASED_LATER,
    KEPT_RUNS,
    PENDING,
    QUESTIONS,
    answer,
    erasure,
    next_day,
    project_in,
    unpack,
)
from killing import KILL

from graphres import GraphresError
from graphres.ledger import Ledger


def without_model_totals(part):
    """Leave out what `explain` takes from a pair's stored score, and 0.1.0 took from the model alone."""
    if "loss" in part:  # which depend on the pairs that are compared, as well as on the labels
        return part | {"loss": pytest.approx(part["loss"], abs=0.01)}
    if "prior" in part:
        return {key: part[key] for key in ("left", "right", "prior", "compared", "fields")}
    return part | {"probability": pytest.approx(part["probability"], abs=3e-4)} if "probability" in part else part


RECORDED = json.loads(ANSWERS.read_text(), object_hook=without_model_totals)


def narrowed(found, recorded):
    """Return `found` without the keys that the recorded answer lacks, since a later version may say more."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: narrowed(found[key], value) for key, value in recorded.items() if key in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(narrowed, found, recorded))
    return found


def personal_values(person):
    return person["id"], person["first_name"], person["last_name"]  # their identifiers are made of these


@pytest.fixture
def player(local):
    return unpack(local.folder)


@pytest.mark.parametrize("question", QUESTIONS)
def test_it_answers_as_the_version_that_wrote_it(question, tmp_path):
    assert narrowed(answer(question, tmp_path), RECORDED[question]) == RECORDED[question]


@pytest.mark.parametrize("run", [1, 7])
def test_a_rollback_keeps_each_records_answer_on_consent(player, run):
    player.command("rollback", run)
    said = pl.read_csv(player.folder / "crm.csv", infer_schema=False).select("id", "marketing")
    members = player.output("members").filter(source="crm").join(said, on="id")
    is_no, is_yes = ((pl.col("marketing") == word).any().over("pid") for word in ("no", "yes"))
    assert {*members.filter(is_no)["consent"]} == {"no"}
    assert {*members.filter(is_yes, ~is_no)["consent"]} == {"yes"}


def test_its_next_run_works_out_each_confidence(player):
    assert player.command("lookup", "crm:11")["confidence"] is None
    next_day(player)
    assert player.command("lookup", "crm:11")["confidence"] == 0.95
    assert not player.output("entities")["confidence"].has_nulls()


def test_its_next_run_trains_its_model_again_and_keeps_its_labels(player):
    def model():
        return Ledger.open(player.folder / ".graphres").model().types["person"]

    player.command("train", "--type", "person")
    old = model()
    next_day(player)
    assert model().settings != old.settings and model().classifier.labels == old.classifier.labels


def test_a_full_run_gives_the_same_next_day(player):
    assert next_day(player, "--full") == RECORDED["next_day"]


@pytest.mark.parametrize(
    ("where", "format_left"),
    [
        (("graphres.ledger.draft", "Draft", "write_part", "2"), 1),
        (("graphres.pipeline.commit", "", "commit", "1"), 1),
        (("graphres.pipeline.commit", "", "spare_files", "1"), 2),
    ],
)
def test_a_kill_in_the_run_that_migrates_it_loses_nothing(player, where, format_left):
    config, manifest = player.folder / "graphres.toml", player.folder / ".graphres" / "manifest.json"
    before = project_in(player.folder).members()
    killed = subprocess.run([sys.executable, "-c", KILL, *where, "run", "-c", config, "--partitions", "2"])
    assert killed.returncode == -signal.SIGKILL and json.loads(manifest.read_text())["format"] == format_left
    if format_left == 2:
        player.command("rollback")
    assert project_in(player.folder).members().equals(before)
    if format_left == 1:
        assert next_day(player) == RECORDED["next_day"]


def test_the_next_day_keeps_the_pid_that_fastpath_gave(player):
    project, ref = project_in(player.folder), f"crm:{PENDING['id']}"
    promised = project.lookup(ref)["pid"]
    added = project.add("crm", {"id": "new-3", "first_name": "Zebedee", "email": "zebedee@example.org"})
    next_day(player)
    pids = dict(player.output("members").select("id", "pid").iter_rows())
    assert pids[PENDING["id"]] == promised and pids["cookie-pending"] == pids[ABSORBED["id"]]
    assert added["status"] == "new" and pids["new-3"] == added["pid"]


def test_the_erased_person_stays_out(player, local):
    with pytest.raises(GraphresError, match="erased"):
        project_in(player.folder).add("crm", ERASED | {"id": "another"})
    next_day(player, "--full")
    assert ERASED["email"] in (player.folder / "crm.csv").read_text()
    assert local.traces(*personal_values(ERASED)) == []


def test_a_further_erasure_leaves_no_trace_in_any_kept_run(player, local, tmp_path):
    values = (*personal_values(ERASED_LATER), "Quillhaven")
    assert {value for _, value in local.traces(*values)} == set(values)
    erasure(player)
    assert local.traces(*values) == []

    erased = shutil.copytree(local.folder, tmp_path / "erased")
    for run in [*KEPT_RUNS[1:], 8]:  # the erasure is a run, so the first is no longer kept
        shutil.rmtree(local.folder)
        shutil.copytree(erased, local.folder)
        assert player.command("rollback", run)["rollback"] == run
        assert local.traces(*values) == []
