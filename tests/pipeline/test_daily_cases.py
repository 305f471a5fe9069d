"""What happens to PIDs from one day to the next."""

import shutil

import pytest
from project import Project, sets

THREE_AND_TWO = "a-b b-c x-y"


def day(project, ids, pairs, **options):
    """Run on these records and certain matches. Returns each record's PID."""
    project.records(ids)
    project.pairs(pairs)
    project.run(**options)
    return {ref.removeprefix("crm:"): pid for ref, pid in project.pids().items()}


@pytest.mark.parametrize("full", [False, True])
def test_d1_the_same_input_changes_nothing(project, full):
    project.events([{"user_id": "u", "ip": "10.0.0.1"}])
    day(project, "a b c x y", THREE_AND_TWO)
    before = project.output("members")
    assert project.run(full=full)["in_scope"] == (7 if full else 0)
    assert project.output("members").equals(before)
    assert project.output("changes").is_empty()


def test_d2_any_record_can_go_and_the_rest_keep_the_pid(project):
    ids = list("abcde")
    first = day(project, " ".join(ids), [(x, y) for x in ids for y in ids])
    for _ in range(3):  # each time the one that labels the entity, as well as the first and a most connected one
        leader = project.json("query", "MATCH (m:Member) WHERE m.vid = m.component RETURN m.id AS id")[0]["id"]
        ids.remove(leader if len(ids) < 5 else "a")
        assert set(day(project, " ".join(ids), [(x, y) for x in ids for y in ids]).values()) == {first["a"]}
        assert project.changes() == {first["a"]: ("changed", None)}


def test_d3_d4_a_merge_redirects_and_can_be_undone(project):
    first = day(project, "a b c x y", THREE_AND_TWO)
    homes = project.pids("household_pid")
    merged = day(project, "a b c x y", THREE_AND_TWO + " c-x")
    assert set(merged.values()) == {first["a"]}
    assert project.changes() == {first["x"]: ("merged", first["a"]), first["a"]: ("changed", None)}
    assert project.json("lookup", first["x"])["pid"] == first["a"]
    assert project.json("lookup", homes["crm:x"])["pid"] == homes["crm:a"]

    assert day(project, "a b c x y", THREE_AND_TWO) == first
    assert project.changes()[first["x"]] == ("restored", None)
    assert project.pids("household_pid") == homes


def test_undoing_a_merge_of_equals_gives_each_its_own_pid(project):
    ids = " ".join(f"a{n} b{n}" for n in range(12))
    day(project, " ".join(ids.split()[::2]), "")
    first = day(project, ids, "")
    merged = day(project, ids, " ".join(f"a{n}-b{n}" for n in range(12)))
    assert all(merged[f"b{n}"] == first[f"a{n}"] for n in range(12))  # the older PID wins a tie
    assert day(project, ids, "") == first


def test_d5_the_larger_side_of_a_split_keeps_the_pid(project):
    first = day(project, "a b c x y", THREE_AND_TWO + " c-x")
    after = day(project, "a b c x y", THREE_AND_TWO)
    assert after["a"] == first["a"] != after["x"]
    assert project.changes()[after["x"]] == ("split", first["a"])


def test_d6_redirects_chain(project):
    ids, base = "a b1 b2 c1 c2 c3 c4", "b1-b2 c1-c2 c2-c3 c3-c4"
    first = day(project, ids, base)
    day(project, ids, base + " a-b1")
    day(project, ids, base + " a-b1 b1-c1")
    found = project.json("lookup", first["a"])
    assert (found["pid"], found["status"], len(found["members"])) == (first["c1"], "active", 7)
    merges = [
        (row["run"], row["other_pid"])
        for row in project.json("history", first["a"])["changes"]
        if row["change"] == "merged"
    ]
    assert merges == [(2, first["b1"]), (3, first["c1"])]
    assert day(project, ids, base) == first


def test_d7_a_retired_pid_comes_back_with_its_records(project):
    first = day(project, "a b c x y", THREE_AND_TWO)
    day(project, "a b c", THREE_AND_TWO)
    assert project.changes() == {first["x"]: ("retired", None)}
    assert project.json("lookup", first["x"])["status"] == "retired"
    assert project.json("history", "crm:x")["tenure"][0] == {
        "level": "entity",
        "pid": first["x"],
        "from_run": 1,
        "to_run": 1,
    }
    day(project, "a b c", THREE_AND_TWO)
    assert day(project, "a b c x y", THREE_AND_TWO) == first
    assert project.changes() == {first["x"]: ("restored", None)}


@pytest.mark.parametrize("ids", [[f"{n:04}" for n in range(5)], [], list(range(100))])
def test_d8_a_truncated_feed_is_refused(local, ids):
    local.records([{"id": f"{n:04}"} for n in range(100)])
    local.run()
    local.records([{"id": text} for text in ids])
    assert "--allow-deletes" in local.error()
    assert local.run(allow_deletes=True)["members"] == len(ids)


