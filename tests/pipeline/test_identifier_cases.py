"""Identifiers that are shared, fake or spelt two ways."""

import json
from functools import partial

import polars as pl
import pytest
from project import sets

import graphres
from graphres.config import load_config
from graphres.ledger import Ledger
from graphres.model.keys import digest_of
from graphres.model.manifest import Spelling
from graphres.normalise.identifiers import normalise
from graphres.sources.erased import Erased

LIBRARY = "cookie:library"


def test_i1_placeholders_link_nobody(project):
    values = ["", "null", "N/A", "-1", "anonymous", "00000000-0000-0000-0000-000000000000"]
    types = ["email", "phone", "device", "cookie", "loyalty_card", "ip"]
    rows = [{"id": f"{n}{twin}", **dict.fromkeys(types, value)} for n, value in enumerate(values) for twin in "ab"]
    project.records(rows, identifiers=types)
    report = project.run()
    assert (report["members"], report["entities"], report["households"]) == (12, 12, 12)
    assert {(row["reason"], row["count"]) for row in report["rejected"]} == {("placeholder", 10)}


def test_i2_a_shops_phone_is_pruned(project):
    project.records([{"id": n, "phone": "202-555-0143"} for n in range(2000)], identifiers=["phone"])
    assert project.run()["entities"] == 2000
    assert project.pruned() == {"phone:+12025550143": "hub: seen with 2000 records"}
    assert project.pids()["phone:+12025550143"] is None
    assert project.json("lookup", "phone:(202) 555-0143")["status"] == "pruned"


def test_i3_many_cookies_are_no_hub(project):
    project.events([{"user_id": "u", "email": "u@example.org", "cookie": f"c{n}"} for n in range(200)])
    assert project.run()["largest"][0]["size"] == 202
    assert project.pruned() == {}


def test_an_email_with_many_user_ids_is_a_hub(project):
    project.events([{"user_id": f"u{n}", "email": "shop@example.org"} for n in range(9)])
    assert project.run()["entities"] == 9
    assert project.pruned() == {"email:shop@example.org": "hub: seen with 9 user_id values"}


def tablet(timed):
    users = ["A"] * 5 + ["B"] * 2
    return [
        {"cookie": "tab", "user_id": user} | ({"ts": f"2026-05-{n + 1:02}"} if timed else {})
        for n, user in enumerate(users)
    ]


@pytest.mark.parametrize("timed", [True, False])
def test_i4_a_shared_cookie_goes_to_its_main_user(project, timed):
    project.events(tablet(timed))
    project.run()
    assert project.groups() == sets("A tab", "B")
    assert project.refusals() == {(frozenset(["B", "tab"]), "limit of 1 user_id")}


def test_a_shared_cookie_goes_to_its_main_user_among_dense_groups(project):
    own = [{"user_id": user, "email": f"{user}@example.org", "cookie": f"{user}{n}"} for user in "ab" for n in range(3)]
    shared = [{"user_id": "a", "cookie": "tab"}] * 5 + [{"user_id": "b", "email": "b@example.org", "cookie": "tab"}] * 3
    project.events(own + shared)
    project.run()
    assert project.groups("cookie") == sets("a0 a1 a2 tab", "b0 b1 b2")


@pytest.mark.parametrize(
    ("shared", "groups"), [("last", ["A", "B tab", "C"]), ("first", ["A", "B", "C tab"]), ("nobody", ["A", "B", "C"])]
)
def test_who_gets_a_shared_identifier_can_be_set(project, shared, groups):
    project.events([*tablet(timed=True), {"cookie": "tab", "user_id": "C", "ts": "2026-04-01"}])
    project.settings["identifiers"]["cookie"] = {"shared": shared}
    project.run()
    assert project.groups() == sets(*groups)
    assert list(project.pruned()) == ["cookie:tab"] * (shared == "nobody")


def test_a_limit_can_be_above_one(project):
    project.events([{"cookie": "c", "card": card} for card in "xxxyyz"])
    project.settings["identifiers"]["card"] = {"limit": 2}
    project.run()
    assert project.groups() == sets("c x y", "z")


