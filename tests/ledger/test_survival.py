"""A run that is killed at any moment, or meets a full disk, leaves the old run or the new one."""

import errno
import os
import random
import resource
import shutil
import subprocess
import sys
import time

import pytest
from project import Project

from graphres.core import files
from graphres.demo.messy import COLUMNS, messy_records, next_day

KILLS = int(os.environ.get("GRAPHRES_KILLS", 10))
TABLES = ("members", "entities")


@pytest.fixture
def day_two(tmp_path):
    """A project with day 2's files and day 1's store, what each day publishes, and a way back to that start."""
    project, rows = Project(tmp_path / "project"), messy_records(400)
    project.records("", identifiers=["email"], fields=None)
    days = {}
    for day in (1, 2):
        (rows if day == 1 else next_day(rows, 0.1, 1)).select(COLUMNS).write_csv(project.folder / "crm.csv")
        project.events([{"cookie": f"c{n}", "ip": f"10.0.{day}.{n // 2}"} for n in range(20)], file=f"{day}.csv")
        if day == 2:
            shutil.copytree(project.folder, tmp_path / "start")
        project.run()
        days[day] = project.published()

    def reset():
        shutil.rmtree(project.folder)
        shutil.copytree(tmp_path / "start", project.folder)

    return project, days, reset


def command(project):
    return [sys.executable, "-m", "graphres", "run", "--as-of", "2026-06-01", "-c", project.config_file]


def check_recovery(project, days):
    """Returns the run that readers got."""
    seen = project.json("status")["run"]
    for table in TABLES:
        assert project.json("export", table) == days[seen][table]
    was_delivered = (project.store / "delivered").read_text() == "2"
    project.run()
    assert project.published() == days[2] | ({"changes": []} if was_delivered else {})
    assert not [*project.folder.rglob("*.draft"), *project.store.glob("scratch/*")]
    return seen


def test_killed_at_random_moments(day_two):
    project, days, reset = day_two
    reset()
    start = time.monotonic()
    subprocess.run(command(project), check=True, capture_output=True)
    length, rng, seen = time.monotonic() - start, random.Random(5), set()
    for _ in range(KILLS):
        reset()
        with subprocess.Popen(command(project), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(length * rng.random() ** 0.5)
            process.kill()
        seen.add(check_recovery(project, days))
    assert 1 in seen


@pytest.mark.parametrize("kilobytes", [1, 8, 16])
def test_when_no_file_can_grow_past_a_size(day_two, kilobytes):
    project, days, reset = day_two
    reset()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes << 10, kilobytes << 10))

    done = subprocess.run(command(project), preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1 and "File too large" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert check_recovery(project, days) == 1


def test_when_the_disk_fills_at_each_stage(day_two, monkeypatch):
    project, days, reset = day_two
    sync, stages, seen = files.sync, [], set()
    reset()
    with monkeypatch.context() as patch:
        patch.setattr(files, "sync", lambda path: stages.append(path) or sync(path))
        project.run()
    for failing in range(0, len(stages), 3):
        calls = iter(range(10**6))

        def filling(path, calls=calls, failing=failing):
            if next(calls) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            sync(path)

        reset()
        with monkeypatch.context() as patch:
            patch.setattr(files, "sync", filling)
            assert "No space left" in project.cli("run", "--as-of", "2026-06-01", status=1).stderr
        seen.add(check_recovery(project, days))
    assert seen == {1, 2}
