"""`graphres rebuild`: the graph and the outputs, made again from the ledger."""

from graphres.config import Config
from graphres.engines import Engine, open_engine
from graphres.executors import LocalExecutor
from graphres.ledger import Ledger
from graphres.ledger.writer import amending
from graphres.publish.graph import graph_snapshot
from graphres.publish.outputs import Outputs


def rebuild(config: Config, engine_url: str | None = None) -> int:
    """Make the graph and the outputs again, and return the number of the run that they reflect."""
    with amending(config) as ledger, open_engine(engine_url or config.engine, ledger.path) as engine:
        republish(config, ledger, engine)
        return ledger.manifest.run


def republish(config: Config, ledger: Ledger, engine: Engine) -> None:
    """Put the graph and the outputs of a locked store's last run in place, even over those of a later run."""
    with Outputs.of(config) as outputs:
        outputs.prepare(ledger, LocalExecutor(ledger.path), may_go_back=True)
        engine.begin(ledger.manifest.store)
        engine.show(graph_snapshot(ledger))
        outputs.deliver(ledger.manifest)
