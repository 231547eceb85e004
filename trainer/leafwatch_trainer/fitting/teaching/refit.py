"""The ridge fits of training, carried on from where the base left off, with the teaching set as one more source."""

from dataclasses import dataclass

import msgspec
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.archive import Archive
from leafwatch.model.elm import RadialElm
from leafwatch.model.manifest import Manifest, ModelId, Teaching
from leafwatch.model.patch_heads import PatchElm
from leafwatch.model.taught import TaughtPatchElm, taught_probabilities
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.data.folds import folds_of_groups
from leafwatch_trainer.fitting.scout.base import Base
from leafwatch_trainer.fitting.scout.causes import Examples, extend_cause_elm
from leafwatch_trainer.fitting.scout.features import Views
from leafwatch_trainer.fitting.scout.fit import Assessed
from leafwatch_trainer.fitting.scout.symptoms import fit_patch_heads
from leafwatch_trainer.fitting.teaching.teaching_set import TeachingSet

# Each side of a source in training weighs 1. These are for so many photos or more.
_HEALTHY_WEIGHT, _FULL_HEALTHY_PHOTOS = 4, 10
_SICK_WEIGHT, _FULL_SICK_PHOTOS = 2, 20
# Real sick scenes take over from the safeguards. Each pair is for none of them, and for enough.
TRUSTED_SICK_SCENES = 20
_MADE_UP_WEIGHTS = (2.5, 0.5)
CAUTIONS = (0.4, 0.1)
_NO_LIMIT = 10.0
_ROUNDING = 0.01

# A name then takes a score of 0.43, or more among many classes.
_ELM_WEIGHT, _UNKNOWN_SCORE, _MIN_CONFIDENCE = 12, 0.28, 0.85
_FAMILIAR_SHARE = 0.9
_MOST_NEURONS = 1000


@dataclass(frozen=True)
class Refitted:
    manifest: Manifest
    parts: dict[str, bytes]  # those to add to the base's
    photos: Views  # the originals
    scenes: Ints  # this and the rest are of those
    held_out: Assessed
    is_like_taught: Mask
    by_scene: bool  # else there was one scene, and single photos were held out
    is_trusted: bool


def refit(teaching_set: TeachingSet, untaught: Archive, base: Base, base_id: ModelId, seed: int) -> Refitted:
    classes = teaching_set.classes_after(untaught.manifest.classes)
    views, scenes = teaching_set.labelled_views(classes), teaching_set.scenes
    is_photo, by_scene = views.is_original, len(np.unique(scenes)) > 1
    groups = scenes if by_scene else views.photo_numbers
    photo_folds = folds_of_groups(views.is_sick[is_photo].astype(int), groups[is_photo], seed)
    folds = photo_folds[np.searchsorted(views.photo_numbers[is_photo], views.photo_numbers)]

    trust = min(1, len(np.unique(scenes[is_photo & views.is_sick])) / TRUSTED_SICK_SCENES)
    caution, limits = round(float(np.interp(trust, (0, 1), CAUTIONS)), 4), base.thresholds.symptoms
    # What the base calls sick can then become doubtful, but never healthy.
    max_drop = _NO_LIMIT if trust == 1 else round(limits.min_sick_score - limits.max_healthy_score - _ROUNDING, 4)
    head = PatchElm(**untaught.arrays("symptoms"))

    def taught_head(fitted: PatchElm) -> PatchElm:
        return TaughtPatchElm(head.centres, head.output_weights, fitted.output_weights, caution, max_drop)

    weights = _view_weights(views, scenes, trust)
    sums, symptom_scores = fit_patch_heads(views, folds, base.basis, base.sums, seed, weights, taught_head)

    elm = RadialElm(**untaught.arrays("elm"))
    teaches_names = is_photo & ~teaching_set.has_unknown_cause & teaching_set.names_a_disease
    chosen = _spread_over_labels(views.labels, scenes, teaches_names, seed)
    extension = extend_cause_elm(elm, Examples.of(views.rows(chosen)), len(classes))
    class_scores, novelty, is_like_taught = extension.held_out(
        views.descriptors[is_photo].astype(np.float32), groups[is_photo], groups[chosen]
    )
    familiar = np.quantile(novelty[is_like_taught], _FAMILIAR_SHARE) if is_like_taught.any() else 0
    max_novelty = round(max(float(familiar), untaught.manifest.refusal.max_novelty), 4)

    teaching = Teaching(base_id, caution, max_drop, _ELM_WEIGHT, _UNKNOWN_SCORE, _MIN_CONFIDENCE, max_novelty)
    matrices = {
        "symptom_weights": sums.symptom_head().output_weights,
        "plant_weights": sums.plant_weights(),
        "centres": extension.centres,
        "weight_changes": extension.weight_changes,
    }
    return Refitted(
        msgspec.structs.replace(untaught.manifest, classes=classes, teaching=teaching),
        array_parts("taught", matrices),
        views.rows(is_photo),
        scenes[is_photo],
        Assessed(symptom_scores[is_photo], taught_probabilities(class_scores, teaching), novelty),
        is_like_taught,
        by_scene,
        trust == 1,
    )


def _view_weights(views: Views, scenes: Ints, trust: float) -> Floats:
    """Within each kind of view, every scene weighs the same, however many tiles it has."""
    is_healthy, is_made_up = ~views.is_sick, views.is_sick & views.is_made_up
    is_sick = views.is_sick & ~views.is_made_up
    healthy_share = min(1, (is_healthy & views.is_original).sum() / _FULL_HEALTHY_PHOTOS)
    sick_share = min(1, (is_sick & views.is_original).sum() / _FULL_SICK_PHOTOS)
    weights = np.zeros(len(scenes))
    for rows, total in (
        (is_healthy, _HEALTHY_WEIGHT * healthy_share),
        (is_made_up, np.interp(trust, (0, 1), _MADE_UP_WEIGHTS) * healthy_share),
        (is_sick, _SICK_WEIGHT * sick_share),
    ):
        _, places, sizes = np.unique(scenes[rows], return_inverse=True, return_counts=True)
        weights[rows] = total / (sizes[places] * len(sizes))
    return weights


def _spread_over_labels(labels: Ints, scenes: Ints, wanted: Mask, seed: int) -> Ints:
    """If there are too many for a neuron each, every label gives its next photo in turn, from a new scene first."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(wanted))
    for kinds in (scenes, labels):
        turns = np.zeros(len(order), dtype=int)
        for kind in np.unique(kinds[order]):
            members = kinds[order] == kind
            turns[members] = np.arange(members.sum())
        order = order[np.argsort(turns, kind="stable")]
    return np.sort(order[:_MOST_NEURONS])
