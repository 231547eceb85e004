"""LIME for a scout, whose every pass is dear: it explains the probability of symptoms."""

import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.explanation.lime import SAMPLES, Explanation, fit_surrogate, picture_seed
from leafwatch.explanation.superpixels import Superpixels, find_superpixels
from leafwatch.model.evidence import Evidence
from leafwatch.model.patch_heads import tile_score
from leafwatch.model.scout import Scout
from leafwatch.vision.lesions import Lesions
from leafwatch.vision.patches import patch_means, to_input
from leafwatch.vision.scene import Scene

_SPLITS = 6  # each costs two passes: one for each half of the superpixels, painted out
_SHOWN_PRIOR = 3  # how many passes the untouched picture counts for


def scout_superpixels(scout: Scout, rgb: Rgb, evidence: Evidence) -> Superpixels:
    # Twice the encoder's size is a whole number of cells, and shrinks back to exactly what was diagnosed.
    working = to_input(rgb).repeat(2, axis=0).repeat(2, axis=1)
    masks = scout.masks(working, evidence)
    unsound = masks.lesions | (masks.leaves & ~masks.green) if masks.green.any() else masks.lesions
    lesions = Lesions(masks.lesions, unsound, evidence.lesion_share)
    return find_superpixels(Scene(rgb, working, masks.leaves, lesions, evidence.green_share))


def explain_symptoms(scout: Scout, rgb: Rgb, of_health: bool = False) -> Explanation:
    """A few passes show how each patch scores when it is painted out. The samples then mix those scores."""
    evidence = scout.examine(rgb)
    superpixels = scout_superpixels(scout, rgb, evidence)
    rng = np.random.default_rng(picture_seed(superpixels.scene.rgb))
    cover = np.array([patch_means(superpixels.of_pixel == number) for number in range(superpixels.count)])
    shown, change = _patch_responses(scout, superpixels, cover, evidence.symptom_map, rng)

    samples = rng.integers(2, size=(SAMPLES, superpixels.count))
    samples[0] = 1
    responses = scout.symptom_probability(tile_score(shown + (1 - samples).astype(np.float32) @ cover * change))
    responses[0] = scout.symptom_probability(evidence.symptom_score)
    responses = 1 - responses if of_health else responses
    return Explanation(superpixels, *fit_surrogate(samples, responses), float(responses[0]))


def _patch_responses(
    scout: Scout, superpixels: Superpixels, cover: Floats, untouched: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each patch, a line through its scores against how much of it was painted: the intercept and the slope."""
    halves = [half for _ in range(_SPLITS) for half in np.array_split(rng.permutation(superpixels.count), 2)]
    painted = np.array([cover[half].sum(axis=0) for half in halves] + [0 * untouched] * _SHOWN_PRIOR)
    scores = np.array(
        [scout.symptom_map(superpixels.painted_out(half)) for half in halves] + [untouched] * _SHOWN_PRIOR
    )
    offsets = painted - painted.mean(axis=0)
    slopes = (offsets * scores).sum(axis=0) / ((offsets**2).sum(axis=0) + 0.05)
    return scores.mean(axis=0) - slopes * painted.mean(axis=0), slopes
