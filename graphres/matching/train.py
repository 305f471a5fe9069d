"""Makes the model of one entity type from its records alone."""

import numpy as np
import polars as pl

from graphres.matching import blocking, em, learn_rules
from graphres.matching.candidates import neighbour_pairs
from graphres.matching.compare import Records
from graphres.matching.duplicate_free import seeming_duplicate_free
from graphres.matching.equivalents import find_equivalents
from graphres.matching.features import EACH, part
from graphres.matching.frequencies import Tally, count_values, surplus_records
from graphres.matching.kinds import SET_KINDS
from graphres.matching.row_cuts import fit_row_weights
from graphres.matching.score import log_odds, ratios
from graphres.matching.self_check import doubts_about
from graphres.matching.traits import find_traits
from graphres.matching.weigh import Weighed, weigh
from graphres.model.matching import MatchField, TypeModel

ENOUGH_ROWS = 300  # to train on; with fewer, the built-in weights serve
SAMPLE_ROWS = 60_000  # at a million rows and below; the matches in a sample thin out, so it grows beyond that
SAMPLE_THINGS = 20_000  # likewise at 50,000 rows, of things: their texts cost more to compare
MANY_FIELDS = 20  # with more, fewer pairs are trained on
TRAINING_PAIRS = 600_000
RANDOM_PAIRS = 100_000
MOST_SEARCHED = 100_000  # records. Among more, neighbours come from blocks, so that a day need not search again


def sample_size(fields: list[MatchField], rows: int) -> int:
    """Return how many of so many records to train on."""
    size = SAMPLE_ROWS * max(1, rows / 1e6) ** 0.5
    return int(min(size, SAMPLE_THINGS * max(1, rows / 50_000) ** 0.5) if fields[-1].kind == "row" else size)


def train(
    fields: list[MatchField],
    sample: pl.DataFrame,
    tallies: list[Tally],
    rows: int,
    duplicate_free: set[str],
    settings: str,
) -> TypeModel:
    """Fit a model to a `sample` of the `rows` records, in order of vid, and the tally of each field over them all."""
    scale, is_surplus = max(rows, 1) / max(sample.height, 1), surplus_records(fields, sample)
    sample, surplus = sample.filter(~is_surplus), sample.filter(is_surplus)
    kept = round(sample.height * scale)
    model = TypeModel(settings=settings, rows=kept, surplus=rows - kept, trained=kept >= ENOUGH_ROWS, fields=fields)
    rare_pairs = [
        count_values(*both, sample, surplus, model.rows) / scale**2 for both in zip(fields, tallies, strict=True)
    ]
    find_traits(fields, sample)
    find_equivalents(fields, sample)
    model.neighbours = _searchable(fields)

    records = Records(fields, sample, model.rows)
    rules = learn_rules.candidates(blocking.key_hashes(fields, sample), scale)
    share = min(1, MANY_FIELDS / len(fields)) ** 2
    if sample.height < blocking.ALL_PAIRS_BELOW:
        pairs = blocking.all_pairs(sample.height)
    else:
        near = neighbour_pairs(records, model.neighbours, duplicate_free)
        limit = int(share * min(TRAINING_PAIRS, (10 if model.neighbours else 60) * sample.height))
        pairs = pl.concat([learn_rules.training_pairs(rules, limit), near]).unique()
    pairs = blocking.possible(pairs, sample["source"], duplicate_free).sort("a", "b")
    others = blocking.possible(_random_pairs(sample.height, share), sample["source"], duplicate_free)
    compared, at_random = records.compare_many(pairs), records.compare_many(others)
    evidence = em.Sample(pairs, compared, others, at_random, sample["source"], rare_pairs)
    weighed = _fit(model, evidence, sample, duplicate_free)

    likely = weighed.unsupervised > -1.4
    chances = 1 / (1 + np.exp(-weighed.unsupervised[likely]))
    model.rules = learn_rules.choose_rules(rules, pairs.filter(likely), chances, rows, scale)
    own = ([f"{field.name}: {blocking.OWN_KEY}"] for field in fields if field.blocker)
    model.rules += [rule for rule in own if rule not in model.rules]
    listing = (field for field in fields if field.kind in SET_KINDS and sample[part(field, EACH)].count())
    model.rules += [[f"{field.name}: {blocking.EACH_VALUE}"] for field in listing]
    if rows > MOST_SEARCHED:
        model.rules += [[f"{name}: {blocking.RARE_WORDS}"] for name in model.neighbours]
        model.neighbours = []
    model.doubts = doubts_about(model, sample, pairs, weighed)
    return model


def _fit(model: TypeModel, evidence: em.Sample, sample: pl.DataFrame, declared: set[str]) -> Weighed:
    """Fit the weights, supposing at first that every source is duplicate-free, and again if some turn out not to be."""

    def fit_with(duplicate_free: set[str]) -> Weighed:
        model.duplicate_free = sorted(duplicate_free)
        em.fit(model, evidence)
        if of_things:
            by_fields = log_odds(model, ratios(model, evidence.compared), evidence.compared)
            model.row = fit_row_weights(model, evidence.pairs, evidence.compared, sample, by_fields)
        return weigh(model, evidence.compared)

    sources, of_things = set(sample["source"].unique()), model.fields[-1].kind == "row"
    if len(sources) == 1 or sources <= declared:
        return fit_with(declared)
    supposed = fit_with(sources)
    found = declared | seeming_duplicate_free(evidence.pairs.filter(supposed.score >= 0), sample["source"], of_things)
    return supposed if found == sources else fit_with(found)


def _searchable(fields: list[MatchField]) -> list[str]:
    """Return the fields in which to seek nearest neighbours: the whole row and the title. People have better keys."""
    if fields[-1].kind != "row":
        return []
    return [fields[-1].name, *(field.name for field in fields if field.is_title and len(fields) > 2)]


def _random_pairs(rows: int, share: float) -> pl.DataFrame:
    a, b = np.random.default_rng(0).integers(0, max(rows, 1), (2, int(share * RANDOM_PAIRS)))
    pairs = pl.DataFrame({"a": np.minimum(a, b), "b": np.maximum(a, b)}, schema=blocking.PAIRS)
    return pairs.filter(pl.col("a") != pl.col("b")).unique(maintain_order=True)
