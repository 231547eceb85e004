"""The `field` recipe's feature blocks: values for each cell, averaged over the leaves.

Because a feature is a mean over cells, the features of any part of a leaf follow from sums over its
cells, without another look at the pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.vision.resize import shrink_by
from leafwatch.vision.scene import CELL_PIXELS, Scene

_CELLS_AT_ONCE = 128


@dataclass(frozen=True)
class Dictionary:
    """Typical surroundings of a cell, learnt from the training photos."""

    atoms: Floats
    thresholds: Floats


@dataclass(frozen=True)
class Learnt:
    """What the blocks need from the model file."""

    dictionary: Dictionary | None = None
    backbone: Callable[[Rgb], Floats] | None = None  # returns channels x rows x columns


class CellValues(Protocol):
    def sums(self, weights: Floats) -> Floats:
        """The weighted sum of the leaf cells' values, for each row of cell weights."""


@dataclass(frozen=True)
class _Table:
    values: Floats  # a row for each leaf cell

    def sums(self, weights: Floats) -> Floats:
        return np.asarray(weights @ self.values)


@dataclass(frozen=True)
class _CoarseMap:
    values: Floats  # a row for each place on the map
    place_of_cell: Ints

    def sums(self, weights: Floats) -> Floats:
        by_place = [np.bincount(self.place_of_cell, row, len(self.values)) for row in weights]
        return np.asarray(np.array(by_place, dtype=np.float32) @ self.values)


@dataclass(frozen=True)
class _Responses:
    descriptions: Floats  # a row for each leaf cell
    dictionary: Dictionary

    def sums(self, weights: Floats) -> Floats:
        total = np.zeros((len(weights), len(self.dictionary.thresholds)), dtype=np.float32)
        # All responses at once would be 8 MB; a piece at a time stays in the processor's cache.
        for start in range(0, len(self.descriptions), _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            responses = self.descriptions[cells] @ self.dictionary.atoms
            responses -= self.dictionary.thresholds
            total += weights[:, cells] @ cv2.threshold(responses, 0, 0, cv2.THRESH_TOZERO, dst=responses)[1]
        return total


def region_sums(blocks: Sequence[CellValues], weights: Floats) -> Floats:
    return np.hstack([block.sums(weights) for block in blocks])


def features_from_means(means: Floats) -> Floats:
    """The square root lets a few cells of lesion count against a whole leaf of green."""
    return np.asarray(np.copysign(np.sqrt(np.abs(means)), means), dtype=np.float32)


def texture_dictionary(scene: Scene, learnt: Learnt) -> CellValues:
    """How strongly each cell resembles each atom."""
    if learnt.dictionary is None:
        raise ValueError("the recipe needs a dictionary")
    return _Responses(scene.texture.T[scene.cells], learnt.dictionary)


def leaf_colour(scene: Scene, _: Learnt) -> CellValues:
    """Histograms of hue, saturation and value."""
    return _Table(scene.colours[scene.cells])


def lesion_colour(scene: Scene, _: Learnt) -> CellValues:
    """The same, of the lesions alone."""
    lesion_cover = shrink_by(scene.lesions.cores.astype(np.float32), CELL_PIXELS).ravel()[scene.cells]
    return _Table(scene.colours[scene.cells] * lesion_cover[:, None])


def backbone(scene: Scene, learnt: Learnt) -> CellValues:
    """A frozen network's map, read under each cell."""
    if learnt.backbone is None:
        raise ValueError("the recipe needs a backbone")
    maps = learnt.backbone(scene.original)
    channels, map_rows, map_columns = maps.shape
    grid_rows, grid_columns = scene.cover.shape
    rows, columns = np.divmod(scene.cells, grid_columns)
    places = rows * map_rows // grid_rows * map_columns + columns * map_columns // grid_columns
    return _CoarseMap(maps.reshape(channels, -1).T, places)
