"""Scores a model file on labelled photos, through the same code that a device runs."""

import logging
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from msgspec import Struct

from leafwatch.arrays import Floats, Mask
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.errors import DataError
from leafwatch.model.model import load_model
from leafwatch_trainer.dataset import read_dataset
from leafwatch_trainer.parallel import map_with_progress

log = logging.getLogger(__name__)

_CALIBRATION_BINS = 15


class ClassScore(Struct):
    label: str
    known: bool  # whether the model has this class
    photos: int
    accuracy: float
    answered: float
    wrong: float


class Evaluation(Struct):
    """Shares from 0 to 1 of the readable photos. `accuracy` judges the first candidate, answered or not."""

    photos: int
    unreadable: int
    accuracy: float
    balanced_accuracy: float
    answered: float
    answers_right: float | None
    wrong: float
    calibration_error: float
    classes: list[ClassScore]


def evaluate(model_path: Path, data: Path) -> Evaluation:
    model = load_model(model_path)
    photos = read_dataset([data])
    paths = [photo.path for photo in photos]
    diagnoses = list(map_with_progress(partial(_diagnose, model_path, model.sha256), paths, "Diagnoses"))
    for diagnosis in diagnoses:
        if diagnosis.status == "unreadable":
            log.warning("Left out %s: %s.", diagnosis.source, diagnosis.reason)
    return score([photo.label for photo in photos], diagnoses, {leaf_class.label for leaf_class in model.classes})


def score(labels: Sequence[str], diagnoses: Sequence[Diagnosis], known_labels: set[str]) -> Evaluation:
    readable = [pair for pair in zip(labels, diagnoses, strict=True) if pair[1].status != "unreadable"]
    if not readable:
        raise DataError("None of the photos can be read.")
    truth = np.array([label for label, _ in readable])
    first_right = np.array([result.candidates[0].label == label for label, result in readable])
    answered = np.array([result.label is not None for _, result in readable])
    wrong = np.array([result.label not in (None, label) for label, result in readable])
    confidence = np.array([result.confidence for _, result in readable])
    classes = [
        ClassScore(
            label,
            label in known_labels,
            int((truth == label).sum()),
            *(float(outcome[truth == label].mean()) for outcome in (first_right, answered, wrong)),
        )
        for label in sorted(set(truth.tolist()))
    ]
    return Evaluation(
        photos=len(readable),
        unreadable=len(diagnoses) - len(readable),
        accuracy=float(first_right.mean()),
        balanced_accuracy=float(np.mean([class_score.accuracy for class_score in classes])),
        answered=float(answered.mean()),
        answers_right=float(1 - wrong[answered].mean()) if answered.any() else None,
        wrong=float(wrong.mean()),
        calibration_error=expected_calibration_error(confidence, first_right),
        classes=classes,
    )


def expected_calibration_error(confidence: Floats, right: Mask) -> float:
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(confidence))


@lru_cache(maxsize=1)
def _worker_diagnoser(model_path: Path, sha256: str) -> Diagnoser:
    """Each worker loads the model once. The hash keeps it from reusing an earlier one of the same name."""
    return Diagnoser(load_model(model_path))


def _diagnose(model_path: Path, sha256: str, path: Path) -> Diagnosis:
    return _worker_diagnoser(model_path, sha256).diagnose_file(path)
