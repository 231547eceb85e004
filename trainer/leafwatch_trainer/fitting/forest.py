"""Fits the random forests."""

import warnings
from typing import Any

from sklearn.ensemble import RandomForestClassifier

from leafwatch.arrays import Floats, Ints


def fit_paper_forest(features: Floats, labels: Ints, seed: int) -> Any:
    forest = RandomForestClassifier(
        n_estimators=100, criterion="gini", bootstrap=False, ccp_alpha=1e-4, random_state=seed, n_jobs=-1
    )
    return _fit(forest, features, labels)


def fit_field_forest(features: Floats, labels: Ints, seed: int, rows_per_tree: int = 4000) -> Any:
    """Small enough for a device's memory, whatever the number of photos."""
    forest = RandomForestClassifier(
        n_estimators=48, max_leaf_nodes=256, max_samples=min(len(labels), rows_per_tree), random_state=seed, n_jobs=-1
    )
    return _fit(forest, features, labels)


def _fit(forest: Any, features: Floats, labels: Ints) -> Any:
    with warnings.catch_warnings():  # its threads can leave the filters empty, and later fits then warn for each tree
        forest.fit(features, labels)
    # Threads would add up the votes in a different order each time.
    return forest.set_params(n_jobs=1)
