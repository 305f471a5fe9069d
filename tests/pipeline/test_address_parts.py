"""An address identifier that is made of several columns."""

import polars as pl
import pytest
from project import sets

import graphres
from graphres.config import Config
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.normalise.address_parts import addresses_in, row_with_whole_addresses, with_whole_addresses

ROWS = [
    {"id": "a", "street": "100 Main Street", "flat": "", "city": "Boston"},
    {"id": "b", "street": "100 Main St.", "flat": "N/A", "city": "BOSTON"},
    {"id": "c", "street": "100 Main Street", "flat": "", "city": "Seattle"},
    {"id": "d", "street": "7 Oak Road", "flat": "1", "city": "Boston"},
    {"id": "e", "street": "7 Oak Road", "flat": "Apt. 1", "city": "Boston"},
    {"id": "f", "street": "7 Oak Road", "flat": "2", "city": "Boston"},
    {"id": "g", "street": "", "flat": "2", "city": "Boston"},
    {"id": "h", "street": "unknown", "flat": "2", "city": "Boston"},
    {"id": "i", "street": "unknown", "flat": "2", "city": "Boston"},
]
HOMES = sets("a b", "c", "d e", "f", "g", "h", "i")
FORMS = [
    {"street": "address"},
    dict.fromkeys(["city", "street", "flat"], "address"),
    {"street + flat + city": "address"},
]


def set_up(project, identifiers, rows=ROWS):
    project.records(rows)
    project.source("crm", identifiers=identifiers)


@pytest.mark.parametrize("identifiers", FORMS)
def test_i13_towns_and_flats_make_separate_households(project, identifiers):
    set_up(project, identifiers)
    project.records([{"id": "z", "address": "7 Oak Rd Flat 2, Boston"}], name="shop", identifiers=["address"])
    project.run()
    assert project.groups("crm", "household_pid") == HOMES
    homes = project.pids("household_pid")
    assert homes["shop:z"] == homes["crm:f"]
    assert project.json("lookup", "address:100 Main Street, Boston")["household_pid"] == homes["crm:a"]


@pytest.mark.parametrize("identifiers", FORMS)
def test_sightings_have_whole_addresses_from_files_and_fastpath(local, identifiers):
    local.write("orders.csv", [{key.title(): value for key, value in row.items()} for row in ROWS])
    local.source("orders", kind="links", path="orders.csv", identifiers={"id": "user_id", **identifiers})
    local.run()
    assert local.groups("user_id", "household_pid") == HOMES
    graphres.Project(local.config_file).sight("orders", {"id": "y", "Street": "100 Main St", "CITY": "Seattle"})
    local.run()
    assert local.groups("user_id", "household_pid") == HOMES - sets("c") | sets("c y")


@pytest.mark.parametrize("identifiers", FORMS)
def test_fastpath_and_erasure_know_an_address_that_joins_people(local, identifiers):
    set_up(local, identifiers)
    local.settings["identifiers"]["address"] = {"level": "entity"}
    local.run()
    api = graphres.Project(local.config_file)
    assert api.add("crm", {"id": "y", "street": "100 Main St", "city": "Seattle"})["pid"] == local.pids()["crm:c"]
    assert api.add("crm", {"id": "z", "street": "100 Main St", "city": "Denver"})["status"] == "new"
    local.cli("erase", "crm:c", "--yes")
    set_up(local, identifiers, [*ROWS, {"id": "x", "street": "100 Main St", "city": "Seattle"}])
    local.run()
    assert not local.traces("100 main st seattle") and "address:100 main st boston" in local.pids()


@pytest.mark.parametrize("identifiers", FORMS)
def test_an_erased_persons_address_does_not_stay_behind(local, identifiers):
    set_up(local, identifiers)
    local.run()
    local.run(full=True)
    local.cli("erase", "crm:c", "crm:a", "--yes")
    assert not local.traces("seattle")
    assert "address:100 main st boston" in local.pids()


@pytest.mark.parametrize(
    ("column", "values"), [("state", ["IL", "IL", "MA"]), ("zip", ["62701", "62701-1234", "01103"])]
)
def test_towns_of_one_name_are_told_apart(local, column, values):
    home = {"street": "100 Main St", "city": "Springfield"}
    set_up(local, FORMS[0], [{"id": key, **home, column: value} for key, value in zip("abc", values, strict=True)])
    local.run()
    assert local.groups("crm", "household_pid") == sets("a b", "c")


def test_writing_out_the_parts_later_counts_no_sighting_twice(local):
    local.write("orders.csv", [row | {"ts": "2026-05-01"} for row in ROWS])
    for identifiers in FORMS[0], {"street + city": "address"}:
        local.source("orders", kind="links", path="orders.csv", time="ts", identifiers={"id": "user_id", **identifiers})
        local.run()
    assert Ledger.open(local.store).table(schema.sightings("orders"))["count"].sum() == len(ROWS)
    assert local.groups("user_id", "household_pid") == HOMES - sets("d e", "f") | sets("d e f")


def test_a_town_alone_is_no_address(local):
    set_up(local, {"city": "address"}, [{"id": key, "city": "Salt Lake City"} for key in "ab"])
    local.records([{"id": key, "address": "New York"} for key in "cd"], name="shop", identifiers=["address"])
    report = local.run()
    assert report["households"] == 4
    assert {row["reason"] for row in report["rejected"]} == {"only a part of an address", "not a valid address"}


