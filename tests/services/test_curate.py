"""Stewards' decisions, and consent."""

import pytest
from project import sets

PEOPLE = [{"id": key, "name": name} for key, name in zip("abcde", ["Ann", "Ann", "Anne", "Bo", "Cy"], strict=True)]


@pytest.fixture
def shop(local):
    local.records(PEOPLE)
    local.pairs("a-b b-c")
    local.run()
    return local


def names(project):
    return dict(project.output("entities").select("pid", "name").iter_rows())


def test_each_decision_holds_through_every_kind_of_run_and_undo_brings_the_pids_back(project):
    project.records(PEOPLE)
    project.pairs("a-b b-c")
    project.run()
    before = project.pids()
    project.cli("curate", "split", "crm:a", "crm:c", "--by", "sam", "--reason", "twins")
    project.cli("curate", "merge", "crm:d", before["crm:e"])
    project.cli("curate", "set", "crm:d", "NAME", "Beau")
    assert [one["state"] for one in project.json("curate", "list")] == ["waiting"] * 3

    for day, options in enumerate([{}, {}, {"full": True}, {"retrain": True}]):
        project.records([*PEOPLE, {"id": f"new{day}"}])
        project.run(**options)
        pids = project.pids()
        assert pids["crm:a"] != pids["crm:c"] and pids["crm:d"] == pids["crm:e"]
        assert names(project)[pids["crm:e"]] == "Beau"
    assert project.json("lookup", "crm:e")["fields"]["name"] == {"value": "Beau", "source": "steward", "id": "3"}
    first = project.json("curate", "list")[0]
    assert (first["state"], first["by"], first["reason"]) == ("in force", "sam", "twins") and first["at"]

    for _ in range(3):
        project.cli("curate", "undo")
    project.run()
    assert before.items() <= project.pids().items()
    assert names(project)[before["crm:d"]] == "Bo"


def test_a_pin_takes_an_active_pid_from_its_holder_until_it_is_undone(project):
    project.records(PEOPLE)
    project.pairs("a-b b-c")
    project.run()
    before = project.pids()
    project.cli("curate", "pin", "crm:d", before["crm:a"])
    for options in ({}, {"full": True}, {"retrain": True}):
        project.run(**options)
        assert project.pids()["crm:d"] == before["crm:a"] != project.pids()["crm:a"]
    assert project.json("lookup", before["crm:d"])["pid"] == before["crm:a"]
    project.cli("curate", "undo", "1")
    project.run()
    assert project.pids() == before


def test_a_pin_revives_a_retired_pid_and_holds_through_a_merge(shop):
    gone = shop.pids()["crm:e"]
    shop.records(PEOPLE[:4])
    shop.run()
    shop.cli("curate", "pin", "crm:d", gone)
    shop.pairs("a-b b-c c-d")
    shop.run()
    assert set(shop.pids().values()) == {gone} and shop.changes()[gone][0] == "restored"


def test_a_pin_takes_only_a_pid_that_the_store_issued(shop):
    home = shop.pids("household_pid")["crm:a"]
    for pid in ("e_" + "0" * 26, "mine", home):
        assert "PID" in shop.error("curate", "pin", "crm:a", pid)


def test_a_decision_lies_dormant_while_a_member_is_absent(shop):
    shop.cli("curate", "merge", "crm:d", "crm:e")
    shop.records(PEOPLE[:4])
    shop.run()
    assert shop.json("curate", "list")[0]["state"] == "dormant"
    shop.records(PEOPLE)
    shop.run()
    assert shop.groups() == sets("a b c", "d e")


def test_a_merge_outranks_limits_pruning_and_rules(local):
    local.settings |= {"max_records": 2, "rules": [{"match": "forbid", "different": ["ssn"]}]}
    rows = [
        {"id": key, "email": "shop@example.org", "user_id": f"u{key}", "ssn": f"12345{n}789"}
        for n, key in enumerate("abc")
    ]
    local.records(rows, identifiers=["email", "user_id"], fields={"ssn": "ssn"}, duplicate_free=True)
    local.run()
    for left, right in [("crm:a", "crm:b"), ("crm:b", "crm:c"), ("crm:a", "email:shop@example.org")]:
        local.cli("curate", "merge", left, right)
    local.run()
    assert local.groups("crm") == sets("a b c") and local.pids()["email:shop@example.org"] == local.pids()["crm:a"]


@pytest.mark.parametrize(
    ("made", "refused", "named"),
    [
        (["merge crm:a crm:d"], "split crm:d crm:a", [1]),
        (["merge crm:a crm:d", "merge crm:d crm:e"], "split crm:a crm:e", [1, 2]),
        (["split crm:a crm:e", "merge crm:a crm:d"], "merge crm:d crm:e", [1]),
        (["set crm:a name X"], "set crm:a name Y", [1]),
        (["pin crm:a {d}"], "pin crm:a {e}", [1]),
        (["pin crm:a {d}"], "pin crm:e {d}", [1]),
        (["pin crm:d {d}", "pin crm:e {e}"], "merge crm:d crm:e", [1, 2]),
    ],
)
def test_a_contradiction_is_refused_by_name(shop, made, refused, named):
    pids = {ref[4:]: pid for ref, pid in shop.pids().items()}
    for words in made:
        shop.cli("curate", *words.format(**pids).split())
    message = shop.error("curate", *refused.format(**pids).split())
    assert all(f"decision {number} (" in message for number in named)
    shop.cli("curate", "undo", named[0])
    shop.cli("curate", *refused.format(**pids).split())


def test_bad_decisions(shop):
    for words, message in {
        "merge crm:a crm:zz": "was not found",
        "merge crm:a crm:a": "are the same",
        "set crm:a nme X": 'Did you mean "name"',
        "undo 7": "no decision 7",
        f"merge crm:a {shop.pids('household_pid')['crm:d']}": "household",
    }.items():
        assert message in shop.error("curate", *words.split())


def test_a_file_of_decisions_is_taken_whole_or_not_at_all(shop):
    file = shop.folder / "decisions.csv"
    text = "Today\n\nAction;Ref;Other;Field;Value;Reason\n"
    text += "Merge;crm:d;crm:e;;;x\n;;;;;\nset;crm:a;;name;Annie;\n"
    file.write_text(text + "split;crm:e;crm:d;;;\n")
    assert "line 7" in shop.cli("curate", "import", file, status=1).stderr and shop.json("curate", "list") == []
    file.write_text(text)
    assert len(shop.json("curate", "import", file)) == len(shop.json("curate", "import", file)) == 2
    shop.run()
    assert shop.groups() == sets("a b c", "d e") and len(shop.json("curate", "list")) == 2
    assert names(shop)[shop.pids()["crm:b"]] == "Annie"


def test_consented_needs_a_column_of_answers(shop):
    assert "consent" not in shop.output("members").columns
    assert "`consent` column" in shop.error("export", "members", "--consented")
