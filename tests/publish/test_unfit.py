"""A golden record has a real value in place of a placeholder or an invalid one."""

import pytest

import graphres
from graphres.demo.messy import COLUMNS, messy_records
from graphres.ledger import Ledger


def deliver(project, column, values, others=(), **settings):
    """Deliver one entity, a-b-c, with these values; and a record of another for each of `others`."""
    rows = [{"id": one, column: value} for one, value in zip("abc", values, strict=True)]
    project.records([*rows, *({"id": f"o{n}", column: value} for n, value in enumerate(others))], **settings)
    project.pairs("a-b b-c")


def golden(project, field):
    """The value that the output, a lookup and the provenance all have."""
    pid = project.pids()["crm:a"]
    value = project.output("entities").filter(pid=pid)[field].item()
    assert project.json("lookup", pid)["fields"][field]["value"] == value
    assert [row["value"] for row in project.json("export", "provenance") if row["pid"] == pid] == [value]
    return value


@pytest.mark.parametrize("is_identifier", [True, False])
@pytest.mark.parametrize(
    ("column", "unfit", "real"),
    [
        ("email", "noreply@shop.com", "ann@example.org"),
        ("email", "ask her", "ann@example.org"),
        ("email", "test@shop.com; none@shop.com", "test@shop.com; ann@example.org"),
        ("phone", "0000000000", "212-555-0142"),
        ("phone", "12", "212-555-0142"),
    ],
)
def test_m17_a_dummy_or_invalid_identifier_loses(local, column, unfit, real, is_identifier):
    settings = {"identifiers": [column]} if is_identifier else {"fields": {column: column}}
    deliver(local, column, [unfit, unfit, real], **settings)
    local.run()
    assert golden(local, column) == real


@pytest.mark.parametrize(
    ("values", "chosen"),
    [
        (["1980-02-31", "1980-02-31", "1980-02-21"], "1980-02-21"),
        (["1900-01-01", "1900-01-01", "1980-02-21"], "1980-02-21"),
        (["N/A", "N/A", "1980-02-31"], "1980-02-31"),
        (["1980-02-30", "1980-02-31", "1980-02-31"], "1980-02-31"),
    ],
)
def test_m17_an_invalid_date_is_chosen_only_if_there_is_no_real_one(local, values, chosen):
    deliver(local, "birth_date", values, fields={"birth_date": "birth_date"})
    local.run()
    assert golden(local, "birth_date") == chosen


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    ("column", "hub", "real"), [("phone", "212-555-0100", "212-555-0142"), ("address", "1 Mall Rd", "2 Elm St")]
)
def test_m17_a_value_loses_while_it_is_a_hub(local, column, hub, real, partitions):
    local.settings |= {"max_records": 4, "identifiers": {"address": {"max_people": 3}}}
    for others, chosen in ((["x"] * 3, hub), ([hub] * 3, real), (["x"] * 3, hub)):
        deliver(local, column, [hub, hub, real], others, identifiers=[column])
        local.run(partitions=partitions)
        assert golden(local, column) == chosen


def test_m17_a_value_that_the_model_finds_far_too_common_loses(local):
    deliver(local, "birth_date", ["1 Jan 1970", "1 Jan 1970", "21 Feb 1980"], fields={"birth_date": "birth_date"})
    local.run()
    assert golden(local, "birth_date") == "1 Jan 1970"
    ledger = Ledger.open(local.store)
    model = ledger.model()
    model.types["person"].trained, model.types["person"].fields[0].placeholders = True, {"19700101": 900}
    (local.store / ledger.manifest.model).write_text(model.model_dump_json(indent=1))
    local.run(full=True)
    assert golden(local, "birth_date") == "21 Feb 1980"


def test_a_column_that_becomes_an_identifier_is_blended_again(local):
    for identifiers, chosen in (([], "noreply@shop.com"), (["email"], "ann@example.org")):
        deliver(local, "email", ["noreply@shop.com", "noreply@shop.com", "ann@example.org"], identifiers=identifiers)
        local.run()
        assert golden(local, "email") == chosen


def test_a_lookup_names_the_record_that_the_provenance_does(local):
    local.records(messy_records(400).select(COLUMNS).to_dicts(), fields=None)
    local.run()
    project = graphres.Project(local.config_file)
    for (pid,), rows in project.provenance().group_by("pid"):
        assert project.lookup(pid)["fields"] == rows.drop("pid").rows_by_key("field", named=True, unique=True)
