"""A file that is cut, garbled or padded with a footer is read rightly or refused."""

import gzip
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner
from made_up import resolve_files
from project import sets

from graphres.commands import cli
from graphres.core.errors import GraphresError
from graphres.normalise.times import parse_times
from graphres.sources.delimited import LINE
from graphres.sources.table import read_table

TABLE = "id,name,spend\n1,Ann Lee,10.50\n2,Bob Ray,20\n"
ROWS = [("1", "Ann Lee", "10.50"), ("2", "Bob Ray", "20")]


@pytest.fixture
def rows_of(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options).frame.drop(LINE).rows()

    return read


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", TABLE + "3,Cy", "stops in line 4, after 2 of 3 cells"),
        ("t.csv", TABLE + "3", "stops in line 4, after 1 of 3 cells"),
        ("t.tsv", TABLE.replace(",", "\t").replace("\n", "\r\n") + "3\tCy", "stops in line 4"),
        ("t.csv", TABLE + '3,"Fox,\nCy"', "stops in line 4, after 2 of 3 cells"),
        ("t.csv", TABLE + '3,Cy,"1,0', "line 4 has a quoted value.*cut short"),
        ("t.csv", TABLE + '3,Cy,"', "line 4 has a quoted value.*cut short"),
        ("t.csv", (TABLE + "3,Cy,€").encode()[:-1], "line 4 .*cut short"),
        ("t.csv", (TABLE + "3,Cy").encode("utf-16"), "stops in line 4"),
        ("t.csv", "name,town\nAnn Lee,York\nMary Jo Sm", "stops in line 3"),
        ("t.csv.gz", gzip.compress((TABLE + "3,Cy").encode(), mtime=0), "stops in line 4"),
        ("t.jsonl", '{"id": 1}\n{"id": 2, "na', "stops in line 2"),
    ],
)
def test_b5_a_file_that_stops_in_its_last_row_is_refused(rows_of, name, content, message):
    with pytest.raises(GraphresError, match=message):
        rows_of(content, name)


@pytest.mark.parametrize("end", ["3,Cy,", "3,Cy\n", '3,"Cy",""', "3,Cy\n  "])
def test_b5_a_whole_last_row_needs_no_line_break(rows_of, end):
    assert rows_of(TABLE + end) == [*ROWS, ("3", "Cy", None)]
    assert rows_of(TABLE.replace("spend", "spend,") + end) == [*ROWS, ("3", "Cy", None)]


def test_b5_a_cut_snapshot_changes_nothing(local):
    local.records([{"id": n, "name": "Ann", "ok": "no"} for n in range(5)], consent="ok")
    local.run()
    file = local.folder / "crm.csv"
    file.write_bytes(file.read_bytes()[:-6])
    assert "crm.csv is cut short: it stops in line 6" in local.error()


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,30.50\n",
        ',Grand total:,"$30.50"\n',
        "TOTAL,2,\n",
        "Total",
        "\n(2 rows affected)",
        "(2 rows)\n",
        "\n(2 rows affected)\n\nCompletion time: 2026-01-02T10:00:00\n",
        "© 2026 Acme, Inc., Leeds, UK. All rights reserved.\n",
        '\nBig spenders\n"Copyright (c) 2000-2026 Acme, inc."\nConfidential Information - Do Not Share\nAcme Ltd\n',
        "Total,,30.50\n,,\nPrepared for the board,,\n",
    ],
)
def test_b14_a_footer_is_not_read(rows_of, tmp_path, footer):
    assert rows_of(TABLE + footer) == ROWS
    assert "ends in a footer" in read_table(tmp_path / "t.csv").notices[0]


