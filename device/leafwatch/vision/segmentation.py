"""The two papers' segmentations."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Gray, Mask, Rgb
from leafwatch.vision.fuzzy import cluster_intensities


@dataclass(frozen=True)
class Segmented:
    """The colour and grey pictures that a paper takes its features from, and its region of interest."""

    rgb: Rgb
    gray: Gray
    mask: Mask


def fill_holes(mask: Mask) -> Mask:
    """The mask with everything that it encloses."""
    outside = np.pad(mask.astype(np.uint8), 1)
    cv2.floodFill(outside, None, (0, 0), (2,))
    filled: Mask = outside[1:-1, 1:-1] != 2
    return filled


def kmeans_leaf_mask(rgb: Rgb) -> Mask:
    """Two k-means clusters of Lab's a and b. The greener, yellower one is the leaf."""
    chroma = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)[..., 1:].astype(np.float32)
    sample = np.ascontiguousarray(chroma[::2, ::2]).reshape(-1, 2)
    leafiness = sample[:, 1] - sample[:, 0]
    # Starting from a split at the mean makes the result repeatable without a random seed.
    start = (leafiness > leafiness.mean()).astype(np.int32)[:, None]
    if start.min() == start.max():
        return np.ones(rgb.shape[:2], dtype=bool)
    stop = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 50, 0.01)
    centres = cv2.kmeans(sample, 2, start, stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]
    background, leaf = sorted(np.asarray(centres), key=lambda centre: centre[1] - centre[0])
    nearer_leaf: Mask = chroma @ (leaf - background) > (leaf @ leaf - background @ background) / 2
    return nearer_leaf


def segment_kmeans_leaf(rgb: Rgb) -> Segmented:
    """I-LDD: the leaf on black. Holes are filled, or the lesions would be cut out with the background."""
    mask = fill_holes(kmeans_leaf_mask(rgb))
    leaf = cv2.bitwise_and(rgb, rgb, mask=mask.view(np.uint8))
    return Segmented(leaf, cv2.cvtColor(leaf, cv2.COLOR_RGB2GRAY), mask)


def segment_fuzzy_intensity(rgb: Rgb) -> Segmented:
    """The wheat paper: each grey pixel becomes the intensity of its cluster (healthy, boundary, diseased)."""
    labels, centres = cluster_intensities(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return Segmented(rgb, np.rint(centres).astype(np.uint8).take(labels), labels == len(centres) - 1)
