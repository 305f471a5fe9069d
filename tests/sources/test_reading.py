"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from project import sets

from graphres.core.errors import GraphresError
from graphres.model.manifest import KEPT_RUNS
from graphres.sources.delimited import LINE
from graphres.sources.table import read_table

CLEAN = 'id,name,email\n007,José Müller,j@example.org\n8,"Lee, Ann",\n'
ROWS = [("007", "José Müller", "j@example.org"), ("8", "Lee, Ann", None)]
OBJECTS = [dict(zip(["id", "name", "email"], row, strict=True)) for row in ROWS]
VARIANTS = {
    "clean.csv": CLEAN.encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old_mac.CSV": CLEAN.replace("\n", "\r").encode(),
    "semicolons.csv": "id;name;email\n007;José Müller;j@example.org\n8;Lee, Ann;\n".encode(),
    "tabs.tsv": "id\tname\temail\n007\tJosé Müller\tj@example.org\n8\tLee, Ann\t\n".encode(),
    "excel.csv": "sep=;\nid;name;email\n007;José Müller;j@example.org\n8;Lee, Ann\n".encode(),
    "title.csv": f"Customers, March\n\n{CLEAN}".encode(),
    "padded_title.csv": f"Customers,,\n,,\n{CLEAN},,\n".encode(),
    "blank_rows.csv": CLEAN.replace("\n", "\n\n").encode(),
    "spaces.csv": 'id, name, email\n007 , José Müller, j@example.org\n8, "Lee, Ann", \n'.encode(),
    "trailing.csv": CLEAN.replace("\n", ",\n").encode(),
    "ragged.csv": CLEAN.replace("org\n", "org,,\n").encode(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "old_mac.jsonl": "\r".join(map(json.dumps, OBJECTS)).encode(),
    "fenced.csv": f"```csv\n{CLEAN}```\n".encode(),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)).encode(),
}


@pytest.mark.parametrize("wanted", [["id"], []])
@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(tmp_path, name, wanted):
    (tmp_path / name).write_bytes(VARIANTS[name])
    table = read_table(tmp_path / name, wanted)
    assert table.columns == ["id", "name", "email"]
    assert table.frame.drop(LINE).rows() == ROWS


@pytest.mark.parametrize("value", ["☃\u200b", "x\xa0™®", "ẞ\u200b"])
def test_utf_8_is_read_as_such_however_odd_its_text(tmp_path, value):
    (tmp_path / "odd.csv").write_text(f"id,name\n1,{value}\n", encoding="utf-8")
    assert read_table(tmp_path / "odd.csv").frame["name"].to_list() == [value]


def test_typed_columns_read_as_text(tmp_path):
    frame = pl.DataFrame({"id": [7.0], "n": [2**62], "at": [datetime(2026, 1, 2, 3, tzinfo=UTC)], "tags": [["a"]]})
    frame.with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo")).write_parquet(tmp_path / "t[1].parquet")
    assert read_table(tmp_path / "t[1].parquet").frame.drop(LINE).rows() == [
        ("7", str(2**62), "2026-01-02T03:00:00", "a")
    ]
    (tmp_path / "t.jsonl").write_text('{"id": 1234567890123456789012345}\n{"id": "x", "late": true}\n')
    assert read_table(tmp_path / "t.jsonl").frame.drop(LINE).rows() == [
        ("1234567890123456789012345", None),
        ("x", "true"),
    ]


