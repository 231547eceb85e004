"""Fuzzy c-means with fuzziness m = 2, on weighted points.

A photo has far fewer distinct values than pixels. Clustering the distinct values, each weighted by
its count, gives the same centres at a small part of the cost.
"""

import numpy as np

from leafwatch.arrays import Floats, Gray, Ints

_MAX_ITERATIONS = 200


def memberships(points: Floats, centres: Floats) -> Floats:
    """How far each point (a column) belongs to each cluster (a row). Columns sum to one."""
    offsets = points.T[None] - centres[:, :, None]
    closeness = 1 / (np.einsum("cdn,cdn->cn", offsets, offsets) + 1e-9)
    result: Floats = closeness / closeness.sum(axis=0)
    return result


def fuzzy_c_means(points: Floats, weights: Floats, centres: Floats, tolerance: float = 0.01) -> Floats:
    """Improve the given centres until none moves by more than the tolerance."""
    for _ in range(_MAX_ITERATIONS):
        pull = memberships(points, centres) ** 2 * weights
        previous, centres = centres, pull @ points / pull.sum(axis=1, keepdims=True)
        if np.abs(centres - previous).max() <= tolerance:
            break
    return centres


def cluster_intensities(gray: Gray, clusters: int = 3) -> tuple[Ints, Floats]:
    """Each pixel's cluster, and the clusters' intensities, darkest first."""
    counts = np.bincount(gray.ravel(), minlength=256).astype(np.float64)
    levels = np.arange(256, dtype=np.float64)[:, None]
    mean = counts @ levels / gray.size
    spread = np.sqrt(counts @ (levels - mean) ** 2 / gray.size)
    start = mean + spread * np.linspace(-1, 1, clusters)[:, None]
    centres = np.sort(fuzzy_c_means(levels, counts, start), axis=0)
    cluster_of_level = memberships(levels, centres).argmax(axis=0).astype(np.uint8)
    return cluster_of_level.take(gray), centres.ravel()