def test_i5_spellings_of_one_identifier(project):
    rows = [
        {"id": "a", "email": " Ann@Example.ORG "},
        {"id": "b", "email": "ann@example.org"},
        {"id": "c", "phone": "(202) 555-0143"},
        {"id": "d", "phone": "+12025550143"},
    ]
    project.records(rows, identifiers=["email", "phone"])
    project.run()
    assert project.groups() == sets("a b ann@example.org", "c d +12025550143")


def test_i6_a_cafe_does_not_join_two_families(project):
    homes = {"a1": "198.51.100.1", "a2": "198.51.100.1", "b1": "198.51.100.2", "b2": "198.51.100.2"}
    at_home = [{"user_id": user, "ip": ip} for user, ip in homes.items()] * 2
    # A cafe visit with more identifiers in its row is still one visit.
    cafe = [{"user_id": u, "cookie": f"c{u}", "email": f"{u}@example.org", "ip": "203.0.113.9"} for u in ("a1", "b1")]
    project.events(at_home + cafe)
    assert project.run()["entities"] == 4
    assert project.groups("user_id", "household_pid") == sets("a1 a2", "b1 b2")
    assert project.pids()["ip:198.51.100.1"] is None
    assert project.json("lookup", "ip:198.51.100.1")["size"] == 2
    assert project.json("lookup", "ip:203.0.113.9")["status"] == "unplaced"


def test_an_office_is_no_household(project):
    project.events([{"user_id": f"u{n}", "ip": "203.0.113.9"} for n in range(16)])
    assert project.run()["households"] == 16
    assert project.pruned() == {"ip:203.0.113.9": "hub: seen with 16 people"}


def test_a_tie_between_homes_goes_to_the_latest(project):
    visits = [("old", 1, "01"), ("new", 2, "01"), ("mover", 1, "02"), ("mover", 2, "03")]
    project.events([{"user_id": user, "ip": f"10.0.0.{ip}", "ts": f"2026-05-{day}"} for user, ip, day in visits])
    project.run()
    assert project.groups("user_id", "household_pid") == sets("old", "new mover")


@pytest.mark.parametrize("timed", [True, False])
def test_i7_an_events_file_may_return_vanish_or_be_overwritten(project, timed):
    def counts():
        project.run()
        return sorted(row["n"] for row in project.json("query", "MATCH ()-[l:LINK]->() RETURN l.count AS n"))

    first = project.events(tablet(timed))
    assert counts() == [2, 5]
    again = project.events(tablet(timed)[::-1], file="again.csv")
    assert counts() == [2, 5]
    first.unlink()
    again.unlink()
    assert counts() == [2, 5]
    project.events([*tablet(timed)[:1], {"cookie": "new", "user_id": "A"} | ({"ts": "2026-05-20"} if timed else {})])
    assert counts() == [1, 2, 5]


def library_visitors():
    rows = []
    for n in range(6):
        person = {"email": f"p{n}@example.org", "phone": f"202555011{n}"}
        rows += [person | {"cookie": f"c{n}{k}"} for k in range(3)] * 4
        rows.append({"email": person["email"], "cookie": "library"})
    return rows


def test_i8_a_library_cookie_is_pruned_by_betweenness(project):
    project.events(library_visitors())
    project.run()
    assert sorted(map(len, project.groups())) == [5] * 6
    assert project.pruned() == {LIBRARY: "betweenness: bridges separate groups"}


def test_betweenness_spares_the_end_of_a_must_link(project):
    project.events(library_visitors())
    project.run()
    project.decide(LIBRARY, "email:p0@example.org", same=True)
    project.run()
    assert project.pruned() == {}
    assert project.pids()[LIBRARY] == project.pids()["email:p0@example.org"]


def test_i9_one_device_with_three_emails_is_one_person(project):
    project.events([{"device": "d1", "email": f"{name}@example.org"} for name in "abc"])
    assert project.run()["entities"] == 1


def test_a_busy_device_with_two_emails_is_no_bridge(project):
    emails = [{"device": "d1", "email": f"{name}@example.org"} for name in "ab"]
    project.events(emails + [{"device": "d1", "cookie": f"c{n}"} for n in range(300)])
    assert project.run()["entities"] == 1


def test_i10_an_email_stays_with_its_user_id(project):
    own = [{"user_id": "B", "email": "b@example.org"}] * 2
    project.events(own + [{"email": "b@example.org", "cookie": "tab"}] * 20 + [{"user_id": "A", "cookie": "tab"}] * 30)
    project.run()
    assert project.groups() == sets("B b@example.org", "A tab")


