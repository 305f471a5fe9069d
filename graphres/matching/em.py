"""Expectation-maximisation: fits a model's weights to pairs that have no labels.

It stands for all pairs of the sample: the candidates are looked at, and a random draw stands for the rest, which
are strangers. So blocking does not bias the estimates. Each estimate starts from its built-in value, which it
leaves only as the data outweighs it.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.frames import places_in
from graphres.matching.compare import ACROSS, WITHIN, Compared, pairings
from graphres.matching.kinds import IDENTIFYING_KINDS, INCIDENTAL_KINDS, KINDS, TEXT_KINDS
from graphres.matching.non_matches import NonMatchPrior, non_match_priors
from graphres.matching.rivals import Rivals
from graphres.matching.score import RARE, Array, class_odds, match_odds, ratios
from graphres.model.matching import Dependence, Level, MatchField, NonMatchClass, TypeModel

ROUNDS = 12
PRIOR_MATCHES = 30  # the built-in m weighs as much as this many matches
PRIOR_STRANGERS = 5_000  # and the built-in u as much as this many other pairs
USUAL_MATCHES = 0.1  # pairs for each record, before any data has been seen
MOST_DUPLICATED = 0.9  # of the pairs that agree on one field, at most this share are taken to be matches
FEWEST_AGREEING = 20  # pairs of strangers, to show that one field depends on another
MOST_DIFFERENT = {"given_name": 0.2, "family_name": 0.15, "birth_date": 0.25, "email": 0.5, "id_number": 0.5}


@dataclass(frozen=True)
class Sample:
    """The pairs of a sample of records that a model is fitted to, as row numbers, and how they compare."""

    pairs: pl.DataFrame  # the candidates
    compared: Compared
    random_pairs: pl.DataFrame
    at_random: Compared
    sources: pl.Series  # of each record
    rare_pairs: list[float]  # for each field, how many of the sample's pairs share a rare value

    def possible_pairs(self, duplicate_free: Collection[str]) -> float:
        """Return how many pairs of the sample are not within a duplicate-free source."""
        sizes = dict(self.sources.value_counts().iter_rows())
        within = sum(size * (size - 1) / 2 for source, size in sizes.items() if source in duplicate_free)
        return float(max(len(self.sources) * (len(self.sources) - 1) / 2 - within, 1))

    def set_pairings(self, duplicate_free: Collection[str]) -> None:
        for pairs, compared in ((self.pairs, self.compared), (self.random_pairs, self.at_random)):
            compared.pairing[:] = pairings(duplicate_free, *(self.sources.gather(pairs[end]) for end in "ab"))


def fit(model: TypeModel, sample: Sample) -> None:
    """Set the model's weights, odds and classes of non-match."""
    priors = non_match_priors(model.fields)
    # What a pair is, does not depend on how many others were sampled. In a tiny file it is as in a small one.
    per_record = 2 / max(model.rows, 200)
    model.odds = USUAL_MATCHES * per_record
    model.non_matches = [
        NonMatchClass(
            name=prior.name,
            odds=max(prior.usual * per_record, _least(model, prior)),
            shares=dict(prior.shares),
            apart=prior.apart,
            crowded_out=prior.crowded_out,
        )
        for prior in priors
    ]
    sample.set_pairings(model.duplicate_free)
    all_pairs, live = sample.possible_pairs(model.duplicate_free), np.flatnonzero(sample.compared.pairing != WITHIN)
    is_candidate = places_in(sample.pairs, sample.random_pairs).is_not_null().to_numpy()
    others = sample.at_random.levels[:, ~is_candidate & (sample.at_random.pairing != WITHIN)]
    compared = sample.compared.take(live) if model.duplicate_free else sample.compared
    beyond = (all_pairs - len(live)) / max(others.shape[1], 1)
    seen = [_tally(one, compared.levels[at]) + beyond * _tally(one, others[at]) for at, one in enumerate(model.fields)]
    # Pairs from two sources with a title that no other record has show at once how far the details agree.
    titles = [at for at, field in enumerate(model.fields) if field.is_title and model.fields[-1].kind == "row"]
    seeds = ((compared.levels[titles] == 0) & (compared.counts[titles] <= 3)).any(axis=0) & (compared.pairing == ACROSS)
    for at, field in enumerate(model.fields):
        field.duplicated = MOST_DUPLICATED
        _estimate_levels(
            model, field, seen[at], _tally(field, compared.levels[at, seeds & (field.kind not in IDENTIFYING_KINDS)])
        )
    _find_dependences(model, sample.at_random)
    rivals = Rivals.of(sample.pairs[live], sample.sources, model.duplicate_free)
    for number in range(ROUNDS):
        by_field = ratios(model, compared)
        classes = [class_odds(model, non_match, by_field, compared) for non_match in model.non_matches]
        apart = 1 + sum(classes, np.zeros(len(live)))
        odds = rivals.discount(match_odds(model, by_field) / apart * (compared.conflicts == 0))
        match = odds / (1 + odds)
        if not model.trained:
            break
        # A class that has the benefit of the doubt keeps its pairs whole, so that they do not shape m.
        doubted = sum((each for one, each in zip(priors, classes, strict=True) if one.apart), np.zeros(len(live)))
        match *= (match > 0.5) | (doubted == 0)
        for at, field in enumerate(model.fields):
            _estimate_levels(model, field, seen[at], _tally(field, compared.levels[at], match))
            on_rare = match[(compared.levels[at] == 0) & (compared.counts[at] <= RARE + 1)].sum()
            field.duplicated = min((on_rare + 5 * 0.5) / (sample.rare_pairs[at] + 5), MOST_DUPLICATED)
        model.odds = (match.sum() + 10) / (rivals.open_pairs(match, all_pairs) + 10 / (USUAL_MATCHES * per_record))
        for prior, non_match, weight in zip(priors, model.non_matches, classes, strict=True):
            _estimate_class(model, prior, non_match, weight * (1 - match) / apart, by_field, all_pairs, per_record)
        if number == 1:  # by now most candidates are plainly strangers, and need no more attention
            keep = np.flatnonzero((match > 1e-5) | (apart > 1.01))
            live, compared = live[keep], compared.take(keep)
            rivals = Rivals.of(sample.pairs[live], sample.sources, model.duplicate_free)


