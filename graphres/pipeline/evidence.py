"""Puts this run's graph together: labels and given scores overrule the model's, and rules and decisions are added."""

from typing import NamedTuple

import polars as pl

from graphres.core.frames import among
from graphres.executors import Dataset
from graphres.ledger.decisions import Decision
from graphres.matching import related
from graphres.matching.candidates import Scorer
from graphres.matching.rules import check_rules_can_hold, forced, left_out, ruled_fields
from graphres.model import schema, tiers
from graphres.model.graph import CERTAIN_SCORE, ENDS, MATCHES, NO_PAIRS
from graphres.model.matching import Model
from graphres.model.scores import LOWEST_SCORE
from graphres.pipeline.decisions import with_decisions
from graphres.pipeline.matching import Matched
from graphres.pipeline.members import Members
from graphres.pipeline.paths import check_paths
from graphres.pipeline.task import Run, Task


class Evidence(NamedTuple):
    """The graph that should exist. A member is in the partition of its vid, and an edge in that of its `src`."""

    members: Dataset
    placeholders: Dataset  # the vids of the identifiers whose records mostly score against each other
    links: Dataset
    matches: Dataset
    rules: Dataset

    def scan_members(self, task: Task) -> pl.LazyFrame:
        """Return a partition's members, with `placeholder` set."""
        members = task.scan(self.members)
        if not self.placeholders:
            return members
        return members.with_columns(placeholder=among("vid", task.read(self.placeholders)["vid"]))


def build_evidence(
    run: Run, members: Members, matched: Matched, labels: pl.DataFrame, decisions: list[Decision]
) -> tuple[Evidence, list[str]]:
    """Return the graph, and notices about any records that rules had to leave out."""
    check_rules_can_hold(run.config)
    model = matched.model
    matches, by_identifier, by_rule = run.each(_overrule, model, matched.scores, matched.sharing, members.given, labels)
    placeholders, rules, skipped = run.each(_find_placeholders_and_musts, by_identifier, by_rule)
    merges = with_decisions(NO_PAIRS.with_columns(same=True), decisions, members.named).filter("same").select(ENDS)
    matches, rules = check_paths(run, matched, members.links, placeholders, matches, rules, merges)
    rules = run.each(_add_decisions, rules, decisions, members.named)
    notices = [notice for (number, _), count in skipped.items() for notice in left_out(run.config, number, count)]
    return Evidence(members.rows, placeholders, members.links, matches, rules), notices


def _scorers(model: Model, features: dict[str, pl.DataFrame]) -> dict[str, Scorer]:
    return {name: Scorer(model.types[name], rows, set()) for name, rows in features.items()}


def _overriding(scores: pl.DataFrame, firmer: pl.DataFrame) -> pl.DataFrame:
    """Return the scores, with the `firmer` ones in place of any for the same pairs."""
    return pl.concat([scores.join(firmer, on=ENDS, how="anti"), firmer]) if firmer.height else scores


def _overrule(
    task: Task, model: Model, scores: Dataset, sharing: Dataset, given: Dataset, labels: pl.DataFrame
) -> tuple[Dataset, Dataset, dict[tuple[int, int], Dataset]]:
    """Return the matches: a label outranks a given score, which outranks the model's.

    Also send to each shared identifier the scores of its records, and bring together the records that agree as a
    forcing rule asks. Those are keyed by (the rule's number, a serial number), as a rule may fit several types.
    """
    certain = pl.when("same").then(CERTAIN_SCORE).otherwise(LOWEST_SCORE).cast(pl.Int64)
    answered = labels.filter(task.owns("src")).select(*ENDS, score=certain)
    scored = _overriding(task.read(scores), answered)
    matches = _overriding(scored, _overriding(task.read(given), answered)).select(*MATCHES)
    features = {name: task.tables.scan(schema.features(name)).collect() for name in model.types if task.config.rules}
    by_rule = {
        (number, at): task.send(rows, pl.struct(map(schema.stored, rule.same)).hash())
        for at, (number, rule, rows) in enumerate(ruled_fields(task.config, _scorers(model, features), "force"))
    }
    return task.keep(matches), task.send(task.read(sharing).join(scored, on=ENDS, how="left"), "identifier"), by_rule


def _find_placeholders_and_musts(
    task: Task, by_identifier: Dataset, by_rule: dict[tuple[int, int], Dataset]
) -> tuple[Dataset, Dataset, dict[tuple[int, int], int]]:
    """Return the placeholders, the must-links that rules force, and how many records each rule left out."""
    musts = {key: forced(task.config, task.config.rules[key[0] - 1], task.read(rows)) for key, rows in by_rule.items()}
    rules = pl.concat([NO_PAIRS, *(pairs for pairs, _ in musts.values())]).with_columns(same=True)
    skipped = {key: count for key, (_, count) in musts.items()}
    votes = task.read(by_identifier).with_columns(pl.col("score") - tiers.placeholder_cut(task.config.cut))
    placeholders = related.placeholders(votes)
    return task.keep(placeholders.to_frame("vid")), task.send(rules, "src"), skipped


def _add_decisions(task: Task, rules: Dataset, decisions: list[Decision], named: pl.DataFrame) -> Dataset:
    """Lay stewards' merges and splits over this partition's rules. `named` are the members that they name."""
    return task.keep(with_decisions(task.read(rules).unique(ENDS), decisions, named).filter(task.owns("src")))