def test_i11_a_landline_does_not_join_records_that_score_against(project):
    project.records([{"id": name, "phone": "2025550143"} for name in "ab"], identifiers=["phone"])
    project.pairs([("a", "b", 0.1)])
    project.run()
    assert project.groups("crm") == sets("a", "b")


def test_a_record_keeps_its_own_user_id(project):
    rows = [{"id": f"r{n}", "user_id": f"u{n}", "email": "family@example.org"} for n in range(5)]
    project.records(rows, identifiers=["user_id", "email"])
    project.run()
    assert {group - {"family@example.org"} for group in project.groups()} == sets(*(f"r{n} u{n}" for n in range(5)))


def test_ttl_expires_links_and_retention_deletes_sightings(project):
    rows = [
        {"cookie": "c", "email": "a@example.org", "ts": "2024-01-01"},
        {"cookie": "c", "email": "b@example.org", "ts": "2024-05-01"},
    ]
    file = project.events(rows, retention="365d")
    project.settings["identifiers"]["cookie"] = {"ttl": "90d"}
    project.run(as_of="2024-06-01")
    assert project.groups() == sets("a@example.org", "c b@example.org")
    file.unlink()
    del project.settings["identifiers"]["cookie"]
    project.run(as_of="2024-06-01")
    assert project.groups() == sets("a@example.org c b@example.org")
    project.run(as_of="2025-02-01")
    project.run(as_of="2024-06-01")
    assert project.groups() == sets("c b@example.org")


PHONES = [
    ("+1 202 555 0143 x12", "+1 202 555 0143 x13", False),
    ("+1 202 555 0143 x12", "+1 202 555 0143 x22", False),
    ("+44 20 7946 0958", "+1 207 946 0958", False),
    ("+33 6 12 34 56 70", "+34 6 12 34 56 70", False),
    ("+1 202 555 0143 x12", "(202) 555-0143, ext. 12", True),
]


@pytest.mark.parametrize(("one", "other", "is_same"), PHONES)
def test_i14_an_extension_or_a_country_makes_another_phone(local, one, other, is_same):
    local.records([{"id": "a", "phone": one}, {"id": "b", "phone": other}], identifiers=["phone"])
    assert local.run()["entities"] == 2 - is_same
    local.source("crm", identifiers={}, fields={"phone": "phone"})
    local.run()
    fields = local.json("explain", "crm:a", "crm:b")["comparison"]["fields"]
    assert fields[0]["level"] == ("exact" if is_same else "different")


def test_i15_what_a_spreadsheet_spoilt_links_nobody(project):
    rounded = ["1.23457E+15", "1,23457E+15", "4,47912E+11", "1E+15", "1.234567890123457e+18", "1.2E12"]
    errors = ["#NV", "#REF!", "#WERT!", "#¿NOMBRE?", "#ДЕЛ/0!", "#Н/Д", "#N/D", "Err:502"]
    types = ["user_id", "phone", "device"]
    values = enumerate([*rounded, *errors])
    project.records(
        [{"id": f"{n}{twin}", **dict.fromkeys(types, one)} for n, one in values for twin in "ab"], "crm", types
    )
    assert project.run()["entities"] == 2 * len([*rounded, *errors])
    reasons = dict.fromkeys(rounded, "rounded by a spreadsheet") | dict.fromkeys(errors, "a spreadsheet's error")
    assert {(row["value"], row["reason"]) for row in project.json("export", "rejected")} == set(reasons.items())


def test_ids_that_only_look_spoilt_still_link(local):
    values = ["12e45678", "1e5", "#1001", "#ABCDEF", "1.2345678901E10"]
    local.records([{"id": f"{n}{twin}", "card": one} for n, one in enumerate(values) for twin in "ab"], "crm", ["card"])
    assert local.run()["entities"] == len(values)


@pytest.mark.parametrize("value", ["1.23457E+15", "1,23457E+15", "#REF!"])
def test_a_spoilt_value_is_no_evidence_as_a_field(local, value):
    local.records([{"id": key, "ssn": value} for key in "ab"], fields={"ssn": "id_number"})
    assert local.run()["entities"] == 2


