"""Files that grow, are half copied, or are replaced while a run reads them."""

import gzip
import json
import os
from functools import partial

import polars as pl
import pytest
import xlsxwriter
from project import sets

from graphres.core.errors import TransientError
from graphres.pipeline import reading
from graphres.sources import deliveries, records
from graphres.sources.deliveries import Delivery

WHOLE = "cookie,user_id\nc1,12\nc2,1234\nc3,56\n"
HALF = WHOLE[: WHOLE.index("34")]
PEOPLE = sets("c1 12", "c2 1234", "c3 56")


@pytest.fixture
def deliver(local):
    """Return a function that makes these the only events files, runs, and returns the groups."""
    local.source("web", kind="links", path="events/*", identifiers={"cookie": "cookie", "user_id": "user_id"})
    (folder := local.folder / "events").mkdir()

    def run(as_of="2026-06-01", partitions=None, **files):
        for file in folder.iterdir():
            file.unlink()
        for name, text in files.items():
            (folder / f"{name}.csv").write_text(text)
        run.report = local.run(as_of, partitions=partitions)
        return local.groups()

    return run


def sightings(local):
    return sorted(row["n"] for row in local.json("query", "MATCH ()-[l:LINK]->() RETURN l.count AS n"))


@pytest.mark.parametrize(
    "days",
    [
        [{"a": HALF}, {"a": WHOLE}],
        [{"a": HALF}, {"a": HALF + "3"}, {"a": WHOLE}],
        [{"a": HALF}, {}, {"renamed": WHOLE}],
        [{"a": HALF}, {"a": HALF, "b": WHOLE}],
        [{"a": HALF, "b": WHOLE}],
        [{"a": WHOLE}, {"a": WHOLE, "copy": HALF[:-3]}],
        [{"a": HALF}, {"a": WHOLE}, {"a": HALF}],
        [{"a": WHOLE}, {"a": HALF}, {"a": WHOLE}],
        [{"a": WHOLE}, {"a": "cookie,user_id\nc1,12\n"}],
        [{"a": "cookie,user_id\nc1,12"}, {"a": WHOLE}],
    ],
)
def test_b6_a_half_copied_file_gives_the_whole_files_result(local, deliver, days):
    for files in days:
        groups = deliver(**files)
    assert groups == PEOPLE and sightings(local) == [1, 1, 1]


def test_b6_in_partitions(deliver):
    deliver(a=HALF, partitions=3)
    assert deliver(a=WHOLE, partitions=2) == PEOPLE


def test_b6_a_half_copy_over_the_whole_loses_nothing(local, deliver):
    deliver(a=WHOLE)
    deliver(a=HALF)
    assert sightings(local) == [1, 1, 1, 1]


OTHER = "user_id,cookie\n12,c2\n"  # which truly has the row that HALF seems to end in


@pytest.mark.parametrize("days", [[{"a": HALF}, {"x": OTHER}], [{"x": OTHER}, {"a": HALF}], [{"a": HALF, "x": OTHER}]])
def test_b6_a_row_that_another_file_held_too_is_kept(local, deliver, days):
    for files in [*days, {"a": WHOLE}]:
        deliver(**files)
    assert sightings(local) == [1, 1, 1, 1]


def test_b6_the_old_rows_of_a_growing_file_keep_their_dates(local, deliver):
    local.settings["identifiers"]["cookie"] = {"ttl": "10d"}
    deliver(a="cookie,user_id\nc1,12\nc2,1234")
    assert deliver("2026-06-20", a=WHOLE) == sets("12", "1234", "c3 56")


def consent_of(local, user):
    return local.output("members").filter(id=user)["consent"].item()


@pytest.mark.parametrize(("first", "second"), [("no", "yes"), ("yes", "no")])
def test_b6_the_old_answers_of_a_growing_file_are_not_given_again(local, deliver, first, second):
    local.source("web", consent="ok")
    text, found = "cookie,user_id,ok\n", []
    for day, row in enumerate([f"c1,12,{first}", f"c1,12,{second}", "c2,34,yes", "c1,12,no"], 1):
        deliver(f"2026-06-0{day}", a=(text := f"{text}{row}\n"))
        found.append(consent_of(local, "12"))
    assert found == [first, second, second, "no"]


def test_b6_a_yes_that_was_cut_into_someone_elses_is_taken_back(local, deliver):
    local.source("web", consent="ok")
    deliver(a="ok,cookie,user_id\nno,c1,12\n")
    deliver("2026-06-02", b="ok,cookie,user_id\nyes,c2,12")
    deliver("2026-06-03", b="ok,cookie,user_id\nyes,c2,1234\n")
    assert (consent_of(local, "12"), consent_of(local, "1234")) == ("no", "yes")


def test_b6_expired_rows_do_not_return_when_their_file_grows(local, deliver):
    local.source("web", retention="10d")
    deliver(a="cookie,user_id\nc1,12\n")
    assert deliver("2026-06-20", a=WHOLE) == sets("c2 1234", "c3 56")


def test_b6_a_new_line_that_repeats_an_old_one_is_counted(local, deliver):
    deliver(a=WHOLE)
    deliver(a=WHOLE + "c1,12\n")
    assert sightings(local) == [1, 1, 2]


