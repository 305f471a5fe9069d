"""The stages of a run that has something to do, in order."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from graphres.config import RecordsSource
from graphres.core.memory import shards_for
from graphres.executors import merged
from graphres.ledger.opt_outs import OptOuts
from graphres.matching.custom import check_names
from graphres.model import schema
from graphres.model.manifest import Ranking, SourceState
from graphres.model.matching import Model
from graphres.pipeline.compaction import compact_tables
from graphres.pipeline.decisions import household_claims, members_with_unmet_claims, pid_claims, put_edits
from graphres.pipeline.diff import diff
from graphres.pipeline.entities import find_scope, resolve_entities
from graphres.pipeline.evidence import Evidence, build_evidence
from graphres.pipeline.guard.judge import Guard
from graphres.pipeline.guard.verdict import Verdict
from graphres.pipeline.households import resolve_households
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.matching import match_records
from graphres.pipeline.members import link_members
from graphres.pipeline.ranking import rank_entities
from graphres.pipeline.reading import read_sources
from graphres.pipeline.references import weigh_all_references
from graphres.pipeline.results import Placements, write_entities, write_members
from graphres.pipeline.successors import find_successors
from graphres.pipeline.task import Run
from graphres.pipeline.unfinished import unfinished_graph
from graphres.pipeline.vids import EVERYONE, VidSet
from graphres.publish import report
from graphres.publish.blend import Blender
from graphres.publish.unfit import UnfitValues
from graphres.sources.fields import field_names
from graphres.sources.graph import located
from graphres.steps.job import Job
from graphres.steps.resolve import Stopped


class Resolved(NamedTuple):
    """What the commit needs besides the run's tables."""

    sources: dict[str, SourceState]
    model: Model
    ranking: Ranking
    facts: dict[str, Any]  # for the report
    last_answer: str = ""  # the latest date of any answer on consent
    verdict: Verdict | None = None  # the guard's