@pytest.mark.parametrize(
    "content",
    [
        TABLE + "3,Total,30.50\n",
        TABLE + "X9\n",
        TABLE + "total,Tom Tal,5\n",
        TABLE + "3,© 2026 Acme,\n",
        "caption,by\nA cat,Ann\nA dog,Bob\nA hen. All rights reserved,Cy\n",
        "firm\nBP\nShell\nTotal\n",
        "firm,staff\nBP,10\nShell,20\nTotal,70\n",
        "firm,town\nBP,London\nShell,London\nTotal,\n",
        "firm,town\nBP,London\nShell,London\nCopyright Clearance Center,\n",
        "address,town\n1 High St,York\n2 Low Rd,York\nThe Old Mill,\n",
    ],
)
def test_b14_a_real_last_row_is_kept(rows_of, content):
    assert len(rows_of(content)) == 3


def test_b14_totals_that_add_up_underlines_and_repeated_headers(rows_of):
    assert rows_of("firm,staff\nBP,10\nShell,20\nTotal,30\n") == [("BP", "10"), ("Shell", "20")]
    assert rows_of(TABLE.replace("spend\n", "spend\n--,----,-----\n")) == ROWS
    assert rows_of(TABLE + TABLE) == ROWS * 2


def test_b14_a_workbook_with_a_lock_file_totals_and_a_hidden_sheet(local):
    with xlsxwriter.Workbook(local.folder / "crm.xlsx") as book:
        shown, hidden = book.add_worksheet("now"), book.add_worksheet("old")
        for at, row in enumerate([("id", "spend"), ("a1", 1), ("a2", 2), ("Total", 3)]):
            shown.write_row(at, 0, row)
        for at, row in enumerate([("id", "spend"), *((f"old{n}", n) for n in range(9))]):
            hidden.write_row(at, 0, row)
        hidden.hide()
    (lock := local.folder / "~$crm.xlsx").write_bytes(b"\x03Ann" + b" " * 161)
    local.source("crm", kind="records", path="*.xlsx", id="id", fields={})
    local.run()
    assert local.groups() == sets("a1", "a2")
    resolve_files(local.folder / "crm.xlsx", lock, "-o", local.folder / "one.csv")
    assert pl.read_csv(local.folder / "one.csv")["id"].to_list() == ["a1", "a2"]


def test_two_visible_sheets_with_the_same_columns_are_refused_until_one_is_named(local):
    with xlsxwriter.Workbook(local.folder / "crm.xlsx") as book:
        for name, ids in (("North", ["n1", "n2"]), ("South", ["s1"])):
            book.add_worksheet(name).write_column(0, 0, ["id", *ids])
    local.source("crm", kind="records", path="crm.xlsx", id="id", fields={})
    assert 'sheets "North" and "South"' in local.error()
    local.source("crm", rows="Sout")
    assert 'no sheet "Sout"' in local.error()
    local.source("crm", rows="south")
    local.run()
    assert local.groups() == sets("s1")


def test_b14_a_footer_of_scored_pairs_gets_its_notice(local):
    local.records("a b")
    (local.folder / "pairs.csv").write_text("left,right\na,b\n(1 row affected)\n")
    local.source("pairs", kind="matches", path="pairs.csv", records="crm", left="left", right="right")
    assert "footer" in local.run()["notices"][0] and local.groups() == sets("a b")


def test_b14_temporary_files_are_read_only_if_the_pattern_asks_for_them(local):
    local.events([{"cookie": "real"}])
    for name in ("day2.csv.part", "day1.csv~", "day3.csv.TMP", "_SUCCESS", "Thumbs.db", ".~lock.day1.csv#"):
        local.events([{"cookie": name}], file=name)
    local.run()
    assert local.groups() == sets("real")
    local.source("web", path="events/*.part", reader="csv")
    local.run()
    assert local.groups() == sets("real", "day2.csv.part")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("windows-1251", "Иван Петров"),
        ("gbk", "张秀英"),
        ("shift_jis", "山田太郎"),
        ("windows-1250", "Tomáš Černý"),
        ("windows-1250", "Michał Wałęsa"),
        ("windows-1254", "Ayşe Yıldız"),
        ("windows-1252", "Þórður"),
        ("macroman", "José"),
        ("macroman", "Jürgen Müller"),
        ("windows-1250", "Jiří Čech"),
        ("utf-16-le", "Ann"),
    ],
)
def test_b15_another_encoding_is_refused_until_it_is_named(local, encoding, name):
    (local.folder / "crm.csv").write_bytes(f"id,name\n1,{name}\n".encode(encoding))
    local.source("crm", kind="records", path="crm.csv", id="id", fields={})
    assert 'encoding = "' in local.error()
    local.source("crm", encoding=encoding)
    local.run()
    assert local.output("entities")["name"].to_list() == [name]


