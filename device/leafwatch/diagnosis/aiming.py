"""Measures a frame for the installer who aims and focuses the camera."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.quality import shows_leaf
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import Tiling, cut
from leafwatch.diagnosis.verdict import Judge, TileView
from leafwatch.model.model import Model
from leafwatch.vision.scene import preprocess

_TILE_SIZES = (128, 192, 256, 384, 512, 768, 1024)
_TILES_PER_SIZE = 16


def view_tiles(judge: Judge, rgb: Rgb, tiling: Tiling) -> dict[Box, TileView]:
    return {box: judge.view(cut(rgb, box)) for box in tiling.boxes(*rgb.shape[:2])}


def novelty_by_tile_size(model: Model, rgb: Rgb, tiling: Tiling) -> dict[int, float]:
    """The median over a sample of leaf tiles. Sizes that show no leaf are left out."""
    medians = {}
    for size, tiles in _samples_by_size(rgb, tiling):
        if values := [model.assess(scene).novelty for scene in map(preprocess, tiles) if shows_leaf(scene)]:
            medians[size] = float(np.median(values))
    return dict(sorted(medians.items()))


def _samples_by_size(rgb: Rgb, tiling: Tiling) -> Iterator[tuple[int, list[Rgb]]]:
    """Sizes that repeat another's tiles are left out."""
    grids = set()
    for size in (tiling.tile_pixels, *_TILE_SIZES):
        boxes = replace(tiling, tile_pixels=size).boxes(*rgb.shape[:2])
        if boxes[0] not in grids:
            grids.add(boxes[0])
            sample = np.random.default_rng(0).permutation(len(boxes))[:_TILES_PER_SIZE]
            yield size, [cut(rgb, boxes[index]) for index in sample]
