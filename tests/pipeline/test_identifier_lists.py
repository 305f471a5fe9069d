"""Several identifiers in one cell."""

import json

import polars as pl
import pytest
from project import sets

import graphres
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.normalise.identifiers import MAX_ITEMS

THREE = ["a.n+n@gmail.com", "b@x.org", "c@x.org"]


def rejected(project):
    return {(row["value"], row["reason"]) for row in project.json("export", "rejected")}


@pytest.mark.parametrize("cell", [json.dumps(THREE), *(mark.join(THREE) for mark in ("; ", ",", "|", "\n"))])
def test_i17_three_emails_in_one_cell_are_three_identifiers(local, cell):
    local.records([{"id": "1", "email": cell}, {"id": "2", "email": "C@x.org"}], identifiers=["email"])
    local.run()
    assert local.groups() == {frozenset(["1", "2", *THREE])} and rejected(local) == set()


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_a_list_column_gives_several_identifiers(local, kind):
    rows = pl.DataFrame({"id": ["1", "2", "3"], "email": [THREE, THREE[2:], []]})
    getattr(rows, f"write_{kind}")(local.folder / f"crm.{kind}")
    local.source("crm", kind="records", path=f"crm.{kind}", id="id", fields={}, identifiers={"email": "email"})
    local.run()
    assert local.groups() == {frozenset(["1", "2", *THREE]), frozenset("3")}


def test_only_types_that_cannot_hold_a_separator_are_split_at_one(local):
    row = {"phone": "212-555-0142, 212-555-0177", "ip": "8.8.8.8|9.9.9.9", "address": "1 Elm St, Rye", "card": "a,b;c"}
    local.records([{"id": "1", **row}, {"id": "2", "card": '["d,e", 7]'}], identifiers=list(row))
    local.run()
    expected = "crm:1 crm:2 phone:+12125550142 phone:+12125550177 ip:8.8.8.8 ip:9.9.9.9 card:a,b;c card:d,e card:7"
    assert set(local.pids()) == {*expected.split(), "address:1 elm st rye"}


def test_a_bad_item_is_rejected_alone_and_too_long_a_list_whole(local):
    most, more = (json.dumps([f"{count}-{n}" for n in range(count)]) for count in (MAX_ITEMS, MAX_ITEMS + 1))
    rows = [{"id": "1", "email": "a@x.org; oops; noreply@x.org", "card": most}, {"id": "2", "card": more}]
    local.records(rows, identifiers=["email", "card"])
    local.run()
    assert sorted(map(len, local.groups())) == [1, MAX_ITEMS + 2]
    bad = {("oops", "not a valid email"), ("noreply@x.org", "placeholder"), (more[:200], "a list of over 50 values")}
    assert rejected(local) == bad
    assert graphres.Project(local.config_file).match("crm", {"card": [*json.loads(most), "z"]})["pid"] is None


@pytest.mark.parametrize("partitions", [1, 3])
def test_each_two_items_of_a_sighting_are_linked_once(local, partitions):
    local.events([{"email": "a@x.org; b@x.org; A@x.org; c@x.org"}, {"email": "b@x.org|a@x.org"}, {"email": "d@x.org"}])
    local.run(partitions=partitions)
    assert local.groups() == sets("a@x.org b@x.org c@x.org", "d@x.org")
    assert sorted(Ledger.open(local.store).table(schema.LINKS)["count"]) == [1, 1, 2]


def test_fastpath_agrees_with_the_next_run(local):
    local.records([{"id": "1", "email": "a@x.org; b@x.org"}], identifiers=["email"])
    local.events([{"email": "z@x.org"}])
    local.run()
    project, pid = graphres.Project(local.config_file), local.pids()["crm:1"]
    assert project.add("crm", {"id": "2", "email": "oops, c@x.org, B@x.org"})["pid"] == pid
    assert project.sight("web", {"email": ["d@x.org", "c@x.org"]})["pid"] == pid
    promised = {member["id"] for member in project.lookup(pid)["members"]}
    local.run()
    assert local.groups() == sets("1 2 a@x.org b@x.org c@x.org d@x.org", "z@x.org") and promised in local.groups()


def test_erasure_finds_an_identifier_inside_a_list(local):
    rows = [{"id": "1", "email": "ann@x.org; annie@x.org; ann-at-home"}, {"id": "2", "email": "bob@x.org"}]
    local.records(rows, identifiers=["email"])
    local.events([{"email": "annie@x.org, nan2@x.org"}])
    local.run()
    local.cli("erase", "crm:1")
    secrets = "ann@x.org", "annie@x.org", "nan2@x.org", "ann-at-home"
    assert local.traces(*secrets) == []

    project = graphres.Project(local.config_file)
    with pytest.raises(graphres.GraphresError, match="erased"):
        project.add("crm", {"id": "3", "email": "new@x.org; annie@x.org"})
    project.update("crm", "2", {"email": "bob@x.org; ann@x.org; rob@x.org"})
    local.run()
    assert local.groups() == sets("2 bob@x.org rob@x.org") and local.traces(*secrets) == []

    rows[1]["email"] = "bob@x.org; ann@x.org; bert@x.org"
    local.records([*rows, {"id": "3", "email": "new@x.org; annie@x.org"}], identifiers=["email"])
    local.run()
    assert local.groups() == sets("2 bob@x.org bert@x.org") and local.traces(*secrets) == []
