"""LIME for a scout, whose every pass is dear: it explains the probability of symptoms."""

import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.explanation.lime import SAMPLES, Explanation, fit_surrogate, picture_seed
from leafwatch.explanation.superpixels import Superpixels, find_superpixels
from leafwatch.model.evidence import Evidence
from leafwatch.model.patch_heads import tile_score
from leafwatch.model.scout import Scout
from leafwatch.vision.lesions import Lesions
from leafwatch.vision.patches import patch_means, to_input
from leafwatch.vision.scene import Scene

_SPLITS = 5  # each costs two passes: one for each half of the superpixels, painted out
_CLOSER_LOOKS = 7  # passes that paint out only some of the strongest superpixels so far
_PAINTED, _SHORTLIST = 5, 9
_RESIDUAL_RIDGE = 2
_SHOWN_PRIOR = 3  # how many passes the untouched picture counts for


def scout_superpixels(scout: Scout, rgb: Rgb, evidence: Evidence) -> Superpixels:
    # Twice the encoder's size is a whole number of cells, and shrinks back to exactly what was diagnosed.
    working = to_input(rgb).repeat(2, axis=0).repeat(2, axis=1)
    masks = scout.masks(working, evidence)
    unsound = masks.lesions | (masks.leaves & ~masks.green) if masks.green.any() else masks.lesions
    lesions = Lesions(masks.lesions, unsound, evidence.lesion_share)
    return find_superpixels(Scene(rgb, working, masks.leaves, lesions, evidence.green_share))


def explain_symptoms(scout: Scout, rgb: Rgb, of_health: bool = False) -> Explanation:
    """A few passes show how the score reacts to paint. LIME's many samples are then estimated from those."""
    evidence = scout.examine(rgb)
    superpixels = scout_superpixels(scout, rgb, evidence)
    rng, numbers = np.random.default_rng(picture_seed(superpixels.scene.rgb)), np.arange(superpixels.count)
    cover = np.array([patch_means(superpixels.of_pixel == number) for number in numbers])
    samples = rng.integers(2, size=(SAMPLES, superpixels.count))
    samples[0] = 1
    hidden, maps = [np.zeros(superpixels.count)] * _SHOWN_PRIOR, [evidence.symptom_map] * _SHOWN_PRIOR

    def look_without(painted: Ints) -> None:
        hidden.append(np.isin(numbers, painted).astype(float))
        maps.append(scout.symptom_map(superpixels.painted_out(painted)))

    def explanation() -> Explanation:
        scores = _estimate_scores(np.array(hidden), np.array(maps), cover, 1 - samples)
        scores[0] = evidence.symptom_score
        responses = scout.symptom_probability(scores)
        responses = 1 - responses if of_health else responses
        return Explanation(superpixels, *fit_surrogate(samples, responses), float(responses[0]))

    for _ in range(_SPLITS):
        for half in np.array_split(rng.permutation(numbers), 2):
            look_without(half)
    for look in range(_CLOSER_LOOKS):
        strongest = explanation().top(_SHORTLIST)
        look_without((rng.permutation(strongest) if look % 2 else strongest)[:_PAINTED])
    return explanation()


def _estimate_scores(hidden: Floats, maps: Floats, cover: Floats, wanted: Ints) -> Floats:
    """Each patch's score is a line against how much of it is painted. A ridge fit adds what paint does elsewhere."""
    painted = hidden @ cover
    offsets = painted - painted.mean(axis=0)
    slopes = (offsets * maps).sum(axis=0) / ((offsets**2).sum(axis=0) + 0.05)
    shown = maps.mean(axis=0) - slopes * painted.mean(axis=0)

    def by_patches(rows: Floats | Ints) -> Floats:
        return tile_score(shown.astype(np.float32) + rows.astype(np.float32) @ (cover * slopes).astype(np.float32))

    residuals, centred = tile_score(maps) - by_patches(hidden), hidden - hidden.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + _RESIDUAL_RIDGE * np.eye(len(cover)), centred.T @ residuals)
    return np.asarray(by_patches(wanted) + (wanted - hidden.mean(axis=0)) @ weights + residuals.mean())
