"""Fits I-LDD's Extreme Learning Machine: a random hidden layer, and output weights by Moore-Penrose."""

from dataclasses import replace

import numpy as np

from leafwatch.arrays import Floats, Ints
from leafwatch.model.elm import Elm

ILDD_NEURONS = 799
# Small weights keep tanh near its linear part, which scored best on validation photos.
_WEIGHT_GAIN = 0.15


def fit_elm(features: Floats, labels: Ints, class_count: int, seed: int, neurons: int = ILDD_NEURONS) -> Elm:
    features = features.astype(np.float64)
    # With about as many neurons as photos, the pseudo-inverse fits the noise exactly and predicts nothing.
    neurons = max(class_count, min(neurons, len(features) // 4))
    lower, centre, upper = np.percentile(features, [25, 50, 75], axis=0)
    spread = np.where(upper - lower > 1e-9, upper - lower, features.std(axis=0))
    spread[spread <= 1e-9] = np.inf  # a constant feature says nothing
    scaled = np.arcsinh((features - centre) / spread)

    rng = np.random.default_rng(seed)
    deviation = np.where(np.isfinite(spread), scaled.std(axis=0), 1)
    weights = rng.normal(0, _WEIGHT_GAIN, (len(centre), neurons)) / (deviation[:, None] * np.sqrt(len(centre)))
    biases = rng.normal(0, _WEIGHT_GAIN, neurons) - scaled.mean(axis=0) @ weights
    elm = Elm(centre, spread, weights, biases, output_weights=np.empty((neurons, 0)))
    return replace(elm, output_weights=np.linalg.pinv(elm.hidden(features)) @ np.eye(class_count)[labels])
