"""Finds and reads the Cypher files in queries/ and loaders/."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
ROOT = _PACKAGE if (_PACKAGE / "queries").is_dir() else _PACKAGE.parent  # in a wheel, or in a checkout


def _code(path: Path) -> str:
    return uncommented(path.read_text(encoding="utf-8"))


def uncommented(text: str) -> str:
    return re.sub(r"(?m)^\s*//.*$", "", text).strip().removesuffix(";")


def query_text(dialect: str, name: str, replaced: Mapping[str, str]) -> str:
    """A query without its comments: the user's, or else the dialect's own file, or else the shared one."""
    return uncommented(replaced[name]) if name in replaced else _built_in(dialect, name)


@cache
def _built_in(dialect: str, name: str) -> str:
    own = ROOT / "queries" / dialect / f"{name}.cypher"
    return _code(own if own.exists() else ROOT / "queries" / "cypher" / f"{name}.cypher")


@cache
def loader_text(dialect: str, name: str) -> str:
    return _code(ROOT / "loaders" / dialect / f"{name}.cypher")


def returned_columns(text: str) -> list[str]:
    """The names in a query's last RETURN. A query that fills a table writes `AS name` for every column."""
    return re.findall(r"\bAS (\w+)", text.rpartition("RETURN ")[2])
