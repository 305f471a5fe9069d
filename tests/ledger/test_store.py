"""The store: one writer, one commit, and only what changed."""

import json
import os
import signal
import stat
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from killing import KILL
from project import Project

from graphres.core.errors import GraphresError
from graphres.ledger.draft import MAX_PARTS, Draft
from graphres.ledger.ledger import Ledger
from graphres.ledger.writer import commit, writing
from graphres.model.keys import digest_of, with_vids
from graphres.model.manifest import Layout
from graphres.model.schema import Table
from graphres.steps import cluster, resolve


def two_days(project):
    project.records("a b c")
    project.pairs("a-b")
    project.run()
    project.records("a b c d")
    project.pairs("a-b b-c")


@pytest.mark.parametrize(
    ("where", "published"),
    [
        (("graphres.steps.job", "Job", "run", "2"), 1),
        (("graphres.ledger.draft", "Draft", "write_part", "3"), 1),
        (("graphres.pipeline.commit", "", "commit", "1"), 1),
        (("graphres.core.files", "", "replace", "2"), 1),  # the manifest, after attempt.json
        (("graphres.core.files", "", "replace", "3"), 2),
        (("graphres.core.files", "", "replace", "5"), 2),  # between two outputs
    ],
)
def test_a_killed_run_leaves_one_whole_run_and_the_next_finishes(local, tmp_path, where, published):
    calm = Project(tmp_path / "calm")
    two_days(calm)
    calm.run()
    two_days(local)
    killed = subprocess.run([sys.executable, "-c", KILL, *where, "run", "-c", local.config_file], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert local.json("status")["run"] == published
    assert len(local.json("export", "members")) == 2 + published
    assert local.json("query", "MATCH (m:Member) RETURN count(*) AS n") == [{"n": 2 + published}]
    local.run()
    assert local.published() == calm.published()
    assert not [*local.folder.rglob("*.draft"), *local.store.glob("scratch/*")]


def test_a_second_run_is_refused_at_once_while_readers_go_on(local):
    two_days(local)
    with writing(local.store):
        second = subprocess.run(
            [sys.executable, "-m", "graphres", "run", "-c", local.config_file],
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert local.json("lookup", "crm:a")["size"] == 2
    assert second.returncode == 1 and "Another run is writing" in second.stderr


def test_the_store_is_its_owners_alone_and_pids_depend_on_its_secret(local, tmp_path):
    other = Project(tmp_path / "other")
    for project in (local, other):
        del project.settings["secret"]
        project.records("a")
        project.run()
    assert stat.S_IMODE(os.stat(local.store).st_mode) == 0o700
    assert local.pids() != other.pids()


def test_a_folder_of_other_files_is_not_taken_for_a_store(local):
    local.records("a")
    local.settings["store"] = "."
    assert "is not a store" in local.error()


def test_a_later_format_is_refused(local):
    two_days(local)
    manifest = local.store / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    assert "later graphres" in local.error("status")


def test_a_run_with_no_change_writes_no_table(local):
    local.events([{"cookie": "c", "ip": "10.0.0.1"}])
    two_days(local)
    local.run()
    before = Ledger.open(local.store).manifest.files
    local.run(full=True)
    assert Ledger.open(local.store).manifest.files == before


def test_the_graph_and_outputs_are_repaired_from_the_ledger(local):
    two_days(local)
    local.run()
    before = local.published()
    count = "MATCH (e:Entity) RETURN count(*) AS n"
    assert local.json("query", count) == [{"n": 2}]
    (local.store / "graph" / "graph.lbug").write_bytes(b"not a graph" * 1000)
    assert local.json("query", count) == [{"n": 2}]
    for file in (local.folder / "out").iterdir():
        file.unlink()
    assert local.json("rebuild") == {"run": 2}
    assert local.published() == before
    assert local.run()["in_scope"] == 0


def test_a_wrong_result_from_the_graph_is_not_published(local, monkeypatch):
    local.events([{"cookie": "c", "user_id": user} for user in "ab"])
    monkeypatch.setattr(cluster, "_contested", lambda vertices, edges: vertices.clear())
    with pytest.raises(GraphresError, match="a limit is broken"):
        local.run()
    assert not local.store.exists()


@pytest.mark.parametrize(("pairs", "fault"), [("", "evidence was passed over"), ("a-b b-c c-d", "nothing connects")])
def test_wrong_components_from_the_graph_are_not_published(local, monkeypatch, pairs, fault):
    local.records("a b c d")
    local.pairs("a-b c-d")
    vids = {key: with_vids(pl.DataFrame({"digest": [digest_of(("crm", key))]}))["vid"][0] for key in "abcd"}
    wrong = [[vids[key] for key in pair.split("-")] for pair in pairs.split()]
    edges, hashmin = pl.LazyFrame(wrong, schema={"src": pl.Int64, "dst": pl.Int64}, orient="row"), resolve.hashmin
    monkeypatch.setattr(resolve, "hashmin", lambda job, _: hashmin(job, edges))
    assert fault in local.error()


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.dictionaries(st.integers(0, 400), st.none() | st.integers(0, 3), max_size=5), min_size=10, max_size=25)
)
def test_tables_read_back_through_any_edits(tmp_path_factory, edits):
    keyed = Table("keyed", {"k": pl.Int64, "v": pl.Int64}, ["k"], pl.col("k") * 2**40, {})
    growing = Table("growing", {"k": pl.Int64}, [], None, {})
    store, content, log = tmp_path_factory.mktemp("store"), dict.fromkeys(range(300), 0), []
    for edit in edits:
        content = {key: value for key, value in (content | edit).items() if value is not None}
        log += edit
        with writing(store) as ledger:
            draft = Draft.of(ledger, 1)
            draft.layouts.setdefault("keyed", Layout([[], []]))
            draft.put(keyed, pl.DataFrame({"k": list(content), "v": list(content.values())}))
            draft.append(growing, pl.DataFrame({"k": list(edit)}, schema=growing.columns))
            commit(ledger, replace(ledger.manifest, tables=draft.layouts))
        ledger = Ledger.open(store)
        assert dict(ledger.table(keyed).iter_rows()) == content
        assert ledger.table(growing)["k"].to_list() == log
        assert max(map(len, ledger.layout(keyed).partitions)) <= MAX_PARTS
