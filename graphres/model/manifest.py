"""The manifest, which names the files of a published run. Renaming a new one into place is the store's only commit.

A manifest never changes. Each kind of commit has a method here that makes the next one from the last.
"""

import hashlib
import json
import secrets
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from graphres.model import schema

FORMAT = 2
KEPT_RUNS = 7  # before the last, for rollback
ERASING = "erasing"  # a file of the store, while an erasure is unfinished
SERVERS = "servers"  # a file of the store: the databases that it has claimed
OUTPUTS = "outputs"  # a file of the store: every `output` that it has written to

_COUNTS = ("members", "in_scope", "entities", "households", "changes")
_BRIEF_REPORT = ("run", "started", "as_of", "full", *_COUNTS, "seconds")  # what is kept of every run's report


def fingerprint(*values: object) -> str:
    """Return a short hash of some values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def hash_of_secret(secret: bytes) -> str:
    """Return the hash by which a manifest knows its store's secret."""
    return fingerprint("secret", secret.hex())


@dataclass(frozen=True)
class Part:
    """Rows of a table that were written together."""

    files: list[str]  # one, but for some that format 1 wrote
    rows: int
    format: int = FORMAT  # whose columns it has


@dataclass(frozen=True)
class Layout:
    """The files of one table: for each partition, its parts in the order in which they were written."""

    partitions: list[list[Part]] = field(default_factory=lambda: [[]])
    partitioned_by: list[str] = field(default_factory=list)  # as the table's declaration said at the time

    @property
    def parts(self) -> list[Part]:
        return [part for parts in self.partitions for part in parts]


@dataclass(frozen=True)
class FileRead:
    """What is remembered of an events file, to tell when it has grown."""

    name: str
    size: int
    digest: str  # the fingerprint of its bytes; in S3, that is not the file's own
    last_line: int  # on which its last row starts
    is_open: bool  # whether that row has no line break after it
    grew_into: str = ""  # the fingerprint of the file that replaced it


@dataclass(frozen=True)
class SourceState:
    """What the next run needs to know of a source."""

    kind: str
    path: str
    files: list[str] = field(default_factory=list)  # fingerprints of those that were read
    settings: str = ""  # a fingerprint of those under which they were read
    fields: dict[str, str] = field(default_factory=dict)  # records: the field that each column is blended into
    columns: dict[str, str] = field(default_factory=dict)  # links: every column ever kept, with its identifier type
    timed: bool = False
    date_order: str | None = None
    read: dict[str, FileRead] = field(default_factory=dict)  # links: by fingerprint, with some that are gone
    filled: dict[str, int] = field(default_factory=dict)  # links: each column's values, in the last delivery with any
    former_names: list[str] = field(default_factory=list)  # records: under which its members may have been erased


@dataclass(frozen=True)
class Ranking:
    """How the entities were ranked."""

    factors: dict[str, float] = field(default_factory=dict)  # of each relation
    fitted_to: str = ""  # a fingerprint of the settings that gave them
    total: int = 0  # the sum of all entities' scores


SPELLING_VERSION = 2  # of the built-in normalisers. 1 dropped a phone's extension, and kept the apostrophe of '0071


@dataclass(frozen=True)
class Spelling:
    """The settings that decide how an identifier is normalised."""

    region: str
    normalisers: dict[str, str | None]  # by identifier type; any other has its built-in one
    version: int = SPELLING_VERSION

    @classmethod
    def of(cls, settings: dict[str, Any], version: int) -> Self:
        types = settings.get("identifiers", {})
        return cls(settings["region"], {name: one.get("normaliser") for name, one in types.items()}, version)


@dataclass(frozen=True, kw_only=True)
class State:
    """What a rollback restores of one run."""

    run: int = 0
    settings: dict[str, Any] = field(default_factory=dict)  # the configuration, but for where things are and secrets
    spelling_version: int = SPELLING_VERSION  # in which its identifiers are normalised
    records_upto: int = 0  # the last journal entry whose FastPath record, or decision, is in its tables
    model: str = ""  # the file of the matching model
    scored_with: str = ""  # and of the one that gave the stored scores
    tables: dict[str, Layout] = field(default_factory=dict)
    sources: dict[str, SourceState] = field(default_factory=dict)  # in order of priority

    @property
    def own_files(self) -> set[str]:
        """The names of the table and model files of this run."""
        parts = (part for layout in self.tables.values() for part in layout.parts)
        return {file for part in parts for file in part.files} | {self.model} - {""}


