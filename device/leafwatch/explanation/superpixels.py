"""Divides the leaves into compact regions of like colour."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.vision.resize import shrink_by
from leafwatch.vision.scene import CELL_PIXELS, Scene

_COUNT = 28
_MIN_CELLS = 12  # per superpixel, on average
_ITERATIONS = 6
# Lab distances that weigh as much as one superpixel's width. Lightness counts least: it is mostly shade.
_COLOUR_SCALE = np.array([70, 14, 20], dtype=np.float32)


@dataclass(frozen=True)
class Superpixels:
    scene: Scene
    of_cell: Ints  # for each of the scene's leaf cells, from 0
    count: int

    @cached_property
    def of_pixel(self) -> Ints:
        """A picture of superpixel numbers; the background has the number `count`."""
        grid = np.full(self.scene.cover.shape, self.count, dtype=np.uint8)
        grid.ravel()[self.scene.cells] = self.of_cell
        pixels = grid.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
        return np.where(self.scene.leaf_mask, pixels, self.count) if self.scene.leaf_mask.any() else pixels

    def cell_weights(self) -> Floats:
        """A row for each superpixel, with the weights of its cells."""
        return np.asarray((self.of_cell == np.arange(self.count)[:, None]) * self.scene.cell_weights)

    @cached_property
    def paint(self) -> Rgb:
        """The colour of the leaf's unmarked tissue. A superpixel's own mean would keep a lesion's colour."""
        unmarked = self.scene.leaf_mask & ~self.scene.lesions.mask
        pixels = self.scene.rgb[unmarked] if unmarked.any() else self.scene.rgb.reshape(-1, 3)
        return np.asarray(np.median(pixels[::4], axis=0), dtype=np.uint8)

    def painted_out(self, hidden: Ints) -> Rgb:
        is_hidden = np.isin(np.arange(self.count + 1), hidden)
        return np.where(is_hidden[self.of_pixel][..., None], self.paint, self.scene.rgb)


def find_superpixels(scene: Scene) -> Superpixels:
    """SLIC on the leaf cells: k-means on place and colour, from evenly spread seeds."""
    count = int(np.clip(len(scene.cells) // _MIN_CELLS, 1, _COUNT))
    places = np.column_stack(np.divmod(scene.cells, scene.cover.shape[1])) / np.sqrt(len(scene.cells) / count)
    lab = cv2.cvtColor(cv2.GaussianBlur(shrink_by(scene.rgb, CELL_PIXELS), (3, 3), 0), cv2.COLOR_RGB2LAB)
    points = np.hstack([places, lab.reshape(-1, 3)[scene.cells] / _COLOUR_SCALE]).astype(np.float32)
    centres = points[_spread_out(places, count)]
    for _ in range(_ITERATIONS):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        members = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return Superpixels(scene, members.argmax(axis=0), len(members))


def _spread_out(places: Floats, count: int) -> list[int]:
    """Each seed is the place farthest from all before it."""
    seeds, gaps = [0], np.full(len(places), np.inf)
    rows, columns = places.T.copy()
    for _ in range(count - 1):
        gaps = np.minimum(gaps, (rows - rows[seeds[-1]]) ** 2 + (columns - columns[seeds[-1]]) ** 2)
        seeds.append(int(gaps.argmax()))
    return seeds
