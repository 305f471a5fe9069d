"""Fits a classifier to labelled pairs, and chooses the method by cross-validation.

A few hundred labels, most of them on doubtful pairs, say little about the rest. So each method also sees a sample
of unlabelled pairs, with the unsupervised model's verdicts at a small weight, and departs from that model only where
the labels call for it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphres.matching.classify import KEPT_ORDER, predict
from graphres.matching.score import Array
from graphres.model.matching import Classifier

METHODS = ("logistic regression", "boosting", "random forest")
UNSUPERVISED = "unsupervised"
FEWEST = 5  # of each answer
FOLDS = 5
ANCHORS = 600  # unlabelled pairs, spread over the range of scores
ANCHOR_WEIGHT = 60  # together, as much as this many labels


@dataclass(frozen=True)
class Examples:
    rows: Array
    answers: NDArray[np.bool_]
    unlabelled: Array

    @property
    def suffice(self) -> bool:
        return bool(min(self.answers.sum(), (~self.answers).sum()) >= FEWEST)


def quick_fit(examples: Examples) -> dict[str, Any] | None:
    """Fit the quickest method, to choose the next question by; or return None with too few labels."""
    return _fit(METHODS[0], examples) if examples.suffice else None


def best_classifier(examples: Examples) -> Classifier:
    """Return the method with the lowest log loss on labels that it did not see. It may be the unsupervised model."""
    from sklearn.model_selection import StratifiedKFold

    rows, answers = examples.rows, examples.answers
    predicted = {UNSUPERVISED: rows[:, 0], **{method: np.zeros(len(rows)) for method in METHODS}}
    for seen, held in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(rows, answers):
        for method in METHODS:
            parameters = _fit(method, Examples(rows[seen], answers[seen], examples.unlabelled))
            predicted[method][held] = predict(parameters, rows[held]) + KEPT_ORDER * rows[held, 0]
    loss = {
        method: round(float(np.logaddexp(0, np.where(answers, -1, 1) * scores).mean()), 4)
        for method, scores in predicted.items()
    }
    best = min(loss, key=lambda method: loss[method])
    return Classifier(
        method=best, labels=len(rows), loss=loss, parameters={} if best == UNSUPERVISED else _fit(best, examples)
    )


def _fit(method: str, examples: Examples) -> dict[str, Any]:
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    anchors = _spread(examples.unlabelled)
    chance = 1 / (1 + np.exp(-anchors[:, 0]))
    each = ANCHOR_WEIGHT / max(len(anchors), 1)
    rows = np.vstack([examples.rows, anchors, anchors])
    answers = np.concatenate([examples.answers, np.ones(len(anchors), bool), np.zeros(len(anchors), bool)])
    weights = np.concatenate([np.ones(len(examples.rows)), each * chance, each * (1 - chance)])
    if method == "logistic regression":
        scale = np.r_[1.0, np.full(rows.shape[1] - 1, 0.15)]  # the penalty falls on the fields, not on the score
        line = LogisticRegression(max_iter=1000).fit(rows * scale, answers, weights)
        return {
            "coefficients": (line.coef_[0] * scale).round(5).tolist(),
            "intercept": round(float(line.intercept_[0]), 5),
        }
    leaf = {"min_weight_fraction_leaf": min(0.2, 4 / weights.sum()), "random_state": 0}
    if method == "boosting":
        boosted = GradientBoostingClassifier(n_estimators=60, max_depth=2, init="zero", learning_rate=0.15, **leaf).fit(
            rows, answers, weights
        )
        trees = [
            _tree(stage.tree_, stage.tree_.value[:, 0, 0] * boosted.learning_rate)
            for stage in boosted.estimators_[:, 0]
        ]
    else:
        forest = RandomForestClassifier(n_estimators=40, max_depth=6, max_features=0.5, **leaf).fit(
            rows, answers, weights
        )
        trees = [_tree(one.tree_, one.tree_.value[:, 0, 1] / forest.n_estimators) for one in forest.estimators_]
    return {"trees": trees, "intercept": 0.0, "averages_chances": method == "random forest"}


def _spread(rows: Array) -> Array:
    """Return about ANCHORS rows, as many from each whole number of log-odds."""
    band = np.round(rows[:, 0])
    picks = [np.flatnonzero(band == value)[: ANCHORS // 30] for value in np.unique(band)]
    return np.asarray(rows[np.concatenate([np.empty(0, np.int64), *picks])])


def _tree(tree: Any, values: Array) -> dict[str, list[float]]:
    arrays = {
        "left": tree.children_left,
        "right": tree.children_right,
        "feature": tree.feature,
        "threshold": tree.threshold,
    }
    return {name: array.tolist() for name, array in arrays.items()} | {"value": values.round(6).tolist()}
