"""A day's search for nearest neighbours looks only around its changes, and finds what a search of everything does."""

import random

import pytest
from project import Project

from graphres.demo.population import WORDS
from graphres.matching import neighbours
from graphres.pipeline import scoring

VOCABULARY = [stem.lower() + ending for stem in WORDS["stems"] for ending in WORDS["endings"]]


def listing(dice, like=None):
    """A product with a title and a description; or another seller's listing of the product `like`."""
    if like:
        return {name: " ".join(word for word in like[name].split() if dice.random() < 0.9) for name in like}
    return {"title": " ".join(dice.sample(VOCABULARY, 5)), "description": " ".join(dice.sample(VOCABULARY, 12))}


@pytest.mark.parametrize(("sources", "partitions"), [(["shop"], 1), (["shop", "rival"], 2)])
def test_a_day_of_things_equals_a_full_run_and_compares_few(tmp_path, monkeypatch, sources, partitions):
    monkeypatch.setattr(scoring, "MOST_SEARCHED_AROUND", 0.05)
    monkeypatch.setattr(neighbours, "SEARCH_BUDGET", 60)  # as small a share of the records as in a real catalogue
    dice, daily, full = random.Random(3), Project(tmp_path / "daily"), Project(tmp_path / "full")
    rows = {n: listing(dice) for n in range(700)}
    rows |= {n: listing(dice, rows[dice.randrange(200)]) for n in range(700, 1000)}
    for day in range(3):
        for project in (daily, full):
            for at, name in enumerate(sources):
                own = [{"id": n, **row} for n, row in rows.items() if n % len(sources) == at]
                project.records(own, name, fields=None, type="product")
        some, everything = daily.run(partitions=partitions), full.run(full=True)
        assert daily.published() == full.published() and some["matches"] == everything["matches"] > 200
        assert day == 0 or some["compared"] < 0.6 * everything["compared"]
        gone, copied, replaced, turned = dice.sample([n for n in rows if n < 200 or n >= 700], 4)
        del rows[gone]
        rows |= {1000 + day: dict(rows[copied]), replaced: listing(dice), turned: listing(dice, rows[copied])}
