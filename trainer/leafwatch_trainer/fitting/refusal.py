"""Fits the novelty model, and sets the thresholds for "unsure" on held-out photos."""

from dataclasses import replace

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.novelty import Novelty
from leafwatch_trainer.fitting.moments import class_means, feature_scale, within_class_whitening

_COVARIANCE_FLOOR = 0.05
_MIN_SPREAD = 0.25  # a sign that hardly varied in training must not become a hair trigger
_CONFIDENCE_STEPS = (0.7, 0.75, 0.8, 0.85)
_ANSWERS_RIGHT_WANTED = 0.992
_SHARE_ANSWERED = 0.9
_MIN_SHARE_NOVEL = 0.03


def fit_novelty(global_descriptors: Floats, labels: Ints, class_count: int) -> Novelty:
    """Its scale is still to be set, by scale_novelty."""
    scale = feature_scale(global_descriptors)
    whitening = (
        within_class_whitening(global_descriptors / scale, labels, class_count, _COVARIANCE_FLOOR) / scale[:, None]
    )
    return Novelty(class_means(global_descriptors, labels, class_count), whitening, np.zeros(2), np.ones(2))


def scale_novelty(novelty: Novelty, held_out_signs: Floats) -> Novelty:
    typical, high = np.percentile(held_out_signs, [50, 90], axis=0)
    return replace(novelty, typical=typical, spread=np.maximum(high - typical, _MIN_SPREAD))


def choose_min_confidence(confidence: Floats, right: Mask) -> float:
    for threshold in _CONFIDENCE_STEPS:
        answered = confidence >= threshold
        if answered.any() and right[answered].mean() >= _ANSWERS_RIGHT_WANTED:
            return threshold
    return _CONFIDENCE_STEPS[-1]


def choose_max_novelty(novelty: Floats, confident: Mask) -> float:
    """One familiar photo in ten may go unanswered. What low confidence leaves of that goes to novelty."""
    kept = min(_SHARE_ANSWERED / max(confident.mean(), 1e-9), 1 - _MIN_SHARE_NOVEL)
    return round(float(np.quantile(novelty[confident] if confident.any() else novelty, kept)), 4)


def false_alarm_rate(alarms: Mask) -> float:
    """No alarm in a few healthy pictures does not prove a rate of zero."""
    return round(float(np.clip((alarms.sum() + 1) / (len(alarms) + 2), 0.003, 0.2)), 5)
