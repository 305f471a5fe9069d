"""Checks what the steps decided, and writes what it changes to the ledger."""

import polars as pl

from graphres.frames import among, differing, has_end_in
from graphres.graph.diff import Difference
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.pipeline.placement import Placement
from graphres.pipeline.verify import verify
from graphres.publish.changes import list_changes
from graphres.publish.entities import blend_groups, edited_records, entity_names
from graphres.steps.job import Job
from graphres.steps.persist import write_texts


def record(draft: Draft, placement: Placement, difference: Difference) -> None:
    old = draft.base.table(schema.MEMBERS)
    members = placement.members
    were = old.filter(among("vid", pl.concat([members["vid"], placement.left]))) if old.height else old
    entities, replaced = _entities(draft, placement, were)
    verify(members, entities, difference.arrived.members, placement.graph.rules)

    draft.patch(schema.MEMBERS, *differing(members, were, ["vid"]))
    for table, name in ((schema.LINKS, "LINK"), (schema.MATCHES, "MATCH"), (schema.RULES, "RULE")):
        draft.patch(table, difference.arrived.edges[name], difference.left.edges[name])
    if set(entities.columns) == set(replaced.columns):
        draft.patch(schema.ENTITIES, *differing(entities.select(replaced.columns), replaced, ["pid"]))
    else:  # other fields: all entities have been blended again
        draft.replace(schema.ENTITIES, entities.lazy())
    refusals = draft.base.table(schema.REFUSALS).filter(~has_end_in(placement.left))
    frames = []
    for level, grouping in placement.groupings.items():
        frames += [refusals.filter(~has_end_in(grouping.vertices["vid"]), level=level), grouping.refusals]
    draft.put(schema.REFUSALS, pl.concat(frames))
    changes = list_changes(pl.concat(placement.changes), (members, were), (entities, replaced))
    draft.append(schema.CHANGES, changes.with_columns(run=draft.manifest.run))


def _entities(draft: Draft, placement: Placement, were: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the entities that may have changed, as they are and as they were."""
    old, formed = draft.base.table(schema.MEMBERS), placement.entities
    scope = placement.groupings["entity"].vertices["vid"]
    released = were.filter(among("vid", pl.concat([scope, placement.left])))["pid"].drop_nulls()
    # These keep their members, but one of their records has other values.
    edited = edited_records(draft, old.filter(~among("pid", released)) if old.height else old)["pid"].unique()
    stake = among("pid", pl.concat([released, edited])) | among("leader", placement.people["leader"])
    replaced = draft.base.scan(schema.ENTITIES).filter(stake).collect()
    kept = replaced.filter(~among("pid", released))

    own = old.filter(among("pid", edited)).join(kept.select("pid", label="leader"), on="pid")
    values = blend_groups(draft, own).rename({"label": "leader"})
    reblended = kept.filter(among("pid", edited)).select(*schema.ENTITIES.columns).join(values, on="leader", how="left")
    names = reblended.select(vid="leader").with_columns(name=entity_names(reblended))
    write_texts(Job(placement.engine, "entity", draft.manifest.run), "names", names)

    untouched = kept.filter(~among("pid", edited))
    formed = formed.with_columns(household_pid=pl.lit(None, pl.String), component="leader")
    entities = pl.concat([formed, reblended, *([untouched] if untouched.height else [])], how="diagonal_relaxed")
    return entities.update(placement.people, on="leader", include_nulls=True), replaced
