"""Applies a classifier that was learned from labels. It is kept as plain numbers, so no pickle is ever loaded."""

from typing import Any

import numpy as np

from graphres.matching.score import Array
from graphres.model.matching import Classifier

KEPT_ORDER = 0.1  # this much of the unsupervised score stays in, to rank the pairs that trees score alike


def inputs(log_odds: Array, by_field: Array) -> Array:
    """Return a row for each pair: its unsupervised score, each field's weight, and each field's weight against."""
    weights = np.log(by_field)
    return np.vstack([np.clip(log_odds, -15, 15), weights, np.minimum(weights, 0)]).T


def classify(classifier: Classifier | None, log_odds: Array, by_field: Array) -> Array:
    """Return each pair's final log-odds."""
    if classifier is None or not classifier.parameters:
        return log_odds
    return predict(classifier.parameters, inputs(log_odds, by_field)) + KEPT_ORDER * log_odds


def predict(parameters: dict[str, Any], rows: Array) -> Array:
    if "coefficients" in parameters:
        return np.asarray((rows * parameters["coefficients"]).sum(axis=1) + parameters["intercept"])
    single = rows.astype(np.float32)  # as scikit-learn's trees compare them
    total = sum((_leaves(tree, single) for tree in parameters["trees"]), np.full(len(rows), parameters["intercept"]))
    if not parameters["averages_chances"]:
        return total
    chance = np.clip(total, 0.002, 0.998)
    return np.log(chance / (1 - chance))


def _leaves(tree: dict[str, list[float]], rows: Any) -> Array:
    left, right, feature, threshold, value = (
        np.array(tree[key]) for key in ("left", "right", "feature", "threshold", "value")
    )
    node, everyone = np.zeros(len(rows), np.int64), np.arange(len(rows))
    while (inner := left[node] >= 0).any():
        below = rows[everyone, np.maximum(feature[node], 0)] <= threshold[node]
        node = np.where(inner, np.where(below, left[node], right[node]), node)
    return np.asarray(value[node])
