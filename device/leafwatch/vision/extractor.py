"""Follows a recipe. The trainer and the device both use this, so they cannot drift apart."""

from dataclasses import dataclass, field

from leafwatch.arrays import Floats
from leafwatch.vision.pooled import CellValues, Learnt, features_from_means, region_sums
from leafwatch.vision.recipes import POOLED_BLOCKS, Recipe, extract_paper_features
from leafwatch.vision.scene import Scene


@dataclass(frozen=True)
class Extractor:
    recipe: Recipe
    learnt: Learnt = field(default_factory=Learnt)

    def features(self, scene: Scene) -> Floats:
        if not self.recipe.pools:
            return extract_paper_features(self.recipe, scene.original)
        weights = scene.cell_weights
        return features_from_means(region_sums(self.cell_values(scene), weights[None])[0] / weights.sum())

    def cell_values(self, scene: Scene) -> list[CellValues]:
        return [POOLED_BLOCKS[block.name](scene, self.learnt, **block.parameters) for block in self.recipe.blocks]
