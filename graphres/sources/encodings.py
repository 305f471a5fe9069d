"""Turns a file's bytes into text, or refuses them. A wrong encoding would garble names."""

import re
from pathlib import Path

import charset_normalizer

from graphres.core.errors import GraphresError

_UNICODE = ["utf_8", "utf_16"]
_EXCELS = "cp1252"  # in Western Europe and the Americas

# Nearly any bytes are valid Windows-1252, but Western text has none of these.
_NOT_WESTERN = (
    rb"[\x80-\x9f\xa1-\xff]{3}",  # a run of characters from another script
    rb"(?<![\w\x80-\xff])[\xc0-\xff]{2}(?![\w\x80-\xff])",  # or a short word in one
    rb"[\xc2-\xc8][\x80-\xbf]",  # an accented letter in UTF-8
    rb"([\xc2-\xc5]|[\xe0-\xf4][\x80-\xbf]+)\Z",  # or a part of one, where the file is cut
    rb"[A-Za-z\xc0-\xff][\x82-\x91\x93\x98-\x9b\xa1-\xa9\xb1\xb3\xb9\xbc-\xbf][A-Za-z\xc0-\xff]",  # a sign in a word
    rb"[\x8a\x8e\x9a\x9e\x9f\xf0\xfd\xfe]|\xf8[\xe1\xed]",  # common letters in Czech, Turkish or a Mac's encoding
)


def decoded(path: Path, data: bytes, encoding: str | None) -> str:
    """Return the text in a file's bytes: Unicode if they are that, or else in the `encoding` or Windows-1252."""
    readings = charset_normalizer.from_bytes(data, cp_isolation=[*_UNICODE, encoding or _EXCELS], threshold=100)
    reading = min(
        (one for one in readings if "\0" not in str(one)), key=lambda one: one.encoding != "utf_8", default=None
    )
    if reading is None or (not encoding and reading.encoding == _EXCELS and re.search(b"|".join(_NOT_WESTERN), data)):
        raise _not_text_error(path, data, encoding)
    return str(reading)


def _not_text_error(path: Path, data: bytes, encoding: str | None) -> GraphresError:
    """Return an error that names the first line which could not be read."""
    readable, _, rest = data.decode(encoding or "utf-8", "replace").replace("\0", "\ufffd").partition("\ufffd")
    line = readable.count("\n") + 1
    fault = "it holds a NUL byte" if b"\0" in data else "it holds a byte that is not valid there"
    cut = "" if rest.strip("\ufffd") else " The file ends there, so it may be cut short: if so, get a whole copy."
    return GraphresError(
        f"{path}, line {line} is not text in {encoding or 'UTF-8'}: {fault}.{cut}\n"
        'If the whole file is in another encoding, name it: encoding = "windows-1252" in its source or, for a file on '
        "the command line, --encoding. That one is Excel's in Western Europe and the Americas; others are "
        "windows-1250, windows-1251, gbk and shift_jis. If only some rows are, correct those and save it as UTF-8."
    )
