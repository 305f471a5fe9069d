"""Erasure, rollback and retraction."""

import shutil
import signal
import subprocess
import sys

import pytest
from killing import KILL
from project import Project, sets

import graphres
from graphres.core.errors import Gone
from graphres.demo.messy import COLUMNS, messy_records

ZED = {
    "first_name": "Zebulon",
    "last_name": "Quixotewright",
    "birth_date": "1971-11-23",
    "email": "zq@hidden.example",
    "phone": "2025550143",
    "street": "99 Xanadu Lane",
}
VALUES = ["zebulon", "quixotewright", "hidden.example", "2025550143", "xanadu", "zed-", "zcookie", "10.9.9.9", "55-bad"]
SEEN = [
    {"email": "ZQ@hidden.example", "cookie": "zcookie", "ip": "10.9.9.9"},
    {"email": "", "cookie": "zcookie", "ip": "10.0.0.1"},
    {"email": "zq@hidden.example", "cookie": "zcookie2", "ip": "10.9.9.9"},
    {"email": "other@example.org", "cookie": "theirs", "ip": "10.0.0.1"},
]


def with_zed(project, others=20):
    """Two days of a person with five records, who has changed email, and has a label, a decision and a FastPath row."""
    rows = messy_records(others).select(COLUMNS).to_dicts()
    copies = [{"id": f"zed-{n}", **ZED} for n in range(5)]
    project.events(SEEN)
    project.pairs([("zed-0", "zed-1", 0.99), ("zed-0", "1", 0.01)])
    for old in ({"email": "old@hidden.example"}, {"phone": "55-bad"}):
        project.records([*rows, *copies[1:], copies[0] | old], identifiers=["email", "phone"], fields=None)
        project.run()
    project.cli("curate", "set", "crm:zed-0", "first_name", "Zebulon Q", "--reason", "Mr Quixotewright rang")
    project.write("labels.csv", [{"left": "zed-0", "right": "2", "label": "no"}])
    project.cli("label", "--import", project.folder / "labels.csv")
    project.json("query", "RETURN 1")
    pid = project.pids()["crm:zed-0"]
    assert graphres.Project(project.config_file).add("crm", {"id": "zed-9", **ZED})["pid"] == pid
    return pid


def everything_in_the_graph(project, request):
    if project.settings["engine"] == "embedded":
        return str(project.json("query", "MATCH (n) RETURN n")).lower()
    return str(request.getfixturevalue("cypher")("MATCH (n) RETURN properties(n)")).lower()


def test_nothing_of_the_person_is_left_and_nothing_brings_them_back(project, request):
    pid = with_zed(project, 320)
    others = {ref: one for ref, one in project.pids().items() if one != pid and ref != "ip:10.9.9.9"}
    assert {value for _, value in project.traces(*VALUES)} == set(VALUES)
    assert any(name.startswith("model") for name, _ in project.traces("quixotewright"))
    if project.settings["engine"] != "embedded":
        request.getfixturevalue("cypher")("MATCH (m:Member {id: 'zed-1'}) CREATE (:Order)-[:FOR]->(m)")

    assert "crm:zed-9" in project.json("erase", "email:ZQ@hidden.example")["entities"][0]["members"]
    assert project.changes()[pid] == ("retired", None)
    for command in (["status"], ["rollback", "1"], ["run"], ["rollback"], ["run", "--full", "--retrain"]):
        project.cli(*command)
        assert not any(value in everything_in_the_graph(project, request) for value in VALUES)
        assert project.traces(*VALUES) == []
        assert project.json("lookup", pid)["status"] == "retired"
        assert project.pids() == others
    assert project.json("erase", "crm:zed-0", pid)["entities"] == []
    assert "was erased" in project.error("curate", "pin", "crm:1", pid)


def test_the_run_after_an_erasure_is_differential_and_equals_a_full_one(local, tmp_path):
    with_zed(local, 600)
    local.cli("erase", "crm:zed-1", "crm:5", "crm:6")
    twin = Project(tmp_path / "twin")
    shutil.copytree(local.folder, twin.folder, dirs_exist_ok=True)
    twin.settings = local.settings
    assert local.run()["in_scope"] < 100
    twin.run(full=True)
    assert local.published() == twin.published()


def test_new_rows_of_the_person_are_kept_out(local):
    with_zed(local)
    local.cli("erase", "crm:zed-1")
    rows = [{"id": "again", **ZED}, {"id": "lodger", "first_name": "Ida", "phone": ZED["phone"]}]
    local.records([*messy_records(20).select(COLUMNS).to_dicts(), *rows], identifiers=["email", "phone"], fields=None)
    local.events([{"email": "", "cookie": "zcookie", "ip": "10.9.9.9"}], file="day2.csv")
    assert local.run()["suppressed"] == 2
    assert "crm:lodger" in local.pids() and local.traces(*VALUES) == []
    api = graphres.Project(local.config_file)
    for write in (
        lambda: api.add("crm", {"id": "zed-1"}),
        lambda: api.add("crm", {"id": "new", "email": "zq@hidden.example"}),
        lambda: api.sight("web", {"cookie": "zcookie"}),
    ):
        with pytest.raises(Gone):
            write()
    assert api.add("crm", {"id": "new", "phone": ZED["phone"]})["pid"] and local.traces(*VALUES) == []


