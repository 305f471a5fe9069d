"""The kinds of column that users bring, in their own languages, and the words that they add."""

import json
import random

import polars as pl
import pytest
from made_up import coined, firms, loners, resolve_files, resolve_rows, table
from project import sets

from graphres.matching.infer import infer_kind
from graphres.matching.profile import Profile
from graphres.normalise.headers import hints_in

sizes = pytest.mark.parametrize("others", [6, 600])


def kinds_in(report):
    return {row["column"]: row["kind"] for row in report["fields"]}


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("email", "ann@example.org|bob@example.com"),
        ("phone", "(202) 555-0143|+44 20 7946 0958"),
        ("birth_date", "3 Apr 1990|1961-11-23|12/25/1975"),
        ("date", "2026-01-03 10:00|2025-12-01 09:30"),
        ("postcode", "LS1 4AP|M1 1AE"),
        ("address", "12 Elm Street|7 Mill Lane"),
        ("address", "Lindenstraße 12|Kerkstraat 7|Calle Mayor 3"),
        ("address", "北京市海淀区学院路6号|上海市静安区南京西路12号"),
        ("id_number", "521-21-2123|293-90-9090"),
        ("number", "$29.00|$1,099.00"),
        ("latitude", "41.88372|-33.86785"),
        ("location", "41.88372, -87.63240|POINT (151.20732 -33.86785)"),
        ("url", "https://example.org/a|www.example.com|example.net"),
        ("gender", "M|female|F"),
        ("gender", "Herr|Frau|männlich"),
        ("suffix", "Jr.|Sr|III"),
        ("given_name", "Robert|Ann|Zorblax"),
        ("given_name", "Jürgen|Małgorzata|Дмитрий"),
        ("full_name", "Robert Lee|Okafor, Ann"),
        ("full_name", "王小明|李娜|김민수"),
        ("organisation", "Acme Ltd|Globex Corporation|Initech"),
        ("organisation", "Brandt Holz GmbH|Ferrer Hermanos S.L.|华星科技有限公司"),
        ("category", "|".join(["gold", "silver"] * 10)),
        ("list", "red; green|blue; red; black"),
        ("text", "Efficient retrieval of similar shapes|Caching technologies for web applications"),
        ("ignore", "7|8|9|10"),
        ("ignore", "N/A|unknown|unbekannt"),
        ("ignore", "2026-01-03 10:00:17|2025-12-01 09:30:41"),
    ],
)
def test_kinds_are_inferred_from_values_alone(kind, values):
    assert infer_kind(Profile("c1", pl.Series(values.split("|")), "US")) == kind


@pytest.mark.parametrize(
    ("hint", "headers"),
    [
        ("given_name", "firstName|Kundenvorname|Prénom|имя|名|NAME_FIRST"),
        ("family_name", "Nachname|apellidos|cognome|Фамилия|姓"),
        ("birth_date", "Geburtsdatum|fecha_nacimiento|date de naissance|生年月日|생년월일"),
        ("address", "Straße|domicilio|地址|住所"),
    ],
)
def test_headers_in_several_languages(hint, headers):
    assert [hints_in(header) for header in headers.split("|")] == [{hint}] * len(headers.split("|"))


@sizes
@pytest.mark.parametrize("columns", ["lat,lng", "y,x"])
def test_coordinates_tell_branches_from_duplicates(local, others, columns):
    rows = table(
        f"name,{columns}",
        "a | Bluebell Coffee | 53.80076 | -1.54908",
        "b | Bluebell Coffee | 53.80081 | -1.54899",
        "c | Bluebell Coffee | 53.81902 | -1.57713",
        "d | Bluebell Coffee | 53.74120 | -1.60077",
    )
    rng = random.Random(1)
    places = [
        f"s{n} | {name} | {53.6 + rng.random() / 3:.5f} | {-1.4 - rng.random() / 3:.5f}"
        for n, name in enumerate(firms(others))
    ]
    assert resolve_rows(local, rows + table(f"name,{columns}", *places))[0] == sets("a b")


@sizes
def test_urls_and_domains(local, others):
    rows = table(
        "company,website",
        "a | Norvale Systems Inc | https://www.norvale.example/?utm_source=x",
        "b | Norvale Sys. | NORVALE.example",
        "c | Elmhurst Dental | https://social.example/elmhurst",
        "d | Oakhurst Dental | https://social.example/oakhurst",
        "e | City Council | https://wiki.example/Portland,_Maine",
        "f | Town Council | https://wiki.example/Portland,_Oregon",
    )
    crowd = [
        {"id": f"s{n}", "company": name, "website": f"http://{name.split()[0]}.example"}
        for n, name in enumerate(firms(others))
    ]
    found, report = resolve_rows(local, rows + crowd)
    assert found == sets("a b") and kinds_in(report)["website"] == "url"


@sizes
def test_a_date_in_three_columns_is_one_date(local, others):
    people = loners(others + 20, "birth_date")
    apart = [
        {"id": f"p{row['id']}", "Name": f"{row['first_name']} {row['last_name']}"}
        | dict(zip(("birth_year", "birth_month", "birth_day"), map(int, row["birth_date"].split("-")), strict=True))
        for row in people
    ]
    apart[0] |= {"birth_year": 1931, "birth_month": 12, "birth_day": 30}
    assert resolve_rows(local, people, apart)[0] == sets(*(f"{row['id']} p{row['id']}" for row in people[1:]))


