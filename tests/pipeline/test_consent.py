"""Consent fails closed: cases C1 to C6, and others of their kinds."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import graphres
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.sources.consent import is_inverted

ANN = "ann@example.org"
TYPES = {"email": "email", "cookie": "cookie", "user": "user_id"}


def events(project, rows, file="1.csv", **settings):
    columns = [*TYPES, "ok", *["ts"] * any("ts" in row for row in rows)]
    project.write(f"events/{file}", rows, columns)
    time = "ts" if "ts" in columns else None
    project.source("web", **{"kind": "links", "path": "events/*", "identifiers": TYPES, "consent": "ok"} | settings)
    project.source("web", time=time)


def crm(project, *rows, **settings):
    bystander = {**dict.fromkeys(rows[0] if rows else ["ok"], ""), "id": "other", "email": "", "ok": "yes"}
    project.records([*rows, bystander], **{"identifiers": ["email"], "consent": "ok"} | settings)


def consent(project, key=ANN, as_of="2026-06-01", **options):
    project.run(as_of, **options)
    return dict(project.output("members").select("id", "consent").iter_rows())[key]


def test_an_entitys_consent_is_its_latest_answer_and_no_wins_a_tie(local):
    said = [
        ("a@x.org", "", "No", "01"),
        ("a@x.org", "a1", "YES", "02"),
        ("b@x.org", "b1", "true", "05"),
        ("", "b1", "opt-out", "06"),
        ("c@x.org", "c1", "", "01"),
        ("d@x.org", "", "1", "01"),
        ("d@x.org", "", "0", "01"),
    ]
    events(
        local, [{"email": email, "cookie": cookie, "ok": ok, "ts": f"2026-01-{day}"} for email, cookie, ok, day in said]
    )
    assert [consent(local, key) for key in ("a1", "b@x.org", "c@x.org", "d@x.org")] == ["yes", "no", None, "no"]
    assert {row["id"] for row in local.json("export", "members", "--consented")} == {"a@x.org", "a1"}
    assert [row["pid"] for row in local.json("export", "entities", "--consented")] == [local.pids()["cookie:a1"]]
    events(local, [{"email": "b@x.org", "ok": "y", "ts": "2026-02-01"}], "2.csv")
    assert consent(local, "b1") == "yes" and local.changes() == {local.pids()["cookie:b1"]: ("changed", None)}


def test_c1_any_unknown_word_is_a_no_but_a_blank_or_filler_is_no_answer(local):
    words = dict.fromkeys(["STOP", "do not contact", "maybe", "False", "0.0", "-1"], "no")
    words |= dict.fromkeys(["", "N/A", "null", "-", "Opt-In", "TRUE", "1.0"], "yes")
    rows = [
        {"user": f"u{n}", "ok": ok, "ts": day}
        for n, word in enumerate(words)
        for ok, day in (("yes", "2026-01-01"), (word, "2026-01-02"))
    ]
    events(local, rows)
    local.run()
    found = dict(local.output("members").select("id", "consent").iter_rows())
    assert {word: found[f"u{n}"] for n, word in enumerate(words)} == words
    assert {row["value"] for row in local.json("export", "rejected")} == {"maybe", "-1"}


@pytest.mark.parametrize("time", ["", "soon", "2099-01-01", str(datetime.now(UTC).date() + timedelta(days=30))])
@pytest.mark.parametrize("kind", ["links", "records"])
def test_c2_a_yes_with_no_credible_time_lifts_nothing(local, kind, time):
    events(local, [{"email": ANN, "ok": "no", "ts": "2026-01-01"}])
    local.run()
    if kind == "links":
        events(local, [{"email": ANN, "ok": "yes", "ts": time}, {"cookie": "c", "ts": "2026-01-02"}], "2.csv")
    else:
        crm(local, {"id": "a", "email": ANN, "ok": "yes", "at": time}, {"id": "b", "at": "2026-01-02"}, time="at")
    assert consent(local, as_of="2026-06-02") == "no"
    assert consent(local, as_of="2100-01-01", full=True) == "no"  # nor once that time has come


@pytest.mark.parametrize("time", ["", "2099-01-01"])
def test_a_no_with_no_credible_time_dates_from_its_run(local, time):
    events(local, [{"email": ANN, "ok": "yes", "ts": "2026-09-01"}, {"email": ANN, "ok": "no", "ts": time}])
    assert consent(local) == "no"
    events(local, [{"email": ANN, "ok": "yes", "ts": "2026-09-02"}], "2.csv")
    assert consent(local) == "yes"


@pytest.mark.parametrize("days", [("01", "02", "03"), ("03", "02", "01"), ("01", "01", "01")])
@pytest.mark.parametrize("kind", ["links", "records"])
@pytest.mark.parametrize("words", [("yes", "no", "no"), ("no", "yes", "no")])
def test_c3_without_a_time_the_later_run_wins_whatever_its_date(local, kind, days, words):
    for number, (day, word) in enumerate(zip(days, words, strict=True)):
        if kind == "links":
            events(local, [{"email": ANN, "ok": word}, {"cookie": f"c{number}"}], f"{number}.csv")
        else:
            crm(local, {"id": "a", "email": ANN, "ok": word})
        assert consent(local, as_of=f"2026-06-{day}") == word


def test_a_first_delivery_or_a_repeated_yes_lifts_nothing(local):
    events(local, [{"email": ANN, "ok": "no", "ts": "2026-01-01"}])
    local.run()
    for rows in ([("a", "yes")], [("a", "yes"), ("b", "yes")], [("a", ""), ("b", "yes")], [("a", "yes"), ("b", "yes")]):
        crm(local, *({"id": key, "email": ANN, "ok": ok} for key, ok in rows))
        assert consent(local) == "no"
    local.write("forms.csv", [{"email": ANN, "ok": "yes"}])
    local.source("forms", kind="links", path="forms.csv", identifiers={"email": "email"}, consent="ok")
    assert consent(local) == "no"
    crm(local, {"id": "a", "email": ANN, "ok": "no"})
    local.run()
    crm(local, {"id": "a", "email": ANN, "ok": "yes"})
    assert consent(local) == "yes"


def test_an_edit_to_another_column_does_not_renew_a_records_yes(local):
    events(local, [{"email": ANN, "ok": "no", "ts": "2026-02-01"}])
    for at, town, expected in (("01-01", "York", "no"), ("03-01", "Hull", "no"), ("04-01", "Hull", "yes")):
        crm(local, {"id": "a", "email": ANN, "ok": "yes", "at": f"2026-{at}", "town": town}, time="at")
        assert consent(local) == expected


def test_c4_a_no_outlasts_its_record(local):
    yes, no = ({"id": ok, "email": ANN, "ok": ok} for ok in ("yes", "no"))
    for rows in ([yes, no], [yes], [], [yes | {"id": "new"}]):
        crm(local, *rows)
        local.run()
        assert not rows or local.json("lookup", f"email:{ANN}")["consent"] == "no"
    crm(local, no | {"ok": "yes"})
    assert consent(local) == "yes"


def test_the_store_keeps_an_absent_members_no_only_under_a_keyed_hash(local):
    crm(local, {"id": "ann-1", "email": ANN, "ok": "no"})
    local.run()
    crm(local)
    local.run()
    ledger = Ledger.open(local.store)
    kept = ledger.table(schema.OPT_OUTS)
    assert kept.height == 2 and not kept.select(pl.col(pl.String)).width
    assert not set(kept["mark"]) & set(ledger.table(schema.TENURE)["digest"])


def test_c4_a_no_outlasts_its_cookie(local):
    local.settings["identifiers"] = {"cookie": {"ttl": "30d"}}
    rows = [
        {"email": ANN, "cookie": "c", "ok": "yes", "ts": "2026-05-20"},
        {"cookie": "c", "ok": "no", "ts": "2026-05-21"},
    ]
    events(local, rows)
    assert consent(local) == consent(local, as_of="2026-08-01") == consent(local, as_of="2026-08-02", full=True) == "no"
    assert "cookie:c" not in local.pids()
    events(local, [{"email": ANN, "ok": "yes", "ts": "2026-08-02"}], "2.csv")
    assert consent(local, as_of="2026-08-03") == "yes"


def test_a_no_counts_although_it_arrives_past_its_retention(local):
    events(
        local, [{"email": ANN, "ok": "no", "ts": "2020-01-01"}, {"cookie": "c", "ts": "2026-06-01"}], retention="30d"
    )
    crm(local)
    local.run()
    crm(local, {"id": "a", "email": ANN, "ok": "yes"})
    assert consent(local) == "no"


def test_a_no_outlasts_the_pruning_of_its_cookie_and_the_retraction_of_its_file(local):
    local.settings["identifiers"] = {"email": {"hub_above": 2}}
    events(local, [{"email": ANN, "cookie": "c", "ok": "yes", "ts": "2026-01-01"}])
    events(local, [{"cookie": "c", "ok": "no", "ts": "2026-01-02"}], "2.csv")
    local.run()
    local.cli("retract", "2.csv")
    assert consent(local) == "no"
    events(local, [{"email": f"{n}@example.org", "cookie": "c", "ts": "2026-01-03"} for n in "xy"], "3.csv")
    assert consent(local) == "no" and "cookie:c" in local.pruned()


def test_after_a_split_a_no_follows_the_member_that_gave_it(local):
    crm(local, {"id": "a", "ok": "yes"}, {"id": "b", "ok": "no"}, {"id": "c", "ok": ""})
    local.pairs("a-b b-c")
    assert consent(local, "a") == "no"
    local.cli("curate", "split", "crm:a", "crm:b")
    assert (consent(local, "a"), consent(local, "b")) == ("yes", "no")


def test_a_guests_yes_on_a_shared_tablet_is_not_its_owners(local):
    rows = [{"user": "ann", "cookie": "tablet", "ok": "no", "ts": f"2026-01-0{day}"} for day in (1, 2)]
    events(local, [*rows, {"user": "bob", "cookie": "tablet", "ok": "yes", "ts": "2026-01-03"}])
    assert (consent(local, "ann"), consent(local, "bob")) == ("no", "yes")


def test_a_rollback_keeps_the_no_of_a_record_that_it_removes(local):
    yes = {"id": "a", "email": ANN, "ok": "yes"}
    crm(local, yes)
    local.run()
    crm(local, yes, {"id": "b", "email": ANN, "ok": "no"})
    local.run()
    local.cli("rollback")
    assert local.json("lookup", "crm:a")["consent"] == "no"
    crm(local, yes)
    assert consent(local) == "no"


@pytest.mark.parametrize("timed", [False, True])
def test_c5_what_fastpath_wrote_stands_while_the_snapshot_repeats_the_old_row(local, timed):
    rows = [
        {"id": key, "email": f"{key}@example.org", "ok": "yes", "town": "York", "at": "2026-01-01"} for key in "abc"
    ]
    settings = {"time": "at"} if timed else {}
    crm(local, *rows, **settings)
    local.run()
    api = graphres.Project(local.config_file)
    api.update("crm", "a", rows[0] | {"ok": "no"})
    api.delete("crm", "b")
    assert api.lookup("crm:a")["consent"] == "no"
    for change in ({"town": "Hull"}, {"town": "Bath"}, {"a new column": "x"}):
        crm(local, *rows[:2], rows[2] | change, **settings)
        assert consent(local, "a") == "no" and "crm:b" not in local.pids(), change
    crm(local, rows[0] | {"town": "Ely", "at": "2026-12-01"}, rows[1] | {"town": "Ely"}, **settings)
    assert consent(local, "a") == "no" and api.lookup("crm:a")["fields"]["town"]["value"] == "Ely"
    assert "crm:b" in local.pids()
    api.update("crm", "a", rows[0])
    assert consent(local, "a") == "no"  # that only repeats the row's yes
    api.update("crm", "a", rows[0] | {"ok": "no"})
    api.update("crm", "a", rows[0])
    assert consent(local, "a") == "yes"
    crm(local, rows[1], **settings)
    local.run()
    assert "crm:a" not in local.pids()


def test_lookup_says_no_at_once_after_a_sighting_or_a_write_that_is_then_deleted(local):
    crm(local, *({"id": key, "email": f"{key[0]}@example.org", "ok": "yes"} for key in ("a", "b1", "b2")))
    events(local, [{"email": "a@example.org", "cookie": "c", "ts": "2026-01-01"}])
    local.run()
    api = graphres.Project(local.config_file)
    api.sight("web", {"cookie": "c", "ok": "STOP"})
    api.update("crm", "b1", {"email": "b@example.org", "ok": "no"})
    api.delete("crm", "b1")
    for _ in range(2):
        assert [api.lookup(f"crm:{key}")["consent"] for key in ("a", "b2", "other")] == ["no", "no", "yes"]
        local.run()


def test_c6_an_inverted_column_is_refused_until_it_says_what_means_yes(local):
    column, values = "HasOptedOutOfEmail", {"a": "TRUE", "b": "False", "c": "", "d": "later"}
    local.records([{"id": key, column: value} for key, value in values.items()], consent=column)
    assert f'consent = {{ column = "{column}", yes = ["false"' in local.error()
    local.source("crm", consent={"column": column, "yes": [False]})
    assert [consent(local, key) for key in values] == ["no", "yes", None, "no"]


def test_the_names_that_ask_about_refusal():
    inverted = ["opt_out", "Unsubscribed", "DoNotEmail", "DNC", "no_marketing", "email_suppressed", "Werbesperre"]
    plain = ["opt_in", "marketing_ok", "Accepts Email Marketing", "consent", "notifications", "subscribed"]
    assert [name for name in [*inverted, *plain] if is_inverted(name)] == inverted


@pytest.mark.parametrize("kind", ["links", "records"])
def test_correcting_the_words_for_yes_withdraws_the_noes_that_they_caused(local, kind):
    rows = [
        {"id": key, "email": f"{key}@example.org", "ok": ok, "ts": "2026-01-01"}
        for key, ok in (("a", "all"), ("b", "some"))
    ]
    if kind == "links":
        events(local, [{key: row[key] for key in ("email", "ok", "ts")} for row in rows])
    else:
        crm(local, *rows)
    assert consent(local, "a@example.org") == "no"
    local.source("web" if kind == "links" else "crm", consent={"column": "ok", "yes": ["all"]})
    assert (consent(local, "a@example.org"), consent(local, "b@example.org")) == ("yes", "no")
