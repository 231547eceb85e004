"""A recipe says how a photo becomes a feature vector. The model file carries it.

A released name never changes its output, because stored models depend on it: improve under a new name.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from leafwatch.arrays import Floats, Rgb
from leafwatch.vision import paper_features, pooled
from leafwatch.vision.patches import INPUT_PIXELS
from leafwatch.vision.resize import resize_square
from leafwatch.vision.scene import SCENE_SIZE
from leafwatch.vision.segmentation import Segmented, segment_fuzzy_intensity, segment_kmeans_leaf


class Block(Struct, frozen=True):
    name: str
    parameters: dict[str, int | str] = {}


class Recipe(Struct, frozen=True):
    name: str
    size: Annotated[int, Meta(ge=32, le=1024)]
    resize: str
    segmentation: str
    blocks: tuple[Block, ...]

    @property
    def pools(self) -> bool:
        """Whether its features are means over the cells of a Scene."""
        return self.segmentation == FIELD.segmentation

    @property
    def needs_lime_package(self) -> bool:
        """The papers' recipes do, and then an explanation takes minutes."""
        return self.segmentation in SEGMENTATIONS


RESIZES: dict[str, Callable[[Rgb, int], Rgb]] = {"square_area": resize_square}
SEGMENTATIONS: dict[str, Callable[[Rgb], Segmented]] = {
    "kmeans_leaf": segment_kmeans_leaf,
    "fuzzy_intensity": segment_fuzzy_intensity,
}
BLOCKS: dict[str, Callable[..., Floats]] = {
    "image_statistics": paper_features.image_statistics,
    "gldm_statistics": paper_features.gldm_statistics,
    "lbp_statistics": paper_features.lbp_statistics,
    "colour_histogram_statistics": paper_features.colour_histogram_statistics,
    "hu_statistics": paper_features.hu_statistics,
    "fft_statistics": paper_features.fft_statistics,
    "dwt_statistics": paper_features.dwt_statistics,
    "hu_moments": paper_features.hu_moments,
    "hsv_histogram": paper_features.hsv_histogram,
    "haralick": paper_features.haralick,
}
POOLED_BLOCKS: dict[str, Callable[..., pooled.CellValues]] = {
    "texture_dictionary": pooled.texture_dictionary,
    "leaf_colour": pooled.leaf_colour,
    "lesion_colour": pooled.lesion_colour,
    "backbone": pooled.backbone,
}

FIELD = Recipe(
    name="field",
    size=SCENE_SIZE,
    resize="keep_shape",
    segmentation="leaves_and_lesions",
    blocks=(Block("texture_dictionary"), Block("leaf_colour"), Block("lesion_colour")),
)
ILDD = Recipe(
    name="ildd",
    size=224,
    resize="square_area",
    segmentation="kmeans_leaf",
    blocks=(
        Block("image_statistics"),
        Block("gldm_statistics", {"spacing": 4}),
        Block("lbp_statistics"),
        Block("colour_histogram_statistics", {"bins": 16}),
        Block("hu_statistics"),
        Block("fft_statistics"),
        Block("dwt_statistics", {"wavelet": "db4"}),
    ),
)
WHEAT_RF = Recipe(
    name="wheat-rf",
    size=250,
    resize="square_area",
    segmentation="fuzzy_intensity",
    blocks=(Block("hu_moments"), Block("hsv_histogram", {"bins": 8}), Block("haralick", {"distance": 1})),
)
SCOUT = Recipe(name="scout", size=INPUT_PIXELS, resize="square", segmentation="symptom_map", blocks=())
RECIPES = {recipe.name: recipe for recipe in (SCOUT, FIELD, ILDD, WHEAT_RF)}


def unknown_steps(recipe: Recipe) -> list[str]:
    """The steps of a recipe that this version of Leafwatch does not have."""
    if recipe == SCOUT:
        return []
    steps = [recipe.resize, recipe.segmentation, *(block.name for block in recipe.blocks)]
    pooled_steps = {FIELD.resize, FIELD.segmentation, *POOLED_BLOCKS}
    known = pooled_steps if recipe.pools else {*RESIZES, *SEGMENTATIONS, *BLOCKS}
    return [step for step in steps if step not in known]


def extract_paper_features(recipe: Recipe, rgb: Rgb) -> Floats:
    photo = SEGMENTATIONS[recipe.segmentation](RESIZES[recipe.resize](rgb, recipe.size))
    blocks = [BLOCKS[block.name](photo, **block.parameters) for block in recipe.blocks]
    return np.concatenate(blocks).astype(np.float32)
