"""manifest.json. Renaming a new one into place is the store's only commit."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, Field

FORMAT = 1


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


class Part(BaseModel):
    file: str
    rows: int


class SourceState(BaseModel):
    """What the next run needs to know of a source."""

    kind: str
    path: str
    files: list[str] = Field(
        default_factory=list
    )  # fingerprints of those that were there, which need no second reading
    settings: str = ""  # a fingerprint of those under which they were read
    fields: dict[str, str] = Field(default_factory=dict)  # records: the field that each column is blended into
    columns: dict[str, str] = Field(default_factory=dict)  # links: every column ever kept, with its identifier type
    timed: bool = False
    date_order: str | None = None


class Manifest(BaseModel):
    format: int = FORMAT
    store: str  # names this store, so that a graph can say which one it belongs to
    run: int = 0
    version: str = ""  # of the graphres that made it
    resolved: int = 0  # the last run that had anything to do, and so the one that the graph is stamped with
    token: str = ""  # also in that stamp
    basis: str = ""  # a fingerprint of that run's inputs
    fingerprints: dict[str, str] = Field(default_factory=dict)  # of files, by their size, times and inode
    shards: int = 1  # that that run worked in
    region: str = "US"
    journal: int = 0  # the last entry that this run took in
    model: str = ""  # the file of the matching model
    scored_with: str = ""  # and of the one that gave the stored scores
    tables: dict[str, list[Part]] = Field(default_factory=dict)
    sources: dict[str, SourceState] = Field(default_factory=dict)  # in order of priority
    runs: list[dict[str, Any]] = Field(default_factory=list)  # each run's counts
    report: dict[str, Any] = Field(default_factory=dict)  # the last run's, in full

    @property
    def files(self) -> set[str]:
        return {part.file for parts in self.tables.values() for part in parts} | {self.model}
