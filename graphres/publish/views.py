"""The ledger's tables as users see them."""

from collections.abc import Callable
from typing import Any

import polars as pl

from graphres.core.errors import GraphresError
from graphres.core.frames import among
from graphres.ledger import Ledger, Tables
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.model.schema import stored
from graphres.publish.blend import Blender
from graphres.publish.entities import edits_of, records_of_members
from graphres.steps.rank import UNIT

CHANGE_ORDER = ("run", "level", "pid")
_ENTITY_COLUMNS = ("pid", "type", "size", "household_pid", "confidence")

CONSENT = pl.when("consent").then(pl.lit("yes")).when(~pl.col("consent")).then(pl.lit("no")).alias("consent")
_CROWD = (
    pl.when(pl.col("level") == "household")
    .then(pl.lit("people"))
    .when(pl.col("crowded_by") == "")
    .then(pl.lit("records"))
    .otherwise(pl.col("crowded_by") + " values")
)
PRUNING_REASON = (
    pl.when(pruned="degree")
    .then(pl.format("hub: seen with {} {}", "crowd", _CROWD))
    .when(pruned="placeholder")
    .then(pl.lit("placeholder: its records score against each other"))
    .when(pruned="betweenness")
    .then(pl.lit("betweenness: bridges separate groups"))
    .when(pruned="shared")
    .then(pl.lit("shared: claimed by several, and given to nobody"))
)


def has_consent(ledger: Ledger) -> bool:
    """Test whether any source has a consent column. Only then do members and entities have one."""
    return any(source.get("consent") for source in ledger.manifest.settings["sources"].values())


def has_references(ledger: Ledger) -> bool:
    return any(source.get("references") for source in ledger.manifest.settings["sources"].values())


def ranked(ledger: Ledger, rows: pl.LazyFrame | None = None) -> pl.LazyFrame:
    """Return the entities, or these rows of them, with their `rank`. Ranks add up to 1, or are all null."""
    entities = ledger.scan(schema.ENTITIES) if rows is None else rows
    if not has_references(ledger):
        return entities.with_columns(rank=pl.lit(None, pl.Float64))
    scores, total = ledger.table(schema.RANKS).lazy(), max(ledger.manifest.ranking.total, 1)
    scored = entities.join(scores.select(leader="vid", rank="score"), on="leader", how="left", maintain_order="left")
    # How Polars rounds a division depends on the batch.
    return scored.with_columns(pl.col("rank").fill_null(UNIT) * (1 / total))


def entity_references(ledger: Tables, of: str = "leader") -> pl.LazyFrame:
    """Return (src, dst, relation) for each reference, with each end given by its entity's `leader` or `pid`."""
    edges, members = ledger.scan(schema.REFERENCES), ledger.scan(schema.MEMBERS).select("vid", of)
    for end in ("src", "dst"):
        edges = edges.join(members, left_on=end, right_on="vid").with_columns(pl.col(of).alias(end)).drop(of)
    return edges.unique()


def references(ledger: Ledger) -> pl.LazyFrame:
    """Return (pid, relation, other_pid) for the references between entities."""
    return entity_references(ledger, "pid").select(pid="src", relation="relation", other_pid="dst").sort(pl.all())


def provenance(ledger: Ledger) -> pl.LazyFrame:
    """Return each golden value, with the record or the steward's decision that it came from."""
    members = ledger.table(schema.MEMBERS)
    blender = Blender.of(ledger)
    records = records_of_members(ledger, blender.fields, members)
    edits = edits_of(ledger.table(schema.EDITS), members).select(
        "field", "value", label="leader", source=pl.lit("steward"), id=pl.col("decision").cast(pl.String)
    )
    chosen = (
        rows.with_columns(field=pl.lit(field)).join(edits, on=["label", "field"], how="anti")
        for field, rows in blender.choose(records)
    )
    values = pl.concat([edits, *chosen], how="diagonal").drop_nulls("value")
    rows = values.join(members.select("pid", label="vid"), on="label")
    return rows.select("pid", "field", "value", "source", "id").sort(pl.all()).lazy()


