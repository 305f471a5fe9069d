"""Cells that hold several values."""

import polars as pl
import pytest

from graphres.normalise.cells import split_cells


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("a@x.org", ["a@x.org"]),
        ("a@x.org; b@x.org;c@x.org;", ["a@x.org", "b@x.org", "c@x.org"]),
        ("a@x.org,bad,b@x.org | c@x.org\r\nd@x.org", ["a@x.org", "bad", "b@x.org", "c@x.org", "d@x.org"]),
        ('["a@x.org", null, " ", "b@x.org; c@x.org"]', ["a@x.org", "b@x.org", "c@x.org"]),
        ("['a@x.org', 'b@x.org']", ["a@x.org", "b@x.org"]),
        ('Lee, Ann <a@x.org>, "Ray; Bo" <b@x.org>', ["Lee, Ann <a@x.org>", '"Ray; Bo" <b@x.org>']),
        ("ann,lee@x.org", ["ann,lee@x.org"]),
        ("212 555 0101, ext. 12; 212 555 0102;ext=3", ["212 555 0101, ext. 12", "212 555 0102;ext=3"]),
        ("[2001:db8::1]:80, 10.0.0.1", ["[2001:db8::1]:80", "10.0.0.1"]),
        ("[]", []),
        (";", []),
        (None, None),
    ],
)
def test_separators_split_a_cell(cell, items):
    assert split_cells(pl.Series([cell, "z"], dtype=pl.String), True).to_list() == [items, ["z"]]


def test_without_separators_only_a_flat_json_list_is_split():
    whole = ["1 Main St, Leeds", "a;b|c", "[draft] x", '[["a"]]', '["\\ud800"]']
    cells = pl.Series("ids", [*whole, '["a,b", 12345678901234567890123, 7.0]'])
    split = split_cells(cells, False)
    assert split.to_list() == [*([cell] for cell in whole), ["a,b", "12345678901234567890123", "7"]]
    assert split.name == "ids"


@pytest.mark.parametrize("cells", [[], [None], ["a"]])
def test_the_result_is_always_a_list_of_text(cells):
    assert split_cells(pl.Series(cells, dtype=pl.String), True).dtype == pl.List(pl.String)
