"""Fits what teaching changes, and tries it on pictures that were held out."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.model.archive import FOREST_PART
from leafwatch.model.elm import RadialElm
from leafwatch.model.manifest import Calibration, Refusal
from leafwatch.model.novelty import Novelty
from leafwatch.model.scores import Scores
from leafwatch_export.forest import forest_to_onnx
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.calibration import fit_calibration
from leafwatch_trainer.classifiers import Classifiers
from leafwatch_trainer.extraction import FeatureTable, joined
from leafwatch_trainer.forest import fit_field_forest
from leafwatch_trainer.moments import NO_CLASS
from leafwatch_trainer.refusal import fit_novelty, scale_novelty
from leafwatch_trainer.teaching.correction import fit_correction

_ANSWERS_RIGHT_WANTED = 0.85
_MOST_ANSWERED = 0.9
_MOST_BLEMISHES_CALLED_HEALTHY = 0.02
_HEADROOM = 1 / 3  # of the gap between healthy photos and their marked copies: the next day will differ a little
_HEALTHY_ONLY_MARGIN = 1.3
_FEW_SICK_PHOTOS = 5
_FOREST_ROWS = 1500
_OLD_OVERVIEWS = 300


@dataclass(frozen=True)
class Groundwork:
    """The trained model's parts, with room for any new class."""

    elm: RadialElm
    novelty: Novelty
    calibration: Calibration
    refusal: Refusal
    is_healthy: Mask  # of each class


@dataclass(frozen=True)
class Trial:
    """What each picture got from a model that had not been taught its group."""

    table: FeatureTable
    is_new: Mask
    probabilities: Floats
    strangeness: Floats


@dataclass(frozen=True)
class _Learnt:
    correction: RadialElm
    forest: Any
    novelty: Novelty

    def scores(self, ground: Groundwork, features: Floats) -> Scores:
        votes = Classifiers(len(ground.is_healthy), forest=self.forest).scores(features).forest
        untaught = ground.elm.scores(features)
        return Scores(untaught + self.correction.scores(features), votes, untaught)


def _learn(ground: Groundwork, new: FeatureTable, old: FeatureTable, seed: int) -> _Learnt:
    both = joined([new, old])
    labelled = both.rows(both.labels != NO_CLASS)
    forest = fit_field_forest(labelled.features, labelled.labels, seed, _FOREST_ROWS)
    return _Learnt(fit_correction(ground.elm, new, old, seed), forest, _novelty(new, old, len(ground.is_healthy), seed))


def _novelty(new: FeatureTable, old: FeatureTable, class_count: int, seed: int) -> Novelty:
    # A few old pictures, as classes apart, steady the spread.
    old = old.rows(np.random.default_rng(seed).permutation(len(old.labels))[:_OLD_OVERVIEWS])
    labels = np.concatenate([new.labels, np.where(old.labels == NO_CLASS, NO_CLASS, old.labels + class_count)])
    novelty = fit_novelty(np.vstack([new.overviews, old.overviews]), labels, 2 * class_count)
    # A class that was not taught may still appear in the taught scenes.
    is_taught = np.isin(np.arange(class_count), new.labels)[:, None]
    means = np.where(is_taught, novelty.class_overviews[:class_count], new.overviews.mean(axis=0))
    return replace(novelty, class_overviews=means)


def lacks_disease(table: FeatureTable, is_healthy: Mask) -> bool:
    return bool((~is_healthy[table.labels[table.is_original]]).sum() < _FEW_SICK_PHOTOS)


def fit_lessons(
    ground: Groundwork, new: FeatureTable, new_folds: Ints, old: FeatureTable, old_folds: Ints, seed: int
) -> tuple[dict[str, bytes], Calibration, Trial]:
    tables, is_new, scores, signs = [], [], [], []
    for fold in tqdm(np.unique(new_folds), desc="Validation", unit="fold", disable=None):
        learnt = _learn(ground, new.rows(new_folds != fold), old.rows(old_folds != fold), seed)
        tables.append(joined([new.rows(new_folds == fold), old.rows(old_folds == fold)]))
        is_new.append(np.arange(len(tables[-1].labels)) < (new_folds == fold).sum())
        scores.append(learnt.scores(ground, tables[-1].features))
        signs.append(learnt.novelty.signs(tables[-1].overviews, scores[-1].raw))
    table = joined(tables)
    held = Scores(*(np.vstack([getattr(fold, part.name) for fold in scores]) for part in fields(Scores)))
    trial = Trial(table, np.concatenate(is_new), np.empty(0), ground.novelty.strangeness_of(table.overviews, held))

    photos = table.is_original & (table.labels != NO_CLASS)
    fitted = fit_calibration(held.rows(photos), table.labels[photos])
    # The trained ELM has seen the old photos, so they may lower its confidence but not raise it.
    calibration = Calibration(min(fitted.elm_weight, ground.calibration.elm_weight), min(fitted.forest_weight, 1))
    trial = replace(trial, probabilities=held.probabilities(calibration))

    learnt, all_signs = _learn(ground, new, old, seed), np.vstack(signs)
    novelty = scale_novelty(learnt.novelty, all_signs[photos & trial.is_new])
    # Shifted, so that the model's one threshold serves both novelty models.
    shift = _choose_limit(ground, trial, novelty.combine(all_signs)) - ground.refusal.max_strangeness
    novelty = replace(novelty, typical=novelty.typical + shift * novelty.spread)
    parts = array_parts("taught/elm", asdict(learnt.correction)) | array_parts("taught/novelty", asdict(novelty))
    parts[FOREST_PART] = forest_to_onnx(learnt.forest)
    return parts, calibration, replace(trial, strangeness=np.minimum(trial.strangeness, novelty.combine(all_signs)))


def _choose_limit(ground: Groundwork, trial: Trial, strangeness: Floats) -> float:
    """The most strangeness at which answers are still mostly right, and marked leaves are not called healthy."""
    table, best = trial.table, trial.probabilities.argmax(axis=1)
    confident = trial.is_new & table.is_fit & (trial.probabilities.max(axis=1) >= ground.refusal.min_confidence)
    photos, marked = trial.is_new & table.is_original, trial.is_new & (table.labels == NO_CLASS)
    # Copies count too: a few dozen photos are too few to set a threshold on.
    labelled = confident & (table.labels != NO_CLASS)
    highest = np.quantile(strangeness[photos], _MOST_ANSWERED)
    if marked.any():
        nearest_marks = np.quantile(strangeness[marked], 0.01)
        highest += _HEADROOM * max(0, nearest_marks - highest)
        if lacks_disease(table.rows(photos), ground.is_healthy):  # a real disease may be fainter than any drawn mark
            highest = min(highest, nearest_marks - _HEALTHY_ONLY_MARGIN)
    for limit in np.linspace(highest, min(highest, strangeness[photos].min()), 50):
        answered = labelled & (strangeness <= limit)
        missed = marked & confident & (strangeness <= limit) & ground.is_healthy[best]
        mostly_right = (best == table.labels)[answered].sum() >= _ANSWERS_RIGHT_WANTED * answered.sum()
        if mostly_right and missed.sum() <= _MOST_BLEMISHES_CALLED_HEALTHY * marked.sum():
            return float(limit)
    return float(strangeness[trial.is_new].min()) - 0.01
