"""A photo at working size, with its leaves and lesions found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.vision.colour_bins import colour_bins
from leafwatch.vision.leaf_mask import find_leaves
from leafwatch.vision.lesions import Lesions, find_lesions
from leafwatch.vision.local_texture import describe_cells
from leafwatch.vision.resize import resize_keeping_shape, shrink_by

SCENE_SIZE = 256
CELL_PIXELS = 4
# Below this share of the picture the mask is noise, and the whole picture gives steadier features.
_TRACE_OF_LEAF = 0.02


@dataclass(frozen=True)
class Scene:
    original: Rgb
    rgb: Rgb
    leaf_mask: Mask
    lesions: Lesions
    green_share: float  # of the picture

    @cached_property
    def cover(self) -> Floats:
        """The share of leaf in each cell of 4 x 4 pixels."""
        cover = shrink_by(self.leaf_mask.astype(np.float32), CELL_PIXELS)
        return cover if cover.mean() >= _TRACE_OF_LEAF else np.ones_like(cover)

    @cached_property
    def cells(self) -> Ints:
        """The flat indices of the cells that hold some leaf."""
        return np.flatnonzero(self.cover)

    @property
    def cell_weights(self) -> Floats:
        return self.cover.ravel()[self.cells]

    @cached_property
    def texture(self) -> Floats:
        return describe_cells(self.rgb, self.cover)

    @cached_property
    def colours(self) -> Floats:
        return colour_bins(shrink_by(self.rgb, CELL_PIXELS))

    def global_descriptor(self) -> Floats:
        """The look of the whole picture, background included. It can raise doubt, but never names a class."""
        even = np.full(self.cover.size, 1 / self.cover.size, dtype=np.float32)
        mean = self.texture @ even
        offsets = self.texture - mean[:, None]
        variance = np.einsum("ij,ij->i", offsets, offsets) / len(even)
        return np.concatenate([mean, np.sqrt(variance), np.sqrt(even @ self.colours)])


def preprocess(rgb: Rgb) -> Scene:
    working = resize_keeping_shape(rgb, SCENE_SIZE)
    leaves = find_leaves(working)
    return Scene(rgb, working, leaves.mask, find_lesions(working, leaves.mask), leaves.green_share)
