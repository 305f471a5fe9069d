"""The types of the settings' values, and how names are compared."""

import codecs
import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1), "y": timedelta(days=365)}


class Section(BaseModel):
    """A table of the file: unknown keys are errors, and nothing changes once it is read."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _parse_duration(value: object) -> timedelta:
    """Parse a number and a unit, such as "90d"."""
    found = re.fullmatch(r"([1-9]\d{0,5}) ?([hdwy])", str(value).strip().lower())
    if not found or int(found[1]) * _UNITS[found[2]] > 200 * _UNITS["y"]:
        raise ValueError('write a number and a unit (h, d, w or y), such as "90d", of at most 200 years')
    return int(found[1]) * _UNITS[found[2]]


def _check_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,99}", value):
        raise ValueError("a name is up to 100 letters, digits, spaces, dots, dashes or underscores")
    return value


def _format_duration(duration: timedelta) -> str:
    """Return a duration as text that `_parse_duration` reads back."""
    return f"{duration // _UNITS['h']}h" if duration.seconds else f"{duration.days}d"


Duration = Annotated[timedelta, BeforeValidator(_parse_duration), PlainSerializer(_format_duration, when_used="json")]
Name = Annotated[str, AfterValidator(_check_name)]
Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=1_000_000_000)]


def check_threshold(threshold: float) -> float:
    """Return a threshold, or raise ValueError if it is no probability that a pair could be on either side of."""
    if not 0 < threshold < 1:
        raise ValueError("use a probability above 0 and below 1, such as 0.9")
    return threshold


def check_encoding(name: str) -> str:
    """Return the usual name of an encoding of text, or raise ValueError if there is none such.

    One that spells all letters in ASCII, as ISO-2022-JP does, is refused, because its files would pass for UTF-8.
    """
    try:
        is_usable = not "éЖΩ山김שمก".encode(name, "ignore").isascii() or codecs.lookup(name).name == "ascii"
    except (LookupError, ValueError):
        is_usable = False
    if not is_usable:
        raise ValueError('name an encoding of text, such as "windows-1252" or "shift_jis"')
    return codecs.lookup(name).name


def folded(name: str) -> str:
    """Return a column's or field's name in the form in which names are compared.

    Case, spaces, underscores and dashes are ignored. In a nested path, / counts as a dot and an attribute's @ is
    dropped.
    """
    return "".join(name.casefold().replace("_", " ").replace("-", " ").replace("/", ".").replace("@", "").split())