@dataclass(frozen=True, kw_only=True)
class Manifest(State):
    """The last run, the runs that are kept before it, and what outlasts a rollback."""

    format: int = FORMAT
    store: str  # names this store, so that its journal, graphs and outputs can say which one they belong to
    secret_hash: str = ""  # of the store's own secret
    version: str = ""  # of the graphres, plugins and queries that resolved it; a run by any other is a full one
    resolved: int = 0  # the last run that had anything to do, and so the one that the graph is stamped with
    changed: int = 0  # and the last such that was not an erasure
    token: str = ""  # also in that stamp
    basis: str = ""  # a fingerprint of that run's inputs
    shards: int = 1  # that it worked in
    fingerprints: dict[str, str] = field(default_factory=dict)  # of files, by their size, times and inode
    retracted: list[str] = field(default_factory=list)  # those of the events files that are never to be read
    journal: int = 0  # the last entry that any run took in
    ranking: Ranking = Ranking()
    last_answer: str = "1970-01-01T00:00:00"  # no answer on consent that the store knows is dated later
    erased: int = 0  # the last erasure that is out of the tables
    erased_spellings: list[Spelling] = field(default_factory=list)  # in which erased identifiers were hashed
    history: list[State] = field(default_factory=list)  # the runs before this one
    runs: list[dict[str, Any]] = field(default_factory=list)  # each run's counts
    report: dict[str, Any] = field(default_factory=dict)  # the last run's, in full

    @property
    def files(self) -> set[str]:
        """The names of all the table and model files that it needs, with those of the kept runs."""
        return self.own_files.union(*(state.own_files for state in self.history))

    @property
    def todays_names(self) -> dict[str, str]:
        """The name of each source that was renamed, by each of its former names."""
        return {old: name for name, source in self.sources.items() for old in source.former_names}

    @property
    def is_vouching(self) -> bool:
        """True once it vouches for the secret, and for a journal that bears the store's name. Format 1 did not."""
        return bool(self.secret_hash)

    @property
    def is_rolled_back(self) -> bool:
        """True from a rollback until the next run that reads the sources."""
        return bool(self.run) and not self.version

    def vouching_for(self, secret: bytes) -> Self:
        """Note the store's secret, unless that has been done. Its journal must have been claimed."""
        return self if self.is_vouching else replace(self, secret_hash=hash_of_secret(secret))

    def next_run(self) -> Self:
        """Return the manifest of a further run in which nothing changes. This one joins the history."""
        state = State(**{one.name: getattr(self, one.name) for one in fields(State)})
        kept = replace(state, tables=self._tables_where(rewound=True))
        return replace(self, run=self.run + 1, history=[*self.history, kept][-KEPT_RUNS:] if self.run else [])

    def after_finding(self, fingerprints: dict[str, str], journal: int) -> Self:
        """Note the files that a run found, and how far it read the journal."""
        return replace(self, fingerprints=fingerprints, journal=journal, records_upto=journal)

    def after_resolving(self, settings: dict[str, Any], sources: dict[str, SourceState], model: str) -> Self:
        """Note the settings, sources and model of a run that had something to do."""
        noted = replace(self, settings=settings, spelling_version=SPELLING_VERSION, sources=sources)
        return replace(noted, model=model, scored_with=model, changed=self.run)

    def after_answers(self, latest: str) -> Self:
        """Note the date of the latest answer on consent."""
        return replace(self, last_answer=latest)

    def after_working(self, *, version: str, basis: str, shards: int) -> Self:
        """Note the code and the inputs that made a run, and how many shards it took."""
        return replace(self, version=version, basis=basis, shards=shards)

    def after_regrouping(self, tables: dict[str, Layout], ranking: Ranking) -> Self:
        """Take the tables of a run whose entities may differ from the last one's. Its graph gets a new stamp."""
        return replace(self, tables=tables, ranking=ranking, resolved=self.run, token=secrets.token_hex(8))

    def after_rewinding(self, state: State) -> Self:
        """Go back to a kept run. Sightings are never rewound, and nor is what is known of their sources."""
        snapshots = {name: source for name, source in state.sources.items() if source.kind != "links"}
        return replace(
            self,
            tables=self._tables_where(rewound=False) | state.tables,
            sources=snapshots | {name: source for name, source in self.sources.items() if source.kind == "links"},
            settings=state.settings,
            spelling_version=state.spelling_version,
            model=state.model,
            scored_with=state.scored_with,
            records_upto=state.records_upto,
            changed=self.run,
            basis="",
            version="",  # so that the next run is a full one
        )

    def after_erasing(self, position: int, kept_tables: list[dict[str, Layout]], models: dict[str, str]) -> Self:
        """Take the kept runs' cleaned tables, and the cleaned `models` that replace some files of the model."""

        def with_models(state: Any) -> Any:
            model, scored_with = (models.get(file, file) for file in (state.model, state.scored_with))
            return replace(state, model=model, scored_with=scored_with)

        history = [replace(with_models(old), tables=new) for old, new in zip(self.history, kept_tables, strict=True)]
        cleaned: Self = with_models(self)
        spelling = Spelling.of(self.settings, self.spelling_version)
        spellings = [*(one for one in self.erased_spellings if one != spelling), spelling]
        return replace(cleaned, history=history, erased=position, erased_spellings=spellings, basis="")

    def after_retracting(self, contents: set[str], tables: dict[str, Layout], affected: list[str]) -> Self:
        """Bar some files. The `affected` sources are read again, as their other files may hold some of those rows."""
        sources = self.sources | {name: replace(self.sources[name], settings="") for name in affected}
        return replace(self, tables=tables, sources=sources, retracted=sorted({*self.retracted, *contents}), basis="")

    def after_training(self, model: str) -> Self:
        return replace(self, model=model)

    def after_reporting(self, report: dict[str, Any]) -> Self:
        return replace(self, report=report, runs=[*self.runs, {key: report[key] for key in _BRIEF_REPORT}])

    def _tables_where(self, *, rewound: bool) -> dict[str, Layout]:
        return {one.name: self.tables[one.name] for one in schema.tables_named(self.tables) if one.rewound == rewound}
