"""Finds cropped and tilted copies, and bursts of one leaf.

The encoder picks the photos that are most alike. It cannot tell a copy from another leaf with the same disease, so
each such pair is then laid one over the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from sklearn.preprocessing import normalize

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.vision.photos import PhotoLimits, read_photo
from leafwatch_trainer.execution.cache import Arrays
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job

_NEIGHBOURS, _LEAST_LIKENESS = 3, 0.6
_ROWS_AT_ONCE = 1000
_SIDE, _KEYPOINTS = 256, 400
_LEAST_MATCHES, _LEAST_CORRELATION = 15, 0.35  # other leaves reach about 10 and 0.2
_LEAST_OVERLAP, _MOST_ZOOM = 0.1, 3.3
_BLACK = 8  # the corners that tilting leaves
_QUICK = PhotoLimits(shrink_to_pixels=2 * _SIDE)


def near_copies(paths: Sequence[Path], embeddings: Floats, executor: Executor) -> list[tuple[int, int]]:
    """Pairs of places in `paths`."""
    pairs = _nearest_pairs(normalize(embeddings))
    laid = executor.results("Copies", _overlay, "", [Job((paths[one], paths[other])) for one, other in pairs])
    return [pair for pair, result in zip(pairs, laid, strict=True) if not isinstance(result, str) and result["fits"]]


def _nearest_pairs(vectors: Floats) -> list[tuple[int, int]]:
    pairs, count = set(), min(_NEIGHBOURS + 1, len(vectors))  # the nearest is the photo itself
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        for row, likeness in enumerate(vectors[start : start + _ROWS_AT_ONCE] @ vectors.T, start):
            for other in np.argpartition(likeness, -count)[-count:].tolist():
                if other != row and likeness[other] >= _LEAST_LIKENESS:
                    pairs.add((min(row, other), max(row, other)))
    return sorted(pairs)


@dataclass(frozen=True)
class _Picture:
    grey: Rgb
    keypoints: Sequence[cv2.KeyPoint]
    codes: Ints

    @classmethod
    def of(cls, grey: Rgb) -> Self:
        orb = cv2.ORB.create(_KEYPOINTS, 1.25, 5, edgeThreshold=15, patchSize=21, fastThreshold=5)
        keypoints, codes = orb.detectAndCompute(grey, None)
        return cls(grey, keypoints, np.asarray(codes))


def _overlay(path: Path, other_path: Path) -> Arrays:
    one, other = (_small_grey(read_photo(each, _QUICK)) for each in (path, other_path))
    target = _Picture.of(one)
    sides = (_Picture.of(grey) for grey in (other, np.ascontiguousarray(other[:, ::-1])))
    return {"fits": np.array(any(_fits(one, side.grey, _movement(side, target)) for side in sides))}


def _small_grey(rgb: Rgb) -> Rgb:
    scale = _SIDE / max(rgb.shape)
    size = [max(32, round(side * scale)) for side in rgb.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=method)


def _fits(one: Rgb, other: Rgb, movement: Floats | None) -> bool:
    """Keypoints alone would also join different leaves on one patterned table."""
    if movement is None:
        return False
    size = one.shape[::-1]
    moved = cv2.warpAffine(other, movement, size, borderMode=cv2.BORDER_REFLECT)
    shown = cv2.warpAffine((other > _BLACK).astype(np.uint8), movement, size) * (one > _BLACK)
    overlap = cv2.erode(shown.astype(np.uint8), np.ones((11, 11))) > 0
    if overlap.mean() < _LEAST_OVERLAP:
        return False
    return bool(np.corrcoef(_detail(one)[overlap], _detail(moved)[overlap])[0, 1] >= _LEAST_CORRELATION)


def _movement(source: _Picture, target: _Picture) -> Floats | None:
    """The turn, zoom and shift from one picture to the other, if enough keypoints agree on one."""
    points, target_points = source.keypoints, target.keypoints
    if min(len(points), len(target_points)) < _LEAST_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(source.codes, target.codes)
    if len(matches) < _LEAST_MATCHES:
        return None
    ends = np.array([(points[match.queryIdx].pt, target_points[match.trainIdx].pt) for match in matches], np.float32)
    movement, agree = cv2.estimateAffinePartial2D(ends[:, 0].copy(), ends[:, 1].copy(), maxIters=500)
    is_sound = agree.sum() >= _LEAST_MATCHES and 1 / _MOST_ZOOM < np.hypot(*movement[0, :2]) < _MOST_ZOOM
    return np.asarray(movement) if is_sound else None


def _detail(grey: Rgb) -> Floats:
    """Flattened, so that a leaf's outline does not outweigh its veins and spots."""
    picture = grey.astype(np.float32)
    return np.asarray(np.tanh((cv2.GaussianBlur(picture, (0, 0), 1.2) - cv2.GaussianBlur(picture, (0, 0), 5)) / 4))
