"""The entities table: each entity with its household and its blended fields."""

import polars as pl

from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.publish.blend import blend
from graphres.read.rows import stored
from graphres.read.table import folded

_WHOLE_NAMES = ("name", "fullname", "displayname", "customername")
_GIVEN_NAMES = ("givenname", "firstname", "forename", "first")
_FAMILY_NAMES = ("familyname", "surname", "lastname", "last")
_OTHER_NAMES = ("title", "company", "companyname", "organisation", "organization", "email")


def blend_entities(
    draft: Draft, members: pl.DataFrame, entities: pl.DataFrame, regrouped: pl.Series
) -> tuple[pl.DataFrame, pl.Series]:
    """The whole table, and the PIDs that were blended again: those regrouped, or with a record that changed."""
    sources, before = draft.manifest.sources, draft.base.manifest.sources
    records = {
        name: draft.table(schema.records(name)).join(members.filter(source=name).select("id", "pid"), on="id")
        for name, state in sources.items()
        if state.kind == "records"
    }
    edited = [rows.filter(run=draft.manifest.run)["pid"] for rows in records.values()]
    same_fields = [(n, s.fields) for n, s in sources.items() if s.fields] == [
        (n, s.fields) for n, s in before.items() if s.fields
    ]
    stale = pl.concat([regrouped, *edited]).unique() if same_fields else entities["pid"]
    values = stale.to_frame()
    stale_records = {name: rows.join(values, on="pid", how="semi") for name, rows in records.items()}
    for field, golden in blend(stale_records, sources).items():
        values = values.join(golden.select("pid", pl.col("value").alias(stored(field))), on="pid", how="left")
    if same_fields:
        kept = draft.base.table(schema.ENTITIES).join(values, on="pid", how="anti")
        values = pl.concat([values, kept.drop(set(schema.ENTITIES.columns) - {"pid"})], how="diagonal")
    homes = members.select("household_pid", leader="vid")
    return entities.join(homes, on="leader", how="left").join(values, on="pid", how="left"), stale


def entity_names(entities: pl.DataFrame) -> pl.DataFrame:
    """(pid, vid, text): what to call each entity in the graph, where a field's name says that it is one."""
    fields = {folded(column[1:]): column for column in entities.columns if column.startswith(":")}

    def first_of(names: tuple[str, ...]) -> pl.Expr:
        return pl.coalesce(pl.lit(None, pl.String), *(pl.col(fields[name]) for name in names if name in fields))

    parts = pl.concat_str(first_of(_GIVEN_NAMES), first_of(_FAMILY_NAMES), separator=" ", ignore_nulls=True)
    name = pl.coalesce(first_of(_WHOLE_NAMES), pl.when(parts != "").then(parts), first_of(_OTHER_NAMES))
    return entities.select("pid", vid="leader", text=name)
