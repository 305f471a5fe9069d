"""score: finds the pairs of one type's records that are worth comparing, and compares those whose score is not known.

Records meet in the partition of a block that they share. A pair is then scored, and stored, in that of its `src`.
"""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from graphres.core.frames import among, both_ways, in_parallel
from graphres.executors import NO_ROWS, Dataset
from graphres.ledger import Tables
from graphres.matching import blocking, related
from graphres.matching.candidates import Scorer, placeholder_hashes, rule_blocks, skipped_blocks, watched_fields
from graphres.matching.drift import has_outgrown
from graphres.matching.kinds import PERSONAL_KINDS
from graphres.model import schema
from graphres.model.graph import ENDS, MATCHES, NO_PAIRS
from graphres.model.matching import TypeModel
from graphres.pipeline.rivalry import weigh_rivals
from graphres.pipeline.task import Run, Task
from graphres.pipeline.vids import EVERYONE, VidSet
from graphres.sources.graph import links_from

MOST_SEARCHED_AROUND = 0.004  # of a type's records; more changes affect nearly everyone's nearest neighbours
_NO_CROWDS = pl.DataFrame(schema={"end": pl.Int64, "centre": pl.UInt64})


@dataclass(frozen=True)
class RecordType:
    """An entity type whose records are compared."""

    name: str
    model: TypeModel
    rows: int
    duplicate_free: set[str]  # those of its sources that are declared to be

    @property
    def features(self) -> schema.Table:
        return schema.features(self.name)


class FeatureChange(NamedTuple):
    """How a type's features differ from the last run's."""

    edited: VidSet  # the records whose stored scores no longer hold
    arrived: Dataset  # their features as they are, unless `edited` is everyone
    left: Dataset  # and as they were
    growth: int  # in the number of records


class Comparison(NamedTuple):
    """What scoring a pair takes, besides the two records."""

    kind: RecordType
    edited: VidSet
    placeholders: dict[str, pl.Series]  # the hashes of each column's values that are too common to count
    is_weakly_joined: bool = False  # whether the pairs are of records that only weak identifiers connect

    @property
    def table(self) -> schema.Table:
        """Where the scores are kept."""
        return (schema.weak_scores if self.is_weakly_joined else schema.scores)(self.kind.name)


class Scored(NamedTuple):
    scores: Dataset  # (src, dst, score) by src
    sharing: Dataset  # (identifier, src, dst) by src
    compared: int
    seconds: float
    skipped: list[dict[str, Any]]  # the blocks that were too large, for the report
    comparison: Comparison


class _Blocked(NamedTuple):
    """What the blocks give. A blocking rule makes blocks, and so do the values of each watched field."""

    pairs: Dataset
    over_cap: dict[int, pl.DataFrame]  # (block, len) for each watched field, and then for each rule
    crowded: Dataset  # (end, centre) by end: each record in a rule's block that is over the cap, and that block
    crossed: VidSet  # the records of the blocks that have gone over the cap, or back under it


def score_pairs(run: Run, kind: RecordType, change: FeatureChange, links: Dataset) -> Scored:
    """Score the pairs that blocking finds, and then those that the graph would otherwise join unseen."""
    candidates, blocked, edited, focus = _find_candidates(run, kind, change)
    watched = enumerate(watched_fields(kind.model))
    placeholders = {
        one.column: placeholder_hashes(one, blocked.over_cap[at]["block"])
        for at, one in watched
        if one.kind in PERSONAL_KINDS
    }
    comparison = Comparison(kind, edited, placeholders)
    compared, seconds = 0, 0.0

    def score(pairs: Dataset, exclude: Dataset) -> Dataset:
        nonlocal compared, seconds
        scores, count, time_taken = _score(run, comparison, pairs, exclude)
        compared, seconds = compared + count, seconds + time_taken
        return scores

    first = score(candidates, NO_ROWS)
    found = run.each(_keep_matches, kind, first, focus)
    in_crowds, sure = NO_ROWS, found
    if blocked.crowded:
        in_crowds = score(run.each(_pair_within_crowds, run.each(_send_crowds, kind, blocked.crowded)), found)
        least = related.SURE_IN_A_CROWD if has_outgrown(kind.model, kind.rows) else min(run.config.cut, 0)
        sure += run.each(_keep_scores_from, least, in_crowds)
    related_pairs, sharing = run.each(_pair_related, *run.each(_send_related, kind, sure, links))
    others = score(related_pairs, sure)
    skipped = skipped_blocks(kind.model, kind.rows, [over["len"] for over in blocked.over_cap.values()])
    scores = run.each(_write_scores, kind, found, in_crowds + others, sure + others)
    if kind.model.row and kind.model.duplicate_free:
        scores = weigh_rivals(run, kind.features, kind.model.duplicate_free, scores)
    return Scored(scores, sharing, compared, seconds, skipped, comparison)


