"""manifest.json. Renaming a new one into place is the store's only commit."""

from typing import Any

from pydantic import BaseModel, Field

FORMAT = 1


class Part(BaseModel):
    file: str
    rows: int


class SourceState(BaseModel):
    """What the next run needs to know of a source."""

    kind: str
    path: str
    fields: dict[str, str] = Field(default_factory=dict)  # records: the field that each column is blended into
    columns: dict[str, str] = Field(default_factory=dict)  # links: see read.sightings.Sightings
    timed: bool = False
    files: list[str] = Field(default_factory=list)


class Manifest(BaseModel):
    format: int = FORMAT
    store: str  # names this store, so that a graph can say which one it belongs to
    run: int = 0
    token: str = ""  # also in the graph that reflects this run
    region: str = "US"
    journal: int = 0  # the last entry that this run took in
    model: str = ""  # the file of the matching model
    scored_with: dict[str, str] = Field(default_factory=dict)  # for each type, what its stored scores depend on
    tables: dict[str, list[Part]] = Field(default_factory=dict)
    sources: dict[str, SourceState] = Field(default_factory=dict)  # in order of priority
    runs: list[dict[str, Any]] = Field(default_factory=list)  # each run's counts
    report: dict[str, Any] = Field(default_factory=dict)  # the last run's, in full

    @property
    def files(self) -> set[str]:
        return {part.file for parts in self.tables.values() for part in parts} | {self.model}
