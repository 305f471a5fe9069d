"""Makes a run of groups that are given, not resolved: an earlier run's, or the last run's without erased members.

It works on whole tables, in one process.
"""

from typing import Any, get_args

import polars as pl

from graphres.core.frames import among
from graphres.engines import open_engine
from graphres.ledger import Draft, Ledger
from graphres.model import schema
from graphres.model.graph import IS_ANCHOR, Graph
from graphres.model.manifest import Ranking
from graphres.model.terms import Level
from graphres.pipeline.ranking import rank_entities
from graphres.pipeline.vids import EVERYONE, VidSet
from graphres.publish import changes, report
from graphres.publish.blend import Blender
from graphres.publish.entities import build_entities, records_of_members, with_consent
from graphres.steps.confidence import with_confidence
from graphres.steps.evidence import evidence_among
from graphres.steps.job import Job
from graphres.steps.lineage import Lineage, PidClaims


def regroup(
    last: Ledger,
    draft: Draft,
    blender: Blender,
    members: pl.DataFrame,
    barred: pl.Series,
    touched: VidSet = EVERYONE,
) -> tuple[Ranking, dict[str, Any]]:
    """Make `members`, with the PIDs that they bear, the draft's. Return their ranking, and facts for the report.

    A PID that none of them bears redirects or retires, as in any run. A group whose PID is `barred` gets another.
    Unless a member is `touched`, it and its record must be as in the last run.
    """
    is_in_scope, ranking = _scope(last.table(schema.MEMBERS), touched), Ranking()
    past, steady = last.table(schema.MEMBERS).filter(is_in_scope), members.filter(~is_in_scope)
    is_replaced = pl.lit(True) if touched.is_everyone else among("pid", past["pid"].drop_nulls())
    with open_engine("embedded", draft.path) as engine:
        regrouped, begun_or_ended = _assign_pids(Job(engine), last, draft, members.filter(is_in_scope), past, barred)
        regrouped = _with_confidence_afresh(draft, regrouped, blender.config.cut)
        draft.put(schema.MEMBERS, members := pl.concat([steady.select(regrouped.columns), regrouped]))
        records = records_of_members(draft, blender.fields, regrouped)
        entities = build_entities(blender, regrouped, records, draft.table(schema.EDITS))
        others = [] if touched.is_everyone else [last.scan(schema.ENTITIES).filter(~is_replaced)]
        draft.replace(schema.ENTITIES, pl.concat([*others, entities.lazy()], how="diagonal"))
        if blender.config.relations:
            ranking, _ = rank_entities(Job(engine), draft, blender.config, last.manifest.ranking)
        else:
            draft.drop(schema.RANKS)

    were = last.scan(schema.ENTITIES).filter(is_replaced).collect()
    references = draft.table(schema.REFERENCES)
    repointed = changes.repointed_entities(references, last.table(schema.REFERENCES), members.lazy())
    changed = [changes.changed_by_members(regrouped, past, repointed), changes.changed_by_entities(entities, were)]
    draft.append(schema.CHANGES, changes.change_rows(begun_or_ended, pl.concat(changed), draft.run))
    draft.append(schema.VALUES, changes.replaced_values(entities, were, draft.run))
    count = members.filter(kind="record").height
    facts: dict[str, Any] = {"members": members.height, "records": count, "identifiers": members.height - count}
    facts |= {"partitions": len(draft.layout(schema.MEMBERS).partitions), "shards": last.manifest.shards}
    facts |= {key: last.manifest.report[key] for key in ("quality", "fields") if key in last.manifest.report}
    facts |= {"sources": report.unread_sources(last.manifest.report)}
    nothing = {"full": False, "in_scope": 0, "compared": 0, "comparing_seconds": 0, "notices": [], "skipped_blocks": []}
    return ranking, facts | nothing


def _scope(past: pl.DataFrame, touched: VidSet) -> pl.Expr:
    """Test for the touched members, and all who shared an entity or a household with one in the last run."""
    if touched.is_everyone:
        return pl.lit(True)
    near = past.filter(touched.has("vid"))
    shares = (among(pid, near[pid].drop_nulls()).fill_null(False) for pid in ("pid", "household_pid"))
    return pl.any_horizontal(touched.has("vid"), *shares)


def _with_confidence_afresh(draft: Draft, members: pl.DataFrame, cut: int) -> pl.DataFrame:
    """Work out the members' confidence from the draft's edges, as an erasure may have taken some of them away."""
    graph = Graph(members, *(draft.scan(table).collect() for table in (schema.LINKS, schema.MATCHES, schema.RULES)))
    return with_confidence(members, evidence_among(graph, members, members.drop_nulls("pruned")["vid"], cut), cut)


def _assign_pids(
    job: Job, last: Ledger, draft: Draft, members: pl.DataFrame, past: pl.DataFrame, barred: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pin each group to the PID that it bears, at both levels. Return the members, and the PIDs that began or ended."""
    departed, found = past.join(members, on="digest", how="anti"), []
    leader = pl.when(pl.col("pid").is_not_null()).then(pl.col("vid").min().over("pid"))
    members = with_consent(members.with_columns(leader=leader))
    is_person, vertex = pl.col("level") == "entity", pl.coalesce("leader", "vid")
    is_home = pl.col("household_pid").is_not_null() & is_person.any().over("household_pid")
    labels = {"entity": pl.col("leader"), "household": pl.when(is_home).then(vertex.min().over("household_pid"))}
    for level in get_args(Level):
        pid, since = schema.PID_COLUMNS[level]
        members = members.with_columns(
            label=labels[level],
            vertex="vid" if level == "entity" else vertex,
            anchor=IS_ANCHOR if level == "entity" else is_person,
        )
        pins = members.filter(pl.col("vid") == pl.col("label"), ~among(pid, barred)).select("digest", pid=pid, rank=0)
        holders = members.drop(pid, since).join(past.select("digest", pid, since), on="digest", how="left")
        tables = last.scan(schema.TENURE), last.scan(schema.PIDS)
        lineage = Lineage(level, draft.run, holders, departed, *tables, PidClaims(pins, barred=barred))
        members, pids, spells, begun_or_ended = lineage.assign(job, last.secret())
        draft.patch(schema.PIDS, pids)
        draft.append(schema.TENURE, spells)
        found.append(begun_or_ended)
    return members.select(*schema.MEMBERS.columns), pl.concat(found)