def score_weakly_joined(run: Run, comparison: Comparison, pairs: Dataset) -> Dataset:
    """Return (src, dst, score) for those of these pairs that a weak identifier must not join."""
    comparison = comparison._replace(is_weakly_joined=True)
    return run.each(_write_weak_scores, comparison, _score(run, comparison, pairs, NO_ROWS)[0])


def _find_candidates(run: Run, kind: RecordType, change: FeatureChange) -> tuple[Dataset, _Blocked, VidSet, VidSet]:
    """Return the pairs that blocks and nearest neighbours give, and what else the blocks showed.

    Also return the `edited` records, whose stored scores no longer hold; and the `focus`, whose pairs were sought.
    """
    unsettled = VidSet(run.last.table(schema.UNSETTLED)["vid"])
    edited, (blocks, moves) = change.edited + unsettled, run.each(_send_blocks, kind, change)
    # Among few records, all pairs are compared. Around many changes, or an erasure, all neighbours are sought again.
    is_few = min(kind.rows, kind.rows - change.growth) < blocking.ALL_PAIRS_BELOW
    is_widespread = unsettled or change.arrived.height + change.left.height > MOST_SEARCHED_AROUND * kind.rows
    focus = EVERYONE if edited and (is_few or (kind.model.neighbours and is_widespread)) else edited
    blocked, has_focus_grown = run.each(_pair_within_blocks, kind, blocks, moves, focus), False
    if blocked.crossed and not edited.is_everyone:
        edited, focus, has_focus_grown = edited + blocked.crossed, focus + blocked.crossed, not focus.is_everyone
    by_text = NO_ROWS
    if focus and (is_few or kind.model.neighbours):
        has_focus_grown |= not focus.is_everyone
        former = run.executor.collect(NO_ROWS if focus.is_everyone else change.left)
        by_text, focus = run.each(_pair_by_text, kind, run.draft, run.before, focus, former)
    if has_focus_grown:
        blocked = run.each(_pair_within_blocks, kind, blocks, moves, focus)
    return blocked.pairs + by_text, blocked, edited, focus


def _blocks_of(model: TypeModel, features: pl.DataFrame) -> list[pl.DataFrame]:
    """Return (a, block) for each watched field and then each rule: the vid of each record that has a block."""
    values = in_parallel(
        lambda field: blocking.Blocks.of(blocking.hashed(features[field.column])), watched_fields(model)
    )
    vids = features["vid"].rechunk()
    return [one.rows.with_columns(a=vids.gather(one.rows["a"])) for one in [*values, *rule_blocks(model, features)]]


def _send_blocks(task: Task, kind: RecordType, change: FeatureChange) -> tuple[dict[int, Dataset], Dataset]:
    """Send each record to its blocks. Also send the `gain` of each block that a changed record joined or left."""
    blocks = _blocks_of(kind.model, task.tables.scan(kind.features).collect())
    moves = [pl.DataFrame(schema={"block": pl.UInt64, "number": pl.Int32, "gain": pl.Int32})]
    for features, gain in ((change.arrived, 1), (change.left, -1)):
        found = _blocks_of(kind.model, task.read(features)) if features else []
        moves += [rows.select("block", number=number, gain=gain) for number, rows in enumerate(found)]
    sent = in_parallel(lambda rows: task.send(rows, "block"), blocks)
    return dict(enumerate(sent)), task.send(pl.concat(moves), "block")


