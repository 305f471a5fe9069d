"""Finds the rows that a report adds to its table: totals, a count of rows, a copyright line, a repeated header."""

import re

import polars as pl

FOOT_ROWS = 20  # a footer is looked for among these
SAMPLE_ROWS = 1_000  # above them, which show what the columns hold

_ROW_COUNT = r"\(\d[\d,.]* (rows?|row\(s\))( affected)?\)|\d[\d,.]* (rows?|records?) (selected|affected|in set)\b.*"
_RIGHTS = r"(©|\(c\)|copyright\W*(©|\(c\)|\d{4})).*|.*\ball rights reserved\W*"
_CERTAIN_NOTE = re.compile(rf"{_ROW_COUNT}|(©|copyright\W*(©|\(c\)))\W*\d{{4}}.*|.*\ball rights reserved\W*", re.I)
_LIKELY_NOTE = re.compile(
    rf"{_RIGHTS}|(report )?(generated|exported|printed|downloaded)( (by|on|at|from)\b|:).*|page \d+ of \d+"
    r"|\W*end of (report|file|data)\W*|confidential(\W+(information|do not)\b.*)?|(source|notes?|completion time): .*"
    r"|[`=*_-]{3,}|\x1a"
    r"|(total|(total |number of )?(rows|records)|(row|record) count): *\d[\d,.]*( \w+)?|\d[\d,.]* (rows|records)",
    re.I,
)
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|total (rows|records|general|général)|sum|summe|gesamt\w*|totaal|totale|итого|合计|合計)"
    r"(: *\d[\d,.]*|\W*(\d[\d,.]* \w+\W*)?)",
    re.I,
)
_AMOUNT = re.compile(r"\W*\d[\d\W]*([A-Z]{3}|rows|records)?|\W+")
_WORDS = r"[^\W\d]{2}\S*\s.*[^\W\d]{2}"  # two or more

Cells = dict[int, str]  # those of a row that are filled, by their place


def is_note(text: str) -> bool:
    """Test for a line that only a footer has, such as "(2 rows affected)"."""
    return bool(_CERTAIN_NOTE.fullmatch(text.strip()))


def footer_start(rows: pl.DataFrame) -> int:
    """Return the index of the footer's first row, or the number of rows if there is none.

    The footer starts at a note or a totals row, and has nothing but those and single cells. Single cells before it
    belong to it too if an empty row sets them off from the table. A row that might be a real one is kept.
    """
    start, is_in_footer = rows.height, False
    for at in range(rows.height - 1, max(rows.height - FOOT_ROWS, 0) - 1, -1):
        cells = {place: cell.strip() for place, cell in enumerate(rows.row(at)) if cell and cell.strip()}
        if not cells:
            start = at + 1 if is_in_footer else start
        elif _is_note(cells, rows.head(at)) or _is_total(cells, rows.head(at)):
            start, is_in_footer = at, True
        elif list(cells) != [0] or rows.width == 1 or not re.search(_WORDS, cells[0]):
            break
    return start


def repeats_header(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    """Test each row for being the header again, as in files that were joined, or a line of dashes right under it."""
    found = pl.repeat(False, rows.height, eager=True)
    if rows.width > 1 and rows.height:
        alike = rows.to_series().str.strip_prefix("\ufeff").eq_missing(names[0]).arg_true()
        again = [at for at in alike if [(cell or "").strip() for cell in rows.row(at)[1:]] == names[1:]]
        is_underlined = all(re.fullmatch(r"\s*-{2,}\s*", cell or "") for cell in rows.row(0))
        found.scatter([0, *again] if is_underlined else again, True)
    return found


def _is_note(cells: Cells, above: pl.DataFrame) -> bool:
    """Test for a row of prose that starts in the first column. Its commas may have spread it over several."""
    if list(cells) != list(range(len(cells))):
        return False
    text, is_alone = ", ".join(cells.values()), len(cells) == 1 and above.width > 1
    if _CERTAIN_NOTE.fullmatch(cells[0]) and (len(cells) < max(above.width, 2) or is_note(cells[len(cells) - 1])):
        return True
    if _LIKELY_NOTE.fullmatch(text):
        return is_alone or _holds_codes(above.to_series())
    return is_alone and bool(re.search(_WORDS, text)) and _holds_codes(above.to_series())


def _is_total(cells: Cells, above: pl.DataFrame) -> bool:
    """Test for "Total" and amounts. As a firm may be named so, it must stand among codes, or an amount must add up."""
    (place, label), *amounts = cells.items()
    if not _TOTAL.fullmatch(label) or not all(_AMOUNT.fullmatch(amount) for _, amount in amounts):
        return False
    return _holds_codes(above.to_series(place)) or any(_adds_up(text, above.to_series(at)) for at, text in amounts)


def _holds_codes(column: pl.Series) -> bool:
    """Test whether a column holds such values as IDs, emails and times, and hardly any words."""
    values = column.head(SAMPLE_ROWS).str.strip_chars().replace("", None).drop_nulls()
    values = values.filter(values.str.contains(r"\w"))
    return (values.str.contains(r"[\d@]") & ~values.str.contains(_WORDS)).sum() > 0.9 * len(values)


def _adds_up(total: str, column: pl.Series) -> bool:
    """Test whether a number is the sum of two or more in a column, with a decimal point or with a decimal comma."""
    texts = pl.concat([column, pl.Series([total])])
    for mark in ".,":
        digits = texts.str.replace_all(rf"[^\d{mark}-]", "").str.replace(",", ".")
        numbers = digits.cast(pl.Float64, strict=False)
        if numbers[-1] and numbers.count() > 2 and abs(float(numbers[:-1].sum()) - numbers[-1]) < 0.01:
            return True
    return False