def test_an_inch_mark_is_text(tmp_path):
    (tmp_path / "t.csv").write_text('id,name\n1,5" disk\n2,plain\n3,8" disk\n')
    assert read_table(tmp_path / "t.csv").frame["name"].to_list() == ['5" disk', "plain", '8" disk']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b'id,name\n1,"a\nb"\n2,Lee, Ann\n', "line 4 has 3 cells"),
        ("t.csv", b'id,name\n1,a\n2,"b\n3,c\n', "line 3 has a quoted value"),
        ("t.csv", b"id,name,name\n1,a,b\n", 'two columns named "name"'),
        ("t.csv", bytes(range(256)), "is not text"),
        ("t.csv.gz", gzip.compress(b"id\n1\n" * 99, mtime=0)[:-9], "damaged or cut short"),
        ("t.parquet", b"PAR1 and no more", "damaged or cut short"),
        ("t.jsonl", b'{"id": 1}\n{"id": \n', "line 2 is not a JSON object"),
        ("t.jsonl", b"[" * 100_000, "line 1 is not a JSON object"),
        ("t.docx", b"", "not a kind of file"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GraphresError, match=message):
        read_table(tmp_path / name, ["id"])


@pytest.mark.parametrize("extension", ["tsv", "parquet", "jsonl"])
def test_every_kind_of_source_in_every_format(local, extension):
    local.records([{"id": n, "email": f"p{n // 2}@example.org"} for n in range(6)], identifiers=["email"])
    local.pairs([(1, 2, 0.9), (3, 4, 0.2)])
    events = local.events([{"email": "p2@example.org", "cookie": "c", "ts": "2026-05-01 10:00:00"}])
    local.run()
    for name, path in {"crm": local.folder / "crm.csv", "pairs": local.folder / "pairs.csv", "web": events}.items():
        frame, other = pl.read_csv(path, try_parse_dates=True).rename(str.upper), path.with_suffix(f".{extension}")
        writers = {"parquet": frame.write_parquet, "jsonl": frame.write_ndjson}
        writers.get(extension, lambda to, frame=frame: frame.write_csv(to, separator="\t"))(other)
        local.source(name, path=str(other))
    assert local.run()["in_scope"] == 0
    assert local.groups("crm") == sets("0 1 2 3", "4 5")


def test_m7_identical_rows_count_once_and_different_ones_are_an_error(local):
    local.records([{"id": "a", "name": "Two\nlines"}, {"id": "b", "name": "Bob"}, {"id": "b", "name": "Bob"}])
    assert local.run()["records"] == 2
    local.records([{"id": "a", "name": "Two\nlines"}, {"id": "b", "name": "Bob"}, {"id": "b", "name": "Rob"}])
    message = local.error()
    assert '"b"' in message and "crm.csv, line 4" in message and "crm.csv, line 5" in message


def test_one_bad_value_is_reported_and_its_row_resolves(local):
    local.records([{"id": "a", "phone": "123", "email": "a@example.org"}], identifiers=["phone", "email"])
    local.events(
        [{"email": "a@example.org", "cookie": c, "ts": ts} for c, ts in (("x", "2026-02-30"), ("y", "2026-02-27"))]
    )
    local.run()
    assert local.groups() == sets("a a@example.org x y")
    found = [(row["column"], row["value"], row["reason"]) for row in local.json("export", "rejected")]
    assert found == [("phone", "123", "not a valid phone"), ("ts", "2026-02-30", "not a time")]


def test_unclear_dates_ask_for_their_order(local):
    local.events([{"cookie": "c", "user_id": "u", "ts": "03/04/2026 10:00"}])
    assert 'line 2: in "03/04/2026"' in local.error() and "date_order" in local.error()
    local.source("web", date_order="dmy")
    local.run()
    assert local.json("query", "MATCH ()-[l:LINK]->() RETURN l.last_seen AS at")[0]["at"].startswith("2026-04-03")


def test_a_links_source_can_gain_and_rename_columns_without_doubling(local):
    def counts():
        local.run()
        return sorted(row["n"] for row in local.json("query", "MATCH ()-[l:LINK]->() RETURN l.count AS n"))

    local.write("events/1.csv", [{"anon": "c", "user": "u", "mail": "a@example.org"}] * 2)
    local.write("events/0.csv", [{"anon": "old", "user": "u"}])
    local.source("web", kind="links", path="events/*.csv", identifiers={"anon": "cookie", "user": "user_id"})
    assert counts() == [1, 2]
    local.source("web", identifiers={"anon": "cookie", "user": "user_id", "mail": "email"})
    assert counts() == [1, 2, 2, 2]
    for file in (local.folder / "events").iterdir():
        file.unlink()
    local.source("web", identifiers={"visitor": "cookie", "user": "user_id", "mail": "email"})
    assert counts() == [1, 2, 2, 2]
    local.write("events/2.csv", [{"visitor": "c", "mail": "a@example.org"}])
    assert 'no column "user"' in local.error()


