"""Splits a cell that holds several values, such as `a@example.org; b@example.org` or a JSON list."""

import json
import math
import re
from typing import Any

import polars as pl

from graphres.core.scalar import trimmed
from graphres.normalise.spreadsheets import SCIENTIFIC

# Numbers stay as they were written: a 25-digit ID does not fit any numeric type.
_decode = json.JSONDecoder(
    parse_int=str, parse_float=lambda n: n.removesuffix(".0"), parse_constant=lambda _: None
).decode

_SEPARATORS = r";,|\r\n"
_ITEM = re.compile(
    rf"""
    ^[\w.]+,[\w.]+@[^@\s{_SEPARATORS}]+$  # one email, with a comma typed for a dot
    | ^\+?\d{{1,3}}(?:,\d{{3,4}})+$  # one phone, which a spreadsheet wrote as a number
    | ^{SCIENTIFIC}$  # or rounded, with a decimal comma
    | (?:[^@<{_SEPARATORS}]{{1,64}},(?=[^@<{_SEPARATORS}]{{1,64}}<))?  # the "Lee," of "Lee, Ann <ann@example.org>"
      (?:"[^"]{{0,200}}"(?=\s*<)|[^{_SEPARATORS}])+  # a quoted display name may hold separators
      (?:[;,]\s*(?:x|ext|extension)[\s.:=]*\d+(?=\s*(?:[{_SEPARATORS}]|$)))?  # a phone's extension
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PYTHON_LIST = re.compile(r"\[\s*'.*'\s*\]", re.DOTALL)  # as pandas writes a list into a CSV file


def split_cells(cells: pl.Series, separators: bool) -> pl.Series:
    """Return the values in each cell, as `split_cell` gives them, in a List(String) series. A null stays null."""
    lists = lists_among(cells, separators)
    singly = cells.reshape((-1, 1)).arr.to_list() if len(cells) else cells.cast(pl.List(pl.String))
    rows = pl.DataFrame({"cell": cells, "one": singly})
    items: pl.Expr = pl.when(pl.col("cell").is_not_null()).then("one")
    if lists.height:
        rows, items = rows.join(lists, on="cell", how="left", maintain_order="left"), pl.coalesce("items", items)
    return rows.select(items.alias(cells.name)).to_series()


def lists_among(cells: pl.Series, separators: bool) -> pl.DataFrame:
    """Return (cell, items) for each distinct cell that is a list. A column with none costs one scan."""
    could_be_list = cells.str.starts_with("[")
    if separators:
        could_be_list |= cells.str.contains(f"[{_SEPARATORS}]")
    split = ((cell, split_cell(cell, separators)) for cell in cells.filter(could_be_list).unique())
    lists = {cell: items for cell, items in split if items != [cell]}
    columns = {"cell": list(lists), "items": list(lists.values())}
    return pl.DataFrame(columns, schema={"cell": pl.String, "items": pl.List(pl.String)})


def split_cell(cell: str, separators: bool) -> list[str]:
    """Return the values in a cell, trimmed and without blanks. A cell that is no list is its own only value.

    A flat JSON list is always split. With `separators`, so is text at semicolons, commas, bars and line breaks, which
    suits values that cannot hold them: emails, phones and IP addresses.
    """
    values = listed(cell)
    if not separators:
        return [cell] if values is None else values
    if values is None:
        values = re.findall(r"'([^']*)'", cell) if _PYTHON_LIST.fullmatch(cell) else [cell]
    return [item for value in values for piece in _ITEM.findall(value) if (item := trimmed(piece))]


def listed(text: str) -> list[str] | None:
    """Return the values in a cell that holds a flat JSON list, without blanks. Return None for any other cell."""
    try:
        values = parse_json(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    is_flat = isinstance(values, list) and not any(isinstance(value, list | dict) for value in values)
    return [one for value in values or [] if (one := (cell_text(value) or "").strip())] if is_flat else None


def joined(values: list[str]) -> str | None:
    """Return the cell that holds these values: a JSON list of several, the only one, or None."""
    return json.dumps(values, ensure_ascii=False) if len(values) > 1 else next(iter(values), None)


def parse_json(text: str) -> Any:
    """Parse JSON, keeping numbers as text. Raise ValueError if it is malformed or is not valid Unicode."""
    value = _decode(text)
    if "\\u" in text:
        json.dumps(value, ensure_ascii=False).encode()  # raises on half of a surrogate pair
    return value


def cell_text(value: object) -> str | None:
    """Return a value as a CSV file would spell it: 7.0 is "7", True is "true" and NaN is None."""
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else None if value is None else str(value)
