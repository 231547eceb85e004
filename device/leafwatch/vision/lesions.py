"""Finds discoloured tissue inside the leaves."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Floats, Gray, Mask, Rgb
from leafwatch.vision.fuzzy import fuzzy_c_means, memberships

# Discolouration is a hue angle in degrees, negative for green, plus a little of the yellowness.
_LEVEL_OFFSET = 100
_CORE_STEP = 14  # how far beyond this leaf's own green a cluster must lie
_HALO_STEP = 9
_PALEST_GREEN = 0  # stands in for that green when most of the leaf is discoloured
_EDGE = np.ones((5, 5), dtype=np.uint8)
_MARGIN = np.ones((21, 21), dtype=np.uint8)
_HALO = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


@dataclass(frozen=True)
class Lesions:
    cores: Mask  # clearly discoloured
    mask: Mask  # with the fainter halo around the cores
    share: float  # of the leaf area


def find_lesions(rgb: Rgb, leaf_mask: Mask) -> Lesions:
    # Pixels at the edge mix leaf and background, and would pass for lesions.
    inner = cv2.erode(leaf_mask.view(np.uint8), _EDGE)
    lightness, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB))
    a, b = (channel.astype(np.float32) - 128 for channel in chroma)
    discolouration = np.arctan2(a, np.maximum(b, 0) + 8) * np.float32(180 / np.pi) + 0.25 * b
    picture = np.clip(discolouration + (_LEVEL_OFFSET + 0.5), 0, 255).astype(np.uint8)
    counts = _histogram(picture, inner)
    if not counts.any():
        return Lesions(np.zeros_like(leaf_mask), np.zeros_like(leaf_mask), 0.0)
    green = min(_median(counts) - _LEVEL_OFFSET, _PALEST_GREEN)
    cores = np.logical_and(cv2.LUT(picture, _core_levels(counts, green).view(np.uint8)), inner)

    # A pale, dull fringe is a shadow on the background that the leaf mask let in.
    colourfulness = cv2.convertScaleAbs(np.sqrt(a * a + b * b))
    dull = colourfulness < 0.6 * _median(_histogram(colourfulness, inner))
    pale = lightness > _median(_histogram(lightness, inner))
    tissue = leaf_mask & ~(dull & pale & (cv2.erode(leaf_mask.view(np.uint8), _MARGIN) == 0))
    around_cores = cv2.dilate(cv2.medianBlur((cores & tissue).view(np.uint8), 3), _HALO) > 0
    mask = around_cores & tissue & (discolouration > green + _HALO_STEP)
    return Lesions(cores, mask, int(np.count_nonzero(mask)) / max(int(np.count_nonzero(tissue)), 1))


def _core_levels(counts: Floats, green: float) -> Mask:
    """Fuzzy c-means splits the leaf's colours into green, yellowing and dead.

    A healthy leaf gets three clusters too, so one counts only if it lies well away from the green.
    """
    levels = np.arange(256.0)[:, None] - _LEVEL_OFFSET
    centres = fuzzy_c_means(levels, counts, green + np.array([[-3.0], [13.5], [30.0]]), tolerance=0.05)
    in_sick_cluster = memberships(levels, centres)[centres[:, 0] > green + _CORE_STEP].sum(axis=0) > 0.5
    return np.asarray(in_sick_cluster & (levels[:, 0] > green + _CORE_STEP / 2))


def _histogram(picture: Gray, inside: Gray) -> Floats:
    return cv2.calcHist([picture], [0], inside, [256], [0, 256]).ravel().astype(np.float64)


def _median(counts: Floats) -> int:
    return int(np.searchsorted(counts.cumsum(), counts.sum() / 2))
