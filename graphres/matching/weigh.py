"""Gives compared pairs their scores: by the fields, the whole row, any conflict, and any classifier."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from graphres.matching.classify import classify
from graphres.matching.compare import WITHIN, Compared
from graphres.matching.conflicts import Conflict
from graphres.matching.kinds import PERSONAL_KINDS, different
from graphres.matching.score import Array, identifying, log_odds, ratios
from graphres.matching.whole_row import with_the_row
from graphres.model.graph import CERTAIN_SCORE
from graphres.model.matching import TypeModel

# The log-odds of a conflict, or of two entities of a duplicate-free source. It is so low that a third record which
# matches both, such as one with no first name, cannot bring them together.
RULED_OUT = -200.0
UNSURE_CONFLICT = -2.0  # other records of the entity can outvote this
# Of a lack of neighbours in common, only this share counts against. It is enough for a record to share some with one
# record of an entity, and its failures with all the others are not so many separate pieces of evidence.
UNSHARED = 0.1
NO_EVIDENCE = -CERTAIN_SCORE  # stands for no score, and is below any


@dataclass(frozen=True)
class Weighed:
    """Some pairs, and what the model makes of them. The last axis of each array is the pair."""

    compared: Compared
    by_field: Array  # each field's likelihood ratio; the whole row's is what it changes the odds by
    unsupervised: Array  # log-odds
    is_ruled_out: NDArray[np.bool]
    score: NDArray[np.int64]  # in thousandths of log-odds
    is_against: NDArray[np.bool]  # whether a low score is evidence against, and not just a lack of evidence

    def evidence(self, cut: int = 0) -> NDArray[np.int64]:
        """Return each score; or NO_EVIDENCE where it is under 0 and the `cut` only because too little is known."""
        return np.where(self.is_against | (self.score >= min(cut, 0)), self.score, NO_EVIDENCE)


def weigh(model: TypeModel, compared: Compared) -> Weighed:
    by_field = ratios(model, compared)
    by_fields = log_odds(model, by_field, compared)
    odds = with_the_row(model, compared, by_field, by_fields)
    is_ruled_out = compared.conflicts != 0
    if model.duplicate_free:
        is_ruled_out |= (compared.pairing == WITHIN) & ~is_plain_duplicate(model, compared, by_field, odds)
    # Two sparse records of one entity score low too. So disagreement must explain at least half of a low score.
    disagreement = np.log(np.minimum(by_field[identifying(model)], 1).prod(axis=0))
    is_against = (disagreement < np.minimum(odds / 2, 0)) | is_ruled_out
    if model.row:
        by_field[-1] = np.exp(odds - by_fields)
        is_against |= (odds < 0) & (compared.rows.likeness > 0) & (compared.rows.containment < 0.9)
    if compared.affinity is not None and (is_unshared := (compared.affinity < 0) & (odds < 0)).any():
        odds = np.where(is_unshared, np.maximum(odds, disagreement + UNSHARED * compared.affinity), odds)
        is_against |= is_unshared
    is_unsure = (compared.conflicts == Conflict.PERHAPS_ANOTHER_GIVEN_NAME) & (compared.pairing != WITHIN)
    odds = np.where(is_ruled_out, np.minimum(odds, np.where(is_unsure, UNSURE_CONFLICT, RULED_OUT)), odds)
    return Weighed(
        compared, by_field, odds, is_ruled_out, _thousandths(classify(model.classifier, odds, by_field)), is_against
    )


def against_weak_link(model: TypeModel, weighed: Weighed, cut: int) -> NDArray[np.int64]:
    """Return the score of each pair that is no match and whose fields favour two entities, or else NO_EVIDENCE.

    It is for records that a weak identifier connects, such as a cookie. That is evidence itself, so the prior does not
    count, and nor does a second email or phone. But relatives share browsers too, so no family name or address makes up
    for another given name or birth date.
    """
    compared, fields = weighed.compared, model.fields
    counted = (
        np.maximum(weighed.by_field[at], 1) if fields[at].kind in ("email", "phone") else weighed.by_field[at]
        for at in identifying(model)
    )
    is_two = (reduce(np.multiply, counted, np.ones(len(weighed.score))) < 1) | (compared.conflicts != 0)
    for at, field in enumerate(fields):
        if field.kind in ("given_name", "birth_date"):
            is_two |= (compared.levels[at] >= different(field) - 1) & (weighed.by_field[at] < 1)
    return np.where(is_two & (weighed.score < min(cut, 0)), weighed.score, NO_EVIDENCE)


def is_plain_duplicate(model: TypeModel, compared: Compared, by_field: Array, odds: Array) -> NDArray[np.bool]:
    """Test for matches so sure that they outweigh a source's seeming to be duplicate-free.

    They have a rare identifying value in common; and little is against them, unless that value is a personal one.
    """
    is_rare = (compared.levels == 0) & (compared.counts <= 4)
    personal = [at for at, one in enumerate(model.fields) if one.kind in PERSONAL_KINDS and not one.of_a_group]
    names = [at for at, one in enumerate(model.fields) if one.kind in ("given_name", "family_name")]
    is_person = (by_field[names] > 1).any(axis=0) & ((odds > 12) | is_rare[personal].any(axis=0))
    is_close = is_rare[identifying(model)].any(axis=0) & (np.minimum(by_field, 1).prod(axis=0) > 0.05)
    if model.row:  # lookalikes may share a rare model number or description
        titles = [at for at, one in enumerate(model.fields) if one.is_title]
        is_close &= np.isin(compared.levels[titles], (0, 1)).any(axis=0) | (compared.rows.likeness > 0.9)
    return np.asarray(
        (odds > (0 if model.row and model.row.is_lone else 4)) & (is_close | is_person) & (compared.conflicts == 0)
    )


def _thousandths(log_odds: Array) -> NDArray[np.int64]:
    """Return scores. Beyond log-odds of 10 they are squeezed below certainty, so that the better still ranks first."""
    beyond = np.maximum(np.abs(log_odds) - 10, 0)
    squeezed = np.clip(log_odds, -10, 10) + np.sign(log_odds) * 10 * beyond / (beyond + 10)
    return np.asarray(np.floor(1000 * squeezed).clip(1 - CERTAIN_SCORE, CERTAIN_SCORE - 1), np.int64)
