"""Any supported file as a table of text."""

import gzip
import io
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from graphres.config.values import folded
from graphres.core import plugins
from graphres.core.errors import GraphresError, suggestion
from graphres.sources import nested
from graphres.sources.delimited import LINE, read_delimited
from graphres.sources.encodings import decoded
from graphres.sources.excel import read_excel
from graphres.sources.feeds import rows_in
from graphres.sources.nested import MAX_COLUMNS

MAX_TEXT_BYTES = 4 << 30  # of one text file, unpacked; it is read whole

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ""), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".xml": "xml",
}


@dataclass(frozen=True)
class FileTable:
    """A file's rows as trimmed text, null where blank, with a LINE column. Empty rows are gone."""

    path: Path
    frame: pl.DataFrame
    has_header: bool  # a feed has none: a key that no row happens to have is not known to be wrong
    notices: list[str]
    unit: str = "row"  # that LINE counts
    is_open: bool = False  # whether its last row has no line break after it, and so may have lost part of a cell

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name != LINE]

    @property
    def outline(self) -> "FileTable":
        """The table without its rows."""
        return replace(self, frame=self.frame.clear())

    def find(self, column: str) -> str | None:
        """Return the table's own spelling of a column's name, whose case and spacing may differ, or None."""
        if column in self.columns:
            return column
        return next((name for name in self.columns if folded(name) == folded(column)), None)

    def column(self, column: str, named_in: str) -> str:
        """Return what `find` does. If the column is missing, raise an error that says where it was `named_in`."""
        found = self.find(column)
        if found is None:
            listed = ", ".join(name[:40] for name in self.columns[:40]) or "none, as it is empty"
            raise GraphresError(
                f'{self.path} has no column "{column}" (named in {named_in}).\n'
                f"Its columns are: {listed}.{suggestion(column, self.columns)}"
            )
        return found

    def at(self, line: int) -> str:
        """Say where a row is, for a message."""
        return f"{self.path}, {self.unit} {line}"


@dataclass(frozen=True)
class Request:
    """What a reader is told besides the file's path."""

    columns: Sequence[str] = ()  # that the configuration names: they help to find the header, or the rows of a feed
    rows: str | None = None  # the source's setting
    notices: list[str] = field(default_factory=list)  # to add to
    span: range | None = None  # the rows of a Parquet file that are wanted, if not all
    encoding: str | None = None  # the source's setting
    data: bytes | None = None  # the file's bytes, if they have been read already

    @property
    def wanted(self) -> set[str]:
        return {folded(name) for name in self.columns}


def stem(path: Path) -> str:
    """Return a file's name without its extension, or any .gz after that."""
    return _unpacked(path).stem


def read_table(
    path: Path,
    wanted: Sequence[str] = (),
    reader: str | None = None,
    rows: str | None = None,
    span: range | None = None,
    *,
    encoding: str | None = None,
    data: bytes | None = None,
) -> FileTable:
    """Read a file with the named reader, or else that of its extension. `Request` explains the other arguments."""
    reader, request = _reader_of(path, reader), Request(wanted, rows, span=span, encoding=encoding, data=data)
    if not reader:
        raise GraphresError(
            f"{path} is not a kind of file that graphres reads. Use .csv, .xlsx, .parquet, .jsonl, .json or .xml."
        )
    try:
        frame = plugins.find("reader", reader, _READERS, _plugin_rows)(path, request)
    except (pl.exceptions.PolarsError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        cause = str(error).splitlines()[0]
        raise GraphresError(f"{path} is damaged or cut short ({cause}). Get a whole copy and run again.") from None
    if frame.width - 1 > MAX_COLUMNS:
        raise GraphresError(f"{path} has over {MAX_COLUMNS:,} columns. Leave out those that are not needed.")
    has_header = reader not in ("jsonl", "json", "xml") and frame.width > 1
    unit = "line" if reader in ("csv", "jsonl") else "row"
    is_open = reader == "csv" and _unpacked(path) == path and _is_open(data)  # gzip itself tells a cut
    return FileTable(path, _trimmed(frame), has_header, request.notices, unit, is_open)


def is_read_in_memory(path: Path, reader: str | None) -> bool:
    """Test whether a file's reader takes its bytes. Those of Parquet and of plugins open the path themselves."""
    return _reader_of(path, reader) in _READERS.keys() - {"parquet"}


def is_text(path: Path) -> bool:
    """Test whether a file's extension is that of a format which has an encoding."""
    return _reader_of(path, None) in _READERS.keys() - {"parquet", "xlsx"}


def table_of(name: str, frame: pl.DataFrame) -> FileTable:
    """Read a program's frame as if it were a Parquet file."""
    return FileTable(Path(name), _trimmed(_as_texts(Path(name), frame)), has_header=True, notices=[])


def parquet_rows(path: Path, reader: str | None) -> int:
    """Return the number of rows that a Parquet file says it has; or 0 for any other file, or a damaged one."""
    if _reader_of(path, reader) == "parquet":
        with suppress(pl.exceptions.PolarsError, FileNotFoundError):
            return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())
    return 0


