"""Scores and probabilities."""

import polars as pl

from graphres.model.graph import CERTAIN_SCORE
from graphres.model.scores import LOWEST_SCORE, cut_of, probabilities_of, probability_text, score_of


def scores_of(probabilities):
    return pl.select(score_of(pl.lit(pl.Series(probabilities)))).to_series()


def test_a_probability_of_three_places_is_shown_as_it_was_given():
    given = [n / 1000 for n in range(1001)]
    assert probabilities_of(scores_of(given)).to_list() == given
    assert [cut_of(one) for one in given[1:-1]] == scores_of(given[1:-1]).to_list()


def test_every_score_is_the_score_of_its_probability():
    scores = pl.int_range(LOWEST_SCORE, CERTAIN_SCORE + 1, eager=True)
    assert scores_of(probabilities_of(scores)).to_list() == scores.to_list()


def test_cuts_leave_labels_and_certain_matches_on_their_sides():
    assert (cut_of(0.5), cut_of(0.9), cut_of(0.1)) == (0, 2197, -2198)
    assert LOWEST_SCORE < cut_of(1e-300) < cut_of(1 - 1e-15) < CERTAIN_SCORE


def test_only_certainty_is_written_as_certain():
    assert [*map(probability_text, (0, 1e-6, 0.8, 0.99999, 1))] == ["0.000", "0.001", "0.800", "0.999", "1.000"]