@pytest.mark.parametrize(
    "name", ["José O’Brien", "João Conceição", "Päivi Määttä", "Größe", "cœur « é »", "Café €5 – 3 m³", "“Søren” Å"]
)
def test_western_text_from_excel_needs_no_setting(rows_of, name):
    assert rows_of(f"id,name\n1,{name}\n".encode("cp1252")) == [("1", name)]


def test_b15_every_command_that_is_given_a_file_takes_an_encoding(local):
    local.records("Жук1 Жук2 Жук3")
    local.run()
    for command, text in (
        (["evaluate"], "source,id,cluster\ncrm,Жук1,a\ncrm,Жук2,b\n"),
        (["label", "--import"], "left,right,label\ncrm:Жук1,crm:Жук2,yes\n"),
        (["curate", "import"], "action,ref,other\nmerge,crm:Жук1,crm:Жук2\n"),
        (["erase", "--from"], "ref\ncrm:Жук3\n"),
    ):
        (file := local.folder / "list.csv").write_bytes(text.encode("cp1251"))
        assert "--encoding" in local.error(*command, file)
        local.cli(*command, file, "--encoding", "windows-1251")
    local.run()
    assert local.groups() == sets("Жук1 Жук2")


def test_b15_one_row_in_another_encoding_is_named(rows_of):
    with pytest.raises(GraphresError, match="line 3 is not text in UTF-8"):
        rows_of("id,name\n1,Zoë\n".encode() + "2,José\n".encode("cp1252"))


@pytest.mark.parametrize("saved_in", ["cp1251", "utf-8", "utf-8-sig", "utf-16"])
def test_b15_a_named_encoding_does_not_garble_unicode(rows_of, saved_in):
    for name, text in {"t.csv": "a\nЯн\n", "t.jsonl": '{"a": "Ян"}', "t.xml": "<rs><r><a>Ян</a></r></rs>"}.items():
        assert rows_of(text.encode(saved_in), name, encoding="cp1251") == [("Ян",)]


@pytest.mark.parametrize("options", [[], ["--id", "id"]])
def test_b15_resolve_and_init_take_an_encoding(tmp_path, options):
    file, out, config = tmp_path / "t.csv", tmp_path / "out.csv", tmp_path / "graphres.toml"
    file.write_bytes("id,name\na1,Иван Петров\n".encode("cp1251"))
    assert "--encoding" in resolve_files(file, "-o", out, *options, status=1).stderr
    for name in ("klingon", "base64", "iso-2022-jp"):
        assert "name an encoding" in resolve_files(file, "-o", out, "--encoding", name, status=2).stderr
    resolve_files(file, "-o", out, "--encoding", "windows-1251", *options)
    assert pl.read_csv(out)["name"].to_list() == ["Иван Петров"]
    for arguments in (["init", str(file), "--encoding", "windows-1251", *options], ["run"]):
        assert CliRunner().invoke(cli, [*arguments, "-c", str(config)]).exit_code == 0


