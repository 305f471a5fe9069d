"""Any supported file as a table of text."""

import gzip
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import polars as pl

from graphres.errors import GraphresError, suggestion
from graphres.read.delimited import LINE, read_delimited
from graphres.read.excel import read_excel

MAX_TEXT_BYTES = 4 << 30  # of one text file, unpacked; it is read whole
MAX_COLUMNS = 2_000

_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".psv", "")
_ROWS = (".parquet", ".pq", ".xlsx", ".xlsm")  # these have rows, not lines
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_decode_json = json.JSONDecoder(
    parse_int=str, parse_float=lambda n: n.removesuffix(".0"), parse_constant=lambda _: None
).decode


@dataclass(frozen=True)
class Table:
    """Trimmed text, null where blank, and a LINE column. Empty rows are gone."""

    path: Path
    frame: pl.DataFrame
    has_header: bool  # JSON Lines has none: a key that no row happens to have is not known to be wrong
    notices: list[str]

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name != LINE]

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column's name, in which letter case and spacing may differ."""
        if column in self.columns:
            return column
        return next((name for name in self.columns if folded(name) == folded(column)), None)

    def column(self, column: str, named_in: str) -> str:
        """As `find`, but a missing column is an error."""
        found = self.find(column)
        if found is None:
            listed = ", ".join(name[:40] for name in self.columns[:40])
            raise GraphresError(
                f'{self.path} has no column "{column}" (named in {named_in}).\n'
                f"Its columns are: {listed}.{suggestion(column, self.columns)}"
            )
        return found

    def at(self, line: int) -> str:
        return f"{self.path}, {'row' if self.path.suffix.lower() in _ROWS else 'line'} {line}"


def folded(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def stem(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).stem


def read_table(path: Path, wanted: Sequence[str] = ()) -> Table:
    """Read a file by its extension. The `wanted` columns help to find the header below a title."""
    packed = path.suffix.lower() == ".gz"
    extension = (path.with_suffix("") if packed else path).suffix.lower()
    notices: list[str] = []
    try:
        if extension in (".parquet", ".pq"):
            frame = _as_texts(pl.read_parquet(path, glob=False))
        elif extension in (".xlsx", ".xlsm"):
            frame, sheets = read_excel(path, {folded(name) for name in wanted}, folded)
            notices = [
                f'Only one sheet of {path} was read, not "{sheet}". Save that as a file of its own.' for sheet in sheets
            ]
        elif extension in _JSON_LINES:
            frame = _read_json_lines(path, _text(path, packed))
        elif extension in _DELIMITED:
            frame = read_delimited(path, _text(path, packed), {folded(name) for name in wanted}, folded)
        else:
            raise GraphresError(
                f"{path} is not a kind of file that graphres reads. Use .csv, .xlsx, .parquet or .jsonl."
            )
    except (pl.exceptions.PolarsError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        cause = str(error).splitlines()[0]
        raise GraphresError(f"{path} is damaged or cut short ({cause}). Get a whole copy and run again.") from None
    if frame.width - 1 > MAX_COLUMNS:
        raise GraphresError(f"{path} has over {MAX_COLUMNS:,} columns. Leave out those that are not needed.")
    return Table(path, _trimmed(frame), has_header=extension not in _JSON_LINES and frame.width > 1, notices=notices)


def table_of(name: str, frame: pl.DataFrame) -> Table:
    """A program's frame, as if it were a Parquet file."""
    return Table(Path(name), _trimmed(_as_texts(frame)), has_header=True, notices=[])


def _trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars()
    frame = frame.lazy().with_columns(pl.when(text != "").then(text)).collect()
    return frame.filter(pl.any_horizontal(pl.col(pl.String).is_not_null())) if frame.width > 1 else frame


def _text(path: Path, packed: bool) -> str:
    with gzip.open(path) if packed else path.open("rb") as file:
        chunks, size = [], 0
        while chunk := file.read(1 << 28):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_TEXT_BYTES:
                raise GraphresError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GiB of text. Split it, or use Parquet.")
    data = b"".join(chunks)
    del chunks
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    if decoded is None or "\0" in str(decoded):
        raise GraphresError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(decoded)


def _as_texts(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_as_text(column) for column in frame]).with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))


def _as_text(column: pl.Series) -> pl.Series:
    """A typed column as a CSV file would spell it: 7.0 is the ID 7, and a time is in UTC."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        texts = [
            None if value is None else json.dumps(value, default=str, ensure_ascii=False) for value in column.to_list()
        ]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def json_object(text: str | bytes) -> dict[str, Any] | None:
    """Numbers stay as they were written: a 25-digit ID does not fit any numeric type."""
    try:
        row = _decode_json(text if isinstance(text, str) else text.decode("utf-8-sig"))
        if isinstance(text, bytes) or "\\u" in text:
            json.dumps(row, ensure_ascii=False).encode()  # which half of a surrogate pair fails
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def _read_json_lines(path: Path, text: str) -> pl.DataFrame:
    rows, lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        if (row := json_object(line)) is None:
            raise GraphresError(f"{path}, line {number} is not a JSON object. JSON Lines has one object on each line.")
        rows.append(row)
        lines.append(number)
    keys = list(dict.fromkeys(key for row in rows for key in row))[: MAX_COLUMNS + 1]
    columns = {key: [json_text(row.get(key)) for row in rows] for key in keys}
    return pl.DataFrame({**columns, LINE: lines}, schema={**dict.fromkeys(keys, pl.String), LINE: pl.Int64})


def json_text(value: object) -> str | None:
    """As a CSV file would spell it."""
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
