"""How one run is to go."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from graphres.core.errors import GraphresError
from graphres.core.memory import MAX_SHARDS


@dataclass(frozen=True)
class Options:
    """The options of `graphres run`."""

    full: bool = False
    shards: int | None = None  # of the graph's steps; by default, as the job and the memory call for
    engine: str | None = None
    until: str | None = None
    as_of: datetime | None = None  # in UTC, without a zone; by default the start of today
    allow_deletes: bool = False
    allow_changes: bool = False  # publish whatever the guard finds
    dry_run: bool = False
    output: str | Path | None = None  # of a dry run: the folder for the outputs that it would publish
    retrain: bool = False
    spark: str | None = None  # a master's URL
    partitions: int | None = None  # of the whole run; by default, as its size calls for
    secret: bytes | None = None  # in place of the configuration's or the store's

    def __post_init__(self) -> None:
        if any(count is not None and count not in range(1, MAX_SHARDS + 1) for count in (self.shards, self.partitions)):
            raise GraphresError(f"Give shards and partitions as numbers from 1 to {MAX_SHARDS}, or leave them out.")
        if self.output is not None and not self.dry_run:
            raise GraphresError("Only a dry run takes a folder for its outputs. Set `output` in the configuration.")


def in_utc(moment: datetime) -> datetime:
    """Return a time in UTC, without a zone. One that has no zone is taken to be in UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
