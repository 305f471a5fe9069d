"""Case D13: a PID outlasts its record's ID, and its source's name."""

import pytest

import graphres

ANN = {"name": "Ann Lee", "email": "ann@example.org", "born": "1980-02-03"}
BOB = {"id": "b", "name": "Bob Ray", "email": "bob@example.org", "born": "1971-11-30"}


def rename(project, old, new):
    project.settings["sources"][new] = project.settings["sources"].pop(old)


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    ("settings", "change", "is_kept"),
    [
        ({"identifiers": ["email"]}, {}, True),
        ({"identifiers": ["email"], "fields": None}, {"name": "LEE, ANN", "born": ""}, True),
        ({"fields": None}, {"born": ""}, True),
        ({}, {}, True),
        ({"identifiers": ["email"]}, {"name": "Tom Lee"}, False),
        ({"identifiers": ["email"], "fields": None}, {"email": "other@example.org", "born": "1999-09-09"}, False),
    ],
)
def test_a_record_that_is_created_again_under_a_new_id(local, settings, change, is_kept, partitions):
    local.records([{"id": "old", **ANN}, BOB], **settings)
    local.run(partitions=partitions)
    before = [local.pids(column)["crm:old"] for column in ("pid", "household_pid")]
    local.records([{"id": "new", **ANN, **change}, BOB], **settings)
    local.run(partitions=partitions)
    assert ([local.pids(column)["crm:new"] for column in ("pid", "household_pid")] == before) == is_kept


def test_a_successor_keeps_the_opt_out(local):
    for key, answer in (("old", "no"), ("new", "yes")):
        local.records([{"id": key, **ANN, "ok": answer}, BOB], fields=None, consent="ok")
        local.run()
    assert local.json("lookup", "crm:new")["consent"] == "no"


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_renamed_source_keeps_its_pids_decisions_and_pending_writes(local, partitions):
    local.records([{"id": n, "ok": "yes"} for n in range(40)], consent="ok")
    local.run(partitions=partitions)
    api = graphres.Project(local.config_file)
    local.cli("curate", "merge", "crm:1", "crm:2")
    api.delete("crm", "3")
    local.run(partitions=partitions)
    added = api.add("crm", {"id": "x"})["pid"]
    api.update("crm", "4", {"ok": "no"})
    before = {column: local.pids(column) for column in ("pid", "household_pid")}
    rename(local, "crm", "customers")
    for _ in range(2):
        local.run(partitions=partitions, full=True)
        for column, pids in before.items():
            now = local.pids(column)
            assert now.pop("customers:x") and now == {ref.replace("crm", "customers"): pid for ref, pid in pids.items()}
        assert api.lookup("customers:x")["pid"] == added and api.lookup("customers:4")["consent"] == "no"
    assert [(one["ref"], one["state"]) for one in api.decisions()] == [("customers:1", "in force")]


def test_a_renamed_source_of_sightings_keeps_those_whose_files_are_gone(local):
    file = local.events([{"user_id": "u", "cookie": "c"}])
    local.run()
    before = local.pids()
    file.unlink()
    rename(local, "web", "site")
    local.run()
    assert local.pids() == before


def test_records_that_move_to_another_source_keep_their_pids(local):
    local.records([{"id": "a", **ANN}, BOB], identifiers=["email"])
    local.run()
    before = local.pids()
    del local.settings["sources"]["crm"]
    local.records([{"id": "1", **ANN}, BOB | {"id": "2"}], "shop", identifiers=["email"])
    local.run(allow_deletes=True)
    assert [local.pids()[ref] for ref in ("shop:1", "shop:2")] == [before["crm:a"], before["crm:b"]]
