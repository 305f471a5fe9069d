"""The body of a run that has something to do: evidence, the steps, and the ledger's new rows."""

from typing import TYPE_CHECKING, Any

from graphres.engines import Engine, Stamp
from graphres.graph.diff import Difference, everything
from graphres.ledger import schema
from graphres.memory import shards_for
from graphres.pipeline.evidence import gather
from graphres.pipeline.placement import Placement
from graphres.pipeline.record import record
from graphres.progress import Progress
from graphres.read.sources import Reading

if TYPE_CHECKING:
    from graphres.pipeline.run import Options

REBUILD_ABOVE = 50_000  # members: a change this large, and over a third of the graph, is quicker loaded afresh


def resolve(
    engine: Engine, reading: Reading, secret: bytes, options: "Options", progress: Progress, is_current: bool
) -> dict[str, Any]:
    """Returns facts for the report. Only a graph that `is_current`, and so reflects the last run, is built upon."""
    draft = reading.draft
    evidence = gather(reading, progress, full=options.full, retrain=options.retrain)
    graph = evidence.graph
    with progress.step("diff"):
        old = draft.base.graph()
        difference = Difference.between(old, graph)
        change = difference.change(old, graph) if is_current and not options.full and not engine.is_bloated() else None
        full = change is None or change.size > max(REBUILD_ABOVE, graph.members.height // 3)
        change = everything(graph) if change is None or full else change
        engine.begin(Stamp.of(draft.manifest, "in progress"), empty=full)
    shards = options.shards or shards_for(change.size + sum(edges.height for edges in change.added.edges.values()))
    placement = Placement(engine, draft, graph, difference.left.members["vid"], secret, shards, progress, options.until)
    placement.resolve(change)
    with progress.step("record"):
        record(draft, placement, difference)
        for table in schema.tables_named(draft.manifest.tables) if options.full else []:
            draft.compact(table)
    draft.base.forget(schema.MEMBERS)
    sizes = {"links": graph.links.height, "matches": graph.matches.height, "in_scope": placement.in_scope}
    return {"full": full, "shards": shards, "model": draft.manifest.model, **sizes, **evidence.facts}
