"""A differential run equals a full one, day after day, whatever changes."""

import random
import shutil

import pytest
from project import Project

from graphres import memory
from graphres.demo.messy import COLUMNS, messy_records, next_day
from graphres.matching import matcher
from graphres.read import table

GRAPH = {
    "members": "MATCH (m:Member) RETURN m.source, m.id, m.component, m.pruned",
    "entities": "MATCH (m:Member)-[:MEMBER_OF]->(e:Entity) RETURN m.vid, e.pid, e.type, e.size, e.name",
    "households": "MATCH (e:Entity)-[:LIVES_IN]->(h:Household) RETURN e.pid, h.pid, h.size",
    "homes": "MATCH (m:Member)-[:IDENTIFIES]->(h:Household) RETURN m.id, h.pid",
    "groups": "MATCH (e:Entity) RETURN e.pid AS pid UNION ALL MATCH (h:Household) RETURN h.pid AS pid",
    "links": "MATCH (a:Member)-[l:LINK]->(b:Member) RETURN a.vid, b.vid, l.count, l.last_seen",
    "matches": "MATCH (a:Member)-[m:MATCH]->(b:Member) RETURN a.vid, b.vid, m.score",
    "refused": "MATCH (a:Member)-[r:REFUSED]->(b:Member) RETURN a.vid, b.vid, r.reason",
}


def graph_of(project):
    return {
        name: sorted(repr(list(row.values())) for row in project.json("query", text)) for name, text in GRAPH.items()
    }


class World:
    """Records, pairs, sightings, decisions and settings that change at random."""

    def __init__(self, project, seed):
        self.project, self.rng, self.day = project, random.Random(seed), 0
        self.records = {n: self.record(n) for n in range(90)}
        self.pairs = [self.pair() for _ in range(35)]
        project.settings["max_records"] = 4
        project.settings["identifiers"] = {"ip": {"max_people": 4}, "cookie": {"ttl": "3d"}, "address": {"limit": 1}}

    def near(self, n):
        return n // 10 * 10 + self.rng.randrange(10)

    def record(self, n):
        values = {
            "email": f"p{self.near(n)}@example.org",
            "phone": f"202555{1000 + self.near(n) // 3}",
            "address": f"{self.near(n) // 2} Elm St",
            "name": self.rng.choice(["Ann", "Bob", "Cy"]),
        }
        return {"id": n} | {key: value for key, value in values.items() if self.rng.random() < 0.5}

    def pair(self):
        n = self.rng.randrange(100)
        return n, self.near(n), self.rng.choice([0.01, 0.3, 0.6, 0.9, 0.99, 1])

    def event(self):
        n = self.rng.randrange(100)
        values = {"user_id": f"u{n}", "email": f"p{n}@example.org", "ip": f"10.0.0.{self.near(n) // 3}"}
        seen = {key: value if self.rng.random() < 0.6 else "" for key, value in values.items()}
        return seen | {"cookie": f"c{self.near(n)}", "ts": f"2026-06-{self.day:02}T{self.rng.randrange(24):02}:00:00"}

    def advance(self):
        rng, project = self.rng, self.project
        self.day += 1
        for n in rng.sample(range(100), 5):
            self.records[n] = self.record(n)
            if rng.random() < 0.4:
                del self.records[n]
        self.pairs = [*rng.sample(self.pairs, len(self.pairs) - 2), self.pair(), self.pair()]
        project.records(list(self.records.values()), identifiers=["email", "phone", "address"])
        project.pairs(self.pairs)
        project.events(
            [self.event() for _ in range(50 if self.day == 1 else 5)], file=f"{self.day}.csv", retention="5d"
        )
        if self.day > 1:
            a, b, _ = self.pair()
            project.decide(f"crm:{a}", f"crm:{b}", same=rng.random() < 0.5)
        if self.day % 2 == 0:
            changes = [
                {"level": "household"},
                {"strength": "strong"},
                {"shared": "nobody"},
                {"limit": 1},
                {"hub_above": 1},
            ]
            project.settings["identifiers"]["phone"] = rng.choice(changes)
        return f"2026-06-{self.day:02}"


@pytest.mark.parametrize("seed", range(2))
def test_a_differential_run_equals_a_full_one(project, tmp_path, seed):
    world, twin = World(project, seed), Project(tmp_path / "twin")
    for day in range(1, 8):
        as_of = world.advance()
        shutil.copytree(
            project.folder, twin.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".graphres", "out")
        )
        if day > 1:
            shutil.copy(project.store / "journal.sqlite", twin.store)
        twin.settings = project.settings | {"engine": "embedded"}
        report = project.run(as_of, shards=1 + day % 2)
        twin.run(as_of, full=True)
        assert report["full"] == (day == 1)
        assert project.published() == twin.published()
        assert graph_of(project) == graph_of(twin)
        if day == 4:
            project.cli("rebuild")
            assert graph_of(project) == graph_of(twin)


def test_only_what_changed_is_read_and_normalised(local, monkeypatch):
    rows = messy_records(1000)
    local.records(rows.select(COLUMNS).to_dicts(), fields=None)
    local.pairs([(1, 2, 0.9)])
    local.events([{"cookie": "c1"}])
    local.run()
    parsed, normalised, text, build = [], [], table._text, matcher.build_features
    monkeypatch.setattr(table, "_text", lambda path, packed: parsed.append(path.name) or text(path, packed))
    monkeypatch.setattr(
        matcher, "build_features", lambda fields, new: normalised.append(new["crm"].height) or build(fields, new)
    )

    assert [step["name"] for step in local.run()["steps"]] == ["find", "publish"]
    local.events([{"cookie": "c2"}], file="day2.csv")
    assert local.run()["compared"] == 0
    local.records(next_day(rows, 0.03, 1).select(COLUMNS).to_dicts(), fields=None)
    assert local.run()["in_scope"] < 100
    assert parsed == ["day2.csv", "crm.csv"] and normalised[0] == 0 < normalised[1] <= 20


def test_shards_are_picked_from_the_memory_at_hand(local, monkeypatch):
    local.records([{"id": n} for n in range(100)])
    assert local.json("run")["shards"] == 1
    monkeypatch.setattr(memory, "memory_at_hand", lambda: 100 * memory.BYTES_AN_ITEM / memory.SHARE / 2.5)
    assert local.json("run", "--full", "--shards", "auto")["shards"] == 3
