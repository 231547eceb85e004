"""A picture as the encoder sees it: a grid of patches, with what NumPy can say of their colours."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.vision.colour_bins import colour_bins

PATCH_PIXELS = 14
GRID = 15
INPUT_PIXELS = GRID * PATCH_PIXELS
COLOUR_FEATURES = 8
_CELLS_PER_PATCH = 3  # along each side, for the colour histograms


def to_input(rgb: Rgb) -> Rgb:
    shrinks = min(rgb.shape[:2]) >= INPUT_PIXELS
    return cv2.resize(rgb, (INPUT_PIXELS,) * 2, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def to_lab(rgb: Rgb) -> Floats:
    """Lightness from 0 to 255; a (green to red) and b (blue to yellow) around 0."""
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB) - np.array([0, 128, 128], dtype=np.float32))


def hue_of(a: Floats, b: Floats) -> Floats:
    """In degrees: below 0 for green, above it for brown, and near 0 for yellow, grey and white."""
    return np.asarray(np.degrees(np.arctan2(a, np.maximum(b, 0) + 8)))


def patch_means(picture: Floats) -> Floats:
    """One value, or one row, for each patch."""
    means = cv2.resize(picture.astype(np.float32, copy=False), (GRID, GRID), interpolation=cv2.INTER_AREA)
    return means.reshape(GRID * GRID, *picture.shape[2:])


def to_pixels(patch_values: Floats, side: int = INPUT_PIXELS) -> Floats:
    return cv2.resize(patch_values.reshape(GRID, GRID).astype(np.float32), (side, side))


def patch_colours(lab: Floats) -> Floats:
    """Each patch's colour, how much it varies, and how far its hue is from the picture's greenest patches.

    The encoder was trained to ignore colour, so it hardly sees plain yellowing.
    """
    lightness, a, b = cv2.split(lab)
    values = cv2.merge([lightness, a, b, hue_of(a, b)])
    means = patch_means(values)
    deviations = np.sqrt(np.maximum(patch_means(values * values) - means * means, 0))
    hue = means[:, 3]
    return np.column_stack([means, deviations[:, 1:], hue - np.sort(hue)[len(hue) // 7]])


def colour_histograms(rgb: Rgb, marked: Ints) -> Floats:
    """Of the marked patches, which hold the lesions, and of the whole picture."""
    cells = cv2.resize(rgb, (GRID * _CELLS_PER_PATCH,) * 2, interpolation=cv2.INTER_AREA)
    by_patch = patch_means(colour_bins(cells).reshape(*cells.shape[:2], -1))
    return np.asarray(np.sqrt(np.concatenate([by_patch[marked].mean(axis=0), by_patch.mean(axis=0)]).clip(0)))


def is_green(lab: Floats, min_green_to_yellow: float) -> Mask:
    a, b = lab[..., 1], lab[..., 2]
    return np.asarray((a < -2) & (-a > min_green_to_yellow * b) & (a < b))  # the last rules out blue sky


def fineness(rgb: Rgb, leaf_map: Floats) -> float:
    """How quickly the brightness changes even in the calmest parts of the leaves. Distant leaves have no calm part."""
    side = INPUT_PIXELS // 2
    leaves = to_pixels(leaf_map, side) > 0
    if not leaves.any():
        return 0.0
    green = cv2.resize(rgb[..., 1], (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    brightness = np.log(cv2.GaussianBlur(green, (0, 0), 0.8) + 20)
    slope = cv2.magnitude(cv2.Sobel(brightness, -1, 1, 0), cv2.Sobel(brightness, -1, 0, 1)) / 8
    return float(np.percentile(slope[leaves], 30) / (brightness[leaves].std() + 0.02))
