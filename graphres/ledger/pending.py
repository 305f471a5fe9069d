"""Hides erased people from readers while their erasure is pending: in the journal, but not yet out of the tables.

It writes nothing, so it works on a full disk. It errs towards hiding: whatever bears an erased PID is left out, and so
are all rejected values.
"""

from dataclasses import dataclass
from typing import Self

import polars as pl

from graphres.core.frames import among, both_ways
from graphres.ledger.tables import Tables
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.model.keys import erasure_mark
from graphres.model.schema import Personal, Table


@dataclass(frozen=True)
class Hidden:
    """The members and PIDs that readers must not see."""

    members: pl.DataFrame  # vid, digest, source, id and pid
    pids: pl.Series
    held_pids: pl.Series  # that those members have ever held

    @classmethod
    def of(cls, tables: Tables, key: bytes, marks: dict[bytes, bool], erased_pids: list[str]) -> Self:
        """Find them, given the journal's keyed hashes and PIDs."""
        members = tables.scan(schema.MEMBERS).select("vid", "digest", "source", "id", "pid").collect()
        pids = pl.Series(erased_pids, dtype=pl.String)
        is_marked = pl.Series([erasure_mark(key, digest) in marks for digest in members["digest"]], dtype=pl.Boolean)
        is_erased = is_marked | members["pid"].is_in(pids.implode()).fill_null(False)
        erased, others = members.filter(is_erased), members.filter(~is_erased)

        # An identifier in no entity, such as a home's address, goes if nobody else has it.
        links = both_ways(tables.scan(schema.LINKS).select(ENDS).collect())
        theirs = links.filter(among("src", erased["vid"]))["dst"]
        shared = links.filter(among("dst", theirs), among("src", others.drop_nulls("pid")["vid"]))["dst"]
        hidden = pl.concat(
            [erased, others.filter(pl.col("pid").is_null(), among("vid", theirs), ~among("vid", shared))]
        )
        held = tables.scan(schema.TENURE).filter(among("digest", erased["digest"])).select("pid").collect()["pid"]
        return cls(hidden, pids, pl.concat([pids, held]))

    def taken_from(self, table: Table, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return a table's rows without theirs, as its declaration tells those. Their PIDs are retired."""
        if table is schema.PIDS:
            is_erased = among("pid", self.pids) & (pl.col("status") == "active")
            return rows.with_columns(status=pl.when(is_erased).then(pl.lit("retired")).otherwise("status"))
        if table.source and table.key == ["id"]:
            return rows.filter(~among("id", self.members.filter(source=table.source)["id"]))
        hidden = {
            Personal.MEMBER: self.members["vid"],
            Personal.DIGEST: self.members["digest"],
            Personal.PID: self.pids,
            Personal.ANY_HOLDER: self.held_pids,
        }
        for column, kind in table.personal.items():
            if kind in hidden:
                rows = rows.filter(~among(column, hidden[kind]))
            elif kind in (Personal.RAW_VALUE, Personal.SOURCE_ROW):
                rows = rows.clear()
        return rows
