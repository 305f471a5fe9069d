"""The guard holds abnormal runs, and lets ordinary ones through: cases B1 to B4, B8 and B9, and dry runs."""

import json
import re

import polars as pl
import pytest

import graphres
from graphres.demo.population import population

SIZE = 300
PEOPLE = [
    {"id": n, "first": first, "last": last, "email": f"p{n}@example.org", "ok": "no" if n % 5 == 0 else "yes"}
    for n, (first, last) in enumerate(population(SIZE, 3).select("given_name", "family_name").rows())
]


def crm(project, rows=PEOPLE, **settings):
    project.records(rows, **{"identifiers": ["email"], "consent": "ok"} | settings)


def shifted(rows, *columns):
    return [
        row | {name: other[name] for name in columns} for row, other in zip(rows, [*rows[1:], rows[0]], strict=True)
    ]


def held(project, *options):
    """The message of a run that must be held, and must leave the outputs as they were."""
    outputs = {file: file.read_bytes() for file in (project.folder / "out").iterdir()}
    message = project.error("run", "--as-of", "2026-06-01", *options)
    assert {file: file.read_bytes() for file in (project.folder / "out").iterdir()} == outputs
    assert "is held" in message and "@" not in message
    return message


@pytest.fixture
def shop(local):
    crm(local)
    local.run()
    return local


def chain(project, pairs, file="bad.csv"):
    project.write(f"events/{file}", [{"a": f"p{a}@example.org", "b": f"p{b}@example.org"} for a, b in pairs])
    project.source("web", kind="links", path="events/*", identifiers={"a": "email", "b": "email"})


def test_b1_an_events_file_that_chains_everyone(project):
    crm(project)
    project.run()
    before = project.pids()
    chain(project, [(n, n) for n in range(SIZE)], "good.csv")
    chain(project, [(n, n + 1) for n in range(SIZE - 1)])
    message = held(project)
    assert "299 of 300 known entities would merge" in message and "300 entities would become one" in message
    assert 'the file bad.csv of source "web"' in message and "--allow-changes" in message
    assert set(re.findall(r"e_\w{26}", message)) <= set(before.values()) and "e_" in message
    assert "is held" in held(project, "--allow-deletes")
    assert project.run(allow_changes=True)["entities"] == 1
    project.cli("retract", "bad.csv")
    project.run()
    assert project.pids() == before


def test_one_large_merge_is_held_however_small_a_share_it_is(shop):
    shop.settings["guard"] = {"changed": 0.5}
    chain(shop, [(n, n + 1) for n in range(0, 100, 2)], "twos.csv")
    shop.run()
    chain(shop, [(n, n + 1) for n in range(200, 219)])
    assert "20 entities would become one" in held(shop)


def test_people_who_are_only_emails_do_not_become_one_either(local):
    chain(local, [(n, n) for n in range(SIZE)], "good.csv")
    local.run()
    chain(local, [(n, n + 1) for n in range(SIZE - 1)])
    assert "300 entities would become one" in held(local)


@pytest.mark.parametrize("settings", [{}, {"identifiers": [], "fields": None}])
@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (shifted(PEOPLE, "email"), "300 of 300 records .* become someone else"),
        (PEOPLE[:270] + shifted(PEOPLE[270:], "email"), "30 of 300 records .* become someone else"),
        ([row | {"email": ""} for row in PEOPLE], '300 of 300 records .* lose their value in "email"'),
        ([row | {"email": row["last"]} for row in PEOPLE], 'value in "email"'),
        (shifted(PEOPLE, "last"), 'another value in "first", "last"'),
        (shifted(PEOPLE, "ok"), "60 of 60 opt-outs"),
    ],
)
def test_b2_a_column_that_has_slipped_or_emptied(local, rows, said, settings):
    crm(local, **settings)
    local.run()
    crm(local, rows, **settings)
    message = held(local)
    assert re.search(said, message) and '"crm" (crm.csv)' in message


@pytest.mark.parametrize("columns", [["first", "last", "email"], ["first", "last"], ["c1", "c2"]])
def test_b3_ids_that_number_the_rows(local, columns):
    def deliver(people):
        values = ([person[key] for key in ("first", "last", "email")] for person in people)
        local.records([{"id": n, **dict(zip(columns, row, strict=False))} for n, row in enumerate(values)])

    deliver(PEOPLE)
    local.run()
    deliver(PEOPLE[:10] + PEOPLE[11:])
    assert "become someone else under the same ID" in held(local, "--allow-deletes")


