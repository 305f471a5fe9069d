"""The ledger's tables as users see them."""

import polars as pl

from graphres.frames import among, has_end_in
from graphres.ledger import schema
from graphres.ledger.ledger import Ledger

_ENTITY_COLUMNS = ("pid", "type", "size", "household_pid")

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


def members(ledger: Ledger) -> pl.LazyFrame:
    return (
        ledger.scan(schema.MEMBERS)
        .select(pl.col("kind").cast(pl.String), "source", "id", "pid", "household_pid")
        .sort("source", "id", maintain_order=True)  # the stable sort is quick on rows that are mostly in order
    )


def entities(ledger: Ledger) -> pl.LazyFrame:
    """A field whose name is taken by one of the first four columns gets the prefix `field_`."""
    table = ledger.scan(schema.ENTITIES).drop("leader")
    fields = [column for column in table.collect_schema() if column not in _ENTITY_COLUMNS]
    names = {}
    for column in fields:
        name = column[1:]
        while name.casefold() in _ENTITY_COLUMNS or (name != column[1:] and f":{name}" in fields):
            name = f"field_{name}"
        names[column] = name
    return table.sort("pid", maintain_order=True).rename(names)


def changes(ledger: Ledger, since: int | None = None) -> pl.LazyFrame:
    """The changes of every run after `since`; by default those of the last run."""
    after = ledger.manifest.run - 1 if since is None else since
    return ledger.scan(schema.CHANGES).filter(pl.col("run") > after).sort("run", "level", "pid")


def pruned(ledger: Ledger) -> pl.LazyFrame:
    rows = ledger.scan(schema.MEMBERS).filter(pl.col("pruned").is_not_null())
    return rows.select("source", "id", "pruned", reason=PRUNING_REASON).sort("source", "id")


def refused(ledger: Ledger, vids: pl.Series | None = None) -> pl.LazyFrame:
    """Each edge of evidence whose ends were kept apart; only those with an end among some `vids`, if given."""
    rows = ledger.scan(schema.REFUSALS)
    if vids is not None:
        rows = rows.filter(has_end_in(vids))
    found = rows.collect()
    ends = ledger.scan(schema.MEMBERS).filter(among("vid", pl.concat([found["src"], found["dst"]])))
    named = ends.select("vid", "source", "id", "pid").collect()
    found = found.join(named, left_on="src", right_on="vid")
    found = found.join(named.select(pl.all().name.prefix("other_")), left_on="dst", right_on="other_vid")
    return found.drop("src", "dst").select("level", pl.exclude("level", "reason"), "reason").sort(pl.all()).lazy()


def rejected(ledger: Ledger) -> pl.LazyFrame:
    return ledger.scan(schema.REJECTED).sort(schema.REJECTED.key)
