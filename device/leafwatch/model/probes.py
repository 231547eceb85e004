"""A model's self-test: pictures whose results are known."""

import io
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image

from leafwatch.arrays import Floats, Rgb
from leafwatch.model.archive import Archive
from leafwatch.model.manifest import Probe
from leafwatch.model.scout import Scout
from leafwatch.vision.scene import Scene, preprocess

# The mean difference allowed in the features, in standard deviations of the training photos.
# Scores alone could miss swapped channels, since a wrong picture can still land in the same class.
_FEATURE_TOLERANCE = 0.02
_DESCRIPTOR_TOLERANCE = 0.02  # of the global descriptor's length
# The mean difference allowed in each part of a scout's evidence. Another processor rounds differently, and int8
# layers enlarge that until it is as large as their own rounding error.
_EVIDENCE_TOLERANCES = {
    "symptom_map": 0.12,
    "leaf_map": 0.12,
    "symptom_score": 0.2,
    "plant_score": 0.15,
    "class_shares": 0.35,
    "novelty": 0.25,
    "distance": 0.15,
    "shares": 0.02,
    "quality": 0.02,
}
_CAUSE_SCORE_TOLERANCE = 0.05  # on stored descriptors, which spare the cause heads that noise


def _pictures(archive: Archive) -> Iterator[tuple[int, Probe, Rgb]]:
    for number, probe in enumerate(archive.manifest.probes):
        if len(probe.scores) != len(archive.manifest.classes):
            raise ValueError("the classes and the scores differ in number")
        yield number, probe, np.asarray(Image.open(io.BytesIO(archive.parts[probe.part])))


def failed_probes(
    archive: Archive, features_of: Callable[[Scene], Floats], probabilities_of: Callable[[Floats], Floats]
) -> list[str]:
    expected = archive.arrays("probes")
    if len(expected["features"]) != len(archive.manifest.probes):
        raise ValueError("the probes and their features differ in number")
    failures = []
    for number, probe, rgb in _pictures(archive):
        scene = preprocess(rgb)
        features = features_of(scene)
        feature_drift = np.minimum(np.abs(features - expected["features"][number]) / expected["spread"], 1).mean()
        score_drift = np.abs(probabilities_of(features[None])[0] - probe.scores).max()
        passes = feature_drift <= _FEATURE_TOLERANCE and score_drift <= probe.tolerance
        if "overviews" in expected:  # stored models may lack them
            global_descriptor = expected["overviews"][number]
            passes &= np.linalg.norm(
                scene.global_descriptor() - global_descriptor
            ) <= _DESCRIPTOR_TOLERANCE * np.linalg.norm(global_descriptor)
        if not passes:
            failures.append(probe.part)
    return failures


def evidence_values(scout: Scout, rgb: Rgb) -> dict[str, Floats]:
    """Everything that the policy decides on."""
    evidence = scout.examine(rgb)
    quality = evidence.quality
    values = {
        "symptom_map": evidence.symptom_map,
        "leaf_map": evidence.leaf_map,
        "symptom_score": evidence.symptom_score,
        "plant_score": evidence.plant_score,
        # Scaled so that the mean difference is the share of probability that has moved.
        "class_shares": evidence.probabilities * len(evidence.probabilities) / 2,
        "novelty": np.log(evidence.novelty + scout.manifest.refusal.max_novelty),
        "distance": evidence.distance,
        "shares": [evidence.leaf_share, evidence.green_share, evidence.brown_share, evidence.lesion_share],
        "quality": [quality.sharpness, quality.blown_share, quality.grey, *quality.highlights / 255],
    }
    return {name: np.array(value, dtype=np.float32) for name, value in values.items()}


def scout_probe_arrays(scout: Scout, pictures: Sequence[Rgb]) -> dict[str, Floats]:
    values = [evidence_values(scout, rgb) for rgb in pictures]
    descriptors = np.array([scout.features(rgb)[1] for rgb in pictures])
    arrays = {name: np.array([each[name] for each in values]) for name in values[0]}
    return arrays | {"descriptors": descriptors, "cause_scores": _cause_scores(scout, descriptors)}


def failed_scout_probes(archive: Archive, scout: Scout) -> list[str]:
    expected = archive.arrays("probes")
    failures = [
        f"{probe.part}, {name.replace('_', ' ')}"
        for number, probe, rgb in _pictures(archive)
        for name, values in evidence_values(scout, rgb).items()
        if not np.abs(values - expected[name][number]).mean() <= _EVIDENCE_TOLERANCES[name]
    ]
    drift = np.abs(_cause_scores(scout, expected["descriptors"]) - expected["cause_scores"]).max()
    return failures if drift <= _CAUSE_SCORE_TOLERANCE else [*failures, "the cause heads"]


def _cause_scores(scout: Scout, descriptors: Floats) -> Floats:
    scores = scout.cause_scores(descriptors)
    return np.hstack([part for part in (scores.elm, scores.forest) if part is not None])