def test_another_companys_file_with_the_same_ids(shop):
    crm(
        shop,
        [row | {"first": f"Q{row['first']}", "last": f"Z{row['last']}", "email": f"q{row['email']}"} for row in PEOPLE],
    )
    assert "300 of 300 records" in held(shop)


def test_b4_a_missing_part_is_held_although_its_people_live_on_in_events(local):
    for part in range(6):
        local.write(f"crm/{part}.csv", PEOPLE[part::6])
    local.source("crm", kind="records", path="crm/*.csv", id="id", fields={}, identifiers={"email": "email"})
    local.events([{"user_id": f"u{row['id']}", "email": row["email"]} for row in PEOPLE])
    local.run()
    (local.folder / "crm" / "4.csv").unlink()
    message = held(local)
    assert "would lose 50 of its 300 records" in message and "run with --allow-deletes" in message
    assert local.run(allow_deletes=True)["records"] == 250


def test_allow_deletes_passes_the_splits_that_follow_from_the_deletions(local):
    local.records([{"id": n} for n in range(150)])
    local.pairs([(n, n + 1) for n in range(150) if n % 3 < 2])
    local.run()
    local.records([{"id": n} for n in range(150) if n % 3 != 1])
    assert "run with --allow-deletes" in held(local)
    assert local.run(allow_deletes=True)["changes"]["entity"]["split"] == 50


def history(project, **settings):
    """Accounts that are seen once, on one of 100 days. Half are tied to a record by that sighting alone."""
    rows = [
        {"user_id": f"u{n}", "email": f"p{n}@example.org" * (n % 2), "ts": f"2026-{2 + n % 4:02}-{1 + n % 25:02}"}
        for n in range(SIZE)
    ]
    crm(project)
    return project.events(rows, **settings)


@pytest.mark.parametrize("before", ["400d", None])
def test_b8_a_mistyped_retention_deletes_nothing(local, before):
    file = history(local, retention=before)
    local.run()
    published = local.pids()
    file.unlink()
    local.source("web", retention="40d")
    message = held(local)
    assert "of its 300 sightings" in message and "sources.web.retention" in message
    local.source("web", retention="400d")
    local.run()
    assert local.pids() == published
    local.source("web", retention="40d")
    assert local.run(allow_deletes=True)["sources"]["web"]["deleted"] > 200


def test_a_mistyped_ttl_or_date_is_held_and_ordinary_expiry_is_not(local):
    history(local)
    local.settings["identifiers"] = {"user_id": {"ttl": "400d"}}
    local.run()
    assert "as-of date has moved" in local.error("run", "--as-of", "2206-06-01")
    local.settings["identifiers"] = {"user_id": {"ttl": "40d"}}
    assert "identifiers.user_id.ttl" in held(local)
    local.settings["identifiers"] = {"user_id": {"ttl": "400d"}}
    assert local.run("2027-06-30")["changes"]["entity"]["retired"] == 150


def test_entities_that_split_as_sightings_pass_their_retention_are_not_held(local):
    crm(local)
    rows = [{"a": f"p{n}@example.org", "b": f"p{n + 1}@example.org", "ts": "2026-05-30"} for n in range(0, SIZE, 2)]
    local.write("web.csv", rows)
    local.source(
        "web", kind="links", path="web.csv", identifiers={"a": "email", "b": "email"}, time="ts", retention="9d"
    )
    local.run()
    assert local.run("2026-07-01")["changes"]["entity"]["split"] == 150


def test_bursts_of_customers_logins_and_duplicates_are_not_held(local):
    crm(local)
    local.events([{"cookie": f"c{n}", "user_id": f"u{n}" * (n % 2), "email": ""} for n in range(SIZE)])
    local.run()
    local.events([{"cookie": f"c{n}", "user_id": f"u{n}", "email": f"p{n}@example.org"} for n in range(SIZE)], "2.csv")
    assert local.run()["changes"]["entity"]["merged"] == SIZE
    newcomers = [{"id": n, "email": f"p{n}@example.org", "ok": "yes"} for n in range(SIZE, 5 * SIZE)]
    crm(local, [*PEOPLE, *newcomers])
    local.records([{"id": n, "email": f"p{n % SIZE}@example.org"} for n in range(3 * SIZE)], "orders", ["email"])
    assert local.run()["entities"] == 5 * SIZE


