"""Reads Excel workbooks."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

from graphres.core.errors import GraphresError
from graphres.sources.delimited import HEAD_ROWS, LINE, find_header, table_rows

MAX_UNPACKED_BYTES = 4 << 30


def read_excel(
    path: Path, data: bytes, wanted: set[str], fold: Callable[[str], str], notices: list[str]
) -> pl.DataFrame:
    """Return the rows of a workbook's best sheet, and add a notice for each other visible sheet that has rows.

    The best sheet has the most of the wanted columns or, among equals, the most cells. A hidden one is read only if no
    visible one has any of those columns.
    """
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
    found = {name: header.merit.wanted_columns for name, header in headers.items()}
    usable = [name for name in sheets if name in visible and (found[name] if any(found.values()) else heads[name])]
    best = max(usable or sheets, key=lambda name: (found[name], sheets[name].height * sheets[name].width))
    sheet, header = sheets[best], headers[best]
    if not header.names:
        return pl.DataFrame(schema={LINE: pl.Int64})
    days = pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")  # a date cell is read with a time of day
    rows = sheet.with_columns(days, pl.int_range(1, pl.len() + 1).alias(LINE)).slice(header.row + 1)
    notices += [
        f'Only one sheet of {path} was read, not "{name}". Save that as a file of its own.'
        for name, other in sheets.items()
        if name != best and name in visible and other.height > 1
    ]
    return table_rows(path, rows, header.names, notices)