def test_scores_with_decimal_commas_percentages_and_blanks(local):
    local.records("a b c d e f")
    local.pairs([("a", "b", "0,9"), ("c", "d", "51 %"), ("e", "f", "")])
    assert local.run()["rejected"] == [{"source": "pairs", "column": "p", "reason": "no score", "count": 1}]
    assert local.groups() == sets("a b", "c d", "e", "f")


@pytest.mark.parametrize(
    ("kept", "previous", "refused"), [(0, 2, True), (1, 11, False), (9, 20, True), (481, 500, False), (480, 500, True)]
)
def test_the_deletion_guard(local, kept, previous, refused):
    local.records([{"id": n} for n in range(previous)])
    local.run()
    local.records([{"id": n} for n in range(kept)])
    assert ("--allow-deletes" in local.cli("run", status=int(refused)).stderr) == refused


def test_a_missing_file_or_a_removed_source_counts_as_empty(local):
    local.records([{"id": n} for n in range(150)])
    local.pairs([(n, n + 1) for n in range(149)])
    local.events([{"cookie": "c"}])
    local.run()
    web = local.settings["sources"].pop("web")
    assert "no longer in" in local.error()
    local.settings["sources"]["web"] = web
    (local.folder / "pairs.csv").unlink()
    assert "149 of its 149 pairs: no file matches" in local.error()
    (local.folder / "crm.csv").unlink()
    assert "150 of its 150 records" in local.error()
    assert local.run(allow_deletes=True)["members"] == 1


def test_correcting_a_mapping_or_a_date_order_replaces_what_was_misread(local):
    local.write(
        "events/1.csv", [{"user": "u", "referrer": "other@example.org", "mail": "a@example.org", "ts": "03/04/2026"}]
    )
    local.source(
        "web",
        kind="links",
        path="events/*",
        time="ts",
        date_order="mdy",
        identifiers={"user": "user_id", "referrer": "email"},
    )
    local.run()
    for correction in ({"identifiers": {"user": "user_id", "mail": "email"}}, {"date_order": "dmy"}):
        local.source("web", **correction)
        local.run()
    assert local.groups() == sets("u a@example.org")
    assert local.json("query", "MATCH ()-[l:LINK]->() RETURN l.count AS n, l.first_seen AS at") == [
        {"n": 1, "at": "2026-04-03 00:00:00"}
    ]


def test_an_as_of_date_in_the_future_deletes_no_sighting(local):
    local.events([{"cookie": "c", "ts": datetime.now(UTC).isoformat()}], retention="30d")
    local.cli("run")
    (local.folder / "events" / "day1.csv").unlink()
    assert local.run(as_of="2962-01-01")["members"] == 0
    assert local.json("run")["members"] == 1


def test_a_full_run_clears_expired_values_from_every_file(local):
    recent = [{"email": f"p{n}@example.org", "ts": "2026-06-01"} for n in range(40)]
    local.events([*recent, {"email": "gone@example.org", "ts": "2026-05-25"}], retention="10d")
    local.run()
    assert len(local.json("query", "MATCH (m:Member) RETURN m.id")) == 41
    local.run(as_of="2026-06-08")
    local.run(as_of="2026-06-08", full=True)
    for _ in range(KEPT_RUNS + 1):
        local.run(as_of="2026-06-08")
    assert not any("gone@" in pl.read_parquet(file).write_json() for file in local.store.glob("tables/[!mt]*"))
    assert not any("gone@example.org" in pl.read_parquet(file)["id"] for file in local.store.glob("tables/members*"))
    assert not list(local.store.rglob("*.lbug"))