def _reader_of(path: Path, named: str | None) -> str | None:
    return named or _FORMATS.get(_unpacked(path).suffix.lower())


def _read_parquet(path: Path, request: Request) -> pl.DataFrame:
    first, length = (request.span.start, len(request.span)) if request.span else (0, None)
    rows = pl.scan_parquet(path, glob=False).slice(first, length).collect()
    return _as_texts(path, rows).with_columns(pl.col(LINE) + first)


def _read_excel(path: Path, request: Request) -> pl.DataFrame:
    return read_excel(path, _bytes(path, request), request.wanted, folded, request.rows, request.notices)


def _read_csv(path: Path, request: Request) -> pl.DataFrame:
    return read_delimited(path, _text(path, request), request.wanted, folded, request.notices)


def _read_xml(path: Path, request: Request) -> pl.DataFrame:
    """Read XML in the source's encoding or, by default, in the one that it declares."""
    document = _text(path, request) if request.encoding else _bytes(path, request)
    return _read_feed(path, nested.xml_feed(path, document), request)


def _read_json(path: Path, request: Request) -> pl.DataFrame:
    feed = nested.json_feed(path, text := _text(path, request))
    return nested.read_json_lines(path, text) if feed is None else _read_feed(path, feed, request)


def _read_feed(path: Path, feed: Any, request: Request) -> pl.DataFrame:
    return nested.flatten_to_frame(path, rows_in(path, feed, request.wanted, request.rows, request.notices))


def _plugin_rows(rows: Any, path: Path, _: Request) -> pl.DataFrame:
    """Check what a plugin has read, and turn it into text."""
    if rows is None:
        raise ValueError("it returned None, not rows")
    return _as_texts(path, pl.DataFrame(rows))


_READERS: dict[str, plugins.Function] = {
    "csv": _read_csv,
    "parquet": _read_parquet,
    "xlsx": _read_excel,
    "jsonl": lambda path, request: nested.read_json_lines(path, _text(path, request)),
    "json": _read_json,
    "xml": _read_xml,
}


def _unpacked(path: Path) -> Path:
    """Return a path without any .gz at its end."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Trim each cell, make blanks null, and drop empty rows."""
    text = pl.col(pl.String).str.strip_chars()
    frame = frame.lazy().with_columns(pl.when(text != "").then(text)).collect()
    return frame.filter(pl.any_horizontal(pl.col(pl.String).is_not_null())) if frame.width > 1 else frame


def _is_open(data: bytes | None) -> bool:
    """Test whether a file's bytes, if they are at hand, lack a line break at their end, in UTF-8 or in UTF-16."""
    return data is not None and not data[-4:].rstrip(b"\0").endswith((b"\n", b"\r"))


def _bytes(path: Path, request: Request) -> bytes:
    """Return a file's bytes, unpacked."""
    if request.data is not None and _unpacked(path) == path:
        return request.data
    packed = path.open("rb") if request.data is None else io.BytesIO(request.data)
    with packed, packed if _unpacked(path) == path else gzip.open(packed) as file:
        chunks, size = [], 0
        while chunk := file.read(1 << 28):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_TEXT_BYTES:
                raise GraphresError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GiB of text. Split it, or use Parquet.")
    return b"".join(chunks)


def _text(path: Path, request: Request) -> str:
    return decoded(path, _bytes(path, request), request.encoding)


def _as_texts(path: Path, frame: pl.DataFrame) -> pl.DataFrame:
    columns = [text for column in frame for text in _as_text(path, column)]
    return pl.DataFrame(columns).with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))


def _as_text(path: Path, column: pl.Series) -> list[pl.Series]:
    """Spell a typed column as a CSV file would: 7.0 is the ID 7, a time is in UTC, and a nested one is its paths."""
    if column.dtype.is_float():
        return [column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")]
    if isinstance(column.dtype, pl.Datetime):
        return [column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")]
    if column.dtype == pl.Binary:
        return [column.bin.encode("hex")]
    if (column.dtype.is_nested() or column.dtype == pl.Duration) and len(column):
        return nested.flatten_to_frame(path, column.to_frame().iter_rows(named=True)).drop(LINE).get_columns()
    return [column.cast(pl.String) if len(column) else pl.Series(column.name, dtype=pl.String)]
