"""The household level: groups people by the household identifiers that they use, and gives each group its PID.

A person plays the part that a record plays at the entity level, and is the vertex with its leader's vid. A use is an
edge from a person to a household identifier, with how often they were seen together.
"""

from typing import NamedTuple

import polars as pl

from graphres.core.frames import among
from graphres.executors import Dataset
from graphres.model import schema, tiers
from graphres.model.graph import ENDS
from graphres.pipeline.diff import neighbours
from graphres.pipeline.entities import Entities, follows_an_anchor, with_past
from graphres.pipeline.evidence import Evidence
from graphres.pipeline.priors import PidHistory, PidUpdates, assign_pids, find_priors, send_past
from graphres.pipeline.scope import Hubs, find_hubs, gather_components, stop_if_asked, with_old_components
from graphres.pipeline.task import Run, Task
from graphres.pipeline.vids import EVERYONE, NOBODY, VidSet
from graphres.sources.graph import links_from, traits_of
from graphres.steps.lineage import PidClaims
from graphres.steps.resolve import PRUNING, TRAITS, Grouping

_OF_HOUSEHOLD = pl.col("level") == "household"  # of a member: whether it is a household identifier
_WAS_PERSON = pl.col("leader").is_not_null() & pl.col("household_pid").is_not_null()  # only people have households


class Households(NamedTuple):
    """What the household level decided."""

    members: Dataset  # all that either level looked at, with their whole new placement, by vid
    issued: PidUpdates
    refusals: Dataset  # by src
    in_scope: int  # household identifiers


class _HouseholdScope(NamedTuple):
    """The scope of the household level. Once it is gathered, each component is in one partition."""

    members: Dataset  # by vertex
    edges: Dataset  # from people to the identifiers that they keep
    past: PidHistory
    priors: Dataset


def resolve_households(
    run: Run,
    evidence: Evidence,
    outdated: Dataset,
    touched: VidSet,
    entities: Entities,
    claims: PidClaims,
    secret: bytes,
) -> tuple[VidSet, Households]:
    """Return this level's scope, and what it decided. `touched` is the scope of the entity level."""
    vertices = entities.vertices
    with run.progress.step("load", "household"):
        uses = run.each(_send_uses, run.each(_send_home_links, evidence.links), outdated, vertices)
    stop_if_asked(run, "load", "household")
    with run.progress.step("prune_degree", "household"):
        uses, hubs, recounted = run.each(_find_hubs, evidence, uses, touched)
    stop_if_asked(run, "prune_degree", "household", hubs.recounted)
    with run.progress.step("scope", "household"):
        # A person whose identifier has become a hub, or stopped being one, may now keep any of their others.
        flipped = NOBODY if touched.is_everyone else hubs.flipped
        near_changed_hubs = neighbours(run, neighbours(run, flipped, uses), uses)
        scope = with_old_components(run, touched + recounted + near_changed_hubs, "neighbourhood")
        joining, usable, past, claimed = run.each(
            _send_scope, evidence, outdated, vertices, uses, scope, hubs.rows, claims
        )
        kept, edges = run.each(_keep_most_seen, usable)
        priors, claim_edges = run.each(find_priors, claimed)
    stop_if_asked(run, "scope", "household", hubs.recounted)
    datasets = _HouseholdScope(entities.members + joining, kept, past, priors)
    datasets = gather_components(run, "household", edges + claim_edges, datasets.members, datasets)
    with run.step_if_partitioned("resolve", "household"):
        return scope, run.each(_resolve, datasets, hubs.rows, secret, run.options.until)


def _send_home_links(task: Task, links: Dataset) -> Dataset:
    """Send each link to a household identifier to its other end, as `src`."""
    households = task.config.household_types
    found = links_from(task.scan(links), set(traits_of(task.config)["source"]) - households, households)
    return task.send(found.select(*ENDS, "src_source", "dst_source", "count", "last_seen").collect(), "src")


def _untouched(task: Task, outdated: Dataset, looked_at: pl.DataFrame) -> pl.LazyFrame:
    """Return the last run's rows for this partition's members that are as they were, and in the same entity."""
    touched = pl.concat([looked_at["vid"], task.read(outdated)["vid"]])
    return task.before.scan(schema.MEMBERS).filter(~among("vid", touched))


def _send_uses(task: Task, home_links: Dataset, outdated: Dataset, vertices: Dataset) -> Dataset:
    """Send each household identifier, as `dst`, how often it was seen with each person's members of each source."""
    links = task.read(home_links)
    people = [pl.DataFrame(schema={"vid": pl.Int64, "person": pl.Int64})]
    if links.height:
        looked_at = task.read(vertices)
        people.append(looked_at.filter("person").select("vid", person="vertex"))
        others = _untouched(task, outdated, looked_at).filter(_WAS_PERSON)
        people.append(others.select("vid", person="leader").collect())
    uses = links.join(pl.concat(people), left_on="src", right_on="vid").with_columns(src="person")
    return task.send(_summed(uses.lazy()).collect(), "dst")


def _summed(uses: pl.LazyFrame) -> pl.LazyFrame:
    """Add up the uses that join one person and one identifier through the same sources."""
    return uses.group_by(*ENDS, "src_source", "dst_source").agg(pl.col("count").sum(), pl.col("last_seen").max())


