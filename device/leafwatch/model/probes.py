"""A model's self-test: pictures whose results are known."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from leafwatch.arrays import Floats
from leafwatch.model.archive import Archive
from leafwatch.vision.scene import Scene, survey

# The mean difference allowed in the features, in standard deviations of the training photos.
# Scores alone could miss swapped channels, since a wrong picture can still land in the same class.
_FEATURE_TOLERANCE = 0.02


def failed_probes(
    archive: Archive, features_of: Callable[[Scene], Floats], probabilities_of: Callable[[Floats], Floats]
) -> list[str]:
    expected = archive.arrays("probes")
    failures = []
    for probe, expected_features in zip(archive.manifest.probes, expected["features"], strict=True):
        features = features_of(survey(np.asarray(Image.open(io.BytesIO(archive.parts[probe.part])))))
        feature_drift = np.minimum(np.abs(features - expected_features) / expected["spread"], 1).mean()
        score_drift = np.abs(probabilities_of(features[None])[0] - probe.scores).max()
        if len(probe.scores) != len(archive.manifest.classes):
            raise ValueError("the classes and the scores differ in number")
        if not (feature_drift <= _FEATURE_TOLERANCE and score_drift <= probe.tolerance):
            failures.append(probe.part)
    return failures
