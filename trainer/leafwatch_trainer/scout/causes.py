"""Fits the heads that name a class: an ELM and a forest on each picture's descriptor."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.archive import FOREST_PART
from leafwatch.model.elm import RadialElm
from leafwatch.model.scores import Scores
from leafwatch.model.scout import forest_inputs
from leafwatch_export.forest import forest_to_onnx
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.elm import fit_output_weights
from leafwatch_trainer.forest import fit_field_forest
from leafwatch_trainer.moments import NO_CLASS, half_precision, one_hot, within_class_covariance
from leafwatch_trainer.scout.features import Views

_MOST_NEURONS = 3500
_DIMENSIONS = 256
_VARIANCE_FLOOR = 6  # times the mean variance within a class; more means less whitening
_REACH = 0.3  # the mean squared length of a projected picture
RIDGE = 0.05
_PHOTO_WEIGHT = 2  # against 1 for a copy


@dataclass(frozen=True)
class Examples:
    descriptors: Floats
    labels: Ints
    is_original: Mask

    @classmethod
    def of(cls, views: Views) -> Self:
        return cls(views.descriptors.astype(np.float32), views.labels, views.is_original)

    def rows(self, chosen: Mask | Ints) -> Self:
        return type(self)(self.descriptors[chosen], self.labels[chosen], self.is_original[chosen])

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(asdict(self).values(), asdict(other).values(), strict=True)))

    def spread_over_classes(self, count: int, seed: int, first: Mask | None = None) -> Ints:
        """Rows of originals, taken from each class in turn. Those marked `first` come before all others."""
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.is_original & (self.labels != NO_CLASS)))
        turns = np.zeros(len(order), dtype=int)
        for label in np.unique(self.labels[order]):
            members = self.labels[order] == label
            turns[members] = np.arange(members.sum())
        return order[np.lexsort((turns, np.zeros(len(order)) if first is None else ~first[order]))[:count]]


@dataclass(frozen=True)
class CauseHeads:
    elm: RadialElm
    forest: Any

    def assess(self, descriptors: Floats) -> tuple[Scores, Floats]:
        """The scores, and the novelty."""
        scores = self.elm.scores(descriptors)
        votes = np.zeros_like(scores)
        votes[:, self.forest.classes_] = self.forest.predict_proba(forest_inputs(self.elm, descriptors))
        return Scores(scores, votes), self.elm.novelty(descriptors)

    def parts(self) -> dict[str, bytes]:
        return array_parts("elm", asdict(self.elm)) | {FOREST_PART: forest_to_onnx(self.forest)}


def fit_cause_heads(examples: Examples, class_count: int, seed: int, first: Mask | None = None) -> CauseHeads:
    """Rows marked `first` are sure to get a neuron, so that the model will find their like familiar."""
    chosen = examples.descriptors[examples.spread_over_classes(_MOST_NEURONS, seed, first)]
    named = examples.rows(examples.labels != NO_CLASS)
    mean, projection = named.descriptors.mean(axis=0), half_precision(_projection(named, class_count))
    layer = RadialElm(mean, projection, half_precision((chosen - mean) @ projection), np.empty((len(chosen), 0)))
    weights = np.where(named.is_original, _PHOTO_WEIGHT, 1)
    targets = one_hot(named.labels, class_count)
    elm = next(fit_output_weights(layer, named.descriptors, targets, weights, chosen, [RIDGE]))
    return CauseHeads(elm, fit_field_forest(forest_inputs(elm, named.descriptors), named.labels, seed))


def _projection(examples: Examples, class_count: int) -> Floats:
    """Damps the directions in which one class varies, then keeps the main components."""
    centred = examples.descriptors - examples.descriptors.mean(axis=0)
    variances, axes = np.linalg.eigh(within_class_covariance(centred, examples.labels, class_count))
    whitening = axes / np.sqrt(variances + _VARIANCE_FLOOR * variances.mean() + 1e-9)
    variances, axes = np.linalg.eigh(whitening.T @ (centred.T @ centred / len(centred)) @ whitening)
    return np.asarray(whitening @ axes[:, -_DIMENSIONS:] * np.sqrt(_REACH / (variances[-_DIMENSIONS:].sum() + 1e-9)))
