"""What the matcher works out from a file as a whole: its sources, its repeats, its large entities and its doubts."""

import json
import random
import string
import tomllib

import polars as pl
import pytest
from click.testing import CliRunner
from made_up import TRADES, coined, duplicates, firms, groups_in, loners, resolve_files, resolve_rows, table
from project import Project, sets

from graphres.commands import cli
from graphres.demo.messy import messy_records
from graphres.matching import train

sizes = pytest.mark.parametrize("others", [6, 600])


def catalogue(count, seed=1):
    """Return products that come in three colours, so that each has two lookalikes."""
    rng = random.Random(seed)
    lines = [
        f"{rng.choice(coined(12))} {word} {rng.choice(['Kettle', 'Lamp', 'Chair'])}"
        for word in coined(count // 3 + 101, 2)
    ]
    titles = [f"{line} {colour}" for line in lines for colour in ("Black", "White", "Green")][:count]
    return [{"id": f"a{n}", "title": title, "price": f"{10 + n // 3 * 7 % 90}.99"} for n, title in enumerate(titles)]


def as_a_rival_lists_them(rows):
    return [
        {"id": "b" + row["id"][1:], "product": f"{row['title'].upper()} - new", "cost": row["price"]} for row in rows
    ]


def linked(rows):
    return sets(*(f"{row['id']} b{row['id'][1:]}" for row in rows))


def test_sources_are_found_to_be_duplicate_free_and_a_plain_duplicate_still_matches(local):
    shop = catalogue(600)
    found, report = resolve_rows(local, [*shop, shop[0] | {"id": "again"}], as_a_rival_lists_them(shop))
    assert found == linked(shop[1:]) | sets("a0 b0 again")
    assert report["quality"] == {"verdict": "good", "reasons": []}


def test_a_day_with_rivals_equals_a_full_run_and_explain_names_them(local, tmp_path):
    shop, twin = catalogue(600), Project(tmp_path / "twin")
    for rival in (as_a_rival_lists_them(shop), as_a_rival_lists_them(shop)[3:]):
        for project in (local, twin):
            for name, rows in (("shop", shop), ("rival", rival)):
                project.write(f"{name}.csv", rows)
                project.source(name, kind="records", path=f"{name}.csv", id="id", type="product")
        local.run()
        twin.run(full=True, partitions=3)
        assert local.published() == twin.published()
    assert duplicates(local.groups()) == linked(shop[3:])
    compared = local.json("explain", "shop:a3", "shop:a4")["comparison"]
    assert compared["fields"][-1]["level"] == "their source seems to hold no duplicates"
    assert compared["prior"] + sum(row["weight"] for row in compared["fields"]) + compared[
        "adjustment"
    ] == pytest.approx(compared["score"], abs=0.01)


@sizes
def test_lookalikes_in_one_catalogue_stay_apart(local, others):
    rows = catalogue(others)
    assert resolve_rows(local, [*rows, rows[0] | {"id": "again", "title": rows[0]["title"].lower()}])[0] == sets(
        "a0 again"
    )


def test_a_wrong_kind_costs_little(local):
    shop = catalogue(450)
    wrong = ("--field", "title=id_number", "--field", "product=word")
    found, _ = resolve_rows(local, shop, as_a_rival_lists_them(shop), options=wrong)
    assert len(found & linked(shop)) > 0.9 * len(shop)


def test_among_very_many_things_neighbours_come_from_blocks(local, monkeypatch):
    monkeypatch.setattr(train, "MOST_SEARCHED", 500)
    shop = catalogue(600)
    local.records([*shop, shop[0] | {"id": "again"}], fields=None)
    first = local.run()
    local.records([*shop, shop[0] | {"id": "again"}, shop[9] | {"id": "later"}], fields=None)
    assert local.run()["compared"] < first["compared"] / 20
    assert duplicates(local.groups()) == sets("a0 again", "a9 later")


def test_two_sources_codes_for_one_thing_are_learned(local):
    states = {"TX": "Texas", "OH": "Ohio", "ME": "Maine", "UT": "Utah", "IA": "Iowa"}
    names = coined(300)
    towns = [(name, list(states)[n % 5]) for n, name in enumerate(names)] + [(name, "UT") for name in names[:100:5]]
    short = [{"id": f"a{n}", "name": name, "state": code} for n, (name, code) in enumerate(towns)]
    long = [{"id": f"b{n}", "name": name, "state": states[code]} for n, (name, code) in enumerate(towns)]
    assert resolve_rows(local, short, long)[0] == linked(short)


@sizes
def test_m11_no_company_is_a_person(local, others, monkeypatch):
    homes, names = loners(others, "street", "city", "phone", "email"), firms(others)
    accounts = [
        {"id": f"a{n}", "name": f"{name} Ltd", **{key: home[key] for key in ("street", "city", "phone")}}
        for n, (name, home) in enumerate(zip(names, homes, strict=True))
    ]
    contacts = [home | {"company": account["name"]} for home, account in zip(homes, accounts, strict=True)]
    assert resolve_rows(local, accounts, contacts)[0] == set()
    monkeypatch.chdir(local.folder)
    assert CliRunner().invoke(cli, ["init", "file0.csv", "file1.csv", "-c", "new.toml"]).exit_code == 0
    sources = tomllib.loads((local.folder / "new.toml").read_text())["sources"]
    assert (sources["file0"]["type"], sources["file1"].get("type")) == ("organisation", None)
    assert CliRunner().invoke(cli, ["run", "-c", "new.toml"]).exit_code == 0
    assert pl.read_parquet("out/entities.parquet")["type"].value_counts()["count"].to_list() == [others, others]


@sizes
@pytest.mark.parametrize("copies", [1, 30])
def test_m12_one_column_of_company_names(local, others, copies):
    names = [*firms(others), *(f"Rice {trade}" for trade in TRADES[:4])]
    rows = [{"id": f"s{n}", "name": f"{name} Ltd"} for n, name in enumerate(names)]
    rows += [{"id": f"x{n}", "name": rows[0]["name"]} for n in range(copies)]
    rows += [{"id": "form", "name": f"{names[1]} GmbH & Co. KG"}, {"id": "bare", "name": names[1].upper()}]
    found, report = resolve_rows(local, rows)
    assert found == sets("s1 form bare", " ".join(["s0", *(f"x{n}" for n in range(copies))]))
    assert report["quality"]["verdict"] == "good"


def test_one_column_of_institutions_with_many_variants(local):
    rng = random.Random(1)
    towns = ["".join(rng.choices(string.ascii_lowercase, k=8)).title() for _ in range(40)]
    parts = ["", "Department of Physics, ", "Medical School, ", "Library, "], ["", ", Main Campus", ", Ruritania"]
    rows = [
        {"id": f"{n}-{k}", "affiliation": f"{rng.choice(parts[0])}University of {town}{rng.choice(parts[1])}"}
        for n, town in enumerate(towns)
        for k in range(15)
    ]
    found, report = resolve_rows(local, rows)
    assert sum(len(group) == 15 and len({key.split("-")[0] for key in group}) == 1 for group in found) >= 36
    assert report["quality"]["verdict"] == "doubtful"


@sizes
def test_m13_a_nickname_column_counts_once(local, others):
    def score(rows):
        local.records([*rows, rows[0] | {"id": "copy"}], fields=None)
        local.run(retrain=True)
        return local.json("explain", "crm:s0", "crm:copy")["comparison"]["score"]

    rows = loners(others, "city")
    repeated = [row | {"goes_by": "Buddy" if n % 5 == 4 else row["first_name"]} for n, row in enumerate(rows)]
    assert score(repeated) == pytest.approx(score(rows), abs=0.2)


def test_a_town_adds_nothing_to_its_postcode(local):
    rows = [row | {"zip": f"{20000 + n % 40 * 37}", "city": coined(10)[n % 10]} for n, row in enumerate(loners(600))]
    local.records([*rows, rows[0] | {"id": "copy"}], fields=None)
    local.run()
    weights = {
        row["field"]: row["weight"] for row in local.json("explain", "crm:s0", "crm:copy")["comparison"]["fields"]
    }
    assert weights["postcode"] > 3 and weights["city"] <= 0


def test_m14_thousands_of_near_copies_are_one_entity(local):
    rng = random.Random(1)
    ada = {"first_name": "Adaline", "last_name": "Frostick", "birth_date": "1984-07-19", "email": "af84@example.org"}
    ada |= {"street": "71 Harbour Road", "city": "Whitby"}

    def near_copy(number):
        column = rng.choice(["first_name", "last_name", "street", "city"])
        at = rng.randrange(3, len(ada[column]))
        return ada | {
            "id": f"c{number}",
            column: ada[column][:at] + rng.choice("aeioustn") + ada[column][at + 1 :],
            rng.choice(list(ada)[2:]): "",
        }

    copies = [near_copy(number) for number in range(2000)]
    found, _ = resolve_rows(local, copies + loners(2000, "birth_date", "email", "street", "city"))
    assert found == {frozenset(row["id"] for row in copies)}


def test_duplicates_are_found_in_a_block_over_the_cap(local):
    local.records(messy_records(2000).drop("person").cast(str).to_dicts(), fields=None)
    local.run()
    rules = json.loads((local.store / local.json("status")["model"]).read_text())["types"]["person"]["rules"]
    crowd = [
        {
            "id": f"x{n}",
            "first_name": f"Jo{word.lower()}",
            "last_name": "Smith",
            "city": "Leeds",
            "birth_date": "1970-05-05",
        }
        for n, word in enumerate(coined(400))
    ]
    rows = messy_records(2000).drop("person").cast(str).to_dicts()
    blank = dict.fromkeys(rows[0], "")
    local.records(rows + [blank | row for row in [*crowd, crowd[7] | {"id": "again", "city": "Leds"}]], fields=None)
    assert rules and local.run()["skipped_blocks"]
    assert any({"x7", "again"} <= group for group in local.groups())


@sizes
def test_m16_one_word_or_brand_apart(local, others):
    rows = table("name,town", "a | Joe's Pizza | Derby", "b | Joe's Barber Shop | Derby", "c | JOES PIZZA | Derby")
    crowd = [{"id": f"s{n}", "name": name, "town": coined(30)[n % 30]} for n, name in enumerate(firms(others))]
    assert resolve_rows(local, rows + crowd)[0] == sets("a c")
    rows = table(
        "title,brand",
        "a | Steel Water Bottle 1L | Norvik",
        "b | Steel Water Bottle 1L | Altair",
        "c | steel water bottle 1l | NORVIK",
    )
    crowd = [
        {"id": f"s{n}", "title": row["title"], "brand": coined(30)[n % 30]} for n, row in enumerate(catalogue(others))
    ]
    assert resolve_rows(local, rows + crowd)[0] == sets("a c")


def test_a_default_value_neither_joins_nor_parts(local):
    people = [
        row | {"birth_date": "1970-01-01"} if n % 4 == 0 else row
        for n, row in enumerate(loners(600, "birth_date", "street", "phone"))
    ]
    known = people[0] | {"id": "known", "birth_date": "1988-09-14"}
    namesake = people[4] | {"id": "namesake", "street": "9 Far Away Road", "phone": "202-555-0190"}
    assert resolve_rows(local, [*people, known, namesake])[0] == sets("s0 known")


@sizes
@pytest.mark.parametrize("prefixes", [("a_", "b_"), ("", "")])
def test_m18_columns_are_lined_up_by_name(local, others, prefixes):
    rng = random.Random(1)
    rows = [
        {"name": name, "billing": rng.choice(coined(9)), "shipping": rng.choice(coined(9))} for name in firms(others)
    ]
    files = [
        [
            {"id": f"{side}{n}", **{prefix + key: row[key] for key in sorted(row, reverse=side == "b")}}
            for n, row in enumerate(rows)
        ]
        for side, prefix in zip("ab", prefixes, strict=True)
    ]
    found, report = resolve_rows(local, *files)
    assert found == linked(files[0])
    assert len({(row["column"].removeprefix("a_").removeprefix("b_"), row["field"]) for row in report["fields"]}) == 3


def test_codes_alone_are_doubtful_and_both_commands_say_why(local):
    rng = random.Random(1)
    rows = [{"id": n, **{name: rng.randrange(6) for name in "pqrst"}} for n in range(400)]
    result = resolve_files(local.write("panel.csv", rows), "--id", "id", "-o", local.folder / "out.csv")
    assert "doubtful" in result.stderr and "Add columns" in result.stderr
    assert duplicates(groups_in(local.folder / "out.csv")) == set()
    local.records(rows, fields=None)
    assert "No column says who or what a record is" in local.cli("run").stderr
    assert local.json("run")["quality"]["verdict"] == "doubtful"  # a run with nothing to do says so too


@pytest.mark.parametrize("count", [3, 150])
@pytest.mark.parametrize("header", ["Size", "c2"])
def test_variants_in_a_column_of_their_own(local, count, header):
    rows = [
        {"id": f"{n}{size}", "title": f"{word} Crew Sweater", header: size, "price": "59.99"}
        for n, word in enumerate(coined(count))
        for size in ("Small", "Medium", "Large")
    ]
    assert resolve_rows(local, [*rows, rows[0] | {"id": "again"}])[0] == sets("0Small again")


def test_the_evenings_of_a_few_shows_stay_apart(local):
    rows = [
        {"id": n, "title": f"An Evening with {coined(5)[n % 5]}", "date": f"2026-{n % 12 + 1:02}-{n // 12 + 10}"}
        for n in range(100)
    ]
    assert resolve_rows(local, rows)[0] == set()


def test_many_sources_with_nothing_in_common_give_no_match(local):
    rng, words = random.Random(1), coined(150)
    files = [
        [
            {"id": f"{file}-{n}", "title": " ".join(rng.sample(words, 5)), "price": f"{rng.randrange(500)}.50"}
            for n in range(100)
        ]
        for file in range(8)
    ]
    assert resolve_rows(local, *files)[0] == set()


def test_a_default_birth_date_in_a_tiny_file(local):
    people = [
        row | {"birth_date": "1980-01-01"} if n < 6 else row
        for n, row in enumerate(loners(13, "birth_date", "phone", "city"))
    ]
    namesake = people[0] | {"id": "namesake", "phone": "312-541-2287", "city": "Tacoma"}
    assert resolve_rows(local, [*people, namesake])[0] == set()


def test_a_name_is_compared_however_many_columns_there_are(local):
    rng, names = random.Random(1), firms(60)
    wide = [
        {"id": f"a{n}", "name": name, **{f"m{k}": f"{rng.random() * 90:.1f}" for k in range(50)}}
        for n, name in enumerate(names)
    ]
    assert resolve_rows(local, wide, [{"id": f"b{n}", "name": name} for n, name in enumerate(names)])[0] == linked(wide)


def test_the_papers_of_one_issue_and_the_editorials_of_one_journal_stay_apart(local):
    rng, words = random.Random(1), coined(400)
    rows = [
        {
            "id": f"p{n}",
            "title": " ".join(rng.sample(words, 6)) if n % 10 else "Editorial",
            "authors": " ".join(rng.sample(words, 4)) if n % 10 else "Zed Vlad Editor",
        }
        | {"journal": f"Journal of {words[n // 200]}", "volume": n // 10 % 20 + 1, "doi": f"10.1000/{5148000 + n}"}
        for n in range(600)
    ]
    copies = [row | {"id": f"{row['id']}'"} for row in rows[::25]]
    assert resolve_rows(local, rows + copies)[0] == sets(*(f"{row['id']} {row['id'][:-1]}" for row in copies))
