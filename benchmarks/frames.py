"""Canopy frames composed from close-ups, since no labelled canopy frames could be had."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.cameras.settings import CameraSettings
from leafwatch.simulation import draw_leaf
from leafwatch.vision.photos import read_photo

WIDTH, HEIGHT = 1920, 1080
TILING = CameraSettings(source="folder:.").tiling  # the daemon's default
_PIECE = 256
# Healthy photos are larger than rusty ones. Passing all through one size keeps sharpness from giving the class away.
_COMMON_SIZE = 128


def pieces_of(paths: Sequence[Path]) -> list[Rgb]:
    pieces = []
    for rgb in map(read_photo, paths):
        if (side := min(rgb.shape[:2])) >= _COMMON_SIZE:
            top, left = ((length - side) // 2 for length in rgb.shape[:2])
            square = rgb[top : top + side, left : left + side]
            pieces.append(cv2.resize(square, (_COMMON_SIZE, _COMMON_SIZE), interpolation=cv2.INTER_AREA))
    return pieces


def draw_spotted_leaf(rng: np.random.Generator) -> Rgb:
    """With ragged spots and yellow halos. The starters do not take the round dots of `draw_leaf` for a disease."""
    leaf = draw_leaf("healthy", rng).astype(np.float32)
    is_leaf = leaf[..., 1] > leaf[..., 2] + 25
    spots = sum(
        weight * cv2.resize(rng.normal(size=(cells, cells)), is_leaf.shape, interpolation=cv2.INTER_CUBIC)
        for cells, weight in ((18, 1), (50, 0.4), (128, 0.2))
    )
    for level, colour in ((0.3, (185, 175, 60)), (1.0, (95, 60, 35))):
        leaf += (is_leaf * np.clip(2 * (spots - level), 0, 0.9))[..., None] * (colour - leaf)
    return leaf.astype(np.uint8)


def _mosaic(pieces: Sequence[Rgb], rng: np.random.Generator, side: int = _PIECE) -> Rgb:
    """Shifted at random, so that its seams do not follow the tiles."""
    method = cv2.INTER_CUBIC if side > _COMMON_SIZE else cv2.INTER_AREA

    def piece() -> Rgb:
        return cv2.resize(pieces[int(rng.integers(len(pieces)))], (side, side), interpolation=method)

    rows = [np.hstack([piece() for _ in range(WIDTH // side + 2)]) for _ in range(HEIGHT // side + 2)]
    top, left = rng.integers(side, size=2)
    return np.vstack(rows)[top : top + HEIGHT, left : left + WIDTH].copy()


def compose_frame(healthy: Sequence[Rgb], sick: Sequence[Rgb], sick_share: float, seed: int, shrink: int = 1) -> Rgb:
    """The disease is one patch, anywhere in the frame: a square if that fits. `shrink` makes every leaf smaller."""
    rng = np.random.default_rng(seed)
    frame, area = _mosaic(healthy, rng, _PIECE // shrink), sick_share * WIDTH * HEIGHT
    if height := min(round(area**0.5), HEIGHT - 1):
        width = min(round(area / height), WIDTH - 1)
        top, left = rng.integers([HEIGHT - height, WIDTH - width])
        patch = np.s_[top : top + height, left : left + width]
        frame[patch] = _mosaic(sick, rng, _PIECE // shrink)[patch]
    return frame
