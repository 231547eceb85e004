"""The `field` recipe's feature blocks: values for each cell, averaged over the leaves.

Because a feature is a mean over cells, the features of any part of a leaf follow from sums over its
cells, without another look at the pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.vision.resize import shrink_by
from leafwatch.vision.scene import CELL_PIXELS, Scene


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


@dataclass(frozen=True)
class CellValues:
    values: Floats  # a row for each leaf cell or, with row_of_cell, for each place on a coarser map
    row_of_cell: Ints | None = None

    def sums(self, weights: Floats) -> Floats:
        """The weighted sum of the cells' values, for each row of cell weights."""
        if self.row_of_cell is not None:
            weights = np.array([np.bincount(self.row_of_cell, row, len(self.values)) for row in weights])
        return np.asarray(weights.astype(np.float32, copy=False) @ self.values)


def region_sums(blocks: Sequence[CellValues], weights: Floats) -> Floats:
    return np.hstack([block.sums(weights) for block in blocks])


def features_from_means(means: Floats) -> Floats:
    """The square root lets a few cells of lesion count against a whole leaf of green."""
    return np.asarray(np.copysign(np.sqrt(np.abs(means)), means), dtype=np.float32)


def texture_dictionary(scene: Scene, learnt: Learnt) -> CellValues:
    """How strongly each cell resembles each atom."""
    if learnt.dictionary is None:
        raise ValueError("the recipe needs a dictionary")
    responses = scene.texture.take(scene.cells, axis=1).T @ learnt.dictionary.atoms
    responses -= learnt.dictionary.thresholds
    return CellValues(cv2.threshold(responses, 0, 0, cv2.THRESH_TOZERO, dst=responses)[1])


def leaf_colour(scene: Scene, _: Learnt) -> CellValues:
    """Histograms of hue, saturation and value."""
    return CellValues(scene.colours[scene.cells])


def lesion_colour(scene: Scene, _: Learnt) -> CellValues:
    """The same, of the lesions alone."""
    lesion_cover = shrink_by(scene.lesions.cores.astype(np.float32), CELL_PIXELS).ravel()[scene.cells]
    return CellValues(scene.colours[scene.cells] * lesion_cover[:, None])


def backbone(scene: Scene, learnt: Learnt) -> CellValues:
    """A frozen network's map, read under each cell."""
    if learnt.backbone is None:
        raise ValueError("the recipe needs a backbone")
    maps = learnt.backbone(scene.original)
    channels, map_rows, map_columns = maps.shape
    grid_rows, grid_columns = scene.cover.shape
    rows, columns = np.divmod(scene.cells, grid_columns)
    places = rows * map_rows // grid_rows * map_columns + columns * map_columns // grid_columns
    return CellValues(maps.reshape(channels, -1).T, places)
