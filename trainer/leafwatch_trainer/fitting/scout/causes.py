"""Fits the heads that name a class: an ELM and a forest on each picture's descriptor."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.archive import FOREST_PART
from leafwatch.model.elm import RadialElm
from leafwatch.model.scores import Scores
from leafwatch.model.scout import forest_inputs
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.fitting.elm import fit_output_weights
from leafwatch_trainer.fitting.forest import fit_field_forest
from leafwatch_trainer.fitting.moments import NO_CLASS, half_precision, main_components, one_hot, within_class_whitening
from leafwatch_trainer.fitting.scout.features import Views

_MOST_NEURONS = 3500
_DIMENSIONS = 256
_VARIANCE_FLOOR = 6  # times the mean variance within a class; more means less whitening
_REACH = 0.3  # the mean squared length of a projected picture
RIDGE = 0.05
_ROWS_AT_ONCE = 4096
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

    def spread_over_classes(self, count: int, seed: int) -> Ints:
        """Rows of originals, taken from each class in turn."""
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.is_original & (self.labels != NO_CLASS)))
        turns = np.zeros(len(order), dtype=int)
        for label in np.unique(self.labels[order]):
            members = self.labels[order] == label
            turns[members] = np.arange(members.sum())
        return order[np.argsort(turns, kind="stable")[:count]]


@dataclass(frozen=True)
class CauseHeads:
    elm: RadialElm
    forest: Any

    def assess(self, descriptors: Floats) -> tuple[Scores, Floats]:
        """The scores, and the novelty."""
        scores = self.elm.scores(descriptors)
        novelty = [
            self.elm.novelty(part) for part in np.array_split(descriptors, 1 + len(descriptors) // _ROWS_AT_ONCE)
        ]
        votes = np.zeros_like(scores)
        votes[:, self.forest.classes_] = self.forest.predict_proba(forest_inputs(self.elm, descriptors))
        return Scores(scores, votes), np.concatenate(novelty)

    def parts(self) -> dict[str, bytes]:
        from leafwatch_export.forest import forest_to_onnx  # a hub only teaches, and lacks the converter

        return array_parts("elm", asdict(self.elm)) | {FOREST_PART: forest_to_onnx(self.forest)}


def fit_cause_heads(examples: Examples, class_count: int, seed: int) -> CauseHeads:
    named = examples.rows(examples.labels != NO_CLASS)
    named = replace(named, descriptors=named.descriptors.astype(np.float32))
    chosen = named.descriptors[named.spread_over_classes(_MOST_NEURONS, seed)]
    mean, projection = named.descriptors.mean(axis=0), half_precision(_projection(named, class_count))
    layer = RadialElm(mean, projection, half_precision((chosen - mean) @ projection), np.empty((len(chosen), 0)))
    weights = np.where(named.is_original, _PHOTO_WEIGHT, 1)
    targets = one_hot(named.labels, class_count)
    elm = next(fit_output_weights(layer, named.descriptors, targets, weights, chosen, [RIDGE]))
    return CauseHeads(elm, fit_field_forest(forest_inputs(elm, named.descriptors), named.labels, seed))


@dataclass(frozen=True)
class Extension:
    """More neurons for a fitted ELM, and the changes to its output weights."""

    elm: RadialElm
    centres: Floats
    weight_changes: Floats
    explained: Floats  # for each new neuron, the mix of old ones that comes nearest to it
    precision: Floats  # the inverse of what the new neurons' overlap holds beyond that
    errors: Floats  # of the old ELM, on the new examples

    def held_out(self, descriptors: Floats, groups: Ints, example_groups: Ints) -> tuple[Floats, Floats, Mask]:
        """Scores, novelty, and whether a new neuron is nearest, as if each picture's group had not been added."""
        elm, added = self.elm, replace(self.elm, centres=self.centres)
        scores = np.pad(elm.scores(descriptors), [(0, 0), (0, self.errors.shape[1] - elm.output_weights.shape[1])])
        overlap, weights = added.hidden(descriptors), self.precision @ self.errors
        beyond = overlap - elm.hidden(descriptors) @ self.explained
        for group in np.unique(groups):
            rows, own = groups == group, example_groups == group
            undone = self.precision[:, own] @ np.linalg.solve(self.precision[np.ix_(own, own)], weights[own])
            scores[rows] += beyond[rows] @ (weights - undone)
        overlap[groups[:, None] == example_groups] = 0
        old, new = elm.novelty(descriptors), -np.log(overlap.max(axis=1, initial=1e-30))
        return scores, np.minimum(old, new), new < old


def extend_cause_elm(elm: RadialElm, examples: Examples, class_count: int) -> Extension:
    """The same ridge regression with more rows, each with a neuron. The old neurons stand in for the old photos.

    Only the block for the new rows is inverted, which also gives every held-out score without another fit.
    """
    descriptors, ridge = examples.descriptors, RIDGE / _PHOTO_WEIGHT
    centres, (old_neurons, old_classes) = half_precision(elm.project(descriptors)), elm.output_weights.shape
    errors = one_hot(examples.labels, class_count)
    errors[:, :old_classes] -= elm.scores(descriptors)
    across = _overlap(elm.centres, centres)
    explained = across
    if len(centres):
        among_old = _overlap(elm.centres, elm.centres)
        among_old[np.diag_indices(old_neurons)] += ridge
        explained = cho_solve(cho_factor(among_old, overwrite_a=True, check_finite=False), across)
    precision = np.linalg.inv(_overlap(centres, centres) + ridge * np.eye(len(centres)) - across.T @ explained)
    weights = precision @ errors
    return Extension(
        elm, centres, half_precision(np.vstack([-explained @ weights, weights])), explained, precision, errors
    )


def _overlap(centres: Floats, others: Floats) -> Floats:
    """What each neuron answers to the other's centre."""
    exponents = 2 * centres.astype(np.float64) @ others.T
    exponents -= np.square(centres).sum(axis=1)[:, None]
    exponents -= np.square(others).sum(axis=1)
    return np.asarray(np.exp(exponents, out=exponents))


def _projection(examples: Examples, class_count: int) -> Floats:
    """Damps the directions in which one class varies, then keeps the main components."""
    centred = examples.descriptors - examples.descriptors.mean(axis=0)
    whitening = within_class_whitening(centred, examples.labels, class_count, _VARIANCE_FLOOR)
    return main_components(centred, whitening, _DIMENSIONS, _REACH)
