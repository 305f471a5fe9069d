"""Reads graphres.toml, and explains its faults to the person who wrote it."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from graphres.config.identifiers import IdentifierType
from graphres.config.model import Config, FieldSettings, GuardLimits, Rank, Rule, Settings
from graphres.config.sources import Consent, LinksSource, MatchesSource, RecordsSource
from graphres.core import plugins
from graphres.core.errors import GraphresError, suggestion

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SOURCE_KINDS: dict[str, type[BaseModel]] = {"records": RecordsSource, "links": LinksSource, "matches": MatchesSource}


def load_config(file: Path) -> Config:
    """Read and validate a configuration, expanding each ${NAME} except in `secret`. Make its plugins importable."""
    try:
        written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise GraphresError(
            f"There is no {file}. Run this in a project's folder, name the file with -c, "
            "or make a sample project with `graphres demo`."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise GraphresError(f"{file} is not valid TOML in UTF-8: {error}. Correct it and try again.") from None
    values = {key: value if key == "secret" else expand(value, file, key) for key, value in written.items()}
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better thing to hear about.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise GraphresError(f"{file}: {_explain_fault(first)}") from None
    if settings.plugins or settings.exporters:
        plugins.use_plugin_folder(file.parent)
    return Config.model_construct(file=file, **{key: getattr(settings, key) for key in Settings.model_fields})


def expand(value: Any, file: Path, key: str) -> Any:
    """Replace each ${NAME} in the value of `key` by that environment variable."""

    def lookup(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise GraphresError(f"{file}: {key} needs the environment variable {found[1]}. Set it and try again.")
        return os.environ[found[1]]

    if isinstance(value, dict):
        return {name: expand(item, file, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [expand(item, file, key) for item in value]
    return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value


def _explain_fault(fault: ErrorDetails) -> str:
    """Return a pydantic error as a sentence that names the key as it is written in the file."""
    path = [str(part) for part in fault["loc"] if part != "[key]"]
    section: type[BaseModel] = Settings
    if len(path) > 2 and path[0] == "sources":
        section = _SOURCE_KINDS[path.pop(2)]
        section = Consent if len(path) > 3 and path[2] == "consent" else section
    elif len(path) > 2 and path[0] == "identifiers":
        section = IdentifierType
    elif len(path) > 2 and path[0] == "fields":
        section = FieldSettings
    elif len(path) > 1 and path[0] in ("rank", "guard"):
        section = Rank if path[0] == "rank" else GuardLimits
    elif len(path) > 1 and path[0] == "rules":
        section, path[1] = Rule, str(int(path[1]) + 1)
    key = ".".join(path)
    message = fault["msg"].removeprefix("Value error, ")
    match fault["type"]:
        case "extra_forbidden":
            known = list(section.model_fields)
            return f"unknown key {key}.{suggestion(path[-1], known)} The keys here are: {', '.join(known)}."
        case "missing":
            return f"{key} is missing. Add it (see docs/configuration.md)."
        case "union_tag_not_found" | "union_tag_invalid":
            given = str(fault["input"].get("kind", "")) if isinstance(fault["input"], dict) else ""
            said = f'is "{given}"' if given else "is missing"
            return f'{key}.kind {said}. It must be "records", "links" or "matches".{suggestion(given, _SOURCE_KINDS)}'
    if not path:
        return message if message[-1] in ".?" else f"{message}."
    shown = "" if key == "secret" or isinstance(fault["input"], dict) else f" = {fault['input']!r}"
    return f"{key}{shown} is not valid: {message[0].lower()}{message[1:].replace(' after validation', '')}."
