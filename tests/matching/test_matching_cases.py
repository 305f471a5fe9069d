"""Fuzzy matching with no configuration: the cases that resolvers get wrong."""

import csv
import gzip
import io
import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from made_up import duplicates, groups_in, resolve_files, strangers
from project import sets

from graphres.demo.messy import messy_records
from graphres.demo.population import population

ANN = {"first_name": "Ann", "last_name": "Okafor", "dob": "1990-04-03", "address": "12 Elm Street", "city": "Leeds"}


@pytest.fixture
def resolved(local):
    """The groups that `resolve` finds among some rows."""

    def resolve(rows):
        resolve_files(local.write("people.csv", rows), "--id", "id", "-o", local.folder / "out.csv")
        return groups_in(local.folder / "out.csv")

    return resolve


def test_m1_blanks_and_unknowns_are_no_agreement(resolved):
    blank = [
        {"id": f"{n}{twin}", **dict.fromkeys(ANN, value), "city": "Leeds"}
        for n, value in enumerate(["", "unknown"])
        for twin in "ab"
    ]
    assert duplicates(resolved(blank + strangers(6))) == set()


def test_m2_a_huge_block_is_split_and_reported(local):
    rows = messy_records(3000).drop("person").with_columns(pl.col("id").cast(str))
    local.records(rows.to_dicts(), fields=None)
    local.run()
    model = json.loads((local.store / local.json("status")["model"]).read_text())["types"]["person"]
    assert any("family_name" in key or "email" in key for rule in model["rules"] for key in rule)
    crowd = (
        messy_records(50_000, seed=2)
        .drop("person")
        .with_columns(
            id=pl.format("x{}", "id"), last_name=pl.lit("Smith"), city=pl.lit("Leeds"), email=pl.lit("shop@example.org")
        )
    )
    pl.concat([rows, crowd]).write_csv(local.folder / "crm.csv")
    result = local.cli("run")
    report = local.json("status")
    assert "Large blocks" in result.stdout and "drifted" in result.stderr
    assert max(row["largest"] for row in report["skipped_blocks"]) > 200
    assert report["compared"] < 3_000_000
    assert report["entities"] > 30_000  # of about 37,900 people: the email that they all gave joins nobody


def test_m2_one_surname_and_town_from_the_start(local):
    rows = messy_records(50_000).with_columns(last_name=pl.lit("Smith"), city=pl.lit("Leeds"))
    rows.select("id", "first_name", "last_name", "birth_date", "city").write_csv(local.folder / "smiths.csv")
    report = json.loads(
        resolve_files(local.folder / "smiths.csv", "--id", "id", "-o", local.folder / "out.csv", "--json").stdout
    )
    assert max(row["largest"] for row in report["skipped_blocks"]) > 200
    assert report["compared"] < 3_000_000 and report["largest"][0]["size"] < 30


def test_identical_rows_are_one_entity_however_many(resolved):
    copies = [{"id": f"c{n}", **ANN} for n in range(250)]
    assert frozenset(row["id"] for row in copies) in resolved(copies + strangers(2000))


def test_m3_plain_duplicates_among_ten_rows(resolved):
    rows = strangers(7)
    copies = [row | {"id": f"copy{n}"} for n, row in enumerate(rows[:3])]
    assert duplicates(resolved(rows + copies)) == sets("s0 copy0", "s1 copy1", "s2 copy2")


