"""Makes the rows of entities from their members: type, size, consent, confidence and the golden record."""

from collections.abc import Iterable, Mapping

import polars as pl

from graphres.config.values import folded
from graphres.core.frames import among
from graphres.ledger import Tables
from graphres.model import schema
from graphres.model.schema import stored
from graphres.publish.blend import Blender

_SHARED = ["leader", "pid", "household_pid", "consent", "confidence"]  # by all the members of an entity
ENTITY_PARTS = ["vid", "source", "id", "type", *_SHARED]  # all that an entity needs of a member
FEW_RECORDS = 100_000  # are quicker picked out as their file is read

_WHOLE_NAMES = ("name", "fullname", "displayname", "customername")
_GIVEN_NAMES = ("givenname", "firstname", "forename", "first")
_FAMILY_NAMES = ("familyname", "surname", "lastname", "last")
_OTHER_NAMES = ("title", "company", "companyname", "organisation", "organization", "email")
NAMING_FIELDS = {*_WHOLE_NAMES, *_GIVEN_NAMES, *_FAMILY_NAMES, *_OTHER_NAMES} - {"email"}


def with_consent(members: pl.DataFrame) -> pl.DataFrame:
    """Give each member its entity's `consent`: the latest answer of any of its members. No wins a tie."""
    yes, no = pl.col("said_yes"), pl.col("said_no")
    answers = members.select("leader", yes, no).filter(
        pl.col("leader").is_not_null(), pl.coalesce(yes, no).is_not_null()
    )
    latest = answers.group_by("leader").agg(is_yes=(yes.max() > no.max()).fill_null(no.count() == 0))
    consent = among("leader", latest.filter("is_yes")["leader"])
    return members.with_columns(consent=pl.when(among("leader", latest["leader"])).then(consent))


def entity_types(members: pl.DataFrame) -> pl.DataFrame:
    """Return (leader, type, size) for each group of these members. One with no record is a person."""
    placed = members.select("leader", "type").drop_nulls("leader")
    kinds = [kind for kind in placed["type"].unique().sort() if kind]
    ranked = placed.with_columns(pl.col("type").cast(pl.Enum(["", *kinds])).to_physical())
    groups = ranked.group_by("leader").agg(pl.col("type").max(), size=pl.len().cast(pl.Int64))
    return groups.with_columns(type=pl.Series(["person", *kinds]).gather(groups["type"]))


def records_of_members(tables: Tables, sources: Iterable[str], members: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return each source's rows for those of these members that are records, with their `pid` and `label` (leader)."""
    found = {}
    for name in sources:
        own = members.select("source", "id", "pid", label="leader").filter(source=name).drop("source")
        rows = tables.scan(schema.records(name))
        rows = rows.filter(among("id", own["id"])) if own.height < FEW_RECORDS else rows
        found[name] = (rows if own.height else rows.clear()).join(own.lazy(), on="id").collect()
    return found


def build_entities(
    blender: Blender, members: pl.DataFrame, records: Mapping[str, pl.DataFrame], edits: pl.DataFrame
) -> pl.DataFrame:
    """Return the rows of the entities that these members make up, given their `records` and stewards' `edits`."""
    is_leader = pl.col("vid") == pl.col("leader")
    leaders = members.select("vid", *_SHARED).filter(is_leader)
    entities = leaders.join(entity_types(members), on="leader").select(*schema.ENTITIES.columns)
    entities = entities.join(_golden_records(blender, records), left_on="leader", right_on="label", how="left")
    for (field,), values in edits_of(edits, members).group_by("field"):
        if (column := stored(str(field))) in entities:
            values = values.select("leader", pl.col("value").alias(column))
            entities = entities.update(values, on="leader", include_nulls=True)
    return entities


def edits_of(edits: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Return (leader, field, value, decision) for the `edits` of these members' entities. The latest wins."""
    own = edits.join(members.select("vid", "leader").drop_nulls(), on="vid")
    return own.sort("decision").unique(["leader", "field"], keep="last", maintain_order=True).drop("vid")


def _golden_records(blender: Blender, records: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Return `label` and a `stored` column for each field, for each group that has one of these records."""
    columns = {stored(field): pl.String for fields in blender.fields.values() for field in fields.values()}
    frames, to_blend = [pl.DataFrame(schema={"label": pl.Int64, **columns})], {}
    labels = pl.concat([frames[0]["label"], *(rows["label"] for rows in records.values())])
    is_shared = among("label", labels.filter(labels.is_duplicated()))
    has_rules = any("blend" in one.model_fields_set for one in blender.config.fields.values())
    for name, fields in blender.fields.items():
        # Most records are alone, and are their own golden record if no two of their columns share a field.
        must_blend = records[name].select(is_shared | (has_rules or len(set(fields.values())) < len(fields)))[:, 0]
        as_fields = {stored(field): stored(column) for column, field in fields.items()}
        frames.append(records[name].filter(~must_blend).select("label", **as_fields))
        to_blend[name] = records[name].filter(must_blend)
    blended = pl.concat([frames[0].select("label"), *(rows.select("label") for rows in to_blend.values())]).unique()
    for field, values in blender.golden_values(to_blend):
        blended = blended.join(values.select("label", pl.col("value").alias(stored(field))), on="label", how="left")
    return pl.concat([*frames, blended], how="diagonal")


def entity_name(columns: list[str]) -> pl.Expr:
    """Return what to call each entity, from those of its `columns` that sound like a name."""
    fields = {folded(column[1:]): column for column in columns if column.startswith(":")}

    def first_of(names: tuple[str, ...]) -> pl.Expr:
        return pl.coalesce(pl.lit(None, pl.String), *(pl.col(fields[name]) for name in names if name in fields))

    parts = pl.concat_str(first_of(_GIVEN_NAMES), first_of(_FAMILY_NAMES), separator=" ", ignore_nulls=True)
    return pl.coalesce(first_of(_WHOLE_NAMES), pl.when(parts != "").then(parts), first_of(_OTHER_NAMES))
