"""A model of the scout recipe: it looks for symptoms first, and then for their cause."""

from dataclasses import dataclass, replace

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
from leafwatch.model.taught import TaughtPatchElm, taught_probabilities, with_taught_neurons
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
        self._leaf_weights = archive.array("leaves/weights.npy")
        self._cause_forest = Forest(archive.parts[FOREST_PART])
        head, elm = PatchElm(**archive.arrays("symptoms")), RadialElm(**archive.arrays("elm"))
        self._trained_neurons, plant_weights = len(elm.centres), archive.array("plants/weights.npy")
        if teaching := manifest.teaching:
            taught = archive.arrays("taught")
            limits = (teaching.caution, teaching.max_drop)
            head = TaughtPatchElm(head.centres, head.output_weights, taught["symptom_weights"], *limits)
            elm, plant_weights = (
                with_taught_neurons(elm, taught["centres"], taught["weight_changes"]),
                taught["plant_weights"],
            )
        self.symptom_head, self._cause_elm, self._plant_weights = head, elm, plant_weights

    def examine(self, original: Rgb, may_skip: bool = False) -> Evidence:
        """With `may_skip`, a picture without a plant's colours costs no pass of the encoder."""
        rgb, limits = to_input(original), self.thresholds.plant
        lab = to_lab(rgb)
        green, yellowness = is_green(lab, limits.min_green_to_yellow), lab[..., 2]
        brown_share = float((~green & (yellowness > limits.min_brown_chroma)).mean())
        if may_skip and (green | (yellowness > limits.min_vivid_chroma)).mean() < limits.min_colour_share:
            quality = measure_quality(original, rgb, np.zeros((_QUALITY_CELLS,) * 2))
            return Evidence(quality, brown_share, np.zeros(len(self.classes)))

        patches, descriptor = self._features(rgb, lab)
        leaf_map = linear(patches, self._leaf_weights)
        quality = measure_quality(original, rgb, to_pixels(leaf_map, _QUALITY_CELLS))
        evidence = self.with_findings(Evidence(quality, brown_share, np.empty(0)), patches, descriptor)
        masks = self._masks(lab, green, leaf_map, evidence.symptom_map)
        return replace(
            evidence,
            leaf_map=leaf_map,
            leaf_share=float(masks.leaves.mean()),
            green_share=float(masks.green.mean()),
            lesion_share=float(masks.lesions.mean()),
            distance=limits.size_weight * self._basis.distance(patches)
            + limits.fineness_weight * fineness(rgb, leaf_map),
        )

    def features(self, original: Rgb) -> tuple[Floats, Floats]:
        """The patches and the descriptor. Teaching leaves these as they are."""
        return self._features(rgb := to_input(original), to_lab(rgb))

    def _features(self, rgb: Rgb, lab: Floats) -> tuple[Floats, Floats]:
        tokens = self._encoder(rgb)
        patches = self._basis.project(tokens, patch_colours(lab))
        return patches, self._basis.descriptor(tokens, patches, rgb)

    def with_findings(self, evidence: Evidence, patches: Floats, descriptor: Floats) -> Evidence:
        """Fills in what the heads that can be taught make of those features."""
        symptom_map = self.symptom_head.scores(patches)
        probabilities, novelty, is_like_taught = self.causes(descriptor[None])
        return replace(
            evidence,
            probabilities=probabilities[0],
            novelty=float(novelty[0]),
            is_like_taught=bool(is_like_taught[0]),
            symptom_score=float(tile_score(symptom_map)),
            symptom_map=symptom_map,
            plant_score=float(linear(self._basis.whole_picture(descriptor), self._plant_weights)),
        )

    def symptom_map(self, original: Rgb) -> Floats:
        rgb = to_input(original)
        return self.symptom_head.scores(self._basis.project(self._encoder(rgb), patch_colours(to_lab(rgb))))

    def symptom_probability(self, scores: Floats | float) -> Floats:
        return self.thresholds.symptoms.probability(scores)

    def cause_scores(self, descriptors: Floats) -> Scores:
        elm = self._cause_elm
        votes = self._cause_forest.votes(forest_inputs(elm, descriptors))
        return Scores(elm.scores(descriptors), np.pad(votes, [(0, 0), (0, len(self.classes) - votes.shape[1])]))

    def causes(self, descriptors: Floats) -> tuple[Floats, Floats, Mask]:
        """For each row of descriptors: class probabilities, a novelty score, and whether it is like a taught photo."""
        scores, (neurons, novelty) = self.cause_scores(descriptors), self._cause_elm.nearest(descriptors)
        probabilities, is_like_taught = (
            scores.probabilities(self.manifest.calibration),
            neurons >= self._trained_neurons,
        )
        if teaching := self.manifest.teaching:
            probabilities[is_like_taught] = taught_probabilities(scores.raw[is_like_taught], teaching)
        return probabilities, novelty, is_like_taught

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
