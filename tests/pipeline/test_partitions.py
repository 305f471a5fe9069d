"""A run in partitions gives what a run in one piece does. Spark itself is in test_spark.py."""

import json
from itertools import chain, count

import polars as pl
import pytest
from in_process import InProcess
from project import Project

import graphres
from graphres.demo.bibliography import bibliography
from graphres.demo.messy import COLUMNS, messy_records, next_day
from graphres.executors import local as local_executor
from graphres.executors import spark
from graphres.ledger import draft
from graphres.ledger.ledger import Ledger
from graphres.matching import align, frequencies, train
from graphres.model import keys, schema
from graphres.pipeline import vids

VARYING = ("started", "steps", "seconds", "comparing_seconds", "compared", "shards", "partitions", "model", "store")


class Twins:
    """Two projects with the same files. The second runs in partitions."""

    def __init__(self, folder):
        self.both = self.plain, self.split = Project(folder / "plain"), Project(folder / "split")

    def run(self, **options):
        options |= {"allow_changes": True}
        reports = [self.plain.run(**options), self.split.run(spark="in process", **options)]
        assert self.split.published() == self.plain.published()
        plain, split = ({key: one[key] for key in one.keys() - VARYING} for one in reports)
        assert split == plain
        plain, split = map(ledger_of, self.both)
        assert split == plain
        return reports[1]


def ledger_of(project):
    ledger = Ledger.open(project.store)
    declared = schema.tables_named(ledger.manifest.tables)
    tables = {one.name: ledger.table(one).drop("mark", strict=False) for one in declared}  # each store keys its own
    return ledger.model(), {
        name: sorted(map(repr, rows[sorted(rows.columns)].rows())) for name, rows in tables.items() if rows.height
    }


@pytest.fixture
def twins(tmp_path, monkeypatch):
    InProcess().install(monkeypatch)
    return Twins(tmp_path)


def test_the_model_and_the_ledger_are_the_same_with_samples_floods_and_rules(twins, monkeypatch):
    monkeypatch.setattr(train, "SAMPLE_ROWS", 1200)
    monkeypatch.setattr(frequencies, "MAX_FREQUENCIES", 20)
    monkeypatch.setattr(align, "SAMPLE_ROWS", 500)
    rows = messy_records(2000)
    copies = [rows.select(COLUMNS).drop_nulls().row(0, named=True) | {"id": f"copy{n}"} for n in range(230)]
    for day in range(3):
        rows = next_day(rows, 0.1, day)
        for project in twins.both:
            project.records("", identifiers=["email"], fields=None, path="crm-*.csv")
            for part, some in enumerate([rows.select(COLUMNS).to_dicts(), copies]):
                project.write(f"crm-{part}.csv", some)
            project.settings["rules"] = [
                {"match": "force", "same": ["family_name", "birth_date"]},
                {"match": "forbid", "same": ["family_name"], "different": ["birth_date"]},
            ]
        report = twins.run(retrain=day == 2)
        assert report["skipped_blocks"] and report["notices"] and report["refused"]


def test_references_text_and_rank(twins):
    tables = bibliography(300)
    for day in range(2):
        for project in twins.both:
            project.records(tables["labs"].to_dicts(), "labs", type="lab", fields=None)
            papers = tables["papers"].drop("venue").slice(10 * day)
            project.records(papers.to_dicts(), "papers", type="paper", fields=None, references={"authors": "crm"})
            mentions = tables["mentions"].select("id", "name", "lab").slice(5 * day)
            project.records(mentions.to_dicts(), type="author", fields=None, references={"lab": "labs"})
        assert twins.run()["matches"]
    assert Ledger.open(twins.split.store).model().types["paper"].neighbours


def test_stewards_fastpath_erasure_and_rollback(twins, monkeypatch):
    monkeypatch.setattr(draft, "MAX_PARTS", 2)
    people = [
        {"id": n, "name": f"N{n}", "email": f"p{n // 2}@example.org", "ok": ["y", "n", ""][n % 3]} for n in range(40)
    ]
    for project in twins.both:
        project.records(people, identifiers=["email"], consent="ok")
    twins.run()
    for project in twins.both:
        project.cli("curate", "merge", "crm:0", "crm:9")
        project.cli("curate", "split", "crm:2", "crm:3")
        project.cli("curate", "pin", "crm:20", project.pids()["crm:30"])
        project.cli("curate", "set", "crm:4", "name", "Zed")
        graphres.Project(project.config_file).add("crm", {"id": "new", "email": "p7@example.org"})
    twins.run()
    for command in (["rollback"], ["erase", "crm:11", "--yes"], ["curate", "undo", "3"]):
        for project in twins.both:
            project.cli(*command)
        twins.run()
    assert not twins.split.traces("p5@example.org")


