"""The entity level: groups the members in scope, and gives each group its PID.

An anchor is a member that stands for its entity from run to run: a record, or an identifier that has a limit.
"""

from typing import NamedTuple

import polars as pl

from graphres.core.frames import among, both_ways, has_end_in
from graphres.executors import Dataset
from graphres.model import schema, tiers
from graphres.model.graph import ENDS, IS_ANCHOR, LINKS, Graph
from graphres.pipeline.consent import with_inherited_opt_outs
from graphres.pipeline.diff import Difference, neighbours
from graphres.pipeline.evidence import Evidence
from graphres.pipeline.priors import PidHistory, PidUpdates, assign_pids, find_priors, send_past
from graphres.pipeline.scope import Hubs, find_hubs, gather_components, stop_if_asked, with_old_components
from graphres.pipeline.task import Run, Task
from graphres.pipeline.verify import verify_groups
from graphres.pipeline.vids import VidSet
from graphres.publish.entities import entity_types, with_consent
from graphres.sources.graph import links_from, traits_of
from graphres.steps.confidence import with_confidence
from graphres.steps.evidence import evidence_among
from graphres.steps.job import Job
from graphres.steps.lineage import PidClaims
from graphres.steps.resolve import PRUNING, TRAITS, Grouping


class Components(NamedTuple):
    """The scope of the entity level. Once it is gathered, each component is in one partition."""

    members: Dataset  # with their placement in the last run, and their pruning as hubs in this one
    links: Dataset
    matches: Dataset
    rules: Dataset
    past: PidHistory
    priors: Dataset


class Entities(NamedTuple):
    """What the entity level decided."""

    # The members that were looked at, by `vertex`: their leader or, if they are in no entity, their own vid. They have
    # their new placement but for the household; and `person`, and `follows` (see `follows_an_anchor`).
    members: Dataset
    vertices: Dataset  # `vid`, `digest`, `vertex`, `person` and `household_pid` of the same members, by vid
    issued: PidUpdates
    refusals: Dataset  # by src
    in_scope: int
    opt_outs: pl.DataFrame  # those that departed members have inherited


def find_scope(run: Run, evidence: Evidence, difference: Difference, claims: PidClaims) -> tuple[VidSet, Components]:
    """Prune hubs, and return the members in scope with all that is needed to group them."""
    touched = difference.touched
    with run.progress.step("load", "entity"):
        spokes = run.each(_send_spokes, evidence.links, touched)
    stop_if_asked(run, "load", "entity")
    with run.progress.step("prune_degree", "entity"):
        hubs = run.each(_find_hubs, evidence, spokes, touched)
    stop_if_asked(run, "prune_degree", "entity", hubs.recounted)
    with run.progress.step("scope", "entity"):
        near_changed_hubs = touched if touched.is_everyone else touched + neighbours(run, hubs.flipped, evidence.links)
        scope = with_old_components(run, near_changed_hubs, "component")
        sent, past, claimed, edges = run.each(_send_scope, evidence, difference.outdated, scope, hubs.rows, claims)
        priors, claim_edges = run.each(find_priors, claimed)
        components = Components(*sent, past, priors)
    stop_if_asked(run, "scope", "entity", components.members)
    return scope, gather_components(run, "entity", edges + claim_edges, components.members, components)


def resolve_entities(run: Run, components: Components, absent: pl.DataFrame, secret: bytes) -> Entities:
    """Run the graph's steps on each partition's components. `absent` has the opt-outs of those who are not members."""
    with run.step_if_partitioned("resolve", "entity"):
        return run.each(_resolve, components, absent, secret, run.options.until)


def label_entities(task: Task, components: Components) -> pl.DataFrame:
    """Return (vid, label) for each member that the steps put in a group, and give no PIDs."""
    with task.job() as job:
        grouping, _ = _form_groups(task, job, components, task.read(components.members), None)
    return grouping.vertices.select("vid", "label").drop_nulls()


def with_past(members: pl.DataFrame, were: pl.DataFrame) -> pl.DataFrame:
    """Give each member its placement in the last run, from rows of that run's members, and whether it `was_anchor`."""
    return members.join(were.select("digest", *schema.PLACEMENT, was_anchor=IS_ANCHOR), on="digest", how="left")


def follows_an_anchor(members: pl.DataFrame, departed: pl.DataFrame) -> pl.Expr:
    """Test for a member, such as a cookie, that is no anchor and was in an entity that had one.

    Such a member does not stand for its person in a household. `members` are as `with_past` gives them.
    """
    anchored = pl.concat([members.filter("was_anchor")["pid"], departed.filter(IS_ANCHOR)["pid"]]).drop_nulls()
    return ~IS_ANCHOR & among("pid", anchored).fill_null(False)


def _send_spokes(task: Task, links: Dataset, touched: VidSet) -> Dataset:
    """Send each touched identifier its links, turned so that it is their `src`."""
    traits = traits_of(task.config).filter(level="entity")
    spokes = links_from(task.scan(links), traits.filter(kind="identifier")["source"], traits["source"])
    return task.send(spokes.filter(touched.has("src")).select(*ENDS, "dst_source").collect(), "src")


