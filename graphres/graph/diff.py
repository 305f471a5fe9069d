"""How one run's graph differs from the last one's."""

from dataclasses import dataclass

import polars as pl

from graphres.frames import differing, edges_at
from graphres.graph.model import ENDS, Graph


@dataclass(frozen=True)
class Change:
    marked: pl.DataFrame  # (vid, gone): members that are there now and go, or are touched
    stale_pairs: pl.DataFrame  # (src, dst): pairs whose edges go
    added: Graph

    @property
    def size(self) -> int:
        return self.marked.height + self.added.members.height


def everything(graph: Graph) -> Change:
    """The change that builds `graph` in an empty database."""
    return Change(pl.DataFrame(schema={"vid": pl.Int64, "gone": pl.Boolean}), graph.rules.select(ENDS).clear(), graph)


def diff(old: Graph, new: Graph) -> Change:
    """A member whose settings changed goes and comes back. So do all the edges of a pair when one changes."""
    arrived, left = differing(new.members, old.members, ["vid"])
    gone = pl.concat([left["vid"], old.members.join(arrived, on="vid", how="semi")["vid"]])
    changed = []
    for name, edges in new.edges.items():
        changed += [frame.select(ENDS) for frame in differing(edges, old.edges[name], ENDS)]
        changed.append(edges_at(old.edges[name], gone).select(ENDS))
    pairs = pl.concat(changed).unique()
    ends = pl.concat([pairs["src"], pairs["dst"], gone]).unique().alias("vid").to_frame()
    marked = ends.join(old.members, on="vid", how="semi").with_columns(gone=pl.col("vid").is_in(gone.implode()))
    staying = marked.filter(~pl.col("gone"))["vid"].implode()
    stale = pairs.filter(pl.col("src").is_in(staying), pl.col("dst").is_in(staying))
    return Change(
        marked, stale, Graph(arrived, *(edges.join(pairs, on=ENDS, how="semi") for edges in new.edges.values()))
    )