def test_what_belongs_to_others_too_is_not_suppressed(local):
    local.settings["max_records"] = 2
    local.records(
        [{"id": key, "user_id": key, "phone": "2025550100", "email": "family@x.org" * (key in "ab")} for key in "abcd"],
        identifiers=["user_id", "phone", "email"],
    )
    local.events(
        [
            {"user_id": user, "cookie": "tablet", "ip": "10.0.0.1", "email": "family@x.org" * (user == "a")}
            for user in "aab"
        ]
    )
    local.run()
    before = local.pids()
    erased = "a" if before["email:family@x.org"] == before["crm:a"] else "b"
    for ref in ("phone:2025550100", "ip:10.0.0.1"):
        assert "belongs to others too" in local.error("erase", ref)
    assert local.json("erase", f"crm:{erased}")["kept"] == ["email:family@x.org"]
    local.run()
    other = "ab".replace(erased, "")
    assert local.groups() == sets(f"{other} family@x.org" + " tablet" * (erased == "b"), "c", "d")
    assert local.pids()[f"crm:{other}"] == before[f"crm:{other}"] and "ip:10.0.0.1" in local.pids()


def test_it_shows_what_will_go_and_asks_at_a_terminal(local):
    import pty

    with_zed(local)
    assert "crm:zed-1" in local.cli("erase", "crm:zed-0", "--dry-run").stdout
    for answer, status in ((b"n\n", 1), (b"y\n", 0)):
        assert local.traces("zebulon")
        ours, theirs = pty.openpty()
        with open(ours, "wb", 0) as keyboard, open(theirs, "rb") as terminal:
            keyboard.write(answer)
            command = [sys.executable, "-m", "graphres", "erase", "crm:zed-0", "-c", local.config_file]
            done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
        assert done.returncode == status and "crm:zed-1" in done.stdout and "for good?" in done.stderr
    assert not local.traces("zebulon")


