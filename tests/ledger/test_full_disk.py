"""Reading needs no free disk, and an erasure that cannot be finished is pending."""

import errno
import json
import os
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from project import Project

import graphres
from graphres.core import files
from graphres.demo.messy import COLUMNS, messy_records

ZED = {
    "id": "zed",
    "first_name": "Zebulon",
    "last_name": "Quixotewright",
    "email": "zq@hidden.example",
    "phone": "5-zz",
}
VALUES = ["zebulon", "quixotewright", "hidden.example", "zcookie", "10.9.9.9", "5-zz"]
READS = [
    ["status"],
    ["lookup", "crm:new"],
    ["history", "crm:1"],
    ["explain", "crm:1", "crm:2"],
    ["search", "crm:1"],
    ["curate", "list"],
    ["query", "MATCH (m:Member) RETURN m.id"],
    *(["export", table] for table in ("members", "entities", "provenance", "pruned", "refused", "rejected")),
    ["export", "entities", "--hops", "1"],
]
IN_OWN_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]
MOUNT = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'


def make(project, records):
    project.records([*messy_records(records).select(COLUMNS).to_dicts(), ZED], identifiers=["email"], fields=None)
    project.events([{"email": ZED["email"], "cookie": "zcookie", "ip": "10.9.9.9"}])
    project.run()
    graphres.Project(project.config_file).add("crm", {"id": "new"})
    return project.pids()["crm:zed"]


class OnFullDisk(Project):
    """A project whose configuration is not written again for each command."""

    is_full = False

    @property
    def config_file(self):
        return self.folder / "graphres.toml" if self.is_full else super().config_file


def shown(project):
    """Return those of the person's values that any reading command prints."""
    text = "".join(project.cli(*command).stdout for command in READS).lower()
    return {value for value in VALUES if value in text}


def check_a_pending_erasure(project, pid, free_the_disk):
    api = graphres.Project(project.config_file)
    assert shown(project) == set(VALUES) and api.lookup(pid)["status"] == "active"
    assert "erasure is pending" in project.cli("erase", "crm:zed", status=1).stderr
    assert not shown(project) and project.traces("zebulon")
    assert project.json("lookup", pid)["status"] == api.lookup(pid)["status"] == "retired"
    assert "not found" in project.cli("lookup", "crm:zed", status=1).stderr and not api.search("Quixotewright")
    assert "erasure is pending" in project.cli("run", status=1).stderr
    free_the_disk()
    assert project.json("status")["run"] == 2 and not project.traces(*VALUES)


def on_a_small_disk(disk):
    """Fill a real file system to its last byte, and then make it read-only."""
    project = OnFullDisk(disk / "project")
    pid, project.is_full = make(project, 1500), True
    os.truncate(project.store / "reserve", 96 << 10)  # as if the store were large: enough only to record the erasure
    with suppress(OSError), (disk / "ballast").open("wb", 0) as ballast:
        while ballast.write(bytes(4096)):
            pass
    check_a_pending_erasure(project, pid, (disk / "ballast").unlink)
    subprocess.run(["mount", "--bind", "-o", "ro", disk, disk], check=True)
    assert not shown(project) and "Read-only" in project.cli("erase", "crm:1", status=1).stderr


def test_on_a_full_disk_readers_go_on_and_an_erasure_is_pending(tmp_path, monkeypatch):
    """Where the system lets no user mount a file system, the disk is full only for graphres's own writes."""
    mounted = [*IN_OWN_NAMESPACE, "sh", "-c", MOUNT, tmp_path]
    with suppress(FileNotFoundError):
        if subprocess.run([*mounted, "true"], capture_output=True).returncode == 0:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            done = subprocess.run([*mounted, sys.executable, __file__, tmp_path], env=environment, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()[-3000:]
            return

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    pid = make(project := Project(tmp_path / "project"), 20)
    with monkeypatch.context() as patch:
        patch.setattr(files, "replace", fail)
        check_a_pending_erasure(project, pid, patch.undo)


def test_when_no_file_can_be_written_an_erasure_says_that_it_is_not_recorded(local):
    pid = make(local, 20)

    def command(*words):
        words = [sys.executable, "-m", "graphres", *words, "-c", local.config_file]
        no_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # noqa: E731
        return subprocess.run(words, preexec_fn=no_files, capture_output=True, text=True)

    erased = command("erase", "crm:zed")
    assert erased.returncode == 1 and "Nothing was erased" in erased.stderr and "erase again" in erased.stderr
    found = command("lookup", "crm:zed", "--json")
    assert json.loads(found.stdout)["pid"] == pid and not found.stderr
    assert "Zebulon" in command("export", "entities", "--hops", "1").stdout


def test_an_output_folder_that_cannot_be_written_does_not_keep_the_store_from_being_cleaned(local):
    make(local, 20)
    (local.folder / "blocked").write_text("a file")
    local.settings["output"] = "blocked/out"
    assert "erasure is pending" in local.cli("erase", "crm:zed", status=1).stderr
    assert not local.traces(*VALUES)
    with pytest.raises(graphres.GraphresError, match="not found"):
        graphres.Project(local.config_file).lookup("crm:zed")


if __name__ == "__main__":
    on_a_small_disk(Path(sys.argv[1]))
