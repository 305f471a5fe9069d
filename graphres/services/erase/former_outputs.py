"""Takes erased people out of the outputs in a place that was a store's `output` before. Other rows stay."""

import polars as pl

from graphres.core.frames import among
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.model.graph import REF
from graphres.model.keys import digests
from graphres.publish.output_tables import OUTPUT_TABLES
from graphres.publish.outputs import Outputs
from graphres.sources.erased import Erased

_MEMBERS_FILE = "members.parquet"
_MEMBER_COLUMNS = dict.fromkeys(("source", "id", "pid", "household_pid"), pl.String)


def erase_from_outputs(outputs: Outputs, ledger: Ledger, erased: Erased, pids: pl.Series) -> None:
    """Drop the rows of the erased members, and of every entity that had one. `ledger` must be clean already.

    The members are rewritten last, as they say which entities those are if this is killed and done again.
    """
    if outputs.are_foreign(ledger.manifest):
        return
    outputs.discard_unfinished()
    parts = (rows.select(*_MEMBER_COLUMNS) for rows in outputs.read(_MEMBERS_FILE).values())
    members = pl.concat([pl.DataFrame(schema=_MEMBER_COLUMNS), *parts]).with_columns(REF)
    gone = _erased_members(members, ledger, erased)
    pids, refs = pl.concat([pids, gone["pid"].drop_nulls()]), gone["ref"]
    for name in sorted(OUTPUT_TABLES, key=lambda name: name == _MEMBERS_FILE):
        for file, rows in outputs.read(name).items() if OUTPUT_TABLES[name].table.personal else ():
            kept = _without(rows, OUTPUT_TABLES[name].table, refs, pids)
            if kept.height < rows.height:
                outputs.overwrite(file, kept)


def _erased_members(members: pl.DataFrame, ledger: Ledger, erased: Erased) -> pl.DataFrame:
    """Return the erased ones among these members, with the household and pruned identifiers that only they had."""
    found = [members.clear()]
    for (source,), rows in members.group_by("source"):
        found += [
            rows.filter(erased.shares(digests(name, rows["id"])).is_not_null()) for name in erased.names_of(source)
        ]
    gone = pl.concat(found)
    may_be_theirs = pl.col("household_pid").is_null() | among("household_pid", gone["household_pid"].drop_nulls())
    homeless = members.filter(pl.col("pid").is_null(), may_be_theirs, gone.height > 0)
    current = ledger.scan(schema.MEMBERS).select("source", "id")
    return pl.concat([gone, homeless.lazy().join(current, on=["source", "id"], how="anti").collect()])


def _without(rows: pl.DataFrame, table: schema.Table, refs: pl.Series, pids: pl.Series) -> pl.DataFrame:
    """Return an output's rows without these members and entities. If they cannot be told apart, all the rows go."""
    if table is schema.MEMBERS and {"source", "id"} <= set(rows.columns):
        return rows.filter(~REF.is_in(refs.implode()))
    return rows.filter(~among("pid", pids).fill_null(False)) if "pid" in rows else rows.clear()
