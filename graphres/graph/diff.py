"""How one run's graph differs from the last one's."""

from dataclasses import dataclass

import polars as pl

from graphres.frames import among, differing, has_end_in
from graphres.graph.model import ENDS, Graph


@dataclass(frozen=True)
class Change:
    """What the database is to do."""

    marked: pl.DataFrame  # (vid, gone): members that are there now and go, or are touched
    stale_pairs: pl.DataFrame  # (src, dst): pairs whose edges go
    added: Graph

    @property
    def size(self) -> int:
        return self.marked.height + self.added.members.height


@dataclass(frozen=True)
class Difference:
    arrived: Graph  # the rows that are new or altered
    left: Graph  # the old rows whose key is gone and, for members, those that were altered

    @classmethod
    def between(cls, old: Graph, new: Graph) -> "Difference":
        arrived, left = differing(new.members, old.members, ["vid"])
        left = pl.concat([left, old.members.filter(among("vid", arrived["vid"]))]) if old.members.height else left
        edges = [differing(rows, old.edges[name], ENDS) for name, rows in new.edges.items()]
        return cls(Graph(arrived, *(came for came, _ in edges)), Graph(left, *(went for _, went in edges)))

    def change(self, old: Graph, new: Graph) -> Change:
        """A member whose settings changed goes and comes back. So do all the edges of a pair when one changes."""
        gone = self.left.members["vid"]
        at_gone = [edges.filter(has_end_in(gone)) for edges in old.edges.values()]
        changed = [*self.arrived.edges.values(), *self.left.edges.values(), *at_gone]
        pairs = pl.concat(edges.select(ENDS) for edges in changed).unique()
        ends = pl.concat([pairs["src"], pairs["dst"], gone])
        marked = old.members.select("vid").filter(among("vid", ends)).with_columns(gone=among("vid", gone))
        staying = marked.filter(~pl.col("gone"))["vid"]
        reloaded = (edges.join(pairs, on=ENDS, how="semi") for edges in new.edges.values())
        return Change(
            marked, pairs.filter(among("src", staying), among("dst", staying)), Graph(self.arrived.members, *reloaded)
        )


def everything(graph: Graph) -> Change:
    """The change that builds `graph` in an empty database."""
    return Change(pl.DataFrame(schema={"vid": pl.Int64, "gone": pl.Boolean}), graph.rules.select(ENDS).clear(), graph)