def _find_hubs(task: Task, evidence: Evidence, by_source: Dataset, touched: VidSet) -> tuple[Dataset, Hubs, VidSet]:
    """Recount the people of each identifier whose users may have changed.

    Return one use for each person and identifier, the hubs, and the identifiers that were counted.
    """
    # One row can hold a person's cookie, email and user ID at once. So a use counts as often as the source that was
    # seen most, and not as the sum of them all.
    uses = task.read(by_source, _summed).group_by(*ENDS, "dst_source").agg(pl.col("count", "last_seen").max())
    is_affected = touched.has("vid") | among("vid", uses.filter(touched.has("src"))["dst"].unique())
    identifiers = evidence.scan_members(task).filter(_OF_HOUSEHOLD, is_affected)
    counted = identifiers.select("vid", "cap", "placeholder").collect()
    spokes = uses.join(counted.select("cap", dst="vid"), on="dst")
    spokes = spokes.select(src="dst", dst="src", type=pl.lit(""), cap=pl.col("cap").cast(pl.Int64))
    recounted = EVERYONE if touched.is_everyone else task.vid_set(counted["vid"])
    return task.keep(uses), find_hubs(task, "household", counted, spokes, touched), recounted


def _send_scope(
    task: Task,
    evidence: Evidence,
    outdated: Dataset,
    vertices: Dataset,
    uses: Dataset,
    scope: VidSet,
    hubs: pl.DataFrame,
    claims: PidClaims,
) -> tuple[Dataset, Dataset, PidHistory, Dataset]:
    """Return the members that join the scope at this level, the uses within it, the past, and the claims to PIDs."""
    looked_at = task.read(vertices)
    is_in_scope = (_WAS_PERSON & scope.has("leader")) | (_OF_HOUSEHOLD & scope.has("vid"))
    were = _untouched(task, outdated, looked_at).filter(is_in_scope).collect()
    is_joining = among("vid", were["vid"]) | (_OF_HOUSEHOLD & scope.has("vid") & ~among("vid", looked_at["vid"]))
    joining = with_past(evidence.scan_members(task).filter(is_joining).collect(), were)
    joining = joining.with_columns(vertex=pl.coalesce("leader", "vid"), person=_WAS_PERSON)

    is_outdated = among("vid", task.read(outdated)["vid"]) if outdated else False
    gone = task.before.scan(schema.MEMBERS).filter(is_outdated).collect()
    departed = gone.join(looked_at if outdated else looked_at.clear(), on="digest", how="anti")
    members = pl.concat([looked_at, joining.select(looked_at.columns)])
    past, claimed = send_past(task, "household", members, departed, claims)
    usable = task.scan(uses).filter(scope.has("src"), ~among("dst", hubs["vid"]))
    return task.send(joining, "vertex"), task.send(usable, "src"), past, claimed


def _keep_most_seen(task: Task, usable: Dataset) -> tuple[Dataset, Dataset]:
    """Keep one identifier of each type for each person: the most seen, then the latest. Return them as evidence."""
    ranked = task.read(usable).sort("count", "last_seen", "dst", descending=[True, True, False], nulls_last=True)
    is_weak = among("dst_source", traits_of(task.config).filter(role="weak")["source"])
    tier = pl.when(is_weak).then(tiers.WEAK).otherwise(tiers.STRONG)
    kept = ranked.unique(["src", "dst_source"], keep="first").select(*ENDS, tier=tier, weight="count").cast(pl.Int64)
    return task.send(kept, "src"), task.keep(kept.select(ENDS))


def _resolve(task: Task, scope: _HouseholdScope, hubs: pl.DataFrame, secret: bytes, until: str | None) -> Households:
    """Group this partition's people and household identifiers, and give each group its PID."""
    members = task.read(scope.members)
    homes = members.filter(_OF_HOUSEHOLD).select(TRAITS).join(hubs, on="vid", how="left")
    people = members.filter("person", pl.col("vid") == pl.col("leader")).select("vid")
    as_record = {"role": pl.lit("record"), "source": pl.lit(""), "type": pl.lit(""), "shared": pl.lit("most")}
    people = people.with_columns(**as_record, limit=0).select(TRAITS).cast(homes.select(TRAITS).schema)
    vertices = pl.concat([people, homes], how="diagonal").with_columns(live=pl.col("pruned").is_null())
    with task.job() as job:
        grouping = Grouping(job, "household", task.progress, vertices, until)
        grouping.form_groups(task.read(scope.edges))
        with grouping.step("group"):
            vertices = grouping.vertices
            pruning = vertices.filter(pl.col("role") != "record").select("vid", *PRUNING)
            members = members.update(pruning, on="vid", include_nulls=True) if pruning.height else members
            has_people = among("label", vertices.filter(role="record")["label"])
            placed = vertices.select(vertex="vid", neighbourhood="component", label=pl.when(has_people).then("label"))
            grouping.members = members = members.drop("neighbourhood").join(placed, on="vertex", how="left")
        with grouping.step("persist"):
            follows = pl.coalesce("follows", follows_an_anchor(members, members.clear()))
            holders = members.with_columns(anchor=~_OF_HOUSEHOLD & ~follows)
            grouping.members, issued = assign_pids(task, job, "household", holders, scope.past, scope.priors, secret)
    final = task.send(grouping.members.select(*schema.MEMBERS.columns), "vid")
    return Households(final, issued, task.send(grouping.refusals, "src"), homes.height)
