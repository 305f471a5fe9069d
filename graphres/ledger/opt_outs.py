"""The opt-outs of members that are no longer in the graph. The store knows those members only by a keyed hash."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Self

import polars as pl

from graphres.ledger.draft import Draft
from graphres.ledger.ledger import Ledger
from graphres.ledger.tables import Tables
from graphres.model import schema
from graphres.model.graph import TIME

OPT_OUTS: dict[str, Any] = {"digest": pl.Binary, "said_no": TIME, "delivered": pl.Boolean}


@dataclass(frozen=True)
class OptOuts:
    """Finds and adds absent members' opt-outs, as frames of OPT_OUTS."""

    tables: Tables
    key: bytes

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        return cls(Tables(ledger.path, ledger.layouts), ledger.secret())

    def find(self, digests: pl.Series) -> pl.DataFrame:
        """Return the opt-outs of those of these members that have one."""
        wanted = digests if schema.OPT_OUTS.name in self.tables.layouts else digests.clear()
        marked = self._with_marks(wanted.to_frame("digest"))
        return marked.lazy().join(self.tables.scan(schema.OPT_OUTS), on="mark").select(*OPT_OUTS).collect()

    def keep(self, draft: Draft, opt_outs: pl.DataFrame) -> None:
        """Add these opt-outs to a draft. Of several for one member, the latest counts."""
        if opt_outs.height:
            both = pl.concat([self.find(opt_outs["digest"].unique()), opt_outs]).group_by("digest")
            latest = both.agg(pl.col("said_no").max(), pl.col("delivered").drop_nulls().last())
            draft.patch(schema.OPT_OUTS, self._with_marks(latest).drop("digest"))

    def _with_marks(self, rows: pl.DataFrame) -> pl.DataFrame:
        marks = [blake2b(one, key=self.key[:64], digest_size=16, person=b"opt-out").digest() for one in rows["digest"]]
        return rows.with_columns(mark=pl.Series(marks, dtype=pl.Binary))