def test_members_whose_vids_collide(twins, monkeypatch):
    real = keys.blake2b

    class Colliding:
        def __init__(self, key, digest_size):
            self.own, self.head = (real(text, digest_size=digest_size).digest() for text in (key, key[:-1]))

        def digest(self):
            return self.head[:8] + self.own[8:]

    monkeypatch.setattr(keys, "blake2b", Colliding)
    for ids in (range(10, 60, 2), range(10, 70), range(15, 70)):
        for project in twins.both:
            project.records(
                [{"id": n, "card": f"c{n % 17:02}", "address": f"{n % 5} Elm St"} for n in ids],
                identifiers=["card", "address"],
            )
        twins.run()


def test_faults_in_the_sources_are_worded_as_on_one_machine(twins):
    for project in twins.both:
        project.records([{"id": n} for n in range(40)])
    twins.run()
    for rows, words in [([{"id": 1}], "would lose 39 of its 40"), ([{"id": 1, "a": 1}, {"id": 1, "a": 2}], "line 3")]:
        twins.split.records(rows)
        assert words in twins.split.error("run", "--spark", "in process")
    assert "needs a master" in twins.split.cli("run", "--spark", "", status=2).stderr
    assert "--until" in twins.split.cli("run", "--spark", "x", "--until", "hashmin", status=2).stderr


def test_a_component_too_large_for_a_task_is_refused_by_name(twins, monkeypatch):
    project = twins.split
    project.records([{"id": n} for n in range(100)] + [{"id": f"x{n}"} for n in range(60)])
    project.pairs([(f"x{n}", f"x{n + 1}") for n in range(59)])
    monkeypatch.setattr(spark, "memory_for_a_core", lambda cores: 50 * spark.BYTES_A_MEMBER)
    message = project.error("run", "--spark", "in process")
    assert "The component of crm:x" in message and "has 60 members, and a task has memory for 50" in message


def test_an_executor_that_joins_late_with_another_version_stops_the_run(twins, monkeypatch):
    twins.split.records("a b")
    makeups = chain(["ours"] * 30, count())
    monkeypatch.setattr(spark, "_versions", lambda: str(next(makeups)))
    assert "Install the same everywhere" in twins.split.error("run", "--spark", "in process")


def test_sources_with_no_rows_and_columns_that_move_or_are_renamed(twins):
    for rows, column in [([], "cookie"), ([{"id": 1, "a": 1, "b": 2}], "ck"), ([{"id": 1, "b": 2, "a": 1}], "ck")]:
        for project in twins.both:
            project.records([row | {"name": "Ann Lee"} for row in rows], fields={"name": "full_name"} if rows else {})
            project.write("empty.csv", [], ["id", "name"])
            project.source("empty", kind="records", path="empty.csv", id="id", type="x", fields={"name": "full_name"})
            project.write("web.csv", [{column: "c1", "email": "a@example.org"}])
            project.source("web", kind="links", path="web.csv", identifiers={column: "cookie", "email": "email"})
        assert twins.run()["links"] == 1
        assert twins.split.output("entities").columns == twins.plain.output("entities").columns


def test_an_idle_day_and_outputs_in_order(twins):
    for project in twins.both:
        project.records([{"id": n} for n in range(50)])
    for run_number in (1, 2):
        twins.run()
        parts = sorted((twins.split.folder / "out" / "members.parquet").iterdir())
        assert [pl.read_parquet_metadata(part)["graphres.run"] for part in parts] == [str(run_number)] * 3
    assert json.loads((twins.split.folder / "out" / "run.json").read_text())["in_scope"] == 0
    twins.plain.source("theirs", kind="records", path="../split/out/entities.parquet", id="pid", fields={})
    assert twins.plain.run()["records"] == 100