def resolve(run: Run, inputs: Inputs, secret: bytes) -> Resolved:
    """Take the inputs through every stage, and leave the result in the run's draft.

    If --until stops it, the analysts' graph is made to show that step's result, and the facts have `until`.
    """
    config, options, progress, inbox, last = run.config, run.options, run.progress, inputs.inbox, run.last.manifest
    with progress.step("read"), inputs.naming_urls():
        mentions, sources = read_sources(run, inputs)
    with progress.step("link"):
        successors = find_successors(run, inputs, sources.changes)
        members = link_members(run, mentions, inbox, sources.consent, successors)
        tallies = sources.tallies | {
            name: sources.tallies[name]._replace(lost=n) for name, n in members.lost_pairs.items()
        }
        labels = located(inbox.labels, members.named.filter(kind="record")).drop_nulls()
        decisions, claims = inbox.in_force("merge", "split"), pid_claims(run.last, inbox, successors)
        del mentions
    matched = match_records(run, members, labels)

    run.engine.begin(last.store)
    if config.relations:
        with progress.step("refer"):
            matched = weigh_all_references(run, members, matched, labels, decisions)
    else:
        run.draft.drop(schema.AFFINITIES)
    blender = _blender(run, matched.model)

    with progress.step("diff"):
        evidence, about_rules = build_evidence(run, members, matched, labels, decisions)
        run.draft.forget()
        has_past = run.before.count(schema.MEMBERS) > 0
        full = options.full or not has_past
        difference = diff(run, evidence, full=full)
        unsettled = [put_edits(run.draft, inbox, members.named), run.last.table(schema.UNSETTLED)["vid"]]
        unsettled.append(members_with_unmet_claims(claims, run.before.scan(schema.MEMBERS)))
        difference = difference._replace(touched=difference.touched + VidSet(pl.concat(unsettled)))
        if has_past and _blends_differently(run, blender):
            difference = difference._replace(reblended=EVERYONE)
        run.draft.drop(schema.UNSETTLED)
    size, records = sum(members.counts.values()), sum(members.counts[name] for name in config.of_kind(RecordsSource))
    run.shards = _choose_shards(run, evidence, difference.touched, size)
    notices = inputs.notices + sources.notices + about_rules + matched.notices

    entities = None
    try:
        scope, components = find_scope(run, evidence, difference, claims)
        entities = resolve_entities(run, components, members.opt_outs, secret)
        del components
        household_scope, households = resolve_households(
            run, evidence, difference.outdated, scope, entities, household_claims(successors), secret
        )
    except Stopped as stopped:
        run.engine.show(unfinished_graph(run, evidence, blender, entities, stopped.so_far))
        return Resolved(sources.states, matched.model, Ranking(), {"until": options.until, "notices": notices})
    in_scope, issued = entities.in_scope + households.in_scope, merged([entities.issued, households.issued])
    scopes = {"entity": scope, "household": household_scope}
    decided = Placements(households.members, entities.refusals + households.refusals, scopes)
    OptOuts.of(run.last).keep(run.draft, pl.concat([members.opt_outs, entities.opt_outs]))
    del entities, households, evidence, members  # blending sets the run's peak of memory
    with progress.step("record"):
        to_blend = write_members(run, decided, difference, blender, has_past=has_past)
        del decided, difference
    with progress.step("blend"):
        blender = replace(blender, unfit=blender.unfit.with_pruned(run.draft))
        write_entities(run, to_blend, blender, issued, matched.rejected, has_past=has_past)
        del to_blend, issued
    compact_tables(run)

    ranking, about_ranks = Ranking(), list[str]()
    if config.relations:
        with progress.step("rank"):
            job = Job(run.engine, run.shards * run.executor.partitions)
            ranking, about_ranks = rank_entities(job, run.draft, config, last.ranking, refit=options.retrain)
    else:
        run.draft.drop(schema.RANKS)

    with progress.step("guard"):
        verdict = Guard(
            run, inputs, tallies, sources.changes, matched.model != run.last.model() or last.model != last.scored_with
        ).verdict()

    facts = {"full": full, "in_scope": in_scope, **matched.facts}
    facts |= {"members": size, "records": records, "identifiers": size - records}
    facts |= {"suppressed": sources.suppressed, "notices": notices + about_ranks}
    facts |= {"sources": report.about_sources(run.draft, config.sources, tallies, sources.newest)}
    states = {
        name: replace(state, fields=blender.fields.get(name, state.fields)) for name, state in sources.states.items()
    }
    last_answer = sources.consent.clock.undated_no.isoformat() if sources.consent else last.last_answer
    return Resolved(states, matched.model, ranking, facts, last_answer, verdict)


def _blender(run: Run, model: Model) -> Blender:
    """Name the fields that the sources' columns are blended into, and check the settings that are given for fields."""
    columns = {name: run.draft.own_columns(schema.records(name)) for name in run.config.of_kind(RecordsSource)}
    fields = {name: named for name, named in field_names(run.config, columns, model).items() if named}
    known = [name for named in fields.values() for pair in named.items() for name in pair]
    check_names(run.config, known + [field.name for one in model.types.values() for field in one.fields])
    return Blender(run.config, fields, UnfitValues.of(run.config, model))


def _blends_differently(run: Run, blender: Blender) -> bool:
    """Test whether the fields, their rules, the sources' priority or the unfit values differ from the last run's."""
    last = run.last.manifest
    before = [(name, state.fields) for name, state in last.sources.items() if state.fields]
    rules = run.config.to_manifest().get("fields")
    if list(blender.fields.items()) != before or rules != last.settings.get("fields"):
        return True
    return blender.unfit != UnfitValues.of(run.last.config(), run.last.model())


def _choose_shards(run: Run, evidence: Evidence, touched: VidSet, members: int) -> int:
    """Return how many shards each partition takes the graph's steps in."""
    if run.options.shards:
        return math.ceil(run.options.shards / run.executor.partitions)
    edges = evidence.links.height + evidence.matches.height + evidence.rules.height
    in_scope = members if touched.vids is None else len(touched.vids)
    return shards_for(in_scope * (1 + edges // max(members, 1)) // run.executor.partitions)
