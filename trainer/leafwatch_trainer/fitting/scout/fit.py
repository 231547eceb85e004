"""Fits a new scout: what a base knows of symptoms, if there is one, plus some views."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import msgspec
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.encoder import ENCODER_NAME
from leafwatch.model.manifest import LeafClass, Manifest, Refusal
from leafwatch.model.patch_heads import Basis
from leafwatch.model.scores import Scores
from leafwatch.model.thresholds import Thresholds
from leafwatch.vision.recipes import SCOUT
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.data.folds import each_fold
from leafwatch_trainer.fitting.calibration import fit_calibration
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.base import Base
from leafwatch_trainer.fitting.scout.causes import RIDGE, CauseHeads, Examples, fit_cause_heads
from leafwatch_trainer.fitting.scout.features import Views
from leafwatch_trainer.fitting.scout.limits import (
    Guesses,
    choose_max_novelty,
    choose_min_confidence,
    choose_symptom_limits,
)
from leafwatch_trainer.fitting.scout.symptoms import PatchSums, fit_patch_heads

_SOURCES_TO_HOLD_OUT = 4  # with fewer, groups of photos are held out instead
_SOURCE_FOLDS = 3  # for the cause heads, which are slower to fit


@dataclass(frozen=True)
class Assessed:
    """What a model's heads make of some views."""

    symptom_scores: Floats
    probabilities: Floats
    novelty: Floats


@dataclass(frozen=True)
class Fitted:
    manifest: Manifest
    basis: Basis
    sums: PatchSums
    causes: CauseHeads
    photos: Views  # the originals that show a plant
    held_out: Assessed  # of those

    def parts(self) -> dict[str, bytes]:
        return (
            array_parts("basis", asdict(self.basis))
            | array_parts("symptoms", asdict(self.sums.symptom_head()))
            | array_parts("leaves", {"weights": self.sums.leaf_weights()})
            | array_parts("plants", {"weights": self.sums.plant_weights()})
            | self.causes.parts()
        )


def fit_scout(views: Views, classes: Sequence[LeafClass], basis: Basis, base: Base | None, seed: int) -> Fitted:
    by_source = len(np.unique(views.sources[views.is_plant])) >= _SOURCES_TO_HOLD_OUT
    folds = views.sources if by_source else views.folds
    sums, scores = fit_patch_heads(views, folds, basis, base.sums if base else None, seed)
    is_photo = views.is_original & views.is_plant
    # The patches are most of the memory, and naming does not need them.
    photos, scores = replace(views, patches=views.patches[:, :0]).rows(is_photo), scores[is_photo]
    limits = choose_symptom_limits(scores, photos.is_sick, photos.sources, base.thresholds.symptoms if base else None)
    thresholds = msgspec.structs.replace(base.thresholds, symptoms=limits) if base else Thresholds(limits)

    naming = _Naming(Examples(views.descriptors, views.labels, views.is_original), len(classes), seed)
    class_scores, novelty = naming.held_out(views.folds, is_photo)
    has_class = photos.labels != NO_CLASS
    calibration = fit_calibration(class_scores.rows(has_class), photos.labels[has_class])
    probabilities = class_scores.probabilities(calibration)
    own = _guesses(photos, probabilities, novelty, has_class)
    min_confidence, elsewhere = choose_min_confidence(own), None
    if len(np.unique(own.sources)) > 1:
        other_scores, other_novelty = naming.held_out(_source_folds(views), is_photo)
        sick = has_class & photos.is_sick
        elsewhere = _guesses(photos, other_scores.probabilities(calibration), other_novelty, sick)
    max_novelty = choose_max_novelty(own, elsewhere, min_confidence)
    manifest = Manifest(
        recipe=SCOUT,
        classes=tuple(classes),
        calibration=calibration,
        refusal=Refusal(min_confidence, max_novelty, limits.sick_false_alarm_rate),
        ridge=RIDGE,
        encoder=ENCODER_NAME,
        thresholds=thresholds,
    )
    causes = naming.fit(np.ones(len(folds), dtype=bool))
    return Fitted(manifest, basis, sums, causes, views.rows(is_photo), Assessed(scores, probabilities, novelty))


@dataclass(frozen=True)
class _Naming:
    examples: Examples
    class_count: int
    seed: int

    def fit(self, rows: Mask) -> CauseHeads:
        return fit_cause_heads(self.examples.rows(rows), self.class_count, self.seed)

    def held_out(self, folds: Ints, wanted: Mask) -> tuple[Scores, Floats]:
        elm, votes = np.zeros((2, len(folds), self.class_count))
        novelty = np.full(len(folds), np.inf)
        for is_held in each_fold(folds):
            if (rows := wanted & is_held).any() and len(set(self.examples.labels[~is_held].tolist()) - {NO_CLASS}) > 1:
                scores, novelty[rows] = self.fit(~is_held).assess(self.examples.descriptors[rows].astype(np.float32))
                elm[rows], votes[rows] = scores.elm, scores.forest
        return Scores(elm[wanted], votes[wanted]), novelty[wanted]


def _source_folds(views: Views) -> Ints:
    """The largest sources go to different folds."""
    sizes = np.bincount(views.sources, weights=views.labels != NO_CLASS)
    return np.asarray(np.argsort(np.argsort(-sizes, kind="stable"))[views.sources] % _SOURCE_FOLDS)


def _guesses(photos: Views, probabilities: Floats, novelty: Floats, rows: Mask) -> Guesses:
    is_right = probabilities.argmax(axis=1) == photos.labels
    return Guesses(probabilities.max(axis=1)[rows], novelty[rows], is_right[rows], photos.sources[rows])
