"""The record of a run that has not been published: one that is at work, or was held, failed or was killed.

It holds no personal data. An error's message may, so only the step that failed is kept.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from graphres.core import files
from graphres.core.errors import Held
from graphres.core.progress import Progress

ATTEMPT = "attempt.json"


@contextmanager
def recording_attempt(store: Path, progress: Progress) -> Iterator[None]:
    """Keep a record of the run in this block, unless it ends well. The caller holds the store's lock."""
    attempt = {"started": datetime.now(UTC).isoformat(timespec="seconds")}

    def record(**facts: Any) -> None:
        with suppress(OSError):  # the run's own error says more about a full disk
            files.write_text(store / ATTEMPT, json.dumps(attempt | facts, indent=2) + "\n")

    record(outcome="unfinished")
    try:
        yield
    except Held as held:
        record(outcome="held", guard=held.report["guard"])
        raise
    except Exception:
        record(outcome="failed", step=progress.current)
        raise
    (store / ATTEMPT).unlink(missing_ok=True)


def last_attempt(store: Path) -> dict[str, Any] | None:
    """Return the record of the last run that was started, or None if that run was published."""
    with suppress(FileNotFoundError):
        attempt: dict[str, Any] = json.loads((store / ATTEMPT).read_bytes())
        return attempt
    return None
