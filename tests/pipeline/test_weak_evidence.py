"""Records that only weak identifiers would join are compared first, and rules hold along any path."""

from itertools import pairwise
from zlib import crc32

import pytest
from project import sets

import graphres
from graphres.demo.messy import COLUMNS, messy_records
from graphres.matching import paths

FIELDS = {"name": "full_name", "born": "birth_date", "email": "email", "ssn": "ssn", "street": "address"}
FORBID = [{"match": "forbid", "different": ["ssn"]}]
ANN, BOB = {"name": "Ann Okafor"}, {"name": "Robert Lindqvist"}


def email(key):
    """Return an address that is like no other key's."""
    return f"{crc32(key.encode()):x}@example.org"


ON_ONE_COOKIE = [{"email": email(name), "cookie": "c"} for name in "ab"]


def set_up(project, people, events=ON_ONE_COOKIE):
    """Each of `people` has an email of its own."""
    rows = [{"id": key, "email": email(key), **person} for key, person in people.items()]
    fields = {column: field for column, field in FIELDS.items() if any(column in row for row in rows)}
    project.records(rows, identifiers=["email"], fields=fields)
    project.events(events)


@pytest.mark.parametrize("rules", [[], FORBID])
def test_i12_strangers_on_one_cookie_are_two_people(project, rules):
    set_up(project, {"a": ANN | {"ssn": "219-09-9999"}, "b": BOB | {"ssn": "457-55-5462"}})
    project.settings["rules"] = rules
    project.run()
    assert project.groups("crm") == sets("a", "b")
    assert project.pids()[f"email:{email('b')}"] == project.pids()["crm:b"]
    assert ("rule" if rules else "scored against") in project.cli("explain", "crm:a", "crm:b").stdout


@pytest.mark.parametrize(
    ("one", "other", "groups"),
    [
        (ANN, ANN, ["a b"]),
        (ANN, {}, ["a b"]),
        (ANN, {"born": "1990-04-03"}, ["a b"]),
        (BOB, {"name": "Bob Lindqvist"}, ["a b"]),
        (ANN | {"street": "12 Elm St"}, ANN | {"street": "7 Oak Road"}, ["a b"]),
        (ANN, {"name": "Victor Okafor"}, ["a", "b"]),
        (BOB | {"born": "1955-12-30"}, BOB | {"born": "1988-03-04"}, ["a", "b"]),
    ],
)
@pytest.mark.parametrize("others", [0, 700])
def test_a_cookie_joins_records_unless_their_fields_favour_two_people(local, one, other, groups, others):
    crowd = {
        f"p{n}": {"name": f"{row['first_name']} {row['last_name']}", "born": row["birth_date"]}
        for n, row in enumerate(messy_records(others).select(COLUMNS).fill_null("").to_dicts() if others else [])
    }
    set_up(local, {"a": one, "b": other, **crowd})
    local.run()
    assert {group & {"a", "b"} for group in local.groups("crm")} - {frozenset()} == sets(*groups)


def test_the_path_may_be_long(local):
    events = [{"email": email("a"), "user_id": "u"}, {"user_id": "u", "cookie": "c"}, {"cookie": "c", "device": "d"}]
    set_up(local, {"a": ANN, "b": BOB}, [*events, {"device": "d", "email": email("b")}])
    local.run()
    assert local.groups("crm") == sets("a", "b")


def test_a_sparse_record_between_two_phones_does_not_join_strangers(local):
    phones = {"a": "202-555-0143", "m": "202-555-0143; 212-555-0177", "b": "212-555-0177"}
    rows = [{"id": key, "phone": phones[key], **person} for key, person in {"a": ANN, "m": {}, "b": BOB}.items()]
    local.records(rows, identifiers=["phone"], fields={"name": "full_name"})
    local.run()
    assert local.pids()["crm:a"] != local.pids()["crm:b"]


@pytest.mark.parametrize("between", ["cookie", "user_id"])
def test_a_rule_holds_along_any_path(local, between):
    people = {"a": ANN | {"ssn": "219-09-9999"}, "b": ANN | {"ssn": "219-09-9919"}}
    set_up(local, people, [{"email": email(name), between: "x"} for name in "ab"])
    local.settings["rules"] = FORBID
    local.run()
    assert local.groups("crm") == sets("a", "b")


def test_a_rule_parts_strangers_whom_strong_identifiers_join(local):
    people = {"a": ANN | {"ssn": "219-09-9999"}, "b": BOB | {"ssn": "457-55-5462"}}
    set_up(local, people, [{"email": email(name), "user_id": "u"} for name in "ab"])
    local.run()
    assert local.groups("crm") == sets("a b")
    local.settings["rules"] = FORBID
    local.run()
    assert local.groups("crm") == sets("a", "b")


