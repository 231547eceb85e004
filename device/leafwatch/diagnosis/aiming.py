"""Measures a frame for the installer who aims and focuses the camera."""

from dataclasses import dataclass, replace

import numpy as np

from leafwatch.arrays import Mask, Rgb
from leafwatch.diagnosis.closeup import Examiner, Finding
from leafwatch.diagnosis.diagnoser import cut
from leafwatch.diagnosis.quality import sharpness, shows_leaf
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.model.model import Model
from leafwatch.vision.scene import survey

_TILE_SIZES = (128, 192, 256, 384, 512, 768, 1024)
_TILES_PER_SIZE = 16


@dataclass(frozen=True)
class TileView:
    box: Box
    finding: Finding
    leaf_mask: Mask
    sharpness: float


def view_tiles(examiner: Examiner, rgb: Rgb, tiling: Tiling) -> list[TileView]:
    scenes = ((box, survey(cut(rgb, box))) for box in tiling.boxes(*rgb.shape[:2]))
    return [TileView(box, examiner.examine_scene(scene), scene.leaf_mask, sharpness(scene)) for box, scene in scenes]


def strangeness_by_tile_size(model: Model, rgb: Rgb, tiling: Tiling) -> dict[int, float]:
    """The median over a sample of leaf tiles. Sizes that show no leaf, or repeat another's tiles, are left out."""
    medians, grids = {}, set()
    for size in (tiling.tile_pixels, *_TILE_SIZES):
        boxes = replace(tiling, tile_pixels=size).boxes(*rgb.shape[:2])
        if boxes[0] in grids:
            continue
        grids.add(boxes[0])
        sample = np.random.default_rng(0).permutation(len(boxes))[:_TILES_PER_SIZE]
        scenes = (survey(cut(rgb, boxes[index])) for index in sample)
        if values := [model.assess(scene).strangeness for scene in scenes if shows_leaf(scene)]:
            medians[size] = float(np.median(values))
    return dict(sorted(medians.items()))
