"""Prints text and tables for people. Users' values are never read as markup or as terminal codes.

Rich is imported only when something is printed, as `--help` and `--json` do without it.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from graphres.core.progress import StepTime

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(value: object) -> str:
    """Return a value as text, with control characters and bidirectional overrides escaped. None is empty."""
    return "" if value is None else _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(value))


def _console(*, stderr: bool = False) -> Any:
    """Return a console. When output is piped, it is so wide that nothing wraps."""
    from rich.console import Console

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, width=None if is_terminal else 100_000)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line, in a Rich style such as "bold"."""
    _console(stderr=stderr).print(printable(text), style=style or None, soft_wrap=True)


def print_notices(notices: Iterable[str]) -> None:
    """Print what the user should know, though nothing has failed, on standard error."""
    for notice in notices:
        say(f"Note: {notice}", "yellow", stderr=True)


def heading(text: str) -> None:
    """Print a blank line and a title."""
    say()
    say(text, "bold")


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, header: bool = True, stderr: bool = False
) -> None:
    """Print an indented table. Numbers are aligned right, and integers below 10**12 get thousands separators."""
    from rich import box, padding
    from rich.table import Table

    rows = list(rows)
    grid = Table(box=box.SIMPLE_HEAD if header else None, show_header=header, show_edge=False, pad_edge=False)
    for place, name in enumerate(columns):
        is_numeric = all(isinstance(row[place], int | float | None) for row in rows)
        grid.add_column(printable(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(f"{cell:,}" if type(cell) is int and abs(cell) < 10**12 else printable(cell) for cell in row))
    _console(stderr=stderr).print(padding.Padding(grid, (0, 0, 0, 2), expand=False))


def section(title: str, rows: Sequence[Sequence[object]], columns: Sequence[str] = ()) -> None:
    """Print a heading and a table, or nothing if there are no rows. Without `columns`, the table has no header."""
    if rows:
        heading(title)
        table(columns or [""] * len(rows[0]), rows, header=bool(columns))


def spinner(step: StepTime) -> AbstractContextManager[object]:
    """Show a step's title beside a spinner, on standard error, for the length of a block."""
    status: AbstractContextManager[object] = _console(stderr=True).status(step.title)
    return status


@contextmanager
def timed_step(step: StepTime) -> Iterator[None]:
    """Show a spinner while a step runs, and its time when it ends, on standard error."""
    with spinner(step):
        yield
    say(f"  {step.title:<28}{step.seconds:7.2f} s", "dim", stderr=True)