def _pair_within_blocks(
    task: Task, kind: RecordType, blocks: dict[int, Dataset], moves: Dataset, focus: VidSet
) -> _Blocked:
    """Pair each record in `focus` with the others of its blocks."""
    watched, moved, no_vids = watched_fields(kind.model), task.read(moves), NO_PAIRS["src"]

    def look_at(number: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.Series]:
        found, is_rule = blocking.Blocks(task.read(blocks[number])), number >= len(watched)
        arrived, left = (moved.filter(number=number, gain=gain)["block"] for gain in (1, -1))
        has_cap = is_rule or watched[number].kind in PERSONAL_KINDS
        return (
            found.pairs(focus.vids).select(src="a", dst="b") if is_rule and focus else NO_PAIRS,
            found.skipped,
            found.crowded.select(end="a", centre="block") if is_rule else _NO_CROWDS,
            found.crossing(arrived, left) if has_cap and moved.height else no_vids,
        )

    results = in_parallel(look_at, blocks)
    return _Blocked(
        task.send(pl.concat([NO_PAIRS, *(pairs for pairs, *_ in results)]).unique(), "src"),
        {number: over_cap for number, (_, over_cap, *_) in enumerate(results)},
        task.send(pl.concat([_NO_CROWDS, *(crowded for *_, crowded, _ in results)]).unique(), "end"),
        task.vid_set(*(crossed for *_, crossed in results)),
    )


def _pair_by_text(
    task: Task, kind: RecordType, whole: Tables, before: Tables, focus: VidSet, former: pl.DataFrame
) -> tuple[Dataset, VidSet]:
    """Pair this partition's records with their nearest in text, or with all others if there are few.

    Only the records in `focus`, and those whose neighbours they can affect, are paired. Also return them all. It needs
    the text of every record, in whichever partition, and the `former` features of the edited ones.
    """
    texts = [field for field in kind.model.fields if field.name in kind.model.neighbours]
    columns = ["vid", "source", *(field.column for field in texts)]
    features = whole.scan(kind.features).select(columns).sort("vid").collect()  # ties among neighbours go by row
    scorer = Scorer(kind.model.model_copy(update={"fields": texts, "rules": []}), features, kind.duplicate_free)
    if focus.vids is None:
        return task.send(scorer.candidates(features.filter(task.owns("vid"))["vid"]), "src"), EVERYONE
    matches = before.scan(schema.scores(kind.name)).filter("found").select(ENDS).collect()
    affected, pairs = scorer.candidates_near(focus.vids, former.select(columns), matches)
    return task.keep(pairs.filter(task.owns("src"))), VidSet(affected.to_frame("vid").filter(task.owns("vid"))["vid"])


def _score(run: Run, comparison: Comparison, pairs: Dataset, exclude: Dataset) -> tuple[Dataset, int, float]:
    """Return (src, dst, score) for the `pairs` not in `exclude`, how many were compared, and the time taken."""
    known, unknown, requests = run.each(_look_up_scores, comparison, pairs, exclude)
    remote_records = run.each(_send_features, comparison.kind, requests) if requests else NO_ROWS
    new, compared, seconds = run.each(_compare, comparison, unknown, remote_records) if unknown else (NO_ROWS, 0, 0.0)
    return known + new, compared, seconds


def _valid_scores(task: Task, table: schema.Table, edited: VidSet) -> pl.LazyFrame:
    """Return the stored scores of the pairs in which neither record is `edited`."""
    return task.before.scan(table).filter(~edited.has(*ENDS))


def _look_up_scores(
    task: Task, comparison: Comparison, pairs: Dataset, exclude: Dataset
) -> tuple[Dataset, Dataset, Dataset]:
    """Return the pairs whose scores are stored, the others, and a request for the records that those need."""
    wanted = task.read(pairs, pl.LazyFrame.unique)
    wanted = wanted.join(task.read(exclude), on=ENDS, how="anti") if exclude else wanted
    stored = _valid_scores(task, comparison.table, comparison.edited)
    known = stored.join(wanted.lazy(), ENDS, "semi").select(*MATCHES).collect()
    unknown = wanted.join(known, on=ENDS, how="anti") if known.height else wanted
    return task.keep(known), task.keep(unknown), task.request(unknown.select(vid="dst"), "vid")


def _send_features(task: Task, kind: RecordType, requests: Dataset) -> Dataset:
    """Send the features of this partition's records to the partitions that asked for them."""
    return task.answer(requests, task.tables.scan(kind.features))