def table(ledger: Ledger, name: str, *, consented: bool) -> pl.LazyFrame:
    """Return the table that `export` calls by this name; if `consented`, only the rows whose consent is yes."""
    if consented and not has_consent(ledger):
        raise GraphresError(
            "No source of the last run has a `consent` column, so nobody has said yes. Name one, and run."
        )
    rows = _EXPORTED[name](ledger)
    return rows.filter(consent="yes") if consented else rows


def members(ledger: Ledger, rows: pl.LazyFrame | None = None) -> pl.LazyFrame:
    """Return the members, or these rows of them, as the output has them."""
    rows = ledger.scan(schema.MEMBERS) if rows is None else rows
    columns = [pl.col("kind").cast(pl.String), pl.col("source", "id", "pid", "household_pid")]
    columns += [CONSENT] * has_consent(ledger)
    # The stable sort is quick on rows that are mostly in order.
    return rows.select(columns).sort("source", "id", maintain_order=True)


def entities(ledger: Ledger, rows: pl.LazyFrame | None = None) -> pl.LazyFrame:
    """Return the entities, or these rows of them, as the output has them."""
    rows = ranked(ledger, rows).with_columns(CONSENT)
    names = {stored(field): column for field, column in field_columns(ledger).items()}
    return rows.select(pl.col(_own_columns(ledger)), *map(pl.col, names)).sort("pid", maintain_order=True).rename(names)


def field_columns(ledger: Ledger) -> dict[str, str]:
    """Return each field's column in the entities output. One whose name is taken by ours gets the prefix `field_`."""
    ours, present = _own_columns(ledger), ledger.own_columns(schema.ENTITIES)
    fields = [name for state in ledger.manifest.sources.values() for name in state.fields.values() if name in present]
    columns = {}
    for field in fields:
        name = field
        while name.casefold() in ours or (name != field and name in fields):
            name = f"field_{name}"
        columns[field] = name
    return columns


def _own_columns(ledger: Ledger) -> list[str]:
    """Return the columns of the entities output that come before the fields."""
    return [*_ENTITY_COLUMNS, *["consent"] * has_consent(ledger), *["rank"] * has_references(ledger)]


def changes(ledger: Ledger, since: int | None = None) -> pl.LazyFrame:
    """Return the changes of every run after `since`; by default those of the last run."""
    after = ledger.manifest.run - 1 if since is None else since
    return sorted_changes(ledger, ledger.scan(schema.CHANGES).filter(pl.col("run") > after))


def sorted_changes(ledger: Ledger, rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.sort(CHANGE_ORDER)


def pruned(ledger: Ledger) -> pl.LazyFrame:
    """Return each pruned identifier, with the reason."""
    rows = ledger.scan(schema.MEMBERS).filter(pl.col("pruned").is_not_null())
    return rows.select("source", "id", "pruned", reason=PRUNING_REASON).sort("source", "id")


def refused(ledger: Ledger) -> pl.LazyFrame:
    """Return the evidence whose ends were kept apart."""
    found = ledger.scan(schema.REFUSALS).collect()
    return _with_ends_named(found, ledger.scan(schema.MEMBERS).filter(among("vid", pl.concat(found.select(ENDS)))))


def refused_at(ledger: Ledger, vids: pl.Series) -> list[dict[str, Any]]:
    """Return the rows of `refused` that have an end among these vids."""
    if (found := ledger.edges_at(schema.REFUSALS, vids)).is_empty():
        return []
    ends = ledger.find(schema.MEMBERS, "vid", pl.concat(found.select(ENDS)))
    return _with_ends_named(found, ends.lazy()).collect().to_dicts()


def _with_ends_named(found: pl.DataFrame, ends: pl.LazyFrame) -> pl.LazyFrame:
    named = ends.select("vid", "source", "id", "pid").collect()
    found = found.join(named, left_on="src", right_on="vid")
    found = found.join(named.select(pl.all().name.prefix("other_")), left_on="dst", right_on="other_vid")
    return found.drop("src", "dst").select("level", pl.exclude("level", "reason"), "reason").sort(pl.all()).lazy()


def rejected(ledger: Ledger) -> pl.LazyFrame:
    """Return each value that was left out, with the reason and its count."""
    return ledger.scan(schema.REJECTED).sort(schema.REJECTED.key)


_EXPORTED: dict[str, Callable[[Ledger], pl.LazyFrame]] = {
    view.__name__: view for view in (members, entities, references, provenance, pruned, refused, rejected)
}
