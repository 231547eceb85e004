"""The finding for one close-up or tile: an answer, or the reason for giving none."""

from dataclasses import dataclass

import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.diagnosis.crops import classes_of_crop
from leafwatch.diagnosis.quality import picture_fault, shows_leaf
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.diagnosis.result import Status
from leafwatch.model.model import Assessment, Model
from leafwatch.vision.scene import Scene, preprocess


@dataclass(frozen=True)
class Finding:
    status: Status
    reason: Reason | None
    probabilities: Floats  # of all the model's classes; those of other crops are zero
    leaf_share: float  # of the picture; zero if it shows no leaf
    lesion_share: float  # of the leaves

    @property
    def best(self) -> int:
        return int(self.probabilities.argmax())


class Examiner:
    def __init__(self, model: Model, crop: str | None = None) -> None:
        self.model = model
        self.competing = classes_of_crop(model, crop)
        self._competes = np.isin(np.arange(len(model.classes)), self.competing)

    def examine(self, rgb: Rgb) -> Finding:
        return self.examine_scene(preprocess(rgb))

    def examine_scene(self, scene: Scene) -> Finding:
        assessment = self.model.assess(scene)
        # Not scaled back up to 1: ruling out other crops is no evidence for this one.
        probabilities = assessment.probabilities * self._competes
        status: Status
        if reason := picture_fault(scene):
            status = "poor_image"
        elif not shows_leaf(scene):
            status, reason = "no_leaf", because("no_leaf")
        elif reason := self._doubt(assessment):
            status = "unsure"
        else:
            status = "healthy" if self.model.classes[probabilities.argmax()].healthy else "diseased"
        leaf_share = float(scene.leaf_mask.mean()) if shows_leaf(scene) else 0.0
        return Finding(status, reason, probabilities, leaf_share, scene.lesions.share)

    def _doubt(self, assessment: Assessment) -> Reason | None:
        refusal = self.model.manifest.refusal
        best = assessment.probabilities.argmax()
        confident = assessment.probabilities[best] >= refusal.min_confidence
        # A close call between two classes raises novelty too, but only a little.
        if assessment.novelty > refusal.max_novelty + (0 if confident else 1):
            return because("unfamiliar")
        if not confident:
            return because("no_clear_match")
        if not self._competes[best]:
            return because("other_crop", crop=self.model.classes[self.competing[0]].crop)
        kinds = {self.model.classes[index].healthy for index in self.competing}
        if len(kinds) == 1 and not self._competes.all():
            missing = "sick" if True in kinds else "healthy"
            return because("one_sided_crop", missing=missing, crop=self.model.classes[best].crop)
        return None
