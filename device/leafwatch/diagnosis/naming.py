"""From a scout's decision to "what caused the symptoms?". Pure functions, like the policy."""

from collections.abc import Sequence

import numpy as np

from leafwatch.arrays import Floats, Ints
from leafwatch.diagnosis.policy import Decision
from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE, Candidate
from leafwatch.model.manifest import LeafClass, Manifest

_MOST_CANDIDATES = 3


def candidates_of(classes: Sequence[LeafClass], probabilities: Floats, among: Sequence[int]) -> tuple[Candidate, ...]:
    ranking = sorted(among, key=lambda index: -probabilities[index])[:_MOST_CANDIDATES]
    return tuple(Candidate(classes[index].label, round(float(probabilities[index]), 4)) for index in ranking)


def name_limits(manifest: Manifest, is_like_taught: bool) -> tuple[float, float]:
    """The least confidence and the most novelty."""
    if manifest.teaching and is_like_taught:
        return manifest.teaching.min_confidence, manifest.teaching.max_novelty
    return manifest.refusal.min_confidence, manifest.refusal.max_novelty


def name(decision: Decision, manifest: Manifest, competing: Ints) -> tuple[str | None, tuple[Candidate, ...]]:
    """The label and the candidates. Ruling out other crops is no evidence, so nothing is scaled back up to 1."""
    classes, like_taught = manifest.classes, sum(tile.is_like_taught for tile in decision.deciding)
    min_confidence, max_novelty = name_limits(manifest, 2 * like_taught > len(decision.deciding))
    probabilities = np.mean([tile.probabilities for tile in decision.deciding], axis=0)
    overall = candidates_of(classes, probabilities, competing.tolist())
    if decision.reason:
        return None, overall
    is_healthy = decision.status == "healthy"
    fitting = candidates_of(classes, probabilities, [i for i in competing.tolist() if classes[i].healthy == is_healthy])
    is_familiar = np.median([tile.novelty for tile in decision.deciding]) <= max_novelty
    if fitting and is_familiar and fitting[0].probability >= min_confidence:
        return fitting[0].label, overall
    if not is_healthy:
        return UNKNOWN_CAUSE, fitting
    if len(fitting) == 1 and len({classes[index].crop for index in competing}) == 1:  # the crop is given
        return fitting[0].label, (fitting[0], *(other for other in overall if other != fitting[0]))[:_MOST_CANDIDATES]
    return HEALTHY, overall
