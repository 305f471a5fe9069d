"""A differential run equals a full one, day after day, whatever changes."""

import os
import random
from datetime import date, timedelta

from graphs import graph_of
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from in_process import InProcess
from project import Project

from graphres.core import memory
from graphres.demo.messy import COLUMNS, messy_records, next_day
from graphres.executors import components
from graphres.pipeline import matching as matcher
from graphres.sources import table

PHONES = [{"level": "household"}, {"strength": "strong"}, {"shared": "nobody"}, {"limit": 1}, {"hub_above": 1}, {}]
SEEDS = st.integers(0, 2**32)


class World(RuleBasedStateMachine):
    """Records, pairs, sightings, decisions and settings that change; and a twin that resolves them in full."""

    def __init__(self, folder, engine, options):
        super().__init__()
        self.options = options
        self.project, self.twin = Project(folder / "project", engine), Project(folder / "twin")
        self.project.settings["max_records"] = 4
        self.project.settings["identifiers"] = {
            "ip": {"max_people": 4},
            "cookie": {"ttl": "3d"},
            "address": {"limit": 1},
        }
        self.day, self.runs, self.files, self.fuzzy = date(2026, 6, 1), 0, [], False

    def near(self, n):
        return n // 10 * 10 + self.rng.randrange(10)

    def record(self, n):
        values = {
            "email": f"p{self.near(n)}@example.org",
            "phone": f"202555{1000 + self.near(n) // 3}",
            "address": f"{self.near(n) // 2} Elm St",
            "name": self.rng.choice(["Ann Lee", "Anne Lee", "Bob Ray", "Cy Tan"]),
        }
        return {"id": n} | {key: value for key, value in values.items() if self.rng.random() < 0.5}

    def pair(self):
        n = self.rng.randrange(100)
        return n, self.near(n), self.rng.choice([0.01, 0.3, 0.6, 0.9, 0.99, 1])

    def event(self):
        n = self.rng.randrange(100)
        values = {"user_id": f"u{n}", "email": f"p{n}@example.org", "ip": f"10.0.0.{self.near(n) // 3}"}
        seen = {key: value if self.rng.random() < 0.6 else "" for key, value in values.items()}
        return seen | {"cookie": f"c{self.near(n)}", "ts": f"{self.day}T{self.rng.randrange(24):02}:00:00"}

    @initialize(seed=SEEDS)
    def begin(self, seed):
        self.rng = random.Random(seed)
        self.records = {n: self.record(n) for n in range(90)}
        self.pairs = [self.pair() for _ in range(35)]
        self.deliver(50)

    @rule(added=st.integers(0, 3), edited=st.integers(0, 4), deleted=st.integers(0, 3))
    def change_records(self, added, edited, deleted):
        absent = sorted(set(range(100)) - set(self.records))
        for n in absent[:added] + self.rng.sample(sorted(self.records), edited):
            self.records[n] = self.record(n)
        for n in self.rng.sample(sorted(self.records), deleted):
            del self.records[n]
        self.pairs = [*self.rng.sample(self.pairs, len(self.pairs) - 2), self.pair(), self.pair()]

    @rule(count=st.integers(1, 8))
    def deliver(self, count):
        self.files.append([self.event() for _ in range(count)])

    @rule()
    def repeat_a_delivery(self):
        self.files.append(self.rng.choice(self.files))

    @rule(days=st.integers(1, 3))
    def let_sightings_expire(self, days):
        self.day += timedelta(days)

    @rule(same=st.booleans())
    def decide(self, same):
        a, b, _ = self.pair()
        for project in (self.project, self.twin):
            project.decide(f"crm:{a}", f"crm:{b}", same=same)

    @rule(phone=st.sampled_from(PHONES), fuzzy=st.booleans())
    def change_settings(self, phone, fuzzy):
        self.project.settings["identifiers"]["phone"], self.fuzzy = phone, fuzzy

    @rule(phone=st.sampled_from(PHONES))
    def change_everything(self, phone):
        self.change_records(2, 2, 2)
        self.deliver(5)
        self.let_sightings_expire(1)
        self.decide(self.rng.random() < 0.5)
        self.change_settings(phone, self.fuzzy)

    @invariant()
    def equals_a_full_run(self):
        self.twin.settings["identifiers"] = self.project.settings["identifiers"]
        self.twin.settings["max_records"] = 4
        for project in (self.project, self.twin):
            fields = {"name": "full_name", "address": "address"} if self.fuzzy else {}
            project.records(list(self.records.values()), identifiers=["email", "phone", "address"], fields=fields)
            project.pairs(self.pairs)
            project.events(self.files[-1], file=f"{len(self.files)}.csv", retention="5d")
        self.runs += 1
        options = self.options(self.runs)
        assert self.project.run(str(self.day), allow_changes=True, **options)["full"] == (self.runs == 1)
        self.twin.run(str(self.day), allow_changes=True, full=True)
        assert self.project.published() == self.twin.published()
        if self.project.settings["engine"] != "embedded":  # whose graph is not patched, but loaded from the ledger
            assert graph_of(self.project) == graph_of(self.twin)


def test_a_differential_run_equals_a_full_one(engine, fresh_database, tmp_path_factory):
    def world():
        fresh_database()
        return World(tmp_path_factory.mktemp("world"), engine, lambda run: {"shards": 1 + run % 2})

    explore(world)


def test_a_project_that_moves_between_one_machine_and_spark_stays_differential(tmp_path_factory, monkeypatch):
    InProcess().install(monkeypatch)
    monkeypatch.setattr(components, "FEW_EDGES", 30)

    def options(run):
        return {"spark": "in process", "shards": 2 + run // 4 % 2} if run % 3 else {"partitions": 1 + run % 2}

    explore(lambda: World(tmp_path_factory.mktemp("world"), "embedded", options))


def explore(world):
    quick = settings(
        max_examples=int(os.environ.get("GRAPHRES_WORLDS", 3)),
        stateful_step_count=8,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(world, settings=quick)


def test_only_what_changed_is_read_and_normalised(local, monkeypatch):
    rows = messy_records(1000)
    local.records(rows.select(COLUMNS).to_dicts(), fields=None)
    local.pairs([(1, 2, 0.9)])
    local.events([{"cookie": "c1"}])
    local.run()
    parsed, normalised, text, build = [], [], table._text, matcher.build_features
    monkeypatch.setattr(table, "_text", lambda path, request: parsed.append(path.name) or text(path, request))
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
