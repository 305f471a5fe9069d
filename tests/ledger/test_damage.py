"""A store knows its parts and its outputs, and refuses to go on without them."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from format_1_store import PENDING, project_in, unpack
from killing import KILL
from project import Project

import graphres
from graphres.ledger import Journal, Ledger, journal, live

COMMANDS = [["run"], ["status"], ["lookup", "crm:b"], ["export", "members"], ["rollback"], ["erase", "crm:b"]]


def make(project):
    """Make a store in which "zelda" is erased, though the source still has her."""
    rows = [{"id": key, "email": f"{key}@x.org", "name": f"{key} Lee"} for key in ("zelda", "b", "c")]
    project.records(rows, identifiers=["email"], fields=None)
    project.run()
    project.cli("erase", "crm:zelda")
    project.run()
    return project


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_SECRET", "one secret for all tests")
        return [make(Project(tmp_path_factory.mktemp("damage") / "project")) for _ in range(2)]


@pytest.fixture
def own(local, stores):
    shutil.copytree(stores[0].folder, local.folder, dirs_exist_ok=True)
    local.settings = dict(stores[0].settings)
    return local


def part_named(project, part):
    manifest = Ledger.open(project.store).manifest
    names = {"table": f"tables/{manifest.tables['members'].parts[0].files[0]}", "model": manifest.model}
    return project.store / names.get(part, part)


def damage(file, how, other_store):
    content = file.read_bytes()
    file.unlink()
    if how == "swapped":
        shutil.copy(other_store / file.name, file)
    elif how != "missing":
        file.write_bytes(content[: {"empty": 0, "halved": len(content) // 2, "short": -2}[how]])
    return content


@pytest.mark.parametrize(
    ("part", "how"),
    [
        *((part, how) for part in ("journal.sqlite", "secret") for how in ("missing", "empty", "halved", "short")),
        *((part, "swapped") for part in ("journal.sqlite", "secret")),
        *((part, how) for part in ("table", "model") for how in ("missing", "empty", "short")),
    ],
)
def test_every_command_refuses_a_damaged_part_until_it_is_put_back(own, stores, part, how, monkeypatch):
    monkeypatch.setattr(live, "FILE_CHECK_SECONDS", 0)
    api, file = graphres.Project(own.config_file), part_named(own, part)
    api.add("crm", {"id": "d"})
    content = damage(file, how, stores[1].store)
    for command in COMMANDS:
        message = own.cli(*command, status=1).stderr
        assert str(file) in message and "backup" in message
    with pytest.raises(graphres.GraphresError, match=file.name):
        api.add("crm", {"id": "zelda"})

    file.write_bytes(content)
    api.add("crm", {"id": "e"})
    own.run()
    assert {"crm:d", "crm:e"} <= own.pids().keys() and not own.traces("zelda")


@pytest.mark.parametrize("how", ["missing", "older"])
def test_the_loss_of_entries_that_no_run_has_read_is_noticed(local, how):
    local.records("a b")
    local.run()
    file = local.store / "journal.sqlite"
    older = file.read_bytes()
    local.cli("curate", "merge", "crm:a", "crm:b")
    file.write_bytes(older) if how == "older" else file.unlink()
    for command in (["run"], ["lookup", "crm:a"], ["curate", "split", "crm:a", "crm:b"]):
        assert f"journal.sqlite is {'an older copy' if how == 'older' else how}" in local.cli(*command, status=1).stderr


def test_a_cut_file_of_a_kept_run_stops_an_erasure_before_it_starts(own):
    own.records("b c d e", identifiers=["email"], fields=None)
    own.run(allow_deletes=True)
    manifest = Ledger.open(own.store).manifest
    file = own.store / "tables" / max(manifest.files - manifest.own_files)
    file.write_bytes(file.read_bytes()[:-9])
    assert f"{file} is cut short" in own.error("erase", "crm:b")


def test_a_backup_with_a_later_journal_erases_again(local, tmp_path):
    local.records("zelda b")
    local.run()
    shutil.copytree(local.folder, tmp_path / "backup")
    local.cli("erase", "crm:zelda")
    shutil.copy(local.store / "journal.sqlite", tmp_path / "backup" / ".graphres")
    shutil.rmtree(local.folder)
    shutil.copytree(tmp_path / "backup", local.folder)
    assert [row["id"] for row in local.json("export", "members")] == ["b"]
    assert "erasure is pending" in local.cli("run", status=1).stderr
    local.cli("run")
    assert not local.traces("zelda")


@pytest.mark.parametrize(
    ("part", "how"),
    [
        *(("journal.sqlite", how) for how in ("missing", "empty", "halved", "swapped")),
        *(("secret", how) for how in ("missing", "short")),
        ("table", "short"),
        ("model", "halved"),
    ],
)
def test_a_store_of_format_1_is_checked_as_far_as_its_manifest_allows(local, stores, part, how):
    player = unpack(local.folder)
    damage(file := part_named(local, part), how, stores[1].store)
    with pytest.raises(graphres.GraphresError, match=file.name):
        project_in(player.folder).run()


def test_a_store_of_format_1_that_never_had_a_journal_gets_one(local):
    player, manifest = unpack(local.folder), local.store / "manifest.json"
    written = json.loads(manifest.read_text())
    history = [state | {"records_upto": 0} for state in written["history"]]
    manifest.write_text(json.dumps(written | {"journal": 0, "erased": 0, "records_upto": 0, "history": history}))
    for file in local.store.glob("journal.*"):
        file.unlink()
    assert player.command("lookup", "crm:1")["status"] == "active" and not [*local.store.glob("journal.*")]
    project_in(player.folder).add("crm", PENDING)
    assert player.command("lookup", f"crm:{PENDING['id']}")["status"] == "active"
    (local.store / "journal.sqlite").unlink()
    with pytest.raises(graphres.GraphresError, match=r"journal\.sqlite is missing"):
        project_in(player.folder).lookup("crm:1")


def test_the_first_commit_takes_a_journal_of_format_1_out_of_its_write_ahead_log(local):
    unpack(local.folder).command("rollback")
    with closing(sqlite3.connect(local.store / "journal.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    assert Ledger.open(local.store).manifest.is_vouching


def test_the_journal_is_read_and_discarded_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "BATCH", 3)
    with Journal(tmp_path) as opened:
        with opened.transaction():
            added = [opened.add("sighting" if n % 4 else "label", {"n": n}, {("cookie", "c"): None}) for n in range(12)]
        assert opened.entries("sighting", "label") == added
        opened.discard_writes(10)
        assert [one.position for one in opened.entries("sighting", "label")] == [1, 5, 9, 11, 12]
        assert len(opened.mentions()) == 5


@pytest.mark.parametrize("is_report_gone", [False, True])
def test_new_pids_do_not_replace_the_outputs_of_a_store_that_is_gone(own, is_report_gone):
    before = own.pids()
    shutil.rmtree(own.store)
    if is_report_gone:
        (own.folder / "out" / "run.json").unlink()
    message = own.error()
    assert f"holds {'outputs' if is_report_gone else 'run 3'} of a store that is not at" in message
    assert f"not at {own.store}." in own.error("run", "--dry-run")
    assert "move those outputs away" in message and own.pids() == before
    (own.folder / "out").rename(own.folder / "old")
    assert own.run()["run"] == 1


def test_another_stores_outputs_are_never_replaced(own, stores):
    shutil.copytree(stores[1].folder / "out", theirs := own.folder / "theirs")
    before = {file: file.read_bytes() for file in theirs.iterdir()}
    own.settings["output"] = "theirs"
    for command in ("run", "rebuild", "rollback"):
        assert "holds run 3 of another store" in own.error(command)
    own.cli("erase", "crm:b")
    assert {file: file.read_bytes() for file in theirs.iterdir()} == before and not own.traces("b@x.org")


def test_outputs_that_name_no_store_are_known_by_their_run(local, stores):
    player = unpack(local.folder)
    local.store.rename(local.folder / "aside")
    with pytest.raises(graphres.GraphresError, match="holds run 8 of a store that is not at"):
        project_in(player.folder).run()
    shutil.copytree(stores[1].store, local.store)
    with pytest.raises(graphres.GraphresError, match="holds run 8 of another store"):
        project_in(player.folder).run()
    shutil.rmtree(local.store)
    (local.folder / "aside").rename(local.store)
    assert player.command("rebuild") == {"run": 8}
    assert (
        json.loads((local.folder / "out" / "run.json").read_text())["store"] == Ledger.open(local.store).manifest.store
    )


def test_an_older_copy_of_the_store_goes_on_only_after_a_rebuild(own, stores):
    own.run()
    shutil.rmtree(own.store)
    shutil.copytree(stores[0].store, own.store)
    assert "holds run 4, but the store" in own.error()
    own.cli("rebuild")
    assert own.run()["run"] == 4


@pytest.mark.parametrize("number", [[], ["1"]])
@pytest.mark.parametrize(
    "where", [("graphres.pipeline.commit", "", "spare_files"), ("graphres.commands.repair", "", "print_summary")]
)
def test_a_rollback_that_is_killed_after_its_commit_can_be_repeated(local, where, number):
    local.records("a b c")
    local.pairs("a-b")
    local.run()
    good = local.pids()
    local.pairs("a-b b-c")
    local.run()
    command = [sys.executable, "-c", KILL, *where, "1", "rollback", *number, "-c", local.config_file]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert "was a rollback already" in local.cli("rollback", *number).stderr
    assert local.pids() == good and local.changes()[good["crm:c"]][0] == "restored"
    assert local.json("status")["run"] == json.loads((local.folder / "out" / "run.json").read_text())["run"] == 3