def test_more_changes_than_can_be_passed_round_count_as_all(twins, monkeypatch):
    rows = messy_records(600)
    for day in range(2):
        for project in twins.both:
            project.records(next_day(rows, 0.1, day).select(COLUMNS).to_dicts(), identifiers=["email"], fields=None)
        twins.plain.run(allow_changes=True)
        with monkeypatch.context() as patch:
            patch.setattr(vids, "MAX_VIDS", 10)
            report = twins.split.run(partitions=2, allow_changes=True)
        assert report["in_scope"] == report["members"] and twins.split.published() == twins.plain.published()


def test_a_large_parquet_file_is_read_in_spans_and_resolved_in_partitions(twins, monkeypatch):
    # Only the last rows say that the day comes first.
    days = [f"0{1 + n % 9}/0{1 + n % 7}/2025" for n in range(880)] + ["25/03/2025"] * 20
    rows = messy_records(900).select(COLUMNS).with_columns(edited=pl.Series(days))
    for project in twins.both:
        rows.write_parquet(project.folder / "crm.parquet")
        project.source("crm", kind="records", path="crm.parquet", id="id", time="edited")
    twins.plain.run()
    monkeypatch.setattr(local_executor, "PARTITION_ROWS", 300)
    assert twins.split.run()["partitions"] == 3
    assert ledger_of(twins.split) == ledger_of(twins.plain) and twins.split.published() == twins.plain.published()
    assert (twins.split.folder / "out" / "members.parquet").is_file()

    rows.with_columns(id=pl.when(pl.col("id") != 700).then("id")).write_parquet(twins.split.folder / "crm.parquet")
    assert "crm.parquet, row 700: the ID" in twins.split.error()


def test_a_day_in_partitions_writes_only_to_those_that_changed(local):
    local.records([{"id": n, "name": f"N{n}"} for n in range(300)])
    local.run(partitions=3)
    before = Ledger.open(local.store).layout(schema.MEMBERS).partitions
    local.records([{"id": n, "name": f"N{n}"} for n in range(301)])
    assert local.run(partitions=3)["in_scope"] == 1
    after = Ledger.open(local.store).layout(schema.MEMBERS).partitions
    assert sorted(len(new) - len(old) for old, new in zip(before, after, strict=True)) == [0, 0, 1]
    assert [parts[0] for parts in after] == [parts[0] for parts in before]


@pytest.mark.parametrize("url", ["gs://bucket/crm.csv", "hdfs://namenode/crm.csv"])
def test_other_storage_than_s3_is_refused_by_name(local, url):
    local.records("a", path=url)
    assert f"starts with {url.partition('/')[0]}//, which graphres cannot read" in local.error()


@pytest.mark.parametrize("partitions", [2, 3, 5])
def test_a_sighting_that_an_erasure_blanked_is_not_counted_again(local, partitions):
    seen = [("ipad-1", "ann", None)] * 3 + [("ipad-1", "bob", "home@x.org")] * 2 + [("mac-1", "cat", "home@x.org")] * 3
    rows = [
        {"cookie": cookie, "user_id": user, "email": email, "ts": f"2026-05-0{day}"}
        for day, (cookie, user, email) in enumerate(seen, 1)
    ]
    local.events(rows)
    local.run(partitions=partitions)
    local.cli("erase", "user_id:ann")
    local.events([*rows, {"user_id": "dan", "ts": "2026-05-09"}])
    local.run(partitions=partitions)
    assert Ledger.open(local.store).table(schema.sightings("web"))["count"].sum() == 6
    assert local.pids()["email:home@x.org"] == local.pids()["user_id:cat"]


def test_a_full_run_clears_deleted_rows_from_the_tables_that_are_not_partitioned(local):
    records = [{"id": str(number), "note": "none"} for number in range(10)]
    local.records(records)
    local.run(partitions=2)
    for number in range(10):
        local.cli("curate", "set", f"crm:{number}", "note", f"secret {number}")
    local.run(partitions=2)
    local.records(records[1:])
    local.run(partitions=2, full=True)
    assert [part.rows for part in Ledger.open(local.store).layout(schema.EDITS).parts] == [9]


@pytest.mark.parametrize("count", [-1, 0, 1025, "2"])
def test_the_python_api_refuses_an_impossible_number_of_partitions(local, count):
    local.records("a")
    with pytest.raises(graphres.GraphresError, match="from 1 to 1024"):
        graphres.Project(local.config_file).run(partitions=count)