@pytest.mark.parametrize("others", [0, 30, 1000])
def test_m4_twins_and_namesakes_in_one_home_are_two_people(resolved, others):
    son = ANN | {"first_name": "Victor", "address": "7 Mill Lane", "last_name": "Lindqvist"}
    family = [
        {"id": "ann", **ANN},
        {"id": "twin", **ANN, "first_name": "Beatrice"},
        {"id": "son", **son},
        {"id": "father", **son, "dob": "1961-11-23"},
    ]
    crowd = strangers(others) if others else []
    groups = resolved(family + crowd + [row | {"id": f"{row['id']}'"} for row in crowd[: others // 5]])
    assert groups >= sets("ann", "twin", "son", "father")
    assert len(duplicates(groups)) >= others // 5


@pytest.mark.parametrize("others", [0, 1000])
def test_m5_spellings_of_one_person(resolved, others):
    pairs = [
        ({"first_name": "José", "last_name": "Müller"}, {"first_name": "JOSE", "last_name": "MULLER"}),
        ({"first_name": "Bob"}, {"first_name": "Robert"}),
        ({"first_name": "Mei", "last_name": "Tanaka"}, {"first_name": "Tanaka", "last_name": "Mei"}),
        ({"dob": "1990-04-03"}, {"dob": "3 Apr 1990"}),
        ({"address": "5 North Oak Avenue, Apt 2"}, {"address": "5 N. Oak Ave"}),
    ]
    people = strangers(40, seed=9)[::8]
    rows = [
        person | side | {"id": f"{n}{'ab'[at]}"}
        for n, (person, pair) in enumerate(zip(people, pairs, strict=True))
        for at, side in enumerate(pair)
    ]
    assert resolved(rows + (strangers(others) if others else [])) >= sets(*(f"{n}a {n}b" for n in range(5)))


def test_m6_any_column_name_works_and_none_is_overwritten(local):
    extra = {"order": "1", "pid": "mine", "source": "web", "^a.*$": "x", "*": "y"}
    rows = [
        {"id": row["id"], "First Name": row["first_name"], "Last Name": row["last_name"], "dob": row["dob"], **extra}
        for row in strangers(5)
    ]
    resolve_files(local.write("people.csv", [*rows, rows[0] | {"id": "copy"}]), "-o", local.folder / "out.csv")
    out = list(csv.DictReader((local.folder / "out.csv").open()))
    assert list(out[0]) == ["graphres_source", *rows[0], "confidence", "graphres_pid"]
    assert [{key: row[key] for key in rows[0]} for row in out[:5]] == rows
    assert out[0]["graphres_source"] == "people" and out[0]["graphres_pid"] == out[5]["graphres_pid"]
    assert len({row["graphres_pid"] for row in out}) == 5


@pytest.mark.parametrize("count", [200, 2000])
def test_m8_different_people_stay_apart(resolved, count):
    assert len(resolved(strangers(count))) == count


def test_m9_a_shops_email_is_pruned_as_a_placeholder(project):
    rows = [
        {key: row[key] for key in ("id", "first_name", "last_name", "dob")} | {"email": "shop@example.org"}
        for row in strangers(90)[::3]
    ]
    project.records(rows, identifiers=["email"], fields=None)
    assert project.run()["entities"] == 30
    assert project.pruned() == {"email:shop@example.org": "placeholder: its records score against each other"}
    project.records([rows[0], rows[0] | {"id": "copy"}], identifiers=["email"], fields=None)
    assert project.run(allow_deletes=True)["entities"] == 1
    assert project.pruned() == {}


def test_records_with_nothing_but_an_identifier_in_common_are_joined_by_it(local):
    local.records(
        [{"id": "a", "card": "77", "name": "Ann Lee"}, {"id": "b", "card": "77"}, {"id": "c", "card": "78"}],
        identifiers=["card"],
        fields=None,
    )
    local.run()
    assert local.groups("crm") == sets("a b", "c")


def test_sources_with_different_columns_are_lined_up(local):
    people = strangers(40)[::4]
    billing = [
        {
            "ref": n,
            "Customer": f"{row['last_name'].upper()}, {row['first_name']}",
            "Born": f"{date.fromisoformat(row['dob']):%d %b %Y}",
            "Town": row["city"],
        }
        for n, row in enumerate(people[:6])
    ]
    local.records(people, fields=None)
    local.write("billing.csv", billing)
    local.source("billing", kind="records", path="billing.csv", id="ref")
    local.run()
    assert duplicates(local.groups()) == sets(*(f"{row['id']} {n}" for n, row in enumerate(people[:6])))
    assert local.output("entities").columns[5:] == [*ANN, "Customer"]


def test_a_column_that_repeats_others_does_not_count_twice(local):
    def score(rows):
        local.records([*rows, rows[0] | {"id": "copy"}], fields=None)
        local.run(retrain=True)
        return local.json("query", "MATCH ()-[m:MATCH]->() RETURN m.score AS score")

    rows = [{key: row[key] for key in ("id", "first_name", "last_name", "city")} for row in strangers(60)[::6]]
    repeats = [
        row | {"full_name": f"{row['first_name']} {row['last_name']}", "town": row["city"].upper()} for row in rows
    ]
    assert score(rows) == score(repeats) != []


def test_duplicate_free_products(local):
    names = [
        "Sony Bravia 40 inch LCD TV KDL-40V{}",
        "Canon PowerShot digital camera SD{}IS",
        "Bosch dishwasher stainless SHX{}UC",
    ]
    shop = [{"id": f"a{n}{size}", "title": name.format(size)} for n, name in enumerate(names) for size in (4100, 5200)]
    rival = [
        {"id": "b" + row["id"][1:], "product": row["title"].replace("-", "").upper() + " - new"} for row in shop[1:]
    ]
    resolve_files(
        local.write("a.csv", shop),
        local.write("b.csv", rival),
        "--id",
        "id",
        "--duplicate-free",
        "-o",
        local.folder / "out.csv",
    )
    assert duplicates(groups_in(local.folder / "out.csv")) == sets(
        *(f"{row['id']} b{row['id'][1:]}" for row in shop[1:])
    )


def workbook(rows):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported by hand")
        sheet = book.add_worksheet("People")
        sheet.write(0, 0, "Customers")
        sheet.write_row(2, 0, rows.columns)
        typed = rows.with_columns(
            pl.col("id", "postcode").cast(int), pl.col("birth_date").str.to_date(), pl.col("spend").cast(float)
        )
        for at, row in enumerate(typed.rows()):
            sheet.write_row(3 + at, 0, row)
    return data.getvalue()


def european(rows):
    days = pl.col("birth_date").str.to_date().dt.to_string("%d.%m.%Y")
    return rows.with_columns(days, pl.col("spend").str.replace(r"\.", ",")).write_csv(separator=";").encode("cp1252")


SAVED_AS = {
    "book.xlsx": workbook,
    "european.csv": european,
    "american.csv": lambda rows: (
        rows.with_columns(pl.col("birth_date").str.to_date().dt.to_string("%-m/%-d/%Y")).write_csv().encode("utf-8-sig")
    ),
    "unicode.txt": lambda rows: rows.rename(str.upper).write_csv(separator="\t").encode("utf-16"),
    "titled.csv.gz": lambda rows: gzip.compress(
        ("Customers\n\n" + rows.reverse().write_csv().replace("\n", "\n\n")).encode()
    ),
}


def test_each_way_of_saving_a_file_gives_the_same_entities(tmp_path):
    rows = messy_records(700).with_columns(spend=pl.col("person") * 1.25).drop("person").cast(str)
    rows.write_csv(tmp_path / "clean.csv")
    resolve_files(tmp_path / "clean.csv", "--id", "id", "-o", tmp_path / "out.csv")
    clean = groups_in(tmp_path / "out.csv")
    assert 450 < len(clean) < 550
    for name, save in SAVED_AS.items():
        (tmp_path / name).write_bytes(save(rows))
        resolve_files(tmp_path / name, "--id", "id", "-o", tmp_path / "out.csv")
        assert groups_in(tmp_path / "out.csv") == clean, name


def test_resolve_names_its_faults_and_overwrites_no_input(local):
    file, out = local.write("people.csv", strangers(3)), local.folder / "out.csv"
    assert "is one of the inputs" in resolve_files(file, "-o", file, status=1).stderr
    assert 'no column "key" (named in --id)' in resolve_files(file, "--id", "key", "-o", out, status=1).stderr
    assert "There is no file" in resolve_files(local.folder / "absent.csv", "-o", out, status=1).stderr
    resolve_files(local.write("none.csv", [], ["id", "name"]), "-o", out)
    assert out.read_text() == "source,id,name,confidence,pid\n"


def test_emails_made_of_names_do_not_count_twice(resolved):
    people = population(800, 3).unique(["given_name", "family_name"]).sort("person")
    rows = [
        {"id": row["person"], "name": f"{row['given_name']} {row['family_name']}", "email": row["work_email"]}
        for row in people.to_dicts()
    ]
    assert duplicates(resolved([*rows, rows[0] | {"id": "copy"}])) == sets(f"{rows[0]['id']} copy")


def test_m4_holds_where_twins_are_commoner_than_duplicates(resolved):
    rows = strangers(400)
    twins = [row | {"id": f"t{row['id']}", "first_name": "Wolfgang"} for row in rows[::8]]
    assert duplicates(resolved([*rows, *twins, rows[1] | {"id": "copy"}])) == sets("s1 copy")


def test_orders_are_grouped_by_their_customer_not_their_product(local):
    rows = [
        {"id": n, "product": f"item{n % 7}x", "amount": f"{n % 7}.50", "email": f"c{n % 200}q@example.org"}
        for n in range(600)
    ]
    local.records(rows, identifiers=["email"], fields=None)
    assert local.run()["entities"] == 200 and local.pruned() == {}


@pytest.mark.parametrize(
    ("same", "others"),
    [
        (["Acme Inc", "The ACME Company, Incorporated"], ["First National Bank", "Second National Bank", "Globex Ltd"]),
        (["Microsoft Corporation", "Microsfot Corp."], ["Initech LLC", "Initrode LLC"]),
        (["Apple iPhone 15 128GB", "APPLE iPhone15 128 GB"], ["Apple iPhone 15 256GB", "Apple iPhone 14 128GB"]),
    ],
)
def test_lookalikes_are_not_duplicates(resolved, same, others):
    assert duplicates(resolved([{"id": n, "name": name} for n, name in enumerate(same + others)])) == sets("0 1")


def test_a_supplied_score_outranks_the_models(local):
    local.records([{"id": "a", **ANN}, {"id": "b", **ANN}], fields=None)
    local.pairs([("a", "b", 0)])
    local.run()
    assert local.groups() == sets("a", "b")
