"""Finds the leaves in a picture: on a bench, on soil, or where foliage fills the frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.vision.segmentation import fill_holes

_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_MIN_GAP_SHARE = 0.003
_SAME_COLOUR = 7


@dataclass(frozen=True)
class Leaves:
    mask: Mask
    green_share: float  # of the picture. Bare soil can be as orange as rust, but is never green.


def find_leaves(rgb: Rgb) -> Leaves:
    """Lengths here suit a picture of about 256 x 256 pixels."""
    height, width = rgb.shape[:2]
    small = cv2.resize(rgb, (max(1, width // 2), max(1, height // 2)), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(cv2.GaussianBlur(small, (3, 3), 0), cv2.COLOR_RGB2LAB)
    lightness, a, b = (channel.astype(np.float32) for channel in cv2.split(lab))
    # Shade drains colour; this gives some of it back.
    gain = np.sqrt(150 / (lightness + 40))
    a, b = (a - 128) * gain, (b - 128) * gain

    lit = lightness > 14
    green = lit & (0.45 * b - 0.9 * a > 8) & (a < 0.05 * b - 1) & (b > 0.6 * a)
    plant = green | (lit & (b > 30) & (a < 0.75 * b))
    mask = _against_background(lightness, a, b, plant)

    tidy = cv2.morphologyEx(cv2.medianBlur(mask.view(np.uint8), 3), cv2.MORPH_CLOSE, _DISC)
    filled = _fill_lesions(tidy > 0, np.dstack([0.25 * lightness, a, b]))
    full_size = cv2.resize(filled.view(np.uint8) * np.uint8(255), (width, height), interpolation=cv2.INTER_LINEAR)
    return Leaves(full_size > 127, float((green & filled).mean()))


def _against_background(lightness: Floats, a: Floats, b: Floats, plant: Mask) -> Mask:
    """Where there is a background, what differs from it is leaf, whatever the light. Elsewhere colour decides."""
    centres = _two_colours(a[::2, ::2].ravel(), b[::2, ::2].ravel())
    if centres is None:
        return plant
    background, leaf = centres
    step = leaf - background
    towards_leaf = ((a - background[0]) * step[0] + (b - background[1]) * step[1]) / (step @ step + 1e-6)
    leafier = towards_leaf > 0.5
    if np.hypot(*step) < 6 or leafier.all() or not leafier.any():
        return plant
    rim = np.ones_like(plant)
    rim[4:-4, 4:-4] = False
    backdrop = rim & ~leafier
    if plant[leafier].mean() < 0.1 or backdrop.sum() < 0.05 * rim.sum():
        return plant
    if plant[backdrop].mean() > 0.5 and (
        backdrop.sum() < 0.8 * rim.sum() or np.ptp(np.percentile(a[rim], [10, 90])) > 6
    ):
        return plant  # both colours are foliage; an even rim all round would be a bench under a green cast
    mask: Mask = (towards_leaf > 0.5) | (plant & (towards_leaf > 0.35))

    # Dead and pale tissue is not leaf-coloured, but it adjoins the leaf and stands out from an even background.
    off_a, off_b = a - np.median(a[backdrop]), b - np.median(b[backdrop])
    distance = cv2.magnitude(off_a, off_b)
    limit = max(7.0, 2.2 * float(np.percentile(distance[backdrop], 80)))
    shadowy = lightness < 0.5 * np.median(lightness[backdrop])  # a shadow is tinted by the sky or the leaf
    warmer = off_b - 0.5 * off_a > -0.15 * distance
    stands_out = warmer & (distance > limit) & (~shadowy | ((b > 9) & (lightness > 22)))
    smooth = cv2.blur(np.abs(cv2.Laplacian(lightness, -1)), (3, 3)) < 3  # as a soft shadow is
    stands_out &= ~mask & (~smooth | (distance > 2.5 * limit))
    # Opening drops the thin rim of mixed colour around every leaf.
    patches: Ints = cv2.morphologyEx(stands_out.view(np.uint8), cv2.MORPH_OPEN, _DISC)
    count, parts = cv2.connectedComponents(mask.view(np.uint8) | patches, connectivity=4)
    has_leaf = np.bincount(parts[mask], minlength=count) > 0.2 * np.bincount(parts.ravel(), minlength=count)
    return np.asarray(has_leaf.take(np.asarray(parts, dtype=np.intp)))


def _fill_lesions(mask: Mask, colours: Floats) -> Mask:
    """Fills the holes, which are mostly dead tissue. In a canopy, a large one in the soil's colour is a gap."""
    filled = fill_holes(mask)
    holes = filled & ~mask
    is_canopy = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.15
    if not is_canopy or holes.sum() < _MIN_GAP_SHARE * mask.size or filled[::2, ::2].mean() > 0.98:
        return filled
    background = np.median(colours[::2, ::2][~filled[::2, ::2]], axis=0)
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(holes.view(np.uint8), connectivity=4)
    for part in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= _MIN_GAP_SHARE * mask.size):
        hole = parts == part
        if np.linalg.norm(colours[hole].mean(axis=0) - background) < _SAME_COLOUR:
            filled[hole] = False
    return filled


def _two_colours(a: Floats, b: Floats) -> tuple[Floats, Floats] | None:
    """Two-means of the colours: the less and the more leaf-like centre."""
    points = np.stack([a, b])
    leafiness = 0.6 * b - a
    side, total = leafiness > leafiness.mean(), points.sum(axis=1)
    for _ in range(6):
        count = int(side.sum())
        if count in (0, side.size):
            return None
        leaf = points @ side.astype(np.float32) / count
        background = (total - leaf * count) / (side.size - count)
        side = (leaf - background) @ points > (leaf @ leaf - background @ background) / 2
    return background, leaf
