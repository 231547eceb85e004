"""I-LDD's 14 statistics of a set of values."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask

STATISTIC_NAMES = (
    "area", "mean", "std", "skewness", "kurtosis", "energy", "entropy",
    "maximum", "minimum", "mean_absolute_deviation", "median", "range", "rms", "uniformity",
)  # fmt: skip
_BINS = 256
# Filters leave rounding noise on a black background, which must not count as area or as spread.
_NOISE = 1e-6


def statistics(values: Floats) -> Floats:
    """The 14 statistics. Entropy and uniformity use 256 equal bins from the minimum to the maximum."""
    ordered = np.sort(np.asarray(values, dtype=np.float64), axis=None)
    count = ordered.size
    mean = ordered.mean()
    offsets = ordered - mean
    squares = offsets * offsets
    moments = np.array([np.abs(offsets).sum(), squares.sum(), squares @ offsets, squares @ squares]) / count
    low, high = ordered[0], ordered[-1]
    bin_starts = np.searchsorted(ordered, np.linspace(low, high, _BINS + 1)[:-1])
    zeros = np.searchsorted(ordered, _NOISE, side="right") - np.searchsorted(ordered, -_NOISE)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    return _assemble(count, int(count - zeros), mean, moments, low, high, median, np.diff(bin_starts, append=count))


def statistics_of_bytes(picture: Ints, mask: Mask) -> Floats:
    """The same for the uint8 values under a mask, from their histogram: one pass instead of ten."""
    channels = range(picture.shape[2] if picture.ndim == 3 else 1)
    histograms = [cv2.calcHist([picture], [i], mask.view(np.uint8), [256], [0, 256]) for i in channels]
    counts = np.sum(histograms, axis=0, dtype=np.int64).ravel()
    count = int(counts.sum())
    if count == 0:
        return statistics(np.zeros(1))
    levels = np.flatnonzero(counts)
    present = counts[levels]
    mean = float(levels @ present) / count
    offsets = levels - mean
    squares = offsets * offsets
    moments = np.array([np.abs(offsets), squares, squares * offsets, squares * squares]) @ present / count
    median = levels[np.searchsorted(present.cumsum(), [(count - 1) // 2, count // 2], side="right")].mean()
    # 256 bins over a range of at most 255 never hold two whole numbers, so each level is its own bin.
    return _assemble(count, count - counts[0], mean, moments, levels[0], levels[-1], median, present)


def _assemble(
    count: int, area: float, mean: float, moments: Floats, low: float, high: float, median: float, bins: Ints
) -> Floats:
    absolute_deviation, variance, third, fourth = moments
    flat = high - low <= _NOISE
    shares = np.ones(1) if flat else bins[bins > 0] / count
    mean_square = variance + mean * mean
    return np.array(
        [
            area,
            mean,
            np.sqrt(variance),
            0.0 if flat else third / variance**1.5,
            0.0 if flat else fourth / variance**2 - 3,
            mean_square * count,
            -(shares @ np.log2(shares)),
            high,
            low,
            absolute_deviation,
            median,
            high - low,
            np.sqrt(mean_square),
            shares @ shares,
        ]
    )
