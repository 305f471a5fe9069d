"""Runs a program as a whole process, and prints results as Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: int  # peak resident memory
    output: str
    cpu_seconds: float = 0

    @property
    def report(self) -> dict[str, Any]:
        return dict(json.loads(self.output))


def measure(*command: str | Path) -> Measured:
    # A child starts with its parent's peak memory as its own, so a small go-between starts it and reports.
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run([sys.executable, __file__, figures.name, *command], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        seconds, cpu_seconds, kilobytes = figures.read().split()
    return Measured(float(seconds), int(kilobytes) >> 10, done.stdout, float(cpu_seconds))


def graphres(*arguments: str | Path) -> Measured:
    return measure(sys.executable, "-m", "graphres", *arguments)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("|", " | ".join(f"{cell:,}" if type(cell) is int else str(cell) for cell in row), "|", flush=True)


def print_steps(runs: dict[str, Measured]) -> None:
    """Seconds in each step, both levels together."""
    steps = [run.report["steps"] for run in runs.values()]
    names = dict.fromkeys(step["name"] for run in steps for step in run)
    rows = [[name, *(f"{sum(s['seconds'] for s in run if s['name'] == name):.1f}" for run in steps)] for name in names]
    print_table(["Step", *runs], rows)


if __name__ == "__main__":
    start = time.perf_counter()
    child = subprocess.Popen(sys.argv[2:])
    _, status, usage = os.wait4(child.pid, 0)
    kilobytes = usage.ru_maxrss >> 10 if sys.platform == "darwin" else usage.ru_maxrss
    Path(sys.argv[1]).write_text(f"{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {kilobytes}")
    sys.exit(1 if status else 0)