@pytest.mark.parametrize("joined_by", ["logins", "records"])
def test_joining_peoples_records_in_two_sources_is_not_held(local, joined_by):
    crm(local, fields={})
    local.records([{"id": n, "user_id": f"u{n}"} for n in range(SIZE)], "accounts", ["user_id"])
    local.run()
    both = [{"id": n, "user_id": f"u{n}", "email": f"p{n}@example.org"} for n in range(100)]
    if joined_by == "records":
        local.records(both, "orders", ["user_id", "email"])
    else:
        local.events([{"user_id": row["user_id"], "email": row["email"]} for row in both])
    assert local.run()["changes"]["entity"]["merged"] == 100


def test_emails_that_slip_to_their_neighbours_in_events_are_held(local):
    local.records([{"id": n, "user_id": f"u{n}"} for n in range(SIZE)], identifiers=["user_id"])
    rows = [{"user_id": f"u{n}", "email": f"p{n}@example.org"} for n in range(SIZE)]
    local.events(rows)
    local.run()
    local.events(shifted(rows, "email") * 2, "2.csv")
    assert "300 of 300 known entities would split, or lose an identifier" in held(local)


def test_people_who_are_only_emails_are_known_if_nobody_else_is(local):
    chain(local, [(n, n) for n in range(SIZE)], "good.csv")
    local.run()
    chain(local, [(n, n + 1) for n in range(0, SIZE, 2)])
    assert "150 of 300 known entities would merge" in held(local)


@pytest.mark.parametrize(("usual", "rare"), [("yes", "no"), ("", "yes")])
def test_a_consent_column_that_has_slipped_is_held_though_few_turn_to_yes(local, usual, rare):
    rows = [row | {"ok": usual if row["id"] % 25 else rare} for row in PEOPLE]
    crm(local, rows)
    local.run()
    crm(local, shifted(rows, "ok"))
    assert "12 known entities would give consent, and 12 end it" in held(local)


def test_a_consent_column_that_holds_something_else_opts_nobody_out(shop):
    crm(shop, [row | {"ok": "2026-05-31"} for row in PEOPLE])
    assert 'answers in "ok" of source "crm" are neither yes nor no' in held(shop)
    crm(shop, [row | {"ok": "no"} for row in PEOPLE])
    shop.run()
    assert set(shop.output("entities")["consent"]) == {"no"}


def test_respelling_adding_and_volatile_columns_are_not_held(local):
    crm(local, [row | {"points": row["id"], "page": f"page {row['id']}"} for row in PEOPLE])
    local.run()
    changes = (
        {
            "email": f"{row['email'].upper()}; w{row['id']}@example.org",
            "first": row["last"].upper(),
            "last": row["first"],
        }
        | {"points": row["id"] + 1, "page": f"page {row['id'] + 1}"}
        for row in PEOPLE
    )
    crm(local, [row | change for row, change in zip(PEOPLE, changes, strict=True)])
    assert local.run()["sources"]["crm"]["changed"] == SIZE


def test_stewards_decisions_and_their_undoing_are_not_held(shop):
    api = graphres.Project(shop.config_file)
    made = api.curate([{"action": "merge", "ref": "crm:0", "other": f"crm:{n}"} for n in range(1, 60)])
    assert shop.run()["changes"]["entity"]["merged"] == 59
    for decision in made:
        api.undo(decision["number"])
    assert shop.run()["entities"] == SIZE


def test_changes_to_under_twenty_entities_are_not_held(local):
    crm(local, PEOPLE[:19])
    local.run()
    crm(local, shifted(PEOPLE[:19], "first", "last", "email"))
    chain(local, [(n, n + 1) for n in range(18)])
    assert local.run()["entities"] == 1


def test_a_new_threshold_is_guarded_like_any_change(local):
    local.records([{"id": n} for n in range(100)])
    local.pairs([(n, n + 1, 0.7) for n in range(0, 100, 2)])
    local.run()
    local.settings["threshold"] = 0.9
    message = held(local)
    assert "50 of 50 known entities would split" in message and "changed in graphres.toml: threshold" in message
    local.settings["guard"] = {"changed": 1}
    assert local.run()["entities"] == 100


