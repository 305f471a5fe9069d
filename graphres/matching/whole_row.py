"""The scorer that needs no kinds: it compares all of two records' words, whichever columns they are in.

Its log-odds rise with the rows' likeness, and pass 0 at a cut. `row_cuts` finds the cuts from the data.
"""

import numpy as np
from numpy.typing import NDArray

from graphres.matching.compare import ACROSS, BETWEEN, Compared
from graphres.matching.kinds import IDENTIFYING_KINDS, KEY_KINDS, different
from graphres.matching.score import Array
from graphres.model.matching import RowWeights, TypeModel

SLOPE = 20  # log-odds, from no likeness to the same words
LOOKALIKE = -1.0  # the log-odds of a pair that could as well be two things
SAME = 0.995  # the likeness of rows with the same words, whatever the rounding
OVERLAP_CUT = 0.65  # for the likeness in which all words weigh the same
MOSTLY_CONTAINED, WHOLLY_CONTAINED = 0.7, 0.95
SHORT_TITLE = 3  # words: in so few, another word makes another thing
LONG_TITLE = 10  # and in so many, one more or less seldom does
LIKE_TITLE = 4  # the last level of titles that are alike: a similarity of 0.6
COMMON = 10  # records with one title
CLEAR_AGREEMENT = 10  # a field's likelihood ratio

Pairs = NDArray[np.bool]


def with_the_row(model: TypeModel, compared: Compared, by_field: Array, by_fields: Array) -> Array:
    """Return each pair's log-odds by its fields and its whole rows together.

    `by_field` has each field's likelihood ratio, and `by_fields` the log-odds that they give.
    """
    if model.row is None:
        return by_fields
    weights = model.row
    cuts = np.array([weights.cut, weights.cut_between, weights.cut, weights.cut_across])[compared.pairing]
    by_row = SLOPE * (compared.rows.likeness - cuts)
    if weights.has_variants:
        return _of_a_text_with_variants(compared, by_row, by_fields)
    if weights.is_lone:
        return _of_a_lone_text(compared, by_row, by_fields)
    return _rescued(weights, compared, _beside_fields(model, compared, by_row, by_field, by_fields))


def _links_two_sources(compared: Compared) -> Pairs:
    return np.isin(compared.pairing, (ACROSS, BETWEEN))


def _one_of_the_two(by_fields: Array, by_row: Array, row_decides: Pairs) -> Array:
    """Return the higher log-odds of a match, and otherwise the row's or the lower. They are of one text, so no sum."""
    of_a_non_match = np.where(row_decides, by_row, np.minimum(by_row, by_fields))
    return np.where(by_fields > 0, np.maximum(by_fields, by_row), of_a_non_match)


def _of_a_lone_text(compared: Compared, by_row: Array, by_fields: Array) -> Array:
    """Score texts that are mostly of different things. With nothing else to go on, "Hall" is no slip for "Hill"."""
    rows = compared.rows
    by_fields = np.where(rows.has_same_words | (compared.pairing == ACROSS), by_fields, by_fields.clip(max=LOOKALIKE))
    may_differ = (_links_two_sources(compared) | (rows.title_words >= LONG_TITLE)) & ~rows.has_another_word
    return _one_of_the_two(by_fields, by_row, may_differ | (rows.likeness > SAME))


def _of_a_text_with_variants(compared: Compared, by_row: Array, by_fields: Array) -> Array:
    """Score texts of which most are variants of others."""
    rows = compared.rows
    # A large entity's own words are common, so weighing a short name's by rarity would count only its typos.
    is_short = rows.title_words < SHORT_TITLE
    by_row = np.where(is_short, np.maximum(by_row, SLOPE * (rows.overlap - OVERLAP_CUT)), by_row)
    return _one_of_the_two(by_fields, by_row, is_short | ~rows.has_another_word | (rows.containment > MOSTLY_CONTAINED))


def _beside_fields(model: TypeModel, compared: Compared, by_row: Array, by_field: Array, by_fields: Array) -> Array:
    """Return the sum of the two log-odds. But lookalikes have much the same words too.

    So the row turns a pair into a match only if another field agrees, or if the pair has yet to beat its rivals.
    """
    rows, is_across = compared.rows, compared.pairing == ACROSS
    by_row = np.where(rows.containment > WHOLLY_CONTAINED, by_row.clip(min=0), by_row)  # sparse is not unlike
    may_gain = (by_fields > 0) | is_across | (_another_field_agrees(model, compared, by_field) & ~rows.has_another_word)
    both = by_fields + np.where(may_gain, by_row, by_row.clip(max=0))
    return np.where(_is_another_thing(model, compared) & ~is_across, both.clip(max=LOOKALIKE), both)


def _another_field_agrees(model: TypeModel, compared: Compared, by_field: Array) -> Pairs:
    """Test whether a key such as an address agrees; or, if the titles are alike, any other identifying field."""
    fields, agrees = list(enumerate(model.fields)), by_field > CLEAR_AGREEMENT
    keys = [at for at, field in fields if field.kind in KEY_KINDS]
    others = [at for at, field in fields if field.kind in IDENTIFYING_KINDS and not field.is_title]
    has_like_title = (compared.levels[[at for at, field in fields if field.is_title]] <= LIKE_TITLE).all(axis=0)
    return np.asarray(agrees[keys].any(axis=0) | (has_like_title & agrees[others].any(axis=0)))


def _is_another_thing(model: TypeModel, compared: Compared) -> Pairs:
    """Test for a short title with another word, a firm with another name, or another size, colour or brand.

    So is a common title, such as "Editorial", with another ID of the sort that duplicates share, such as a DOI.
    """
    found = compared.rows.has_another_word & (compared.rows.title_words <= SHORT_TITLE)
    for at, field in enumerate(model.fields):
        if field.marks_variants or (field.is_title and field.kind == "organisation"):
            found |= compared.levels[at] == different(field)
    keys = [at for at, field in enumerate(model.fields) if field.kind == "id_number" and field.repeats]
    is_common = (compared.counts[[at for at, field in enumerate(model.fields) if field.is_title]] > COMMON).any(axis=0)
    has_another_id = (compared.levels[keys] > 0).any(axis=0)
    return np.asarray(found | (is_common & has_another_id))


def _rescued(weights: RowWeights, compared: Compared, log_odds: Array) -> Array:
    """Let the row alone link two sources, if their fields fail to."""
    if weights.cut_alone is None:
        return log_odds
    by_row_alone = SLOPE * (compared.rows.likeness - weights.cut_alone)
    return np.where(_links_two_sources(compared), np.maximum(log_odds, by_row_alone), log_odds)
