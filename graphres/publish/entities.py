"""The blended fields of the entities that a run forms or edits."""

import polars as pl

from graphres.frames import among
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.ledger import Ledger
from graphres.publish.blend import blend
from graphres.read.rows import stored
from graphres.read.table import folded

FEW_RECORDS = 100_000  # are quicker picked out as their file is read

_WHOLE_NAMES = ("name", "fullname", "displayname", "customername")
_GIVEN_NAMES = ("givenname", "firstname", "forename", "first")
_FAMILY_NAMES = ("familyname", "surname", "lastname", "last")
_OTHER_NAMES = ("title", "company", "companyname", "organisation", "organization", "email")


def blend_groups(ledger: Ledger, members: pl.DataFrame) -> pl.DataFrame:
    """`leader` and a `stored` column for each field, for the groups of these members that have a record."""
    sources = {name: state for name, state in ledger.manifest.sources.items() if state.fields}
    fields = dict.fromkeys(stored(field) for state in sources.values() for field in state.fields.values())
    records = members.filter(kind="record").select("source", "id", label="leader", alone=pl.col("leader").is_unique())
    frames, together = [pl.DataFrame(schema={"label": pl.Int64, **dict.fromkeys(fields, pl.String)})], {}
    for name, state in sources.items():
        own = records.filter(source=name)
        table = ledger.scan(schema.records(name))
        table = table.filter(among("id", own["id"])) if own.height < FEW_RECORDS else table
        rows = (table if own.height else table.clear()).join(own.lazy(), on="id").collect()
        # Most records are alone, and are their own golden record if no two of their columns share a field.
        is_golden = pl.col("alone") & (len(set(state.fields.values())) == len(state.fields))
        frames.append(rows.filter(is_golden).select("label", **{stored(f): stored(c) for c, f in state.fields.items()}))
        together[name] = rows.filter(~is_golden)
    blended = pl.concat([frames[0].select("label"), *(rows.select("label") for rows in together.values())]).unique()
    for field, golden in blend(together, sources):
        blended = blended.join(golden.select("label", pl.col("value").alias(stored(field))), on="label", how="left")
    return pl.concat([*frames, blended], how="diagonal").rename({"label": "leader"})


def edited_records(draft: Draft, members: pl.DataFrame) -> pl.DataFrame:
    """Those of the members that are records whose values changed in this run. If the fields did, all of them."""
    now, before = (
        [(name, state.fields) for name, state in ledger.manifest.sources.items() if state.fields]
        for ledger in (draft, draft.base)
    )
    if now != before or members.is_empty():
        return members.drop_nulls("pid")
    found = [members.clear()]
    for name, _ in now:
        ids = draft.scan(schema.records(name)).filter(run=draft.manifest.run).select("id").collect()["id"]
        found.append(members.filter(among("id", ids), source=name))
    return pl.concat(found)


def entity_name(columns: list[str]) -> pl.Expr:
    """What to call each entity in the graph, where a field's name says that it is one."""
    fields = {folded(column[1:]): column for column in columns if column.startswith(":")}

    def first_of(names: tuple[str, ...]) -> pl.Expr:
        return pl.coalesce(pl.lit(None, pl.String), *(pl.col(fields[name]) for name in names if name in fields))

    parts = pl.concat_str(first_of(_GIVEN_NAMES), first_of(_FAMILY_NAMES), separator=" ", ignore_nulls=True)
    return pl.coalesce(first_of(_WHOLE_NAMES), pl.when(parts != "").then(parts), first_of(_OTHER_NAMES))
