"""`graphres query`: an analyst's query, in the engine's language, against the graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from graphres.config import Config
from graphres.core.errors import GraphresError, TimedOut
from graphres.engines import Engine, Stamp, open_engine
from graphres.ledger import Ledger
from graphres.publish.graph import graph_snapshot


@dataclass(frozen=True)
class QueryResult:
    """The result of a query. It is `truncated` if there were more rows than were asked for."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool
    notice: str | None  # set if the graph is not that of the last published run

    def whole(self) -> Self:
        """Return this answer, or raise if it was truncated."""
        if self.truncated:
            raise GraphresError(f"The query gives over {len(self.rows):,} rows. Add a LIMIT, or raise --max-rows.")
        return self


def query(config: Config, text: str, max_rows: int, seconds: float, engine_url: str | None = None) -> QueryResult:
    """Run a read-only query for up to `seconds`, and return at most `max_rows` of its rows."""
    store = config.locate(config.store)
    with open_engine(engine_url or config.engine, store) as engine:
        text = engine.guard(text)
        notice = _open_graph(engine, store)
        try:
            columns, rows = engine.console(text, max_rows + 1, seconds)
        except TimedOut:
            raise GraphresError(f"The query ran for over {seconds:g} s. Narrow it.") from None
    return QueryResult(columns, rows[:max_rows], len(rows) > max_rows, notice)


def check(config: Config, text: str) -> None:
    """Raise if `query` would refuse the text."""
    with open_engine(config.engine, config.locate(config.store)) as engine:
        engine.guard(text)


def prepare(config: Config) -> None:
    """Load the graph if it is not loaded yet, so that a later query does not spend its time limit on that."""
    store = config.locate(config.store)
    with open_engine(config.engine, store) as engine:
        _open_graph(engine, store)


def _open_graph(engine: Engine, store: Path) -> str | None:
    """Open the graph for queries. Return a notice if it is not that of the last published run."""
    stamp = engine.open(lambda: graph_snapshot(Ledger.published(store)))
    ledger = Ledger.open(store)
    ledger = Ledger.published(store) if ledger.manifest.run else ledger
    if ledger.hidden and stamp != Stamp.of(ledger.manifest):
        raise GraphresError("An erasure is pending, and this graph still shows those people. Finish that first.")
    if stamp and stamp.store == ledger.manifest.store and stamp.state != "complete":
        return f"This graph is work in progress: run {stamp.run}, {stamp.state}. It is not the published result."
    manifest = Ledger.published(store).manifest
    if stamp == Stamp.of(manifest):
        return None
    if stamp is None or stamp.store != manifest.store:
        raise GraphresError("This engine holds no graph of this store. Build it with `graphres rebuild`.")
    return f"This graph is not that of run {manifest.run}, the last published. `graphres rebuild` brings it up to date."
