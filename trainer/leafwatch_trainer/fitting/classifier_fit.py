"""Fits everything that a model holds to a table of features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from leafwatch.arrays import Floats, Ints
from leafwatch.model.manifest import LeafClass, Manifest, Refusal
from leafwatch.model.scores import Scores
from leafwatch.vision.recipes import Recipe
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.data.folds import each_fold
from leafwatch_trainer.fitting import refusal
from leafwatch_trainer.fitting.calibration import fit_calibration
from leafwatch_trainer.fitting.classifiers import fit_classifiers
from leafwatch_trainer.fitting.elm import RIDGES, fit_radial_elms
from leafwatch_trainer.fitting.extraction import FeatureTable
from leafwatch_trainer.fitting.moments import NO_CLASS, one_hot


@dataclass(frozen=True)
class HeldOut:
    """What each picture got from a model that had not seen its group."""

    table: FeatureTable
    scores: Scores
    novelty_signs: Floats


def choose_ridge(table: FeatureTable, folds: Ints, class_count: int, seed: int) -> float:
    """Clean photos want little smoothing and mixed or mislabelled ones much. Squared error tells more steadily
    than accuracy which it is."""
    seen, unseen = table.rows(folds != folds[0]), table.rows((folds == folds[0]) & table.is_original)
    targets = one_hot(unseen.labels, class_count)
    elms = fit_radial_elms(seen.features, seen.labels, seen.is_original, class_count, seed, RIDGES)
    return RIDGES[int(np.argmin([((elm.scores(unseen.features) - targets) ** 2).sum() for elm in elms]))]


def hold_out(recipe: Recipe, table: FeatureTable, folds: Ints, class_count: int, seed: int, ridge: float) -> HeldOut:
    rows, scores, signs = [], [], []
    for is_held in each_fold(folds):
        rows.append(np.flatnonzero(is_held))
        seen, unseen = table.rows(~is_held), table.rows(is_held)
        classifiers = fit_classifiers(
            recipe.name, seen.features, seen.labels, seen.is_original, class_count, seed, ridge
        )
        scores.append(classifiers.scores(unseen.features))
        signs.append(
            refusal.fit_novelty(seen.global_descriptors, seen.labels, class_count).signs(
                unseen.global_descriptors, scores[-1].raw
            )
        )
    elm, forest = (
        [part for part in parts if part is not None] for parts in zip(*((s.elm, s.forest) for s in scores), strict=True)
    )
    joined = Scores(np.vstack(elm) if elm else None, np.vstack(forest) if forest else None)
    return HeldOut(table.rows(np.concatenate(rows)), joined, np.vstack(signs))


def fit_model(
    recipe: Recipe, classes: Sequence[LeafClass], table: FeatureTable, folds: Ints, seed: int
) -> tuple[Manifest, dict[str, bytes]]:
    """`folds` gives the fold of each row."""
    ridge = choose_ridge(table, folds, len(classes), seed) if recipe.pools else 0.0
    held_out = hold_out(recipe, table, folds, len(classes), seed, ridge)
    truth = held_out.table.labels
    # Copies are harder than real photos, so only the photos set confidence and thresholds.
    photos = held_out.table.is_original & (truth != NO_CLASS)
    calibration = fit_calibration(held_out.scores.rows(photos), truth[photos])
    probabilities = held_out.scores.probabilities(calibration)
    confidence, best = probabilities.max(axis=1), probabilities.argmax(axis=1)

    novelty = refusal.fit_novelty(table.global_descriptors, table.labels, len(classes))
    novelty = refusal.scale_novelty(novelty, held_out.novelty_signs[photos])
    novelty_scores = novelty.combine(held_out.novelty_signs)
    min_confidence = refusal.choose_min_confidence(confidence[photos], (best == truth)[photos])
    confident = held_out.table.is_fit & (confidence >= min_confidence)
    max_novelty = refusal.choose_max_novelty(novelty_scores[photos], confident[photos])
    answered = confident & (novelty_scores <= max_novelty)

    healthy = [index for index, leaf_class in enumerate(classes) if leaf_class.healthy]
    alarms = (answered & ~np.isin(best, healthy))[np.isin(truth, healthy)]
    outcomes = {"accuracy": best == truth, "answered": answered, "wrong": answered & (best != truth)}
    manifest = Manifest(
        recipe=recipe,
        classes=tuple(classes),
        ridge=ridge,
        calibration=calibration,
        refusal=Refusal(min_confidence, max_novelty, refusal.false_alarm_rate(alarms)),
        scores={"photos": int(photos.sum())}
        | {f"validation_{name}": round(float(outcome[photos].mean()), 4) for name, outcome in outcomes.items()},
    )
    classifiers = fit_classifiers(
        recipe.name, table.features, table.labels, table.is_original, len(classes), seed, ridge
    )
    return manifest, classifiers.parts() | array_parts("novelty", asdict(novelty))