def test_a_missing_part_is_an_error(local):
    set_up(local, {"street + twon": "address"})
    assert 'has no column "twon"' in local.cli("run", status=1).stderr


def test_a_hubs_parts_stay_out_of_the_golden_record(local):
    rows = [{"id": f"s{n}", "street": "1 Mall Rd", "city": "Boston"} for n in range(6)]
    rows += [{"id": "home", "street": "2 Elm St", "city": "Rye"}, {"id": "far", "street": "1 Mall Rd", "city": "Reno"}]
    set_up(local, {"street": "address"}, rows)
    local.settings["identifiers"]["address"] = {"max_people": 3}
    local.pairs("s0-s1 s1-home s2-far")
    local.run()
    golden = {row["pid"]: (row["street"], row["city"]) for row in local.output("entities").to_dicts()}
    assert [golden[local.pids()[f"crm:{key}"]] for key in ("home", "far")] == [
        ("2 Elm St", "Rye"),
        ("1 Mall Rd", "Reno"),
    ]


@pytest.mark.parametrize(
    ("keys", "row", "wholes"),
    [
        (
            "Straße",
            {"Straße": "Hauptstraße", "Hausnr.": "5", "PLZ": "10115", "Ort": "Berlin"},
            ["5 Hauptstraße, Berlin, 10115"],
        ),
        ("Lieferstraße", {"Lieferstraße": "Weg 5", "Lieferort": "Ulm", "Rechnungsort": "Bonn"}, ["Weg 5, Ulm"]),
        ("адрес", {"адрес": "Ленина 5", "квартира": "кв. 7", "город": "Омск"}, ["Ленина 5 unit 7, Омск"]),
        ("地址", {"地址": "学院路6号", "城市": "北京"}, ["学院路6号, 北京"]),
        ("street", {"street": "1 Elm St", "Zip/Postal Code": "02110", "state": "MA"}, ["1 Elm St, 02110"]),
        ("street", {"street": "1 Elm St", "city": "Rye", "zip": "10580-1234"}, ["1 Elm St, Rye, 10580"]),
        ("street", {"street": "1 Elm St", "city": "Rye", "state": "NH", "country": "US"}, ["1 Elm St, Rye, NH"]),
        ("street", {"street": "1 High St", "postcode": "SW1A1AA"}, ["1 High St, SW1A 1AA"]),
        ("street", {"street": "1 Elm St", "city": None, "zip": "02110"}, ["1 Elm St, 02110"]),
        ("street", {"street": "1 Elm St", "birth_city": "Rye", "unit_price": "3", "no": "17"}, ["1 Elm St"]),
        ("street", {"street": "Elm St", "number": "17", "home_city": "Rye"}, ["17 Elm St, Rye"]),
        ("street", {"street": "1 Rye Road", "city": "Rye"}, ["1 Rye Road, Rye"]),
        ("address", {"address": "1 Elm St Apt 2, Rye NY", "apt": "2", "city": "Rye"}, ["1 Elm St Apt 2, Rye NY"]),
        ("address", {"address": "1 Elm St, Rye", "suite": "#2"}, ["1 Elm St unit 2, Rye"]),
        ("address.street", {"address.street": "1 Elm St", "address.city": "Rye"}, ["1 Elm St, Rye"]),
        ("address1", {"address1": "1 Elm St", "address2": "Apt 2", "City/Town": "Rye"}, ["1 Elm St Apt 2, Rye"]),
        ("addr_line_1 addr_line_2", {"addr_line_1": "1 Elm St", "addr_line_2": "Apt 2"}, ["1 Elm St Apt 2"]),
        ("street zip city", {"street": "1 Elm St", "zip": "10580", "city": "Rye"}, ["1 Elm St, Rye, 10580"]),
        ("postal_address", {"postal_address": "1 Elm St", "postal_code": "10580"}, ["1 Elm St, 10580"]),
        (
            "BillingStreet ShippingStreet",
            {"BillingStreet": "1 Elm St", "BillingCity": "Rye", "ShippingStreet": "2 Oak Rd", "ShippingCity": "Reno"},
            ["1 Elm St, Rye", "2 Oak Rd, Reno"],
        ),
        (
            "billing_street billing_city shipping_street shipping_city",
            {"billing_street": "1 Elm St", "billing_city": None, "shipping_street": "2 Oak", "shipping_city": "Reno"},
            ["1 Elm St", "2 Oak, Reno"],
        ),
    ],
)
def test_headers_say_which_columns_complete_a_street(keys, row, wholes):
    identifiers = dict.fromkeys(keys.split(), "address")
    source = {"kind": "records", "path": "-", "id": "id", "identifiers": identifiers}
    config, cells = Config(file="graphres.toml", sources={"crm": source}), {f":{key}": row[key] for key in row}
    frame = with_whole_addresses(config, identifiers, pl.DataFrame([cells], dict.fromkeys(cells, pl.String)))
    values = row_with_whole_addresses(config, identifiers, {key: cell for key, cell in cells.items() if cell})
    for found in (frame.row(0, named=True), values):
        assert [whole for key in identifiers if (whole := found.get(f":{key}"))] == wholes


def test_the_region_says_where_a_house_number_goes():
    source = {"kind": "records", "path": "-", "id": "id", "identifiers": {"straat": "address"}}
    config, row = Config(file="-", region="NL", sources={"crm": source}), {":straat": "Kerkstraat", ":huisnummer": "7"}
    assert [one.in_row(row) for one in addresses_in(config, source["identifiers"], row)] == ["Kerkstraat 7"]
