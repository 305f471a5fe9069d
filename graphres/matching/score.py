"""Fellegi-Sunter scores: the log-odds that two records are one entity, from the weight of each field."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphres.matching.compare import ACROSS, Compared
from graphres.matching.kinds import (
    IDENTIFYING_KINDS,
    INCIDENTAL_KINDS,
    KINDS,
    NAME_KINDS,
    PERSONAL_KINDS,
    TEXT_STEPS,
    different,
)
from graphres.model.matching import MatchField, NonMatchClass, TypeModel

RARE = 20  # the most duplicates of one record that are allowed for when a value is counted
PRIOR_ROWS = 1_000  # with this many rows, a value's own count weighs as much as its kind's built-in share

Array = NDArray[np.float64]
_CENTRES = np.array([*(step + 0.05 for step in TEXT_STEPS), 0.05])[::-1]


def share(field: MatchField, counts: Any, rows: int) -> Array:
    """Return the chance that another entity's record has a value, given how many of `rows` records do."""
    others = counts - 1 - field.duplicated * np.minimum(counts - 1, RARE)
    built_in = KINDS[field.kind].levels["exact"][1]
    smoothed = (others + PRIOR_ROWS * built_in) / (rows + PRIOR_ROWS)
    return np.asarray(np.maximum(smoothed, np.where(counts > 0.05 * rows, (counts - 4) / max(rows, 1), 0)))


def ratios(model: TypeModel, compared: Compared) -> Array:
    """Return how much likelier each field's level is for one entity than for two, for each pair. It is 1 if missing."""
    result = np.empty(compared.levels.shape)
    for at, field in enumerate(model.fields):
        levels = compared.levels[at]
        table = np.array([*(level.m / level.u for level in field.levels), 1.0])
        result[at] = table[levels]
        if at in compared.similarities:
            graded = np.flatnonzero(levels > 0)
            result[at, graded] = np.exp(np.interp(compared.similarities[at][graded], _CENTRES, np.log(table[-2:0:-1])))
        if field.kind in INCIDENTAL_KINDS and not model.trained:
            continue
        alike = np.flatnonzero((levels >= 0) & (levels < KINDS[field.kind].alike))
        shares = share(field, compared.counts[at, alike].astype(np.float64), model.rows)
        exact = field.levels[0].m / shares
        if at in compared.similarities:
            exact = np.maximum(exact, table[1] * np.minimum(1, share(field, np.float64(2), model.rows) * 4 / shares))
        near = np.minimum(
            exact, result[at, alike] * (share(field, np.float64(field.typical), model.rows) / shares) ** 0.5
        )
        result[at, alike] = np.where(levels[alike] == 0, exact, near)
    _count_dependent_fields_once(model, compared.levels, result)
    return result


def _count_dependent_fields_once(model: TypeModel, levels: NDArray[np.int8], by_field: Array) -> None:
    """Take from a field's ratio what the field that it depends on has already said, for or against."""
    places = {field.name: at for at, field in enumerate(model.fields)}
    for at, field in enumerate(model.fields):
        if field.depends:
            other = places[field.depends.on]
            is_graded = field.kind in IDENTIFYING_KINDS  # a near copy is alike as far as its original is
            both_agree = (by_field[other] > 1) if is_graded else (levels[at] == 0) & (levels[other] == 0)
            both_differ = (levels[at] == different(field)) & (levels[other] == different(model.fields[other]))
            by_field[at, both_agree] = np.minimum(
                by_field[at, both_agree], max(field.levels[0].m / field.depends.chance, 1)
            )
            by_field[at, both_differ] = np.minimum(
                by_field[at, both_differ] / np.minimum(by_field[other, both_differ], 1), 1
            )


def class_odds(model: TypeModel, non_match: NonMatchClass, by_field: Array, compared: Compared) -> Array:
    """Return each pair's odds of being of a class of non-match, against being strangers."""
    odds = np.full(by_field.shape[1], non_match.odds)
    for at, field in enumerate(model.fields):
        if chance := non_match.shares.get(field.name):
            odds *= 1 - chance + chance * by_field[at]
    if non_match.apart:
        limits = [(at, non_match.apart.get(field.name)) for at, field in enumerate(model.fields)]
        rows = [(compared.levels[at], least) for at, least in limits if least]
        odds *= np.any([level >= least for level, least in rows], axis=0)
        odds *= ~np.any([(level >= 0) & (level < least) for level, least in rows], axis=0)
    return odds * (compared.pairing != ACROSS) if non_match.crowded_out else odds


def identifying(model: TypeModel) -> list[int]:
    """Return the places of the fields that say who or what a record is: all, if none is of such a kind."""
    compared = [at for at, field in enumerate(model.fields) if field.kind != "row"]
    return [at for at in compared if model.fields[at].kind in IDENTIFYING_KINDS] or compared


def match_odds(model: TypeModel, by_field: Array) -> Array:
    """Return the odds of a match against strangers. They stay below even unless something that identifies agrees."""
    odds = model.odds * by_field.prod(axis=0)
    return np.asarray(np.where((by_field[identifying(model)] > 1).any(axis=0), odds, np.minimum(odds, 0.01)))


def is_ambiguous(model: TypeModel, by_field: Array) -> NDArray[np.bool]:
    """Test for pairs that have only one thing in common, such as a name, which is not an email, phone or ID."""
    kinds, agrees = np.array([field.kind for field in model.fields]), by_field > 3
    is_name = np.isin(kinds, NAME_KINDS)
    things = agrees[is_name].any(axis=0) + agrees[~is_name & (kinds != "code")].sum(axis=0)
    return np.asarray((things <= 1) & ~agrees[np.isin(kinds, PERSONAL_KINDS)].any(axis=0))


def log_odds(model: TypeModel, by_field: Array, compared: Compared) -> Array:
    """Return the log-odds of being one entity, against being strangers or of any class of non-match."""
    odds, affinity = match_odds(model, by_field), compared.affinity
    classes = {one.name: class_odds(model, one, by_field, compared) for one in model.non_matches}
    apart = 1 + sum(classes.values(), np.zeros(by_field.shape[1]))
    if affinity is None or not model.linkage:
        return np.asarray(np.log(odds / apart))
    # Relatives and lookalikes have neighbours in common as matches do. Only namesakes are told from a match by them.
    namesakes = {"namesakes", *(f"same {field.name}" for field in model.fields)}
    kin = sum((each for name, each in classes.items() if name not in namesakes), np.zeros(len(odds)))
    apart = np.where(is_ambiguous(model, by_field), np.maximum(apart, odds / model.linkage.name_alone), apart)
    ratio = np.exp(np.where((by_field[identifying(model)] > 1).any(axis=0), affinity, np.minimum(affinity, 0)))
    return np.asarray(np.log(odds * ratio / (apart + kin * np.maximum(ratio - 1, 0))))
