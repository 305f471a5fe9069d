"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class GraphresError(Exception):
    """Says what is wrong, where, and what to do next. The command line prints it and exits 1."""


class NotFound(GraphresError):
    """The thing that was named does not exist. If it was a member, `key` is its source and ID."""

    key: tuple[str, str] | None = None


class Conflict(GraphresError):
    """The request contradicts a decision in force, or the state of the store."""


class Gone(GraphresError):
    """The thing that was named has been erased."""


class Held(GraphresError):
    """The guard has held a run. `report` is that run's, and its `guard` says why."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__(f"This run is held. Nothing was changed. {report['guard']['message']}")
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self.report,)


class TransientError(GraphresError):
    """A failure, such as a deadlock, that may well not happen again if the work is retried."""


class TimedOut(GraphresError):
    """A database, or its client, gave up on a request at its time limit."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ' Did you mean "x"?' for the choice nearest to `word`, or nothing if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def counted(n: int, singular: str, plural: str = "") -> str:
    """Return a number with its noun: '1 row', '2,000 rows'."""
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"
