"""Reads JSON, JSON Lines and XML feeds as rows whose columns are paths, such as `address.city`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from graphres.core.errors import GraphresError
from graphres.normalise.cells import cell_text, joined, parse_json
from graphres.sources.delimited import LINE, cut_error

MAX_DEPTH = 40
MAX_COLUMNS = 2_000

Row = dict[str, str | None]


class _XmlWithText(dict[str, Any]):
    """An XML element that has text besides attributes or children.

    As a row, it is the dict of those parts. Inside a row it is `as_value`, where the children's text is part of its
    own.
    """

    def __init__(self, parts: dict[str, Any], as_value: dict[str, str]) -> None:
        super().__init__(parts)
        self.as_value = as_value


def json_object(text: str | bytes) -> dict[str, Any] | None:
    """Parse a JSON object. Return None if the text is anything else."""
    try:
        row = parse_json(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def flattened(row: Mapping[str, Any]) -> Row:
    """Return a nested row as {path: text}, spelt as in a CSV file. Several values at one path make a JSON list."""
    found: dict[str, list[str]] = {}

    def walk(value: Any, path: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep_error()
        if isinstance(value, Mapping):
            for key, item in (value.as_value if depth and isinstance(value, _XmlWithText) else value).items():
                walk(item, f"{path}.{key}" if path and key else path or key, depth + 1)
        elif isinstance(value, list):
            for item in value or [None]:
                walk(item, path, depth + 1)
        else:
            found.setdefault(path, []).extend(filter(None, [cell_text(value)]))

    walk(row, "", 0)
    return {path: joined(texts) for path, texts in found.items()}


def read_json_lines(path: Path, text: str) -> pl.DataFrame:
    """Return JSON Lines as a frame of strings, with each row's line number in LINE."""
    text = text if "\n" in text else text.replace("\r", "\n")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    rows = []
    for number, line in lines.items():
        if (row := json_object(line)) is None:
            if number > text.count("\n") and line.lstrip().startswith("{"):
                raise cut_error(path, number, "within an object")
            raise GraphresError(f"{path}, line {number} is not a JSON object. JSON Lines has one object on each line.")
        rows.append(row)
    return flatten_to_frame(path, rows, lines)


def json_feed(path: Path, text: str) -> Any:
    """Parse a JSON document. Return None if the text is empty or is JSON Lines."""
    try:
        return parse_json(text)
    except RecursionError:
        raise _too_deep_error(path) from None
    except ValueError as error:
        if not text.strip() or json_object(text.strip().partition("\n")[0]):
            return None
        raise GraphresError(f"{path} is not valid JSON: {error}. Get a whole copy and run again.") from None


def xml_feed(path: Path, data: bytes | str) -> Any:
    """Parse XML into dicts and lists, as if it were JSON.

    An attribute becomes `@name`. Children become a list if they repeat, or if their parent's tag starts with theirs
    (`<books><book>`). The parser follows no link to another file, and refuses entities that expand hugely.
    """

    def convert(element: ElementTree.Element, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _too_deep_error(path)
        attributes = {f"@{_local_name(name)}": value for name, value in element.attrib.items()}
        children: dict[str, list[Any]] = {}
        for child in element:
            children.setdefault(_local_name(child.tag), []).append(convert(child, depth + 1))
        parts = attributes | {
            tag: each if len(each) > 1 or _local_name(element.tag).startswith(tag) else each[0]
            for tag, each in children.items()
        }
        pieces = [element.text, *(child.tail for child in element)]
        own_text = " ".join(piece.strip() for piece in pieces if piece and piece.strip())
        if not own_text or not parts:
            return parts or own_text or None
        return _XmlWithText(parts | {"text": own_text}, attributes | {"": "".join(element.itertext()).strip()})

    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise GraphresError(f"{path} is not valid XML: {error}. Get a whole copy, or name its `encoding`.") from None
    return {_local_name(root.tag): convert(root, 0)}


def flatten_to_frame(
    path: Path, rows: Iterable[Mapping[str, Any]], places: Iterable[int] | None = None
) -> pl.DataFrame:
    """Flatten nested rows into a frame of strings. LINE holds `places`, or by default counts from 1.

    At most MAX_COLUMNS + 1 columns are kept, which is enough for a caller to see that there are too many.
    """
    try:
        flat = [flattened(row) for row in rows]
    except GraphresError:
        raise _too_deep_error(path) from None
    keys = list(dict.fromkeys(key for row in flat for key in row))[: MAX_COLUMNS + 1]
    columns = {key: [row.get(key) for row in flat] for key in keys}
    lines = list(places or range(1, len(flat) + 1))
    return pl.DataFrame({**columns, LINE: lines}, schema={**dict.fromkeys(keys, pl.String), LINE: pl.Int64})


def _local_name(name: str) -> str:
    """Return an XML name without its {namespace}."""
    return name.rpartition("}")[2]


def _too_deep_error(path: Path | str = "The row") -> GraphresError:
    return GraphresError(f"{path} nests more than {MAX_DEPTH} levels deep. Leave out the parts that are not needed.")
