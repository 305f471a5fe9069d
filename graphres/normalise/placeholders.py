"""Values that stand for "no value", and so must never link strangers."""

from functools import cache
from typing import Protocol

from graphres.core.scalar import Values, where
from graphres.normalise.languages import as_written
from graphres.normalise.spreadsheets import is_error
from graphres.normalise.word_lists import word_lists

_LISTS = word_lists("placeholders")
_FILLERS = frozenset(["", *_LISTS["fillers"]])
_MAILBOXES = frozenset([*_LISTS["fillers"], *_LISTS["mailboxes"]])


class Test(Protocol):
    def __call__(self, values: Values, /) -> Values: ...


def _letters_and_digits(text: Values) -> Values:
    return text.str.to_lowercase().str.replace_all(r"[\W_]+", "")


def is_filler(text: Values) -> Values:
    """Test for a word such as "null" or "N/A", however it is written, a spreadsheet's error, or punctuation alone."""
    return _is_one_of(text, _FILLERS)


def _is_one_of(text: Values, fillers: frozenset[str]) -> Values:
    short = where(text.str.contains(r"^(?:[^\d@]{0,24}|\W{0,24})$"), text)
    return _letters_and_digits(short).is_in(fillers).fill_null(False) | (text == r"\N") | is_error(text)


def is_filler_in_any_language(text: Values) -> Values:
    """Test as `is_filler` does, and also for the likes of "unbekannt"."""
    return _is_one_of(text, _fillers_of_all_languages())


@cache
def _fillers_of_all_languages() -> frozenset[str]:
    return _FILLERS | {filler.replace(" ", "") for filler in as_written("fillers")}


def is_placeholder(text: Values) -> Values:
    """Test for what is no identifier of any type: a filler, -1, all zeros, or a template that was never filled in."""
    return is_filler(text) | text.str.contains(r"^(-1(\.0)?|[0\W_]+|[xX]{3,}|\{\{.*\}\}|\$\{.*\})$")


def is_placeholder_email(email: Values) -> Values:
    return _letters_and_digits(email.str.replace(r"(?s)[@+].*", "")).is_in(_MAILBOXES)


def is_placeholder_phone(number: Values) -> Values:
    """Test for one digit over and over, or the digits in order."""
    repeated = "|".join(f"{digit}{{7}}" for digit in "123456789")
    runs = "|".join(f"{digit}{{9}}" for digit in "123456789")
    return number.str.contains(rf"(0{{7}}|{runs}|123456789|1234567890|9876543210|^\+\d{{1,3}}({repeated}))(x\d+)?$")


def is_placeholder_device(device: Values) -> Values:
    return device.is_in(_LISTS["devices"])


def is_placeholder_ip(address: Values) -> Values:
    """Test for loopback, unspecified and broadcast addresses. Private ones are kept: on one network they are real."""
    return address.str.contains(r"^(127\.|0\.|255\.255\.255\.255$|::1?$)")