@pytest.mark.parametrize("written", ["'7100000000599", '="7100000000599"', "'7100000000599'"])
def test_i16_an_exports_guard_is_no_part_of_an_identifier(project, written):
    project.records([{"id": "'0071", "user_id": written, "phone": "'+1 202 555 0143"}], "crm", ["user_id", "phone"])
    project.events([{"user_id": "7100000000599", "cookie": "c"}])
    project.run()
    assert project.groups() == sets("'0071 7100000000599 +12025550143 c")
    assert project.json("lookup", f"user_id:{written}")["pid"] == project.pids()["cookie:c"]


def test_an_erasure_in_the_first_spelling_still_holds(local):
    """Version 0.1.0 hashed a phone without its extension, and an ID with its apostrophe."""
    rows = [{"id": "a", "user_id": "'0071", "phone": "202-555-0143 x12"}, {"id": "b"}]
    local.records(rows[1:], identifiers=["user_id", "phone"])
    local.run()
    keys = [("user_id", "'0071"), ("phone", "+12025550143")]
    erased = Erased.of(local.store, Ledger.open(local.store).manifest, {})
    marks = {erased.mark(digest_of(key)): False for key in keys}
    config, frame = (
        load_config(local.config_file),
        pl.DataFrame({":user_id": ["'0071", None], ":phone": [None, rows[0]["phone"]]}),
    )
    for version, kept in ((1, 0), (2, 2)):
        erased = Erased(erased.key, marks, [Spelling("US", {}, version)])
        assert erased.sightings(config, {"user_id": "user_id", "phone": "phone"}, frame).height == kept
        assert (erased.sharing_as_written(config, ("user_id", "0071"), "'0071") is None) == bool(kept)


def test_a_store_in_the_first_spelling_keeps_its_pids_opt_outs_and_decisions(local, monkeypatch):
    rows = [
        {"user_id": "'0071", "cookie": "c", "ok": "no", "street": "7 Oak Road", "city": "Rye"},
        {"user_id": "'0072"},
        {"user_id": "'0073"},
        {"phone": "212-555-0177 x4"},
    ]
    local.records("a")
    local.write("web.csv", [row | {"ts": "2026-05-01"} for row in rows])
    types = {"user_id": "user_id", "cookie": "cookie", "phone": "phone", "street": "address"}
    local.source("web", kind="links", path="web.csv", time="ts", consent="ok", identifiers=types)
    with monkeypatch.context() as first_version:
        first_version.setattr("graphres.sources.rows.normalise", partial(normalise, version=1))
        first_version.setattr("graphres.sources.intake.table_with_whole_addresses", lambda *given: given[-1])
        first_version.setattr("graphres.model.manifest.SPELLING_VERSION", 1)
        first_version.setattr("graphres.pipeline.run.version", lambda _: "0.1.0")
        local.run()
    before, manifest = local.pids(), json.loads((local.store / "manifest.json").read_text())
    manifest["sources"]["web"]["settings"] = "as 0.1.0 fingerprinted them"
    (local.store / "manifest.json").write_text(json.dumps(manifest))
    assert local.json("lookup", "user_id:'0071")["pid"] == before["user_id:'0071"]
    local.decide("user_id:'0073", "crm:a", same=True)
    local.run()
    pids = local.pids()
    assert [pids["user_id:0071"], pids["user_id:0072"]] == [before["user_id:'0071"], before["user_id:'0072"]]
    assert pids["phone:+12125550177x4"] == before["phone:+12125550177"]
    assert pids["user_id:0073"] == pids["crm:a"]
    assert local.output("members").filter(id="0071")["consent"].to_list() == ["no"]
    assert [ref for ref in pids if ref.startswith("address")] == ["address:7 oak rd rye"]


def test_a_blocked_phone_or_street_is_blocked_with_its_further_parts(local):
    office = {"phone": "202-555-0143 x12", "address": "1 Mall Road", "city": "Rye"}
    local.records([office | {"id": key} for key in "ab"], identifiers=["phone", "address"])
    local.settings["identifiers"] = {"phone": {"blocked": ["202 555 0143"]}, "address": {"blocked": ["1 Mall Rd"]}}
    assert local.run()["households"] == 2
    assert graphres.Project(local.config_file).match("crm", office)["pid"] is None
