"""Turns classifiers' scores into probabilities."""

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.model.manifest import Calibration

# A class that no tree voted for is unlikely, not impossible.
_VOTE_FLOOR = 0.02


def calibrated_probabilities(
    calibration: Calibration, elm_scores: Floats | None, forest_votes: Floats | None
) -> Floats:
    terms = []
    if elm_scores is not None:
        terms.append(calibration.elm_weight * elm_scores.astype(np.float64))
    if forest_votes is not None:
        terms.append(calibration.forest_weight * np.log(forest_votes.astype(np.float64) + _VOTE_FLOOR))
    logits = np.sum(terms, axis=0)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
