"""What every command does first. This module imports little, as a lookup must start at once."""

import getpass
import logging
import time

from graphres.config import Config
from graphres.model.manifest import ERASING

RETRY_FACTOR = 20  # a long-lived reader spends at most one part in so many on an erasure that keeps failing


def finish_pending_erasure(config: Config) -> Config:
    """Try to finish any erasure that is pending, then return the configuration unchanged.

    A failure is only a note: readers do not see the erased people meanwhile, and writers refuse for themselves.
    """
    if (config.locate(config.store) / ERASING).exists():
        from graphres.services.erase.erase import ErasurePending, finish_erasure

        try:
            finish_erasure(config)
        except ErasurePending as error:
            logging.getLogger("graphres").warning("Note: %s", error)
    return config


class ErasureFinisher:
    """Calls `finish_pending_erasure` for a process that answers many questions, but not for every one of them."""

    def __init__(self, config: Config) -> None:
        self._config, self._next_try = config, 0.0

    def try_if_due(self) -> None:
        if (started := time.monotonic()) >= self._next_try:
            finish_pending_erasure(self._config)
            if (self._config.locate(self._config.store) / ERASING).exists():
                self._next_try = started + RETRY_FACTOR * (time.monotonic() - started)


def steward_name() -> str:
    """Return the login name, which signs a decision when no other name is given."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
