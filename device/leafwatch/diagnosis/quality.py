"""Whether a picture is good enough to diagnose."""

import numpy as np

from leafwatch.arrays import Rgb

# JPEG leaves a grey photo's channels a few levels apart.
_GREY_LEVELS = 4


def is_grey(rgb: Rgb) -> bool:
    step = max(1, min(rgb.shape[:2]) // 64)
    return bool(np.percentile(np.ptp(rgb[::step, ::step], axis=2), 99.5) <= _GREY_LEVELS)