@pytest.mark.parametrize(
    "where",
    [
        ("graphres.ledger.journal", "Journal", "scrub", "1"),
        ("graphres.ledger.draft", "Draft", "write_part", "6"),
        ("graphres.publish.outputs", "Outputs", "deliver", "1"),
        ("graphres.services.erase.erase", "", "forget_spare_files", "1"),
    ],
)
def test_a_kill_is_finished_by_the_next_command(local, where):
    pid = with_zed(local)
    killed = subprocess.run(
        [sys.executable, "-c", KILL, *where, "erase", pid, "-c", local.config_file], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL
    assert local.json("lookup", pid)["status"] == "retired"
    assert local.traces(*VALUES) == [] and local.json("status")["run"] == 3


def test_a_rollback_publishes_an_earlier_runs_entities_as_a_new_run(project):
    project.records([{"id": key, "name": key.upper()} for key in "abcde"])
    project.pairs("a-b b-c")
    project.run()
    first = project.published()
    project.records([{"id": key, "name": "?"} for key in "abcdf"])
    project.pairs("a-b c-d")
    project.run()
    second = project.pids()
    project.run()

    assert project.json("rollback")["run"] == 4
    assert all(project.published()[table] == first[table] for table in ("members", "entities"))
    assert project.json("lookup", second["crm:f"])["status"] == "retired"
    assert project.json("query", "MATCH (e:Entity) RETURN count(*) AS n") == [{"n": 3}]
    project.cli("rollback", "2")
    assert project.pids() == second
    assert project.run()["run"] == 6 and project.pids() == second


def test_a_rollback_redirects_later_pids_and_rewinds_no_sighting_or_write(local):
    local.records("a b c")
    local.pairs("a-b b-c")
    local.events([{"cookie": "c1"}])
    local.run()
    assert "only one run" in local.error("rollback")
    given = graphres.Project(local.config_file).add("crm", {"id": "new"})["pid"]
    local.pairs("a-b")
    local.events([{"cookie": "c2"}], file="day2.csv")
    local.run()
    second = local.pids()
    (local.folder / "events" / "day2.csv").unlink()
    local.cli("rollback")
    assert local.json("lookup", second["crm:c"])["pid"] == second["crm:a"] and "cookie:c2" not in local.pids()
    assert (
        local.json("lookup", "crm:new")["pid"]
        == graphres.Project(local.config_file).add("crm", {"id": "new"})["pid"]
        == given
    )
    local.run()
    assert local.pids() == second and second["crm:new"] == given


def test_only_the_last_seven_runs_are_kept(local):
    local.records("a")
    for _ in range(9):
        local.run()
    assert "runs 2 to 8" in local.error("rollback", "1")
    assert local.json("rollback", "2")["entities"] == 1


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_retracted_file_counts_for_nothing_from_the_next_run(local, is_gone):
    local.events([{"email": f"{key}@x.org", "cookie": key} for key in "ab"])
    local.run()
    before = local.pids()
    poison = local.events([{"email": "a@x.org", "cookie": "b"}, {"email": "c@x.org", "cookie": "c"}], file="day2.csv")
    local.run()
    local.events([{"email": "c@x.org", "cookie": "c"}], file="day3.csv")
    local.run()
    shutil.copy(poison, poison.with_name("again.csv"))
    if is_gone:
        poison.unlink()
    assert local.json("retract", poison)["sightings"] == 2
    local.run()
    assert before.items() <= local.pids().items() and "cookie:c" in local.pids()
    assert 'Did you mean "day1.csv"' in local.error("retract", "dya1.csv")


def zelda(project, **settings):
    rows = [{"id": "z", "email": "zelda@x.org", "phone": "2025550143"}, {"id": "b", "email": "bob@x.org"}]
    project.records(rows, identifiers=["email", "phone"], **settings)
    project.events([{"user_id": "uz", "email": "zelda@x.org", "cookie": "tablet"}])
    project.run()
    return graphres.Project(project.config_file)


def test_other_peoples_writes_survive_an_erasure(local):
    api = zelda(local, duplicate_free=True)
    husband = api.add("crm", {"id": "h", "email": "hus@x.org", "phone": "2025550143"})["pid"]
    child = api.sight("web", {"user_id": "uc", "cookie": "tablet"})["pid"]
    assert api.erase("crm:z")["kept"] == ["phone:+12025550143"]
    assert api.sight("web", {"user_id": "uc", "cookie": "tablet"})["pid"] == child
    local.run()
    assert (local.pids()["crm:h"], local.pids()["user_id:uc"]) == (husband, child) and not local.traces(
        "zelda", "tablet"
    )


def test_a_pin_cannot_revive_an_erased_pid(local):
    api, pid = zelda(local), local.pids()["crm:z"]
    local.cli("curate", "pin", "crm:b", pid)
    api.erase("crm:z")
    local.run()
    assert api.lookup(pid)["status"] == "retired"


@pytest.mark.parametrize("runs", [0, 1])
def test_someone_who_came_and_went_by_fastpath_can_be_erased(local, runs):
    api = zelda(local)
    pid = api.add("crm", {"id": "y", "email": "yorick@x.org"})["pid"]
    api.delete("crm", "y")
    for _ in range(runs):
        local.run()
    api.erase("crm:y")
    assert not local.traces("yorick") and api.lookup(pid)["status"] == "retired"


def test_sightings_that_were_always_past_their_ttl_are_erased(local):
    local.settings["identifiers"] = {"cookie": {"ttl": "30d"}}
    local.events(
        [
            {"cookie": "oldcookie", key: value, "ts": "2025-01-01"}
            for key, value in [("email", "z@x.org"), ("ip", "10.9.9.9")]
        ]
    )
    local.run()
    local.cli("erase", "email:z@x.org")
    assert not local.traces("oldcookie", "10.9.9.9")


def test_a_no_outlasts_rollback_and_retention(local):
    local.records([{"id": "a", "email": "a@x.org", "ok": "yes"}], identifiers=["email"], consent="ok")
    local.run()
    local.write("events/1.csv", [{"email": "a@x.org", "ok": "no"}])
    local.source("web", kind="links", path="events/*", identifiers={"email": "email"}, consent="ok", retention="5d")
    for command in (["run", "--as-of", "2026-06-01"], ["rollback"], ["run", "--as-of", "2026-07-01"]):
        local.cli(*command)
        assert local.output("entities")["consent"].to_list() == ["no"]


@pytest.mark.parametrize(
    ("kind", "text", "change"),
    [
        ("iban", "GB82 WEST 1234", {"identifiers": {"iban": {"normaliser": "words"}}}),
        ("phone", "2079460958", {"region": "GB"}),
    ],
)
def test_an_erased_identifier_stays_out_when_its_spelling_changes(local, kind, text, change):
    local.settings["identifiers"] = {kind: {"strength": "strong"}}
    others = [{"id": name} for name in "bcd"]
    local.records([{"id": "a", kind: text}, *others], identifiers=[kind])
    local.run()
    local.cli("erase", "crm:a")
    local.settings |= change
    local.records([{"id": "back", kind: text}, *others], identifiers=[kind])
    assert local.run()["suppressed"] == 1 and set(local.pids()) == {"crm:b", "crm:c", "crm:d"}
    with pytest.raises(graphres.GraphresError, match="erased"):
        graphres.Project(local.config_file).add("crm", {"id": "again", kind: text})
