"""A sighting past its retention is in no file of the store once the kept runs have turned over."""

import secrets
from datetime import date, datetime, timedelta

import pytest

import graphres
from graphres.ledger import Journal, Ledger
from graphres.model.manifest import KEPT_RUNS

EXPIRING = ["old-cookie", "gone@old.example", "10.9.9.9", "not-an-email", "written-cookie"]


@pytest.mark.parametrize(("days_between_runs", "partitions"), [(0, 1), (1, 2)])
def test_an_expired_sighting_leaves_every_file(local, days_between_runs, partitions):
    staying = [
        {"cookie": f"c{n}", "email": f"{n}@x.org" if n % 2 else f"bad{n}", "ts": "2026-05-30"} for n in range(99)
    ]
    old = [{"email": email, "cookie": "old-cookie", "ip": "10.9.9.9", "ts": "2026-05-01"} for email in EXPIRING[1::2]]
    local.events([*old, *staying], retention="60d")
    local.records("a b")
    local.run(partitions=partitions)
    graphres.Project(local.config_file).sight("web", {"cookie": "written-cookie", "ts": "2026-05-01"})
    local.run(partitions=partitions)
    local.json("query", "RETURN 1")
    assert {value for _, value in local.traces(*EXPIRING)} == set(EXPIRING)
    before = Ledger.open(local.store).manifest.tables

    for run in range(1 + KEPT_RUNS):
        day = date(2026, 7, 1) + timedelta(run * days_between_runs)
        assert not local.run(str(day), partitions=partitions)["full"]
        if run == 0:
            first = Ledger.open(local.store).manifest.tables
    assert local.traces(*EXPIRING) == [] and "cookie:c1" in local.pids()
    last = Ledger.open(local.store).manifest.tables
    assert last["records/crm"] == before["records/crm"] and last["members"] == first["members"]


def test_the_journal_keeps_no_stale_copy_of_an_expired_sighting(local):
    local.events([{"cookie": "c", "ts": "2026-06-01"}], retention="60d")
    local.run()
    with Journal(local.store) as journal:
        with journal.transaction():
            for n in range(6000):
                cookie = secrets.token_hex(4) + ("expired" if n < 3000 else "recent")
                journal.add("sighting", {"time": "2026-05-01 00:00:00"}, {("cookie", cookie): None})
        journal.discard_writes(3000)
        file = local.store / "journal.sqlite"
        size = file.stat().st_size
        journal.scrub_sightings_before(datetime(2026, 4, 30))
        assert file.stat().st_size == size
        journal.scrub_sightings_before(datetime(2026, 5, 2))
    assert b"expired" not in file.read_bytes() and b"recent" in file.read_bytes()