def test_d9_a_hub_that_falls_below_its_cap_links_again(project, tmp_path):
    def customers(count):
        project.records(
            [{"id": n, "email": "shop@example.org" if n < count else ""} for n in range(110)], identifiers=["email"]
        )

    customers(101)
    project.run()
    twin = Project(tmp_path / "twin")
    shutil.copytree(project.store, twin.store)
    customers(100)
    shutil.copy(project.folder / "crm.csv", twin.folder)
    twin.settings["sources"] = project.settings["sources"]
    report = project.run(allow_changes=True)
    twin.run(full=True, allow_changes=True)
    assert (report["full"], report["in_scope"], report["entities"]) == (False, 102, 11)
    assert project.published() == twin.published()


def test_d10_a_split_holds_on_every_later_run(project):
    day(project, "a b c", "a-b b-c")
    project.decide("crm:a", "crm:c", same=False)
    for options in ({}, {}, {"full": True}):
        pids = day(project, "a b c", "a-b b-c", **options)
        assert pids["a"] != pids["c"] and pids["b"] in (pids["a"], pids["c"])
    assert [reason for _, reason in project.refusals()] == ["cannot-link"]
    day(project, "a b", "a-b")  # the decision lies dormant while c is away
    assert project.groups() == sets("a b")
    pids = day(project, "a b c", "a-b b-c")
    assert pids["a"] != pids["c"]


def test_d11_cookies_do_not_take_a_pid_with_them(project):
    project.events(
        [{"user_id": "A", "email": "a@example.org"}] + [{"user_id": "A", "cookie": f"c{n}"} for n in range(3)]
    )
    project.run()
    before = project.pids()
    project.events([{"user_id": "B", "cookie": f"c{n}"} for n in range(3)] * 2, file="day2.csv")
    project.run()
    assert project.groups() == sets("A a@example.org", "B c0 c1 c2")
    assert project.pids()["user_id:A"] == before["user_id:A"]
    assert project.changes()[project.pids()["user_id:B"]] == ("new", None)


def test_d12_the_first_member_does_not_take_the_pid_with_it(project):
    ids = [f"r{n}" for n in range(25)]
    first = day(project, " ".join(ids), [(ids[0], other) for other in ids])
    leader = project.json("query", "MATCH (m:Member) WHERE m.vid = m.component RETURN m.id AS id")[0]["id"]
    ids.sort(key=lambda text: text != leader)
    after = day(project, " ".join(ids), [(ids[0 if n < 10 else 10], ids[n]) for n in range(25)])
    assert after[ids[10]] == first[leader] != after[leader]


def test_a_pid_is_never_given_to_a_stranger(project):
    def customer(name):
        project.records(
            [{"id": name, "phone": "2025550143", "address": "1 Elm St"}, {"id": "other"}],
            identifiers=["phone", "address"],
        )
        project.run()
        return project.pids()[f"crm:{name}"], project.pids("household_pid")[f"crm:{name}"]

    for old, new in zip(customer("ann"), customer("bob"), strict=True):
        assert old != new
        assert project.json("lookup", old)["status"] == "retired"


def test_a_household_keeps_its_pid_when_someone_moves_out(project):
    project.events([{"user_id": user, "ip": "10.0.0.1"} for user in "abc"])
    project.run()
    home = project.pids("household_pid")["user_id:a"]
    project.events([{"user_id": "c", "ip": "10.0.0.2", "cookie": f"c{n}"} for n in range(9)], file="day2.csv")
    project.run()
    homes = project.pids("household_pid")
    assert project.changes("household") == {home: ("changed", None), homes["user_id:c"]: ("split", home)}
    assert homes["user_id:a"] == homes["ip:10.0.0.1"] == home


def test_an_edited_value_is_a_change_with_nothing_in_scope(project):
    project.records([{"id": "a", "name": "Ann"}, {"id": "b", "name": "Bob"}])
    project.run()
    project.records([{"id": "a", "name": "Anne"}, {"id": "b", "name": "Bob"}])
    assert project.run()["in_scope"] == 0
    assert project.changes() == {project.pids()["crm:a"]: ("changed", None)}
    assert project.json("query", "MATCH (e:Entity) RETURN e.name AS name ORDER BY name") == [
        {"name": "Anne"},
        {"name": "Bob"},
    ]


def test_d7_holds_when_the_persons_sightings_stay_behind(project):
    def run(ids):
        project.records([{"id": name, "email": f"{name}@example.org"} for name in ids], identifiers=["email"])
        project.run()
        return project.pids()

    project.events([{"cookie": "c1", "email": "ann@example.org"}])
    first = run(["ann", "bob"])
    stray = run(["bob"])["cookie:c1"]
    assert run(["ann", "bob"]) == first
    assert project.changes() == {first["crm:ann"]: ("restored", None), stray: ("merged", first["crm:ann"])}


@pytest.mark.parametrize("step", ["load", "group", "household.cluster"])
def test_until_shows_a_graph_though_a_household_has_lost_its_leader(local, step):
    rows = [{"id": str(n), "email": f"{name}@x.org", "ip": f"8.8.{n}.1"} for n, name in enumerate("aac")]
    for gone in (0, 1):
        local.records(rows, identifiers=["email", "ip"])
        local.run()
        local.records([row for row in rows if row is not rows[gone]], identifiers=["email", "ip"])
        assert local.run(until=step)["until"] == step
        assert local.json("query", "MATCH (m:Member {kind: 'record'}) RETURN count(*) AS n") == [{"n": 2}]
