"""Histograms of hue, saturation and value."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb


def _soft_bins(centres: Sequence[float], period: int | None = None) -> Floats:
    """For each byte value, its share in each bin. Sharp bins would turn a slight tint into a jump."""
    table = [np.interp(np.arange(256), centres, one_bin, period=period) for one_bin in np.eye(len(centres))]
    return np.array(table, dtype=np.float32).T.copy()


# Hue runs from 0 to 180, with the bins crowded between orange and green.
_HSV_BINS = (
    _soft_bins([0, 6, 11, 16, 21, 26, 31, 36, 41, 47, 54, 62, 72, 85, 110, 150], period=180),
    _soft_bins([0, 30, 60, 90, 125, 160, 205, 255]),
    _soft_bins([10, 45, 85, 130, 185, 255]),
)


def colour_bins(rgb: Rgb) -> Floats:
    """One row for each pixel, with its share in each bin. A mean of rows is three histograms."""
    hsv: Ints = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV).reshape(-1, 3)
    return np.hstack([table.take(hsv[:, channel], axis=0) for channel, table in enumerate(_HSV_BINS)])
