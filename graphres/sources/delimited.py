"""Reads CSV and similar files as people save them: with any usual separator, a title above the header or empty rows."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from graphres.core.errors import GraphresError
from graphres.sources.footers import footer_start, is_note, repeats_header

LINE = "\0line"  # the column that holds each row's place in its file
SEPARATORS = ",\t;|"
HEAD_ROWS = 50  # the header is looked for among these
MAX_CELL_CHARS = 1 << 24


class Merit(NamedTuple):
    """How convincing a row is as the header. The fields are compared in order."""

    wanted_columns: int
    rows_as_wide: int
    width: int


@dataclass(frozen=True)
class Header:
    row: int  # its index among the rows
    names: list[str]
    merit: Merit


def find_header(rows: list[list[str]], wanted: set[str], fold: Callable[[str], str]) -> Header:
    """Return the header: the first row with the most `wanted` names or, if none has any, the first full row.

    `fold` turns a cell into the spelling that `wanted` uses. A full row fills the table's usual width.
    """
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    found = [len(wanted & {fold(cell) for cell in row}) for row in rows]
    if not any(filled):
        return Header(0, [], Merit(0, 0, 0))
    widths = Counter(len(row) for row, n in zip(rows, filled, strict=True) if n).most_common()
    width = max(widths, key=lambda entry: (entry[0] > 1, entry[1], entry[0]))[0]
    fullest = min(width, max(filled))
    # A wide table's header may leave one column unnamed, and one of three columns its first, as pandas does.
    enough = fullest - 1 if fullest > 3 else fullest
    is_full = [n >= enough or (n == 2 and len(row) == 3 and not row[0]) for row, n in zip(rows, filled, strict=True)]
    at = found.index(max(found)) if max(found) else is_full.index(True)
    names = [cell.strip() for cell in rows[at]]
    rows_as_wide = sum(len(row) == len(names) for row in rows[at:]) if len(names) > 1 else 0
    return Header(at, names, Merit(found[at], rows_as_wide, len(names)))


def table_rows(path: Path, frame: pl.DataFrame, names: list[str], notices: list[str]) -> pl.DataFrame:
    """Return the rows below a header under its names, without any footer or repeated header. A footer gets a notice."""
    if (is_header := repeats_header(frame.drop(LINE), names)).any():
        frame = frame.filter(~is_header)
    if (start := footer_start(frame.drop(LINE))) < frame.height:
        notices.append(f"{path} ends in a footer, such as totals or a note. Row {frame[LINE][start]} on was not read.")
    return _name_columns(path, frame.head(start), names)


def cut_error(path: Path, line: int, sign: str) -> GraphresError:
    """Return the error for a file that stops within its last row."""
    return GraphresError(f"{path} is cut short: it stops in line {line}, {sign}. Get a whole copy and run again.")


def _name_columns(path: Path, frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return the frame with the header's names on its columns, and LINE last.

    An empty column with no name is dropped.
    """
    named: dict[str, pl.Series] = {}
    for place, (name, column) in enumerate(zip(names, frame.drop(LINE), strict=True), 1):
        if name in named and not column.equals(named[name]):
            raise GraphresError(f'{path} has two columns named "{name}". Rename one of them.')
        if name or column.str.strip_chars().str.len_bytes().sum():
            named[name or f"column {place}"] = column
    return pl.DataFrame([*(column.alias(name) for name, column in named.items()), frame[LINE]])


def read_delimited(
    path: Path, text: str, wanted: set[str], fold: Callable[[str], str], notices: list[str]
) -> pl.DataFrame:
    """Parse a file's text into columns of strings and LINE. The separator is the one that gives the best header."""
    csv.field_size_limit(MAX_CELL_CHARS)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    heads = {separator: _first_rows(text, separator) for separator in SEPARATORS}
    headers = {separator: find_header([row for row, _ in head], wanted, fold) for separator, head in heads.items()}
    separator = max(headers, key=lambda separator: headers[separator].merit)
    header = headers[separator]
    if not header.names:
        return pl.DataFrame(schema={LINE: pl.Int64})
    skipped = heads[separator][header.row][1]
    schema = {str(place): pl.String for place in range(len(header.names))}
    frame = _parse_strictly(text, skipped, separator, schema)
    if frame is None:
        body = "".join(text.split("\n", skipped)[skipped:])
        rows = _parse_loosely(path, body, separator, len(schema), skipped)
        frame = pl.DataFrame(rows, schema=schema, orient="row")
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)) if '"' in text else pl.lit(0)
    lines_in_row = pl.repeat(1, pl.len(), dtype=pl.Int64) + breaks
    first_line = lines_in_row.cum_sum() - lines_in_row + skipped + 1
    frame = table_rows(path, frame.with_columns(first_line.alias(LINE)), header.names, notices)
    if frame.height and not text.endswith("\n"):
        _check_last_row(path, text, frame[LINE][-1], separator, header.names)
    return frame


def _check_last_row(path: Path, text: str, line: int, separator: str, names: list[str]) -> None:
    """Raise if the row that starts on this line ends the text, and has an open quote or too few cells."""
    start = len(text)
    for _ in range(text.count("\n") + 2 - line):
        start = text.rfind("\n", 0, start)
    last, *footer = _rows_of(path, text[start + 1 :], separator, line - 1)
    cells, width = last[1], max(place for place, name in enumerate(names, 1) if name or place == 1)
    if not footer and len(cells) < width and any(cell.strip() for cell in cells):
        raise cut_error(path, line, f"after {len(cells)} of {width} cells and with no line break")


def _first_rows(text: str, separator: str) -> list[tuple[list[str], int]]:
    """Return the first rows, each with the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(text[: 1 << 20]), delimiter=separator, skipinitialspace=True)
    return [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]


def _parse_strictly(text: str, skipped: int, separator: str, schema: dict[str, type[pl.String]]) -> pl.DataFrame | None:
    """Parse a well-formed file with Polars, which is fast. Return None for any other file."""
    if '"' in text and f'{separator} "' in text:
        return None
    try:
        return pl.read_csv(text.encode(), separator=separator, has_header=False, skip_lines=skipped, schema=schema)
    except pl.exceptions.PolarsError:
        return None


def _parse_loosely(path: Path, body: str, separator: str, width: int, skipped: int) -> list[list[str]]:
    """Parse a file with stray quotes, spaces after separators or extra empty cells. An error names the faulty line."""
    rows = []
    for line, row in _rows_of(path, body, separator, skipped):
        if any(cell.strip() for cell in row[width:]):
            if not is_note(separator.join(row)):
                raise GraphresError(
                    f"{path}, line {line} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any value that holds {separator!r}."
                )
            row = [separator.join(row)]
        rows.append(row[:width] + [""] * (width - len(row)))
    return rows


def _rows_of(path: Path, body: str, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line, in a text that starts after `skipped` lines of its file."""
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise GraphresError(
            f"{path}, line {line} has a quoted value that does not end where its cell does. If the file is cut short, "
            'get a whole copy. Otherwise close the quote, and write "" for a quote inside it.'
        ) from None