def _find_hubs(task: Task, evidence: Evidence, spokes: Dataset, touched: VidSet) -> Hubs:
    """Count each touched identifier's neighbours by type. A placeholder may have no record at all."""
    identifiers = evidence.scan_members(task).filter(touched.has("vid"), kind="identifier", level="entity")
    counted, traits = identifiers.select("vid", "placeholder").collect(), traits_of(task.config).filter(level="entity")
    is_placeholder, is_record = among("src", counted.filter("placeholder")["vid"]), pl.col("role") == "record"
    crowded = task.read(spokes).filter((pl.len().over("src") > (traits["cap"].min() or 0)) | is_placeholder)
    typed = crowded.with_columns(source=pl.col("dst_source").cast(pl.String)).join(traits, on="source")
    typed = typed.select(
        *ENDS,
        type=pl.when(is_record).then(pl.lit("")).otherwise("source"),
        cap=pl.when(is_record & is_placeholder).then(0).otherwise("cap").cast(pl.Int64),
    )
    return find_hubs(task, "entity", counted, typed, touched)


def _send_scope(
    task: Task, evidence: Evidence, outdated: Dataset, scope: VidSet, hubs: pl.DataFrame, claims: PidClaims
) -> tuple[tuple[Dataset, Dataset, Dataset, Dataset], PidHistory, Dataset, Dataset]:
    """Return the members, links, matches and rules in scope; their past; the claims to PIDs; the edges that join."""
    has_left, is_entity = among("vid", task.read(outdated)["vid"]), pl.col("level") == "entity"
    were = task.before.scan(schema.MEMBERS).filter(scope.has("vid")).collect()
    # An identifier whose type has just moved to the household level comes along, to give up its entity.
    members = evidence.scan_members(task).filter(scope.has("vid"), is_entity | has_left).collect()
    members = with_past(members, were).drop(PRUNING).join(hubs, on="vid", how="left")
    departed = were.filter(has_left).join(members if outdated else members.clear(), on="digest", how="anti")
    past, claimed = send_past(task, "entity", members.with_columns(vertex="vid"), departed, claims)

    personal = traits_of(task.config).filter(level="entity")["source"]
    is_usable = among("src_source", personal) & among("dst_source", personal) & ~has_end_in(hubs["vid"])
    links, matches, rules = (
        task.scan(edges).filter(scope.has("src"), scope.has("dst"))
        for edges in (evidence.links, evidence.matches, evidence.rules)
    )
    links, matches = links.filter(is_usable).select(*LINKS), matches.collect().lazy()
    joining_edges = [links, matches.filter(pl.col("score") >= task.config.cut), rules.filter("same")]
    sent = task.send(members, "vid"), task.send(links, "src"), task.send(matches, "src"), task.send(rules, "src")
    return sent, past, claimed, task.keep(pl.concat(edges.select(ENDS) for edges in joining_edges))


def _form_groups(
    task: Task, job: Job, components: Components, members: pl.DataFrame, until: str | None
) -> tuple[Grouping, pl.DataFrame]:
    """Take this partition's components from `hashmin` to `cluster`. Return the result, and the evidence."""
    vertices = members.filter(level="entity").select(*TRAITS, *PRUNING)
    graph = Graph(members, *map(task.read, (components.links, components.matches, components.rules)))
    edges = evidence_among(graph, vertices, vertices.drop_nulls("pruned")["vid"], task.config.cut)
    del graph
    # A must-link outranks pruning: a hub at its end gets a group, though its links stay cut.
    live = pl.col("pruned").is_null() | among("vid", both_ways(edges.filter(tier=tiers.MUST))["src"])
    grouping = Grouping(job, "entity", task.progress, vertices.with_columns(live=live), until)
    grouping.form_groups(edges)
    return grouping, edges


def _resolve(task: Task, components: Components, absent: pl.DataFrame, secret: bytes, until: str | None) -> Entities:
    """Group this partition's components, give each group its PID, and send the members on to the household level."""
    members = task.read(components.members)
    with task.job() as job:
        grouping, edges = _form_groups(task, job, components, members, until)
        with grouping.step("group"):
            decided = grouping.vertices.select("vid", "component", *PRUNING, leader="label")
            departed = task.read(components.past.departed)
            members = members.with_columns(follows=follows_an_anchor(members, departed))
            members = members.drop("was_anchor", *decided.columns[1:]).join(decided, on="vid", how="left")
            members, opt_outs = with_inherited_opt_outs(members, departed, absent)
            members = with_confidence(with_consent(members), edges, task.config.cut)
            del edges
            grouping.members = members.with_columns(pid=pl.lit(None, pl.String))
        with grouping.step("persist"):
            holders = members.with_columns(vertex="vid", label="leader", anchor=IS_ANCHOR)
            members, issued = assign_pids(task, job, "entity", holders, components.past, components.priors, secret)
            verify_groups(members, task.read(components.rules))
            grouping.members = members
    others = members.filter(among("leader", members.filter(~pl.col("type").is_in(["", "person"]))["leader"]))
    things = entity_types(others).filter(pl.col("type") != "person")["leader"]
    is_person = (~among("leader", things)).fill_null(False)
    members = members.drop("label", "anchor").with_columns(vertex=pl.coalesce("leader", "vid"), person=is_person)
    vertices = task.send(members.select("vid", "digest", "vertex", "person", "household_pid"), "vid")
    refusals = task.send(grouping.refusals, "src")
    return Entities(task.send(members, "vertex"), vertices, issued, refusals, decided.height, opt_outs)
