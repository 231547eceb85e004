"""Fits the wheat paper's random forest."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier

from leafwatch.arrays import Floats, Ints


def fit_paper_forest(features: Floats, labels: Ints, seed: int) -> Any:
    forest = RandomForestClassifier(
        n_estimators=100, criterion="gini", bootstrap=False, ccp_alpha=1e-4, random_state=seed, n_jobs=-1
    )
    # Threads would add up the votes in a different order each time.
    return forest.fit(features, labels).set_params(n_jobs=1)
