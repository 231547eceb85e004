"""Whether a picture is good enough to diagnose, and whether it shows a leaf."""

import cv2
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.vision.resize import shrink_by
from leafwatch.vision.scene import CELL_PIXELS, Scene

MIN_SIDE_PIXELS = 24
MIN_SHARPNESS = 1.2
_GREY_LEVELS = 4  # JPEG leaves a grey photo's channels a few levels apart
_MIN_HIGHLIGHT = 45
_MAX_BLOWN_SHARE = 0.25
_MIN_GREEN_SHARE = 0.04


def is_grey(rgb: Rgb) -> bool:
    step = max(1, min(rgb.shape[:2]) // 64)
    red, green, blue = cv2.split(np.ascontiguousarray(rgb[::step, ::step]))
    colourfulness = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool((colourfulness > _GREY_LEVELS).mean() <= 0.005)


def is_dark(rgb: Rgb) -> bool:
    """Quick, for a whole frame. A lamp or the moon does not make it day."""
    small = cv2.resize(rgb, (64, 64), interpolation=cv2.INTER_AREA)
    return bool(np.percentile(small.reshape(-1, 3), 98, axis=0).max() < _MIN_HIGHLIGHT)


def sharpness(scene: Scene) -> float:
    """How much weaker the edges get under a little more blur: 1 if they are a blur already."""
    # Enlarging a small photo would make it look out of focus.
    rgb = scene.original if scene.original.size < scene.rgb.size else scene.rgb
    # The first blur takes out the sensor's noise, which is sharp in any photo.
    gray = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), 0.8)
    before, after = (
        np.hypot(cv2.norm(cv2.Sobel(picture, -1, 1, 0)), cv2.norm(cv2.Sobel(picture, -1, 0, 1)))
        for picture in (gray, cv2.GaussianBlur(gray, (13, 13), 2))
    )
    return float(before / max(after, 1e-6))


def picture_fault(scene: Scene) -> Reason | None:
    if min(scene.original.shape[:2]) < MIN_SIDE_PIXELS:
        return because("too_small", pixels=MIN_SIDE_PIXELS)
    cells = shrink_by(scene.rgb, CELL_PIXELS).reshape(-1, 3)
    highlights = np.sort(cells, axis=0, kind="stable")[int(0.98 * len(cells))].astype(float)
    if highlights.max() < _MIN_HIGHLIGHT:
        return because("too_dark")
    # Only the leaves count: white paper behind them may be as bright as it likes.
    if (cells[scene.cells, 1] >= 250).mean() > _MAX_BLOWN_SHARE:
        return because("too_bright")
    if is_grey(scene.rgb):
        return because("grey")
    if cast := _colour_cast(*np.log(highlights + 10)):
        return because("colour_cast", colour=cast)
    if sharpness(scene) < MIN_SHARPNESS:
        return because("blurred")
    return None


def shows_leaf(scene: Scene) -> bool:
    return scene.green_share >= _MIN_GREEN_SHARE


def _colour_cast(red: float, green: float, blue: float) -> str | None:
    """From the logarithms of the highlights. A leaf can fill the picture, so green and yellow get most room."""
    casts = {
        "purple": min(red, blue) - green > 0.22,
        "blue": blue - green > 0.33 or blue - red > 0.55,
        "red": red - green > 0.45,
        "yellow": min(red, green) - blue > 1.0,
        "green": green - max(red, blue) > 0.55,
    }
    return next((name for name, present in casts.items() if present), None)
