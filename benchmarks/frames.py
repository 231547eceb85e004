"""Canopy frames composed from close-ups, since no labelled canopy frames could be had."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.vision.photos import read_photo

WIDTH, HEIGHT = 1920, 1080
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


def _mosaic(pieces: Sequence[Rgb], rng: np.random.Generator) -> Rgb:
    """Shifted at random, so that its seams do not follow the tiles."""

    def piece() -> Rgb:
        return cv2.resize(pieces[int(rng.integers(len(pieces)))], (_PIECE, _PIECE), interpolation=cv2.INTER_CUBIC)

    rows = [np.hstack([piece() for _ in range(WIDTH // _PIECE + 2)]) for _ in range(HEIGHT // _PIECE + 2)]
    top, left = rng.integers(_PIECE, size=2)
    return np.vstack(rows)[top : top + HEIGHT, left : left + WIDTH].copy()


def compose_frame(healthy: Sequence[Rgb], sick: Sequence[Rgb], sick_share: float, seed: int) -> Rgb:
    """The disease is one square patch, anywhere in the frame."""
    rng = np.random.default_rng(seed)
    frame = _mosaic(healthy, rng)
    if side := round((sick_share * WIDTH * HEIGHT) ** 0.5):
        top, left = rng.integers([HEIGHT - side, WIDTH - side])
        patch = np.s_[top : top + side, left : left + side]
        frame[patch] = _mosaic(sick, rng)[patch]
    return frame
