"""Finds the entities that change for a reason that is expected, and so do not count against the guard's limits."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from graphres.config import LinksSource, MatchesSource
from graphres.core.frames import among
from graphres.ledger.inbox import named_digests
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.pipeline.guard.entities import EntityChanges
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.task import Run
from graphres.sources.tally import Tally

FURTHEST_AS_OF = timedelta(days=330)  # a later date is taken for the wrong year, and its expiry as abnormal


def without_decided(run: Run, inputs: Inputs, changes: EntityChanges) -> EntityChanges:
    """Leave out the entities that a steward's decision, undo or label has named since the last run."""
    since, inbox = run.last.manifest.records_upto, inputs.inbox
    decisions = [one for one in inbox.decisions if (one.undone["number"] if one.undone else one.number) > since]
    labels = inbox.labels.filter(pl.col("position") > since)
    named = changes.members.filter(among("digest", named_digests(decisions, labels)))["pid"]
    pids = pl.concat(
        [named, pl.Series([pid for one in decisions for pid in (one.pid, one.former) if pid], dtype=pl.String)]
    )
    is_free = ~among("pid", pids)
    return replace(
        changes,
        merged=changes.merged.filter(is_free, ~among("into", pids)),
        split=changes.split.filter(is_free),
        absorbed=changes.absorbed.filter(is_free),
    )


def without_expired(run: Run, inputs: Inputs, changes: EntityChanges, edited: pl.Series) -> EntityChanges:
    """Leave out the entities that split or retire as sightings expire in the ordinary way, or have been retracted.

    That does not explain the split of an entity whose records were `edited`.
    """
    if not _is_expiry_ordinary(run, inputs):
        return changes
    lapsed = _that_lost_edges(run, changes, schema.LINKS, pl.col("last_seen").is_not_null())
    is_excused = among("pid", lapsed) & ~among("pid", edited)
    return replace(changes, split=changes.split.filter(~is_excused), retired=changes.retired.filter("had_record"))


def without_linked(run: Run, changes: EntityChanges, tallies: dict[str, Tally], edited: pl.Series) -> EntityChanges:
    """Leave out the merges in which a login or a new record only joins someone's records in different sources.

    They count if a record was `edited`, or if the settings or the scored pairs have changed.
    """
    now, before = run.config.to_manifest(), run.last.config().to_manifest()
    now["sources"] = {name: now["sources"].get(name) for name in before["sources"]}
    if now != before or tallies.keys() & run.config.of_kind(MatchesSource).keys():
        return changes
    is_edited = among("pid", edited) | among("into", edited)
    return replace(changes, merged=changes.merged.filter(~pl.col("is_across") | is_edited))


def without_deleted(run: Run, changes: EntityChanges, tallies: dict[str, Tally], bereft: pl.Series) -> EntityChanges:
    """Leave out the entities that split or retire because rows were deleted. The `bereft` have lost a record."""
    states = run.last.manifest.sources
    kinds = {(run.config.sources.get(name) or states[name]).kind for name, tally in tallies.items() if tally.lost}
    losers, retired = [bereft], changes.retired.filter(~among("pid", bereft))
    if "links" in kinds:
        losers.append(_that_lost_edges(run, changes, schema.LINKS, pl.col("last_seen").is_not_null()))
        retired = retired.filter("had_record")
    if "matches" in kinds:
        losers.append(_that_lost_edges(run, changes, schema.MATCHES, pl.lit(True)))
    is_free = ~among("pid", pl.concat(losers))
    # A limit, a cannot-link or a hub may go with the rows, and entities then merge.
    merged, absorbed = (rows.filter(is_free, ~among("into", bereft)) for rows in (changes.merged, changes.absorbed))
    return replace(changes, split=changes.split.filter(is_free), retired=retired, merged=merged, absorbed=absorbed)


def _is_expiry_ordinary(run: Run, inputs: Inputs) -> bool:
    """Test whether nothing but the passing of time, or a retraction, can have taken sightings' links away."""
    last, config = run.last.config(), run.config
    todays = {old: config.sources[new] for new, old in inputs.last_names.items()}
    if run.as_of > datetime.now(UTC).replace(tzinfo=None) + FURTHEST_AS_OF or last.region != config.region:
        return False
    for name, was in last.of_kind(LinksSource).items():
        now = todays.get(name)
        if now is None or isinstance(now, MatchesSource) or _is_shorter(getattr(now, "retention", None), was.retention):
            return False
        if {*was.identifiers.values()} - {*now.identifiers.values()} or (was.time, was.date_order) != (
            now.time,
            now.date_order,
        ):
            return False
    types = [(was, config.types[name]) for name, was in last.types.items() if name in config.types]
    return not any(
        _is_shorter(now.ttl, was.ttl) or (was.normaliser, was.blocked) != (now.normaliser, now.blocked)
        for was, now in types
    )


def _is_shorter(now: timedelta | None, was: timedelta | None) -> bool:
    return now is not None and (was is None or now < was)


def _that_lost_edges(run: Run, changes: EntityChanges, table: schema.Table, is_wanted: pl.Expr) -> pl.Series:
    """Return the PIDs of those entities that split and that had an edge within them which has gone."""
    members = changes.members.filter(among("pid", changes.split["pid"])).select("vid", "pid")
    is_within = among("src", members["vid"]) & among("dst", members["vid"])
    were, are = (tables.scan(table).filter(is_within, is_wanted).select(ENDS) for tables in (run.before, run.draft))
    gone = were.join(are, on=ENDS, how="anti").collect() if members.height else were.clear().collect()
    return members.filter(among("vid", gone["src"]))["pid"]