@pytest.mark.parametrize(
    "text",
    [
        "46386.5",
        "46386,5",
        "202612301200",
        "2026123012",
        "20261230120000000",
        "20261230_1200",
        "2026-12-30 13:00 CET",
        "2026-12-30T04:00:00 PST",
        "12/30/2026 4:00 AM PST",
        "30.12.2026 21:30:00 ACST",
        "202612301300 CET",
        "2026-12-30 13:00:00 +0100 CET",
        "2026-12-30 13:00 GMT+1",
        "2026-12-30 06:00:00 America/Chicago",
        "2026-12-30T13:00:00+01:00[Europe/Paris]",
        "Wed Dec 30 13:00:00 CET 2026",
        "Wed Dec 30 2026 13:00:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_b13_times(text):
    assert parse_times(pl.Series([text]), None).to_list() == [datetime(2026, 12, 30, 12)]


def test_b13_no_number_is_a_time_in_1970():
    assert parse_times(pl.Series(["1", "2026", "261230", "30122026", "123456789012", "0.5"]), None).count() == 0


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2026-05-01 10:00 CST"], 'line 12: the time zone "CST"'),
        (["2026-05-01 10:00 Mars/Olympus"], 'line 12: the time zone "MARS/OLYMPUS"'),
        (["2026-W18-1", "2026-W18-2", "2026-W18-3"], 'line 12: 3 values in column "ts"'),
    ],
)
def test_b13_a_class_of_times_that_cannot_be_read_is_refused(local, times, message):
    local.events([{"cookie": "c", "ts": time} for time in ["2026-05-01"] * 10 + times])
    assert message in local.error()


@pytest.mark.parametrize(
    ("columns", "chosen", "is_said"),
    [
        ({"": [0, 1, 2], "customer": ["K7", "K3", "K9"]}, "customer", False),
        ({"Unnamed: 0": [5, 0, 2], "id": [1, 2, 3]}, "id", True),
        ({"id": [1, 2, 3], "account_no": [70, 31, 55]}, "account_no", False),
        ({"row_id": [1, 2, 3], "born": ["1990-01-02", "1980-03-04", "1970-05-06"]}, "row_id", True),
        (
            {"id": [1, 2, 3], "zip_code": [10001, 94105, 60601], "mobile_no": [2025550143, 2025550144, 2025550199]},
            "id",
            True,
        ),
        ({"id": [1, 2, 4]}, "id", False),
    ],
)
def test_b3_init_avoids_a_column_that_numbers_the_rows_or_says_so(tmp_path, columns, chosen, is_said):
    pl.DataFrame(columns | {"name": ["Ann Lee", "Bob Ray", "Cy Fox"]}).write_csv(tmp_path / "crm.csv")
    result = CliRunner().invoke(cli, ["init", str(tmp_path / "crm.csv"), "-c", str(tmp_path / "graphres.toml")])
    drafted = (tmp_path / "graphres.toml").read_text()
    assert f'\nid = "{chosen}"' in drafted
    assert ("numbers the rows" in drafted, "number the rows" in " ".join(result.output.split())) == (is_said, is_said)


@pytest.mark.parametrize(
    ("columns", "consents"),
    [
        ({"HasOptedOutOfEmail": ["TRUE", "FALSE", ""]}, ["no", "yes", None]),
        ({"do_not_call": ["0", "0", "0"], "email_opt_out": ["Y", "N", "n/a"]}, ["no", "yes", None]),
        ({"consent_date": ["2026-01-02"] * 3, "Marketing Consent": ["STOP", "yes", ""]}, ["no", "yes", None]),
        ({"DoNotEmail": ["WAHR", "FALSCH", ""]}, ["no", "yes", None]),
        ({"unsubscribed": ["no", "no", "opted out"], "account_no": ["1", "0", "1"]}, [None] * 3),
    ],
)
def test_c6_init_drafts_a_consent_column_the_right_way_round(tmp_path, columns, consents):
    people = {"id": ["K1", "K2", "K3"], "name": ["Ann Lee", "Bob Ray", "Cy Fox"]}
    pl.DataFrame(people | columns).write_csv(tmp_path / "crm.csv")
    for arguments in (["init", str(tmp_path / "crm.csv")], ["run"], ["export", "members"]):
        result = CliRunner().invoke(cli, [*arguments, "-c", str(tmp_path / "graphres.toml")])
        assert result.exit_code == 0, result.output
    assert '= "email"' not in (tmp_path / "graphres.toml").read_text()
    assert [row.get("consent") for row in pl.read_csv(result.stdout.encode()).sort("id").to_dicts()] == consents
