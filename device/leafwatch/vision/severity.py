"""Finds the lesions' pixels. The symptom map says where to look, and fuzzy c-means which colours are lesion there."""

import numpy as np
from msgspec import Struct

from leafwatch.arrays import Floats, Mask
from leafwatch.vision.fuzzy import fuzzy_c_means, memberships
from leafwatch.vision.patches import to_pixels

_CLUSTERS = 5
_MOST_PIXELS = 1000  # that are clustered
_FEWEST_PIXELS = 50


class LesionLimits(Struct, frozen=True):
    min_marked_score: float = 0.0
    lightness_weight: float = 0.2  # low, since lightness is mostly shade
    min_colour_step: float = 12  # from the leaf's sound tissue, in Lab
    max_rim_score: float = 0.7  # of the leaf map
    min_step_from_background: float = 12


def mark_leaves(lab: Floats, leaf_map: Floats, green: Mask, limits: LesionLimits) -> Mask:
    """Patches are coarse, so a leaf's rim holds some background. That is known by its colour."""
    scores = to_pixels(leaf_map)
    leaves = scores > 0
    rim = leaves & ~green & (scores < limits.max_rim_score)
    if len(background := lab[::4, ::4][~leaves[::4, ::4]]):
        steps = _weighted(lab[rim] - np.median(background, axis=0), limits)
        leaves[rim] = np.linalg.norm(steps, axis=1) > limits.min_step_from_background
    return leaves


def mark_lesions(lab: Floats, leaves: Mask, symptom_map: Floats, green: Mask, limits: LesionLimits) -> Mask:
    marked = leaves & (to_pixels(symptom_map) > limits.min_marked_score)
    if marked.sum() < _FEWEST_PIXELS:
        return np.zeros_like(marked)
    colours = _weighted(lab, limits)
    sound = leaves & green
    if sound.sum() < _FEWEST_PIXELS:
        return marked
    sound_colour = np.median(_some(colours[sound]), axis=0)
    points = colours[marked]
    sample = _some(points)
    by_step = sample[np.argsort(np.linalg.norm(sample - sound_colour, axis=1), kind="stable")]
    start = by_step[np.linspace(0.1 * len(sample), 0.99 * len(sample), _CLUSTERS).astype(int)]
    centres = fuzzy_c_means(sample, np.ones(len(sample), dtype=np.float32), start, tolerance=0.3)
    is_lesion_colour = np.linalg.norm(centres - sound_colour, axis=1) > limits.min_colour_step
    lesions = np.zeros_like(marked)
    lesions[marked] = memberships(points, centres)[is_lesion_colour].sum(axis=0) > 0.5
    return lesions


def _weighted(lab: Floats, limits: LesionLimits) -> Floats:
    return np.asarray(lab * np.array([limits.lightness_weight, 1, 1], dtype=np.float32))


def _some(points: Floats) -> Floats:
    return points[:: len(points) // _MOST_PIXELS + 1]