def _find_dependences(model: TypeModel, at_random: Compared) -> None:
    """Note each field that mostly agrees between strangers once a more selective field does."""
    agree = at_random.levels == 0
    shared = np.flatnonzero(agree.any(axis=0))
    shared = shared[match_odds(model, ratios(model, at_random.take(shared))) < 1]
    rates = agree.sum(axis=1) / np.maximum((at_random.levels >= 0).sum(axis=1), 1)
    order, levels = np.argsort(rates, kind="stable"), at_random.levels[:, shared]
    for place, at in enumerate(order):
        # On a field that identifies, strangers agree too seldom to tell.
        if model.fields[at].kind in IDENTIFYING_KINDS or model.fields[at].depends:
            continue
        given = {other: levels[at, (levels[other] == 0) & (levels[at] >= 0)] for other in order[:place]}
        chances = {other: (found == 0).mean() for other, found in given.items() if len(found) >= FEWEST_AGREEING}
        if chances and chances[other := max(chances, key=chances.__getitem__)] > max(0.4, 1.8 * rates[at]):
            model.fields[at].depends = Dependence(on=model.fields[other].name, chance=_rounded(chances[other]))


def _tally(field: MatchField, levels: NDArray[np.int8], weights: Array | None = None) -> Array:
    return np.bincount(levels + 1, weights, len(KINDS[field.kind].levels) + 1)[1:].astype(np.float64)


def _estimate_levels(model: TypeModel, field: MatchField, seen: Array, matches: Array) -> None:
    """Set a field's m and u, from how many of all pairs, and how many of the matches, are at each level."""
    built_in = KINDS[field.kind].levels
    m, u = np.array(list(built_in.values())).T
    others = np.maximum(seen - matches, (1 - MOST_DUPLICATED) * seen)
    if model.trained:
        u = (others + PRIOR_STRANGERS * u) / (others.sum() + PRIOR_STRANGERS)
    else:  # too few rows to tell the matches, but a level that more pairs reach than matches could says little
        u = np.maximum(u, (seen - np.sqrt(2 * seen.sum()) - 2) / max(seen.sum(), 1))
    # Beside a person's name or email, a status, date or amount tells of the record, until the data shows more.
    if field.kind in INCIDENTAL_KINDS and any(other.kind in ("family_name", "email") for other in model.fields):
        m = u = (others + 3 * u) / (others.sum() + 3)
    m = (matches + PRIOR_MATCHES * m) / (matches.sum() + PRIOR_MATCHES)
    # Records of one entity mostly agree on what identifies it. A class of pairs that does not is something else.
    if m[-1] > (most := MOST_DIFFERENT.get(field.kind, 1)):
        m = np.r_[m[:-1] * (1 - most) / m[:-1].sum(), most]
    # Less agreement never counts for more.
    u[1:] = m[1:] / np.minimum.accumulate(m[1:] / u[1:]) if field.kind in TEXT_KINDS else u[1:]
    field.levels = [Level(name=name, m=_rounded(m[at]), u=_rounded(u[at])) for at, name in enumerate(built_in)]


def _estimate_class(
    model: TypeModel,
    prior: NonMatchPrior,
    non_match: NonMatchClass,
    chances: Array,
    by_field: Array,
    pairs: float,
    per_record: float,
) -> None:
    total = chances.sum()
    odds = min((total + 10) / (pairs + 10 / (prior.usual * per_record)), prior.most * per_record)
    non_match.odds = _rounded(max(odds, _least(model, prior)))
    for at, field in enumerate(model.fields):
        start = prior.shares.get(field.name, 1.0)
        if start < 1 and prior.is_open:
            now = non_match.shares[field.name]
            shared = now * by_field[at] / (1 - now + now * by_field[at])
            non_match.shares[field.name] = _rounded(((chances * shared).sum() + 30 * start) / (total + 30))


def _least(model: TypeModel, prior: NonMatchPrior) -> float:
    return 2 * model.odds if prior.apart else 0


def _rounded(value: float) -> float:
    """Round to five digits, which keeps the model readable, and the same on every machine."""
    return float(f"{value:.5g}")