def test_b6_a_new_date_order_reaches_what_a_file_brought_when_shorter(local, deliver):
    local.source("web", time="ts", date_order="mdy")
    deliver(a=(text := "cookie,user_id,ts\nc1,12,03/04/2026\n"))
    deliver(a=(text := text + "c2,34,03/05/2026\n"))
    local.source("web", date_order="dmy")
    deliver(a=text)
    assert sightings(local) == [1, 1]


def test_b6_retracted_rows_do_not_return_when_their_file_grows(local, deliver):
    deliver(a=HALF)
    local.cli("retract", local.folder / "events" / "a.csv")
    assert deliver(a=WHOLE) == sets("c3 56") and "retracted" in deliver.report["notices"][0]
    assert deliver(a=WHOLE + "c4,78\n") == sets("c3 56", "c4 78")


@pytest.mark.parametrize("is_gone", [False, True])
def test_b6_retracting_a_file_withdraws_what_it_brought_when_shorter(local, deliver, is_gone):
    for text in (HALF, WHOLE, WHOLE + "c4,78"):
        deliver(a=text, b="cookie,user_id\nc9,99\n")
    if is_gone:
        deliver()
    assert local.json("retract", local.folder / "events" / "a.csv")["sightings"] == 4
    assert deliver(a=WHOLE) == sets("c9 99")


def test_retracting_a_cumulative_export_leaves_the_earlier_ones(local, deliver):
    deliver(monday=WHOLE)
    deliver(tuesday=WHOLE + "c4,78\n")
    local.cli("retract", "tuesday.csv")
    assert deliver() == PEOPLE


def write(path, ids):
    frame = pl.DataFrame({"id": ids, "at": "25/04/2026"})
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            frame.write_excel(book)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode()))
    else:
        {".csv": frame.write_csv, ".jsonl": frame.write_ndjson, ".parquet": frame.write_parquet}[path.suffix](path)


def before_calls(monkeypatch, owner, name, actions):
    """Do each action just before the call of a function that has its number."""
    function, calls = getattr(owner, name), iter(range(10**6))

    def call(*arguments, **options):
        actions.get(next(calls), lambda: None)()
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, call)


OLD, NEW = [f"a{n}" for n in range(6)], [f"b{n}" for n in range(6)]


@pytest.mark.parametrize("settled_ns", [0, 10**12])
@pytest.mark.parametrize("name", ["crm.csv", "crm.csv.gz", "crm.jsonl", "crm.xlsx", "crm.parquet"])
def test_b7_a_file_that_is_replaced_once_found_is_read_under_its_own_fingerprint(local, monkeypatch, name, settled_ns):
    monkeypatch.setattr(deliveries, "SETTLED_NS", settled_ns)
    write(file := local.folder / name, OLD)
    old = file.read_bytes()
    local.source("crm", kind="records", path=name, id="id", fields={})
    before_calls(monkeypatch, Delivery, "read", {0: lambda: write(file, NEW)})
    local.run()
    assert local.groups() == sets(*NEW)
    file.write_bytes(old)
    local.run(allow_deletes=True)
    assert local.groups() == sets(*OLD)


@pytest.mark.parametrize(("owner", "name"), [(Delivery, "read"), (records.Snapshot, "_times")])
def test_b7_the_spans_of_a_parquet_file_are_of_one_version(local, monkeypatch, owner, name):
    monkeypatch.setattr(reading, "SPAN_ROWS", 2)
    write(local.folder / "crm.parquet", OLD)
    write(local.folder / "next.parquet", NEW)
    local.source("crm", kind="records", path="crm.parquet", id="id", time="at", fields={})
    swap = partial(os.replace, local.folder / "next.parquet", local.folder / "crm.parquet")
    before_calls(monkeypatch, owner, name, {2: swap})
    local.run()
    assert local.groups() == sets(*NEW)


def test_b7_a_file_that_goes_once_found_is_not_read(local, deliver, monkeypatch):
    before_calls(monkeypatch, Delivery, "read", {0: (local.folder / "events" / "a.csv").unlink})
    assert deliver(a="cookie,user_id\nc9,99\n", b=WHOLE) == PEOPLE


def test_b7_what_is_appended_during_a_run_waits_for_the_next(local, deliver, monkeypatch):
    file = local.folder / "events" / "a.csv"
    before_calls(monkeypatch, Delivery, "read", {0: lambda: file.write_text(WHOLE + "c4,78\n")})
    assert deliver(a=WHOLE) == PEOPLE
    local.run()
    assert local.groups() == PEOPLE | sets("c4 78")


def test_b7_a_file_that_keeps_changing_is_named(local, monkeypatch):
    local.records("a")
    before_calls(monkeypatch, Delivery, "read", {n: lambda n=n: local.records(str(n)) for n in range(3)})
    with pytest.raises(TransientError, match=r"crm\.csv changed while it was being read"):
        local.run()


def test_b9_a_key_that_has_moved_gets_a_notice(local):
    local.source("web", kind="links", path="*.jsonl", identifiers={"cookie": "cookie", "traits.email": "email"})

    def notices(name, parent, day):
        rows = [{"cookie": f"{day}{n}", parent: {"email": None if n % 3 else f"{n}@example.org"}} for n in range(9)]
        with (local.folder / name).open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return local.run()["notices"]

    assert notices("1.jsonl", "traits", "a") == []
    for name, day in (("1.jsonl", "b"), ("2.jsonl", "c")):
        (notice,) = notices(name, "context", day)
        assert 'Column "traits.email" of source "web" is blank' in notice
    assert notices("3.jsonl", "traits", "d") == []
