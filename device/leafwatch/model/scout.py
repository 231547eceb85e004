"""A model of the scout recipe: it looks for symptoms first, and then for their cause."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.arrays import Floats, Mask, Rgb
from leafwatch.model.archive import FOREST_PART, Archive
from leafwatch.model.elm import RadialElm
from leafwatch.model.encoder import find_encoder, open_encoder
from leafwatch.model.evidence import Evidence
from leafwatch.model.forest import Forest
from leafwatch.model.patch_heads import Basis, PatchElm, linear, tile_score
from leafwatch.model.scores import Scores
from leafwatch.vision.patches import GRID, fineness, is_green, patch_colours, to_input, to_lab, to_pixels
from leafwatch.vision.picture_quality import measure_quality
from leafwatch.vision.severity import mark_leaves, mark_lesions

_QUALITY_CELLS = 3 * GRID


def forest_inputs(elm: RadialElm, descriptors: Floats) -> Floats:
    """Trees split on one number at a time, so they get the ELM's main components and the colour histograms."""
    return np.hstack([elm.project(descriptors)[:, -64:], descriptors[:, -60:]])


@dataclass(frozen=True)
class Masks:
    leaves: Mask
    green: Mask
    lesions: Mask


class Scout:
    def __init__(self, name: str, archive: Archive) -> None:
        manifest = archive.manifest
        if manifest.thresholds is None or manifest.encoder is None:
            raise ValueError("a scout needs thresholds and an encoder")
        self.name = name
        self.sha256 = archive.sha256
        self.manifest = manifest
        self.classes = manifest.classes
        self.thresholds = manifest.thresholds
        self._encoder = open_encoder(find_encoder(manifest.encoder))
        self._basis = Basis(**archive.arrays("basis"))
        self._symptoms = PatchElm(**archive.arrays("symptoms"))
        self._leaf_weights = archive.array("leaves/weights.npy")
        self._plant_weights = archive.array("plants/weights.npy")
        self._cause_elm = RadialElm(**archive.arrays("elm"))
        self._cause_forest = Forest(archive.parts[FOREST_PART])

    def examine(self, original: Rgb, may_skip: bool = False) -> Evidence:
        """With `may_skip`, a picture without a plant's colours costs no pass of the encoder."""
        rgb, limits = to_input(original), self.thresholds.plant
        lab = to_lab(rgb)
        green, yellowness = is_green(lab, limits.min_green_to_yellow), lab[..., 2]
        brown_share = float((~green & (yellowness > limits.min_brown_chroma)).mean())
        if may_skip and (green | (yellowness > limits.min_vivid_chroma)).mean() < limits.min_colour_share:
            quality = measure_quality(original, rgb, np.zeros((_QUALITY_CELLS,) * 2))
            return Evidence(quality, brown_share, np.zeros(len(self.classes)))

        tokens = self._encoder(rgb)
        patches = self._basis.project(tokens, patch_colours(lab))
        symptom_map, leaf_map = self._symptoms.scores(patches), linear(patches, self._leaf_weights)
        descriptor = self._basis.descriptor(tokens, patches, rgb)
        probabilities, novelty = self.causes(descriptor[None])
        masks = self._masks(lab, green, leaf_map, symptom_map)
        return Evidence(
            quality=measure_quality(original, rgb, to_pixels(leaf_map, _QUALITY_CELLS)),
            brown_share=brown_share,
            probabilities=probabilities[0],
            novelty=float(novelty[0]),
            symptom_score=float(tile_score(symptom_map)),
            symptom_map=symptom_map,
            plant_score=float(linear(self._basis.whole_picture(descriptor), self._plant_weights)),
            leaf_map=leaf_map,
            leaf_share=float(masks.leaves.mean()),
            green_share=float(masks.green.mean()),
            lesion_share=float(masks.lesions.mean()),
            distance=limits.size_weight * self._basis.distance(patches)
            + limits.fineness_weight * fineness(rgb, leaf_map),
        )

    def symptom_map(self, original: Rgb) -> Floats:
        rgb = to_input(original)
        return self._symptoms.scores(self._basis.project(self._encoder(rgb), patch_colours(to_lab(rgb))))

    def symptom_probability(self, scores: Floats | float) -> Floats:
        return self.thresholds.symptoms.probability(scores)

    def descriptor(self, original: Rgb) -> Floats:
        tokens = self._encoder(rgb := to_input(original))
        return self._basis.descriptor(tokens, self._basis.project(tokens, patch_colours(to_lab(rgb))), rgb)

    def cause_scores(self, descriptors: Floats) -> Scores:
        elm = self._cause_elm
        return Scores(elm.scores(descriptors), self._cause_forest.votes(forest_inputs(elm, descriptors)))

    def causes(self, descriptors: Floats) -> tuple[Floats, Floats]:
        """A row of class probabilities, and a novelty score, for each row of descriptors."""
        probabilities = self.cause_scores(descriptors).probabilities(self.manifest.calibration)
        return probabilities, self._cause_elm.novelty(descriptors)

    def masks(self, rgb: Rgb, evidence: Evidence) -> Masks:
        """At the picture's own size."""
        lab = to_lab(to_input(rgb))
        green = is_green(lab, self.thresholds.plant.min_green_to_yellow)
        small = self._masks(lab, green, evidence.leaf_map, evidence.symptom_map)
        each = (small.leaves, small.green, small.lesions)
        return Masks(*(cv2.resize(mask.astype(np.float32), rgb.shape[1::-1]) > 0.5 for mask in each))

    def _masks(self, lab: Floats, green: Mask, leaf_map: Floats, symptom_map: Floats) -> Masks:
        leaves = mark_leaves(lab, leaf_map, green, self.thresholds.lesions)
        return Masks(leaves, leaves & green, mark_lesions(lab, leaves, symptom_map, green, self.thresholds.lesions))
