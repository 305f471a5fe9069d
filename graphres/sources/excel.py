"""Reads Excel workbooks."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

from graphres.core.errors import GraphresError, suggestion
from graphres.sources.delimited import HEAD_ROWS, LINE, Header, find_header, table_rows

MAX_UNPACKED_BYTES = 4 << 30


def read_excel(
    path: Path, data: bytes, wanted: set[str], fold: Callable[[str], str], named: str | None, notices: list[str]
) -> pl.DataFrame:
    """Return the rows of the `named` sheet, or else of the workbook's best one."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise GraphresError(f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB. Save it as CSV.")
        book, sheets, visible = fastexcel.read_excel(data), {}, set()
        for name in book.sheet_names:
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            sheets[name] = loaded.to_polars()
            if loaded.visible == "visible":
                visible.add(name)
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise GraphresError(
            f"{path} is damaged, locked by a password, or not a workbook. Save it again as .xlsx."
        ) from None
    heads = {name: [*map(list, sheet.head(HEAD_ROWS).fill_null("").rows())] for name, sheet in sheets.items()}
    headers = {name: find_header(rows, wanted, fold) for name, rows in heads.items()}
    best = _named_sheet(path, named, list(sheets)) if named else _best_sheet(path, sheets, headers, visible, notices)
    sheet, header = sheets[best], headers[best]
    if not header.names:
        return pl.DataFrame(schema={LINE: pl.Int64})
    days = pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")  # a date cell is read with a time of day
    rows = sheet.with_columns(days, pl.int_range(1, pl.len() + 1).alias(LINE)).slice(header.row + 1)
    return table_rows(path, rows, header.names, notices)


def _named_sheet(path: Path, named: str, names: list[str]) -> str:
    """Return the workbook's spelling of a sheet's name. Excel itself disregards letter case."""
    for name in names:
        if name.casefold() == named.casefold():
            return name
    raise GraphresError(f'{path} has no sheet "{named}", which its source names as `rows`.{suggestion(named, names)}')


def _best_sheet(
    path: Path, sheets: dict[str, pl.DataFrame], headers: dict[str, Header], visible: set[str], notices: list[str]
) -> str:
    """Return the sheet with the most wanted columns or, among equals, the most cells. Add a notice for each other.

    A hidden sheet is chosen only if no visible one has any of those columns. Raise if another visible sheet has the
    same header, as its rows may be the rest of the table.
    """
    found = {name: header.merit.wanted_columns for name, header in headers.items()}
    usable = [n for n in sheets if n in visible and (found[n] if any(found.values()) else sheets[n].height)]
    best = max(usable or sheets, key=lambda name: (found[name], sheets[name].height * sheets[name].width))
    for name, sheet in sheets.items():
        if name != best and name in visible and sheet.height > headers[name].row + 1:
            if set(headers[name].names) == set(headers[best].names):
                raise GraphresError(
                    f'The sheets "{best}" and "{name}" of {path} have the same columns. Name one as its source\'s '
                    "`rows`, with a source for each that you want, or save each as a file of its own."
                )
            notices.append(f'Only one sheet of {path} was read, not "{name}". Save that as a file of its own.')
    return best
