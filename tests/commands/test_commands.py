"""What the commands print."""

import csv
import io
import json

import polars as pl
import pytest

from graphres.steps import STEPS, STOPS


@pytest.fixture
def shop(local):
    rows = [
        {
            "id": "1",
            "Name": "Ann Lee",
            "email": "ann@example.org",
            "city": "Leeds",
            "note": "N/A",
            "pid": "mine",
            "at": "2026-01-03",
        },
        {"id": "2", "Name": "ANN LEE", "email": "ann@example.org", "city": "York", "note": "N/A", "at": "2026-01-05"},
        {
            "id": "3",
            "Name": "=cmd|' /C calc'!A0",
            "city": "[bold]\x1b[31mred",
            "note": "+44 20 7946 0958",
            "pid": "-1.5",
        },
    ]
    local.records(rows, identifiers=["email"], time="at")
    billing = [{"id": "9", "name": "A. Lee", "mail": "Ann@example.org", "town": "Hull", "note": "vip"}]
    local.records(billing, name="billing", fields={"town": "city"})
    local.source("billing", identifiers={"mail": "email"})
    local.run()
    return local


def test_blending_by_frequency_then_source_then_time(shop):
    fields = shop.json("lookup", "email: ANN@example.org")["fields"]
    assert fields["Name"] == {"value": "ANN LEE", "source": "crm", "id": "2"}
    assert fields["city"] == {"value": "York", "source": "crm", "id": "2"}
    assert fields["note"] == {"value": "vip", "source": "billing", "id": "9"}
    entity = shop.output("entities").filter(size=4)
    assert entity.columns[:4] == ["pid", "type", "size", "household_pid"]
    assert entity.select("Name", "city", "note", "field_pid").row(0) == ("ANN LEE", "York", "vip", "mine")

    shop.settings["sources"] = dict(reversed(shop.settings["sources"].items()))
    shop.run()
    assert shop.json("lookup", "crm:1")["fields"]["city"]["value"] == "Hull"
    assert shop.output("entities").filter(size=4)["city"][0] == "Hull"


def test_without_a_time_column_the_record_changed_last_is_the_latest(local):
    local.records(
        [{"id": n, "email": "a@example.org", "city": city} for n, city in enumerate(["Leeds", "York"])],
        identifiers=["email"],
    )
    local.run()
    local.records(
        [{"id": n, "email": "a@example.org", "city": city} for n, city in enumerate(["Leeds", "Hull"])],
        identifiers=["email"],
    )
    local.run()
    assert local.output("entities")["city"].to_list() == ["Hull"]


def test_csv_keeps_formulas_as_text_and_other_formats_are_exact(shop, tmp_path):
    row = next(row for row in csv.DictReader(io.StringIO(shop.cli("export", "entities").stdout)) if row["size"] == "1")
    assert (row["Name"], row["note"], row["field_pid"]) == ("'=cmd|' /C calc'!A0", "+44 20 7946 0958", "-1.5")
    for name, read in (("e.parquet", pl.read_parquet), ("e.jsonl", pl.read_ndjson)):
        shop.cli("export", "entities", "-o", tmp_path / name)
        assert read(tmp_path / name).rows() == shop.output("entities").rows()
    for own in (shop.folder / "crm.csv", shop.store / "manifest.json"):
        assert "is a source of this project, or in its store" in shop.error("export", "members", "-o", own)
    assert "End its name in" in shop.error("export", "members", "-o", tmp_path / "members.doc")


def test_values_are_never_read_as_markup_or_terminal_codes(shop):
    assert r"[bold]\x1b[31mred" in shop.cli("lookup", "crm:3").stdout


def test_changes_since_a_run(shop):
    shop.run()
    assert shop.json("export", "changes") == []
    assert {(row["run"], row["change"]) for row in shop.json("export", "changes", "--since", "0")} == {(1, "new")}


def test_outputs_carry_their_run_and_the_report_holds_no_personal_data(shop):
    result = shop.cli("run", "--full")
    text = (shop.folder / "out" / "run.json").read_text()
    assert pl.read_parquet_metadata(shop.folder / "out" / "members.parquet")["graphres.run"] == "2"
    for level in ("entity", "household"):
        timed = [step["name"] for step in json.loads(text)["steps"] if step["level"] == level]
        assert timed == [*STEPS[:-2], "check", *STEPS[-2:]]
    assert "5 members (4 records, 1 identifier)" in result.stdout and "2 entities" in result.stdout
    assert "hashmin" not in result.output
    assert "ann@" not in text + result.output and "Lee" not in text + result.output
    assert [run["run"] for run in shop.json("status")["runs"]] == [1, 2]
    timed = shop.cli("run", "--full", "--verbose")
    assert "hashmin" in timed.stderr and "hashmin" not in timed.stdout
    assert "Runs" in shop.cli("status").stdout


def test_lookup_and_history_of_what_is_not_there(shop):
    assert "was not found in run 1" in shop.error("lookup", "crm:4")
    assert 'Did you mean "crm"?' in shop.error("lookup", "cmr:1")
    assert "not a PID" in shop.error("lookup", "ann@example.org")
    assert "was not found" in shop.error("history", "e_" + "0" * 26)
    pid = shop.pids()["crm:1"]
    assert pid in shop.cli("history", "crm:1").stdout
    assert shop.json("lookup", pid.upper())["pid"] == pid


def test_until_leaves_a_steps_result_and_publishes_nothing(project):
    project.records("a b c")
    project.pairs("a-b")
    assert project.json("run", "--until", "hashmin")["published"] is False
    result = project.cli("query", "MATCH (m:Member) RETURN count(DISTINCT m.component) AS n", "--json")
    assert json.loads(result.stdout) == [{"n": 2}] and "stopped after hashmin" in result.stderr
    assert project.json("status")["run"] == 0 and not (project.folder / "out").exists()
    assert project.run()["run"] == 1

    project.pairs("a-b b-c")
    counts = (
        "MATCH (m:Member) WHERE m.in_scope RETURN count(*) AS n UNION ALL MATCH (e:Entity) RETURN count(*) AS n "
        "UNION ALL MATCH (h:Household) RETURN count(*) AS n"
    )
    for stop in STOPS:
        project.cli("run", "--until", stop, "--shards", "2")
        done = STOPS[: STOPS.index(stop) + 1]
        groups = [1 if step in done else 0 if "scope" in done else 2 for step in ("group", "household.group")]
        assert sorted(row["n"] for row in project.json("query", counts)) == sorted([3 * ("scope" in done), *groups])
    assert project.json("lookup", "crm:a")["size"] == 2
    assert project.run()["entities"] == 1