def test_without_fields_a_cookie_joins_and_a_rule_is_refused(local):
    set_up(local, {"a": ANN, "b": BOB})
    local.source("crm", fields={})
    local.run()
    assert local.groups("crm") == sets("a b")
    local.settings["rules"] = FORBID
    assert "no source of records has any" in local.error()


def test_a_given_score_outranks_the_comparison(local):
    set_up(local, {"a": ANN, "b": BOB})
    local.pairs([("a", "b", 0.9)])
    local.run()
    assert local.groups("crm") == sets("a b")


@pytest.mark.parametrize("partitions", [1, 3])
def test_each_day_follows_the_records_and_sightings(local, partitions):
    crowd = {f"p{n}": {"name": f"{row[0]} {row[1]}"} for n, row in enumerate(names(600))}

    def groups(people, events):
        set_up(local, people | crowd, events)
        local.run(partitions=partitions)
        found = local.groups()
        local.run(partitions=4 - partitions, full=True)
        assert local.groups() == found
        return local.pids()["crm:a"] == local.pids()["crm:b"]

    assert not groups({"a": ANN, "b": BOB}, ON_ONE_COOKIE[:1])
    assert not groups({"a": ANN, "b": BOB}, ON_ONE_COOKIE)
    assert groups({"a": ANN, "b": {}}, ON_ONE_COOKIE)
    assert not groups({"a": ANN, "b": BOB}, ON_ONE_COOKIE)


def names(count):
    return messy_records(count).select("first_name", "last_name").fill_null("").rows()


def test_a_component_over_the_cap_is_compared_by_neighbourhoods(local, monkeypatch):
    monkeypatch.setattr(paths, "MAX_COMPARED", 3)
    people = dict(zip("abcdef", [ANN, BOB, {"name": "Mary Chen"}] * 2, strict=True))
    people = {key: person | {"born": f"19{n + 3}0-0{n + 1}-1{n}"} for n, (key, person) in enumerate(people.items())}
    events = []
    for one, other in zip("abcde", "bcdef", strict=True):
        events += [{"email": email(one), "cookie": one}, {"cookie": one, "device": f"d{one}"}]
        events += [{"device": f"d{one}", "email": email(other)}]
    set_up(local, people, events)
    local.run()
    assert local.groups("crm") == sets(*"abcdef")


def test_nameless_records_do_not_join_the_strangers_of_a_large_component(local, monkeypatch):
    monkeypatch.setattr(paths, "MAX_COMPARED", 3)
    people = dict(zip("amnbopc", [ANN, {}, {}, BOB, {}, {}, {"name": "Mary Chen"}], strict=True))
    set_up(local, people, [{"email": email(key), "cookie": pair[0]} for pair in pairwise(people) for key in pair])
    local.run()
    assert len({local.pids()[f"crm:{key}"] for key in "abc"}) == 3


def test_a_rule_holds_across_a_stewards_merge(local):
    people = {"a": ANN | {"ssn": "219-09-9999"}, "m": {}, "b": BOB | {"ssn": "457-55-5462"}}
    set_up(local, people, [{"email": email(name), "user_id": "u"} for name in "mb"])
    local.settings["rules"] = FORBID
    local.run()
    local.decide("crm:a", "crm:m", same=True)
    local.run()
    assert local.groups("crm") == sets("a m", "b")


@pytest.mark.parametrize(("person", "is_joined"), [(BOB, False), (ANN, True), ({}, True)])
def test_fastpath_joins_only_what_the_next_run_does(local, person, is_joined):
    set_up(local, {"a": ANN, "z": {"name": "Mary Chen"}})
    local.run()
    assert local.pids()[f"email:{email('b')}"] == local.pids()["crm:a"]
    answer = graphres.Project(local.config_file).add("crm", {"id": "b", "email": email("b"), **person})
    assert (answer["pid"] == local.pids()["crm:a"]) == is_joined
    assert local.json("lookup", f"email:{email('b')}")["pid"] == answer["pid"]
    local.run()
    assert local.pids()["crm:b"] == answer["pid"]


@pytest.mark.parametrize(("other", "rules"), [(BOB, []), (ANN, FORBID)])
def test_fastpath_gives_a_cookie_to_the_stranger_who_uses_it_most(local, other, rules):
    set_up(local, {"a": ANN | {"ssn": "219-09-9999"}, "b": other | {"ssn": "219-09-9919"}}, ON_ONE_COOKIE[:1])
    local.settings["rules"] = rules
    local.run()
    pids, api = local.pids(), graphres.Project(local.config_file)
    assert {api.sight("web", ON_ONE_COOKIE[1])["pid"] for _ in range(2)} == {pids["crm:b"]}
    assert local.json("lookup", "cookie:c")["pid"] == pids["crm:b"]
    local.run()
    assert local.pids() == pids | {"cookie:c": pids["crm:b"]}