def _compare(
    task: Task, comparison: Comparison, unknown: Dataset, remote_records: Dataset
) -> tuple[Dataset, int, float]:
    """Score this partition's pairs, from its own records and the `remote_records` from others."""
    kind, pairs = comparison.kind, task.read(unknown).sort("src")
    own = task.tables.scan(kind.features).filter(among("vid", pl.concat([pairs["src"], pairs["dst"]]).unique()))
    features, start = pl.concat([own, *task.pieces(remote_records)]).collect(), time.perf_counter()
    scorer = Scorer(kind.model, features, kind.duplicate_free, task.config.cut)
    scorer.overly_common = comparison.placeholders
    pairs = related.possible(pairs, features, kind.duplicate_free)
    scored = scorer.score(pairs, is_weakly_joined=comparison.is_weakly_joined).select(*ENDS, score="evidence")
    return task.keep(scored), scored.height, time.perf_counter() - start


def _keep_matches(task: Task, kind: RecordType, scored: Dataset, focus: VidSet) -> Dataset:
    """Return the matches that blocking has found, in this run or before."""
    kept = _valid_scores(task, schema.scores(kind.name), focus).filter("found").select(*MATCHES).collect()
    return task.keep(pl.concat([kept, task.read(scored).filter(pl.col("score") >= min(task.config.cut, 0))]))


def _send_crowds(task: Task, kind: RecordType, crowded: Dataset) -> Dataset:
    """Bring together the records of each block that is over the cap, with the keys to sort them by."""
    crowds, features = task.read(crowded), task.tables.scan(kind.features)
    keys = features.filter(among("vid", crowds["end"])).select(end="vid", **related.sort_keys(kind.model.fields))
    return task.send(crowds.join(keys.collect(), on="end"), "centre")


def _pair_within_crowds(task: Task, crowds: Dataset) -> Dataset:
    """Pair each record of a block that is over the cap with its neighbours in each order."""
    rows = task.read(crowds)
    return task.send(
        pl.concat(related.pairs_in_order(rows, order) for order in ("forwards", "backwards")).unique(), "src"
    )


def _keep_scores_from(task: Task, least: int, scored: Dataset) -> Dataset:
    return task.keep(task.read(scored).filter(pl.col("score") >= least))


def _send_related(task: Task, kind: RecordType, scored: Dataset, links: Dataset) -> tuple[Dataset, Dataset]:
    """Bring together the records that match one record, and those that share an identifier, as a `centre`'s `end`s."""
    matches = both_ways(task.read(scored).filter(pl.col("score") >= task.config.cut))
    personal = task.config.types.keys() - task.config.household_types
    identifiers = links_from(task.scan(links), personal, task.config.matched[kind.name])
    return (
        task.send(matches.select(centre="src", end="dst"), "centre"),
        task.send(identifiers.select(centre="src", end="dst"), "centre"),
    )


def _pair_related(task: Task, matches: Dataset, identifiers: Dataset) -> tuple[Dataset, Dataset]:
    """Return the pairs of related records; and (identifier, src, dst) for those that share one which is no hub."""
    sharing = related.pairs_around(task.read(identifiers), task.config.max_records).rename({"centre": "identifier"})
    spokes = task.read(matches)
    many = spokes.filter(pl.len().over("centre") > related.MAX_MATCHES)
    # Each centre has an order of its own, so that together they cover many pairs.
    shuffled = many.with_columns(order=pl.col("end").xor(pl.col("centre")))
    pairs = [related.pairs_around(spokes, related.MAX_MATCHES), related.pairs_in_order(shuffled, "order"), sharing]
    return task.send(pl.concat(each.select(ENDS) for each in pairs).unique(), "src"), task.send(sharing, "src")


def _write_scores(task: Task, kind: RecordType, found: Dataset, others: Dataset, counted: Dataset) -> Dataset:
    """Store the scores that blocking `found` and the `others`. Return those of the `counted` that say anything."""
    rest = task.read(others).unique(ENDS).with_columns(found=False)
    task.tables.put(schema.scores(kind.name), pl.concat([task.read(found).with_columns(found=True), rest]))
    return task.keep(task.read(counted).drop_nulls("score").select(*MATCHES))


def _write_weak_scores(task: Task, comparison: Comparison, scored: Dataset) -> Dataset:
    """Store the scores of weakly joined records. Return those that say anything."""
    task.tables.put(comparison.table, scores := task.read(scored))
    return task.keep(scores.drop_nulls("score"))