def test_b9_a_key_that_held_some_of_the_emails_moves(local):
    def deliver(key):
        rows = ({"id": row["id"], "contact": {key if row["id"] % 3 == 0 else "home": row["email"]}} for row in PEOPLE)
        (local.folder / "crm.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    columns = dict.fromkeys(["contact.home", "contact.work"], "email")
    local.source("crm", kind="records", path="crm.jsonl", id="id", fields={}, identifiers=columns)
    deliver("work")
    assert local.run()["notices"] == []
    deliver("office")
    (notice,) = local.run()["notices"]
    assert '"contact.work" of source "crm"' in notice


def test_a_held_run_counts_the_waiting_opt_outs_and_shows_in_status(shop):
    crm(shop, [row | {"ok": "no"} if row["id"] in (1, 2, 3) else row for row in PEOPLE[:200]])
    assert "3 opt-outs are waiting" in held(shop)
    attempt = shop.json("status")["last_attempt"]
    assert (attempt["outcome"], attempt["guard"]["waiting_opt_outs"]) == ("held", 3)
    assert "was held" in shop.cli("status").stdout
    assert json.loads(shop.cli("run", "--json", status=1).stdout)["guard"]["held"]
    with pytest.raises(graphres.GraphresError, match="is held"):
        graphres.Project(shop.config_file).run()

    (shop.folder / "crm.csv").write_text("id,email,ok\nsecret-7,,\nsecret-7,x,\n")
    assert "secret-7" in shop.error() and not shop.traces("secret-7")
    assert shop.json("status")["last_attempt"] | {"started": 0} == {"started": 0, "outcome": "failed", "step": "read"}
    crm(shop)
    shop.run()
    assert shop.json("status")["last_attempt"] is None


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_dry_run_changes_nothing_and_writes_what_the_run_would_publish(project, tmp_path, partitions):
    options = ["run", "--as-of", "2026-06-01", "--dry-run", "--partitions", partitions]
    crm(project)
    assert "300 entities" in project.cli(*options).stdout
    assert {file.name for file in project.folder.iterdir()} == {"crm.csv", "graphres.toml"}
    project.run()
    assert "no known entity" in project.cli(*options).stdout

    chain(project, [(n, n + 1) for n in range(0, 100, 2)])
    before = project.fingerprint()
    report = project.cli(*options, "-o", tmp_path / "trial", status=1).stdout
    assert "50 of 300 known entities would merge" in report and "bad.csv" in report
    assert graphres.Project(project.config_file).run(dry_run=True)["guard"]["held"]
    assert not graphres.Project(project.config_file).run(dry_run=True, allow_changes=True)["published"]
    assert project.fingerprint() == before and project.json("status")["last_attempt"] is None
    assert "Name another folder" in project.error(*options, "-o", project.folder / "out")

    project.run(allow_changes=True)
    for table in ("members", "entities", "changes"):
        assert pl.read_parquet(tmp_path / "trial" / f"{table}.parquet").equals(project.output(table))


def test_the_report_says_what_became_of_each_sources_rows(local):
    def deliver(rows, day):
        local.records(
            [{"id": key, "email": email, "at": f"2026-05-{day}"} for key, email in rows], "crm", ["email"], time="at"
        )
        local.events([{"cookie": "c", "ts": "2026-05-01"}, {"cookie": "c", "ts": f"2026-05-{day}T10:00:00"}])

    deliver([("a", "a@example.org"), ("b", "")], 10)
    local.pairs("a-b")
    local.run()
    deliver([("a", "nonsense"), ("c", "")], 11)
    keys = ("read", "added", "changed", "deleted", "rejected", "newest")
    assert {name: [about[key] for key in keys] for name, about in local.run()["sources"].items()} == {
        "crm": [2, 1, 1, 1, 1, "2026-05-11T00:00:00"],
        "web": [2, 1, 0, 0, 0, "2026-05-11T10:00:00"],
        "pairs": [0, 0, 0, 0, 1, None],
    }
    assert [local.run()["sources"]["crm"][key] for key in keys] == [0, 0, 0, 0, 1, "2026-05-11T00:00:00"]
