"""JSON, JSON Lines and XML feeds, as rows whose columns are paths such as `address.city`."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from graphres.errors import GraphresError
from graphres.read.delimited import LINE

MAX_DEPTH = 40
MAX_COLUMNS = 2_000
SAMPLE_ROWS = 50  # by which the rows of a feed are told from its other parts

Row = dict[str, str | None]

# Numbers stay as they were written: a 25-digit ID does not fit any numeric type.
_decode = json.JSONDecoder(
    parse_int=str, parse_float=lambda n: n.removesuffix(".0"), parse_constant=lambda _: None
).decode


def json_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        row = _json(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def flattened(row: Mapping[str, Any]) -> Row:
    """Each path's value as a CSV file would spell it. Several values of one path make a JSON list."""
    found: dict[str, list[str]] = {}

    def walk(value: Any, path: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep()
        if isinstance(value, Mapping):
            for key, item in value.items():
                walk(item, f"{path}.{key}" if path and key else path or key, depth + 1)
        elif isinstance(value, list):
            for item in value or [None]:
                walk(item, path, depth + 1)
        else:
            found.setdefault(path, []).extend(filter(None, [_text(value)]))

    walk(row, "", 0)
    return {
        path: json.dumps(texts, ensure_ascii=False) if texts[1:] else next(iter(texts), None)
        for path, texts in found.items()
    }


def listed(text: str) -> list[str] | None:
    """The values in a cell that holds a JSON list of them."""
    try:
        values = _decode(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    is_plain = isinstance(values, list) and not any(isinstance(value, list | dict) for value in values)
    return [one for value in values or [] if (one := (_text(value) or "").strip())] if is_plain else None


def read_json_lines(path: Path, text: str) -> pl.DataFrame:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    rows = []
    for number, line in lines.items():
        if (row := json_object(line)) is None:
            raise GraphresError(f"{path}, line {number} is not a JSON object. JSON Lines has one object on each line.")
        rows.append(row)
    return frame_of(path, rows, lines)


def read_json(path: Path, text: str, wanted: set[str], fold: Callable[[str], str], at: str | None) -> pl.DataFrame:
    try:
        feed = _json(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        if not text.strip() or json_object(text.strip().partition("\n")[0]):
            return read_json_lines(path, text)
        raise GraphresError(f"{path} is not valid JSON: {error}. Get a whole copy and run again.") from None
    return frame_of(path, _rows_in(path, feed, wanted, fold, at))


def read_xml(path: Path, data: bytes, wanted: set[str], fold: Callable[[str], str], at: str | None) -> pl.DataFrame:
    """An attribute is `@name`. The parser follows no link to another file, and refuses entities that swell."""

    def plain(element: ElementTree.Element, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        parts: dict[str, Any] = {f"@{_local(name)}": value for name, value in element.attrib.items()}
        if any((piece or "").strip() for piece in (element.text, *(child.tail for child in element))):
            text = "".join(element.itertext()).strip()  # markup within a text is part of it
            return {**parts, "": text} if parts else text
        for child in element:
            parts.setdefault(_local(child.tag), []).append(plain(child, depth + 1))
        return parts or None

    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise GraphresError(f"{path} is not valid XML: {error}. Get a whole copy and run again.") from None
    return frame_of(path, _rows_in(path, {_local(root.tag): plain(root, 0)}, wanted, fold, at))


def frame_of(path: Path, rows: Iterable[Mapping[str, Any]], places: Iterable[int] | None = None) -> pl.DataFrame:
    try:
        flat = [flattened(row) for row in rows]
    except GraphresError:
        raise _too_deep(path) from None
    keys = list(dict.fromkeys(key for row in flat for key in row))[: MAX_COLUMNS + 1]
    columns = {key: [row.get(key) for row in flat] for key in keys}
    lines = list(places or range(1, len(flat) + 1))
    return pl.DataFrame({**columns, LINE: lines}, schema={**dict.fromkeys(keys, pl.String), LINE: pl.Int64})


def _rows_in(
    path: Path, feed: Any, wanted: set[str], fold: Callable[[str], str], at: str | None
) -> list[dict[str, Any]]:
    """The objects at the path `at`; or else the outermost that have most of the wanted columns, and are several."""
    found = dict(_objects([feed], "", 0))
    if at is not None:
        named = [rows for name, rows in found.items() if f".{fold(name)}".endswith(f".{fold(at)}")]
        if not named and any(len(rows) > 1 for rows in found.values()):
            raise GraphresError(
                f'{path} has no rows at "{at}". It has objects at: {", ".join(filter(None, found))[:300]}.'
            )
        return named[0] if named else []

    def merit(name: str) -> tuple[int, bool, int]:
        columns = {fold(key) for row in found[name][:SAMPLE_ROWS] for key in frame_of(path, [row]).columns}
        return len(wanted & columns), len(found[name]) > 1, -len(name.split(".")) - bool(name)

    merits = {name: merit(name) for name in found}
    best = [name for name in found if merits[name] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise GraphresError(f'{path} has rows at both "{best[0]}" and "{best[1]}". Name one as the source\'s `rows`.')
    if not best or (wanted and merits[best[0]][:2] == (0, False)):
        return []
    return max((found[name] for name in best), key=len)


def _objects(values: list[Any], path: str, depth: int) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each path that leads to objects, with them."""
    objects = [
        one for value in values for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)
    ]
    if objects and depth < MAX_DEPTH:
        yield path, objects
        for key in list(dict.fromkeys(key for one in objects[:SAMPLE_ROWS] for key in one))[:MAX_COLUMNS]:
            yield from _objects([one.get(key) for one in objects], f"{path}.{key}" if path else key, depth + 1)


def _json(text: str) -> Any:
    value = _decode(text)
    if "\\u" in text:
        json.dumps(value, ensure_ascii=False).encode()  # which half of a surrogate pair fails
    return value


def _text(value: object) -> str | None:
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else None if value is None else str(value)


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _too_deep(path: Path | str = "The row") -> GraphresError:
    return GraphresError(f"{path} nests more than {MAX_DEPTH} levels deep. Leave out the parts that are not needed.")
