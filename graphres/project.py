"""The Python API, which the HTTP API is also built on."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from graphres.config import Config, load_config
from graphres.core.errors import GraphresError
from graphres.core.progress import Progress
from graphres.ledger.live import CachedLedger, LedgerFollower
from graphres.pipeline.options import Options, in_utc
from graphres.pipeline.run import run
from graphres.publish import views
from graphres.services import curate, history, lookup, query, search
from graphres.services import resolve_files as one_shot
from graphres.services.browse import neighbourhood
from graphres.services.erase.erase import erase
from graphres.services.explain import explain
from graphres.services.fastpath.writes import FastPath
from graphres.services.opening import ErasureFinisher, finish_pending_erasure, steward_name
from graphres.services.retract import retract
from graphres.services.rollback import rollback
from graphres.sources.table import table_of

WRITE_PATIENCE = 0.5  # seconds that a write waits for a new run to load, before it works from the one before

Answer = dict[str, Any]
Row = Mapping[str, Any]


class Project:
    """A project, opened by its configuration file. It holds the last run in memory, and notices each new one.

    Threads may share it. Bad input raises GraphresError. `prepare` is called with each run's ledger as it is loaded. A
    REF is `source:id`, `identifier_type:value` or a PID.
    """

    def __init__(self, config: str | Path = "graphres.toml", prepare: Callable[[CachedLedger], object] = id) -> None:
        self.config = load_config(Path(config))
        self._live = LedgerFollower(self.config.locate(self.config.store), prepare)
        self._erasure = ErasureFinisher(self.config)

    def ledger(self, patience: float | None = None) -> CachedLedger:
        """Return the last published run's ledger, or the previous one if loading it takes over `patience` seconds."""
        self._erasure.try_if_due()
        return self._live.current(patience)

    def run(self, *, as_of: date | str | None = None, **options: Any) -> Answer:
        """Run as `graphres run` does, and return the report.

        The options are `full`, `shards`, `partitions`, `engine`, `spark`, `retrain`, `allow_deletes`, `allow_changes`,
        `dry_run` and its `output`. A held run raises GraphresError; a dry run's report says so in `guard`.
        """
        moment = in_utc(datetime.fromisoformat(str(as_of))) if as_of else None
        return run(self._fresh_config(), Options(as_of=moment, **options))

    def members(self, *, consented: bool = False) -> pl.DataFrame:
        """Return every record and identifier with its PID. With `consented`, only those whose consent is yes."""
        return views.table(self.ledger(), "members", consented=consented).collect()

    def entities(self, *, consented: bool = False) -> pl.DataFrame:
        """Return every entity with its golden record. With `consented`, only those whose consent is yes."""
        return views.table(self.ledger(), "entities", consented=consented).collect()

    def references(self) -> pl.DataFrame:
        """Return the references between entities, as (pid, relation, other_pid)."""
        return views.references(self.ledger()).collect()

    def provenance(self) -> pl.DataFrame:
        """Return each golden value, with the record or the steward's decision that it came from."""
        return views.provenance(self.ledger()).collect()

    def changes(self, since: int | None = None) -> pl.DataFrame:
        """Return the last run's changes of PIDs, or those of every run after `since`."""
        return views.changes(self.ledger(), since).collect()

    def lookup(self, ref: str) -> Answer:
        """Return the entity or household that a REF names."""
        return lookup.lookup(self.ledger(), ref)

    def lookup_many(self, refs: Iterable[str]) -> pl.DataFrame:
        """Return a row of (ref, pid, household_pid, status) for each REF, in order."""
        return lookup.lookup_many(self.ledger(), [refs] if isinstance(refs, str) else [ref or "" for ref in refs])

    def history(self, ref: str) -> Answer:
        """Return the merges, splits and other changes of a PID, or of each PID that a member has held."""
        return history.history(self.ledger(), ref)

    def explain(self, ref: str, other: str | None = None) -> Answer:
        """Return how an entity came together or, given two REFs, why they are together or apart."""
        return explain.explain(self.ledger(), ref, other)

    def search(self, text: str, limit: int = 20) -> list[Answer]:
        """Return the entities that best match a name or other words, an identifier, a record ID or a PID."""
        return search.search(self.ledger(), text, limit)

    def networkx(self, ref: str) -> Any:
        """Return an entity's members and their neighbours, as a NetworkX MultiGraph."""
        return neighbourhood.as_networkx(neighbourhood.neighbourhood(self.ledger(), ref))

    def igraph(self, ref: str) -> Any:
        """Return the graph of `networkx` as an igraph Graph, with each vertex's REF as its `name`."""
        try:
            import igraph
        except ImportError:
            raise GraphresError("This needs igraph, which is under the GPL: pip install igraph") from None
        return igraph.Graph.from_networkx(self.networkx(ref), vertex_attr_hashable="name")

    def graphml(self, ref: str) -> str:
        """Return the graph of `networkx` as a GraphML document."""
        return neighbourhood.as_graphml(neighbourhood.neighbourhood(self.ledger(), ref))

    def query(self, cypher: str, *, max_rows: int = 100_000, timeout: float = 60) -> pl.DataFrame:
        """Run a read-only query on the graph.

        Raise if it gives over `max_rows` rows or takes over `timeout` seconds.
        """
        answer = query.query(finish_pending_erasure(self.config), cypher, max_rows, timeout).whole()
        return pl.DataFrame(answer.rows, schema=answer.columns, orient="row", infer_schema_length=None)

    def curate(self, decisions: pl.DataFrame | Iterable[Row], *, by: str | None = None) -> list[Answer]:
        """Record all the decisions or none. Each has `action` and `ref`, with `other`, `pid` or `field` and `value`."""
        if not isinstance(decisions, pl.DataFrame):
            decisions = pl.DataFrame(list(decisions), infer_schema_length=None)
        by = by or steward_name()
        requests = curate.requests_in(table_of("The decisions", decisions), by, None) if decisions.height else []
        return [decision.shown() for decision in curate.decide(self.ledger(), requests)]

    def decisions(self) -> list[Answer]:
        """Return every steward's decision, with its state."""
        return curate.listed(self.ledger())

    def undo(self, number: int, *, by: str | None = None, reason: str | None = None) -> Answer:
        """Undo a decision from the next run, and return it."""
        return curate.undo(self.ledger(), number, by or steward_name(), reason).shown()

    def erase(self, refs: str | Iterable[str], *, keep: str | Iterable[str] = (), dry_run: bool = False) -> Answer:
        """Erase the entities that these REFs name, but for the records to `keep`, for good and without asking.

        Return what was erased or, in a `dry_run`, what would be.
        """
        refs, keep = ([given] if isinstance(given, str) else given for given in (refs, keep))
        return erase(self._fresh_config(), refs, lambda _: not dry_run, keep).shown()

    def rollback(self, run: int | None = None) -> Answer:
        """Publish a new run with the entities of an earlier one, and return its report.

        By default, undo the last run.
        """
        return rollback(self._fresh_config(), run)

    def retract(self, file: str | Path) -> Answer:
        """Withdraw the sightings that an events file brought, from the next run."""
        return retract(self._fresh_config(), Path(file))

    def add(self, source: str, row: Row) -> Answer:
        """FastPath: add or replace a record, and get its `pid` at once."""
        return self._fastpath().put(source, row)

    def update(self, source: str, id: str | int, row: Row) -> Answer:
        """FastPath: replace a record. It keeps its `pid` until the next run."""
        return self._fastpath().put(source, row, str(id))

    def delete(self, source: str, id: str | int) -> Answer:
        """FastPath: delete a record. To forget a person, use `erase`."""
        return self._fastpath().delete(source, str(id))

    def sight(self, source: str, row: Row) -> Answer:
        """FastPath: add a sighting, and get the `pid` of whoever it is of."""
        return self._fastpath().sight(source, row)

    def match(self, source: str, row: Row) -> Answer:
        """Return the entity that a row would join, if any. Nothing is stored."""
        return self._fastpath().match(source, row)

    def _fresh_config(self) -> Config:
        """Load the configuration file again, and finish any erasure that was interrupted."""
        return finish_pending_erasure(load_config(self.config.file))

    def _fastpath(self) -> FastPath:
        return fastpath_of(self.ledger(WRITE_PATIENCE))


def fastpath_of(ledger: CachedLedger) -> FastPath:
    """Return the run's FastPath, which is built on first use."""
    return ledger.memo("fastpath", lambda: FastPath(ledger))


def resolve(
    frames: pl.DataFrame | Mapping[str, pl.DataFrame],
    *,
    id: str | None = None,
    duplicate_free: bool = False,
    region: str = "US",
    threshold: float = 0.5,
    kinds: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Resolve frames as `graphres resolve` does files. Return `source`, each row as text, `confidence` and `pid`."""
    frames = {"records": frames} if isinstance(frames, pl.DataFrame) else frames
    if not frames or any(Path(name).name != name for name in frames):
        raise GraphresError("Give at least one frame, under a name with no slash in it.")
    with tempfile.TemporaryDirectory(prefix="graphres-") as folder:
        paths = [Path(folder) / f"{name}.parquet" for name in frames]
        for path, frame in zip(paths, frames.values(), strict=True):
            frame.write_parquet(path)
        return one_shot.resolve(paths, id, duplicate_free, region.upper(), Progress(), threshold, kinds)[0]
