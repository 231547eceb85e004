"""Finds the lesions' pixels. The symptom map says where to look, and fuzzy c-means which colours are lesion there."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from leafwatch.arrays import Floats, Mask
from leafwatch.vision.fuzzy import fuzzy_c_means
from leafwatch.vision.patches import hue_of, to_pixels

_CLUSTERS = 5
_MOST_PIXELS = 400  # that are clustered
_FEWEST_PIXELS = 50


class LesionLimits(Struct, frozen=True):
    min_marked_score: float = -0.15
    lightness_weight: float = 0.1  # both are low against hue, since sun and shade change them too
    chroma_weight: float = 0.15
    min_colour_step: float = 9  # from the leaf's sound tissue, in degrees of hue
    max_rim_score: float = 0.7  # of the leaf map
    rim_lightness_weight: float = 0.2
    min_step_from_background: float = 12  # in Lab


def mark_leaves(lab: Floats, leaf_map: Floats, green: Mask, limits: LesionLimits) -> Mask:
    """Patches are coarse, so a leaf's rim holds some background. That is known by its colour."""
    scores = to_pixels(leaf_map)
    leaves = scores > 0
    rim = leaves & ~green & (scores < limits.max_rim_score)
    if len(background := lab[::4, ::4][~leaves[::4, ::4]]):
        steps = (lab[rim] - np.median(_some(background), axis=0)) * [limits.rim_lightness_weight, 1, 1]
        leaves[rim] = np.linalg.norm(steps, axis=1) > limits.min_step_from_background
    return leaves


def mark_lesions(lab: Floats, leaves: Mask, symptom_map: Floats, green: Mask, limits: LesionLimits) -> Mask:
    marked = leaves & (to_pixels(symptom_map) > limits.min_marked_score)
    if marked.sum() < _FEWEST_PIXELS:
        return np.zeros_like(marked)
    sound = leaves & green
    if sound.sum() < _FEWEST_PIXELS:
        return marked
    sound_colour = np.median(_colours(lab.reshape(-1, 3)[_some(np.flatnonzero(sound))], limits), axis=0)
    points = _colours(lab.reshape(-1, 3).take(np.flatnonzero(marked), axis=0), limits)
    sample = _some(points)
    by_step = sample[np.argsort(np.linalg.norm(sample - sound_colour, axis=1), kind="stable")]
    start = by_step[np.linspace(0.1 * len(sample), 0.99 * len(sample), _CLUSTERS).astype(int)]
    centres = fuzzy_c_means(sample, np.ones(len(sample), dtype=np.float32), start, tolerance=0.5)
    is_lesion_colour = np.linalg.norm(centres - sound_colour, axis=1) > limits.min_colour_step
    lesions = np.zeros_like(marked)
    nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)  # the highest membership
    lesions[marked] = is_lesion_colour[nearest]
    return lesions


def _colours(pixels: Floats, limits: LesionLimits) -> Floats:
    lightness, a, b = pixels.T
    return np.column_stack([limits.lightness_weight * lightness, limits.chroma_weight * np.hypot(a, b), hue_of(a, b)])


def _some(points: NDArray[Any]) -> NDArray[Any]:
    return points[:: len(points) // _MOST_PIXELS + 1]