@sizes
def test_several_values_in_a_cell_are_a_set(local, others):
    rows = table(
        "first_name,last_name,email,phone",
        "a | Nora | Kemp | zk1@example.org; nk77@example.com | ",
        f"b | N. | Kemp | {json.dumps(['aa5@example.net', 'zk1@example.org'])} | ",
        "c | Ivo | Bell | | (202) 555-0143, (202) 555-0178",
        "d | Ivo | Bell | | +1 202 555 0178",
        "e | Nora | Kemp | other9@example.org | ",
    )
    assert resolve_rows(local, rows + loners(others, "email", "phone"))[0] == sets("a b", "c d")


@sizes
def test_gmails_dots_and_tags_are_evidence_but_the_identifier_stays_as_typed(local, others):
    rows = table(
        "first_name,last_name,email",
        "a | Ada | Frost | ada.frost9@gmail.com",
        "b | Ada | Frost | adafrost9+x@googlemail.com",
    )
    local.records(rows + loners(others, "email"), fields=None, identifiers=["email"])
    local.run()
    assert local.groups("crm") >= sets("a b")
    assert {row["email"] for row in rows} <= set(local.output("members")["id"])


@sizes
def test_m15_when_a_row_was_changed_is_no_evidence(local, others):
    rows = table(
        "first_name,last_name,email", "a | Ada | Frost | frosty@example.org", "b | Ada | Frost | af1990@example.com"
    )
    rows = [
        row | {"SystemModstamp": f"2026-03-{n // 2 % 28 + 1:02} 09:{n // 2 % 60:02}:00"}
        for n, row in enumerate(rows + loners(others, "email"))
    ]
    found, report = resolve_rows(local, rows)
    assert found == set() and kinds_in(report)["SystemModstamp"] == "ignore"


@pytest.mark.parametrize(
    ("columns", "one", "same", "relative"),
    [
        (
            "Vorname,Nachname,Straße,Ort",
            "Sören|Möller|Mühlenstraße 4|Lübeck",
            "Soeren|Moeller|Muehlenstr. 4|Luebeck",
            "Anke|Möller|Mühlenstraße 4|Lübeck",
        ),
        (
            "Prénom,Nom,Adresse,Ville",
            "Hélène|Girard|12 boulevard Voltaire|Lyon",
            "HELENE|GIRARD|12 bd Voltaire|LYON",
            "Luc|Girard|12 boulevard Voltaire|Lyon",
        ),
        (
            "nombre,apellidos,dirección,ciudad",
            "Rocío|Vega Luna|Avenida Colón 9|Cádiz",
            "Rocio|Vega|Avda. Colon 9|Cadiz",
            "Nuria|Vega Luna|Avenida Colón 9|Cádiz",
        ),
        (
            "ФИО,Адрес,Город",
            "Орлов Пётр Ильич|улица Мира 5|Тверь",
            "Пётр Орлов|ул. Мира 5|Тверь",
            "Орлов Олег Ильич|улица Мира 5|Тверь",
        ),
        (
            "姓名,地址",
            "林子豪|广州市天河区花城路18号302室",
            "林 子豪|广州市天河区花城路18号302室",
            "林子涵|广州市天河区花城路18号302室",
        ),
        (
            "氏名,住所",
            "佐藤 太郎|東京都港区芝公園4丁目2番8号",
            "佐藤太郎|東京都港区芝公園4丁目2番8号",
            "佐藤 花子|東京都港区芝公園4丁目2番8号",
        ),
        (
            "성명,주소",
            "김민준|서울시 마포구 양화로 45",
            "김 민준|서울시 마포구 양화로 45",
            "김민서|서울시 마포구 양화로 45",
        ),
        (
            "Họ tên,Địa chỉ",
            "Nguyễn Thị Lan|25 đường Lê Lợi",
            "Lan Nguyen|25 duong Le Loi",
            "Nguyễn Thị Hương|25 đường Lê Lợi",
        ),
    ],
)
def test_one_person_and_a_relative_in_each_language(local, columns, one, same, relative):
    assert resolve_rows(local, table(columns, f"a|{one}", f"b|{same}", f"c|{relative}"))[0] == sets("a b")


def test_the_configuration_adds_words(local):
    rows = table(
        "vn,last_name,street",
        "a | Quirinus | Achterberg | 3 Dock Road",
        "b | Krijn | Achterberg | 3 Dock Road",
        "c | Ada | Frost | 71 Martin Luther King Road",
        "d | Wingco Ada | Frost | 71 MLK Road",
        "e | Withheld | Withheld | 5 Ash Lane",
        "f | withheld | WITHHELD | 5 Ash Lane",
    )
    local.records(rows, fields=None)
    local.run()
    assert local.groups() >= sets("c", "d", "e f")
    local.settings["words"] = {
        "nicknames": [["Quirinus", "Krijn"]],
        "synonyms": [["MLK", "Martin Luther King"]],
        "titles": ["Wingco"],
        "placeholders": ["withheld"],
        "headers": {"given_name": ["VN"]},
    }
    local.run()
    assert local.groups() == sets("a b", "c d", "e", "f")


def test_resolve_prints_the_kinds_and_takes_a_correction(local):
    rows = [{"id": n, "ref": word, "colour": "red"} for n, word in enumerate(coined(8) * 2)]
    file, out = local.write("rows.csv", rows), local.folder / "out.csv"
    printed = resolve_files(
        file, "--id", "id", "-o", out, "--field", "REF=id_number", "--field", "colour=ignore"
    ).stdout
    assert "16 rows are 8 entities" in printed
    assert [line.split() for line in printed.splitlines()[-2:]] == [["ref", "id_number"], ["colour", "ignore"]]
    assert 'Did you mean "phone"' in resolve_files(file, "-o", out, "--field", "ref=fone", status=1).stderr
    assert 'no column "rf" (named in --field)' in resolve_files(file, "-o", out, "--field", "rf=phone", status=1).stderr
    assert "COLUMN=KIND" in resolve_files(file, "-o", out, "--field", "ref", status=2).stderr
