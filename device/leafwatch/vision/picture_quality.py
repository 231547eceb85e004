"""Measures a picture's light, colour and focus."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Floats, Rgb

_GREY_LEVELS = 4  # JPEG leaves a grey photo's channels a few levels apart


@dataclass(frozen=True)
class PictureQuality:
    side_pixels: int  # the shorter one
    highlights: Floats  # red, green and blue
    blown_share: float  # of the leaves: white paper behind them may be as bright as it likes
    grey: bool
    sharpness: float


def measure_quality(original: Rgb, working: Rgb, leaf_cells: Floats) -> PictureQuality:
    """`working` is the picture at about 256 pixels, and `leaf_cells` a coarser grid that is above 0 on the leaves."""
    cells = cv2.resize(working, leaf_cells.shape[::-1], interpolation=cv2.INTER_AREA).reshape(-1, 3)
    on_leaves = cells[leaf_cells.ravel() > 0]
    return PictureQuality(
        side_pixels=min(original.shape[:2]),
        highlights=np.sort(cells, axis=0, kind="stable")[int(0.98 * len(cells))].astype(float),
        blown_share=float(((on_leaves if len(on_leaves) else cells)[:, 1] >= 250).mean()),
        grey=is_grey(working),
        # Enlarging a small photo would make it look out of focus.
        sharpness=measure_sharpness(original if original.size < working.size else working),
    )


def is_grey(rgb: Rgb) -> bool:
    step = max(1, min(rgb.shape[:2]) // 64)
    red, green, blue = cv2.split(np.ascontiguousarray(rgb[::step, ::step]))
    colourfulness = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool((colourfulness > _GREY_LEVELS).mean() <= 0.005)


def measure_sharpness(rgb: Rgb) -> float:
    """How much weaker the edges get under a little more blur: 1 if they are a blur already."""
    # The first blur takes out the sensor's noise, which is sharp in any photo.
    gray = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), 0.8)
    before, after = (
        np.hypot(cv2.norm(cv2.Sobel(picture, -1, 1, 0)), cv2.norm(cv2.Sobel(picture, -1, 0, 1)))
        for picture in (gray, cv2.GaussianBlur(gray, (13, 13), 2))
    )
    return float(before / max(after, 1e-6))
