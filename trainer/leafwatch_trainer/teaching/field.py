"""Teaches a model of the field recipe."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.errors import DataError
from leafwatch.model.archive import Archive
from leafwatch.model.elm import RadialElm
from leafwatch.model.manifest import LeafClass, Refusal
from leafwatch.model.model import BACKBONE_PART, Model
from leafwatch.model.novelty import Novelty
from leafwatch_export.model_file import array_parts, write_model
from leafwatch_trainer.dataset import Photo
from leafwatch_trainer.extraction import Task, Tools, extract_table, joined
from leafwatch_trainer.folds import folds_of_groups
from leafwatch_trainer.metrics import Metrics
from leafwatch_trainer.moments import NO_CLASS
from leafwatch_trainer.teaching.fitting import Groundwork, Trial, fit_lessons, lacks_disease
from leafwatch_trainer.teaching.memory import Lessons, Memory, lesson_parts, recall
from leafwatch_trainer.teaching.outcome import Outcome, check_enough
from leafwatch_trainer.teaching.photos import group_number, numbered
from leafwatch_trainer.workforce import Workforce

_COPIES, _BLEMISHES = 5, 3


def teach_field(
    model: Model,
    archive: Archive,
    path: Path,
    photos: Sequence[Photo],
    classes: Sequence[LeafClass],
    out: Path,
    seed: int,
) -> Outcome:
    """Writes `out` unless the outcome has an objection."""
    memory = recall(path, archive)
    lessons, fresh_numbers = _merged(memory.lessons, _extract(photos, classes, model, archive, seed))
    check_enough(int(lessons.table.is_original.sum()), lessons.table.labels, model.classes, classes)

    ground = _groundwork(archive, memory, classes, lessons)
    by_group = len(np.unique(lessons.groups)) > 1
    folds = folds_of_groups(lessons.table.labels, lessons.groups if by_group else lessons.table.photo_numbers, seed)
    old_folds = memory.sample_folds % len(np.unique(folds))
    parts, calibration, trial = fit_lessons(ground, lessons.table, folds, memory.sample, old_folds, seed)
    is_fresh = trial.is_new & np.isin(trial.table.photo_numbers, fresh_numbers)
    outcome = Outcome(
        new_classes=[leaf_class.label for leaf_class in classes[len(model.classes) :]],
        by_group=by_group,
        lacks_disease=lacks_disease(lessons.table, ground.is_healthy),
        new=_before_and_after(model, ground, trial, is_fresh),
        old=_before_and_after(model, ground, trial, ~trial.is_new),
    )
    if not outcome.objection:
        kept = {name: part for name, part in archive.parts.items() if not name.startswith("probes/")}
        manifest = msgspec.structs.replace(
            model.manifest,
            classes=classes,
            calibration=calibration,
            refusal=_with_false_alarms(ground, trial),
            scores=model.manifest.scores | outcome.scores(int(lessons.table.is_original.sum())),
        )
        parts |= array_parts("elm", asdict(ground.elm)) | array_parts("novelty", asdict(ground.novelty))
        parts |= lesson_parts(lessons, memory.trained_calibration)
        write_model(out, manifest, kept | parts, archive.array("probes/spread.npy"))
    return outcome


def _extract(
    photos: Sequence[Photo], classes: Sequence[LeafClass], model: Model, archive: Archive, seed: int
) -> Lessons:
    workforce, labels = Workforce(), [item.label for item in classes]
    by_number = numbered(photos, workforce)
    tasks = [
        Task(number, photo.path, index, seed, _COPIES, blemishes=_BLEMISHES * classes[index].healthy)
        for number, photo in by_number.items()
        for index in [labels.index(photo.label)]
    ]
    with TemporaryDirectory() as scratch:
        backbone = Path(scratch, BACKBONE_PART) if BACKBONE_PART in archive.parts else None
        if backbone:
            backbone.write_bytes(archive.parts[BACKBONE_PART])
        table = extract_table(
            tasks, Tools(model.manifest.recipe, model.extractor.learnt.dictionary, backbone), workforce
        )
    groups = {n: group_number(photo, n) for n, photo in by_number.items()}
    return Lessons(table, np.array([groups[number] for number in table.photo_numbers]))


def _merged(earlier: Lessons, given: Lessons) -> tuple[Lessons, Ints]:
    """Also the numbers of the photos that are new, or newly labelled. A later label replaces an earlier one."""
    known, offered = (
        {*zip(t.photo_numbers[t.is_original], t.labels[t.is_original], strict=True)}
        for t in (earlier.table, given.table)
    )
    if not offered - known:
        raise DataError("The model has already been taught all these photos.")
    kept = earlier.rows(~np.isin(earlier.table.photo_numbers, given.table.photo_numbers))
    lessons = Lessons(joined([kept.table, given.table]), np.concatenate([kept.groups, given.groups]))
    return lessons, np.array([number for number, _ in offered - known])


def _groundwork(archive: Archive, memory: Memory, classes: Sequence[LeafClass], lessons: Lessons) -> Groundwork:
    elm, novelty = RadialElm(**archive.arrays("elm")), Novelty(**archive.arrays("novelty"))
    added = range(len(archive.manifest.classes), len(classes))
    overviews = [lessons.table.overviews[lessons.table.labels == label].mean(axis=0) for label in added]
    return Groundwork(
        replace(elm, output_weights=np.pad(elm.output_weights, [(0, 0), (0, len(added))])),
        replace(novelty, class_overviews=np.vstack([novelty.class_overviews, *overviews])),
        memory.trained_calibration,
        archive.manifest.refusal,
        np.array([item.healthy for item in classes]),
    )


def _is_answered(refusal: Refusal, is_fit: Mask, probabilities: Floats, strangeness: Floats) -> Mask:
    return np.asarray(
        is_fit & (probabilities.max(axis=1) >= refusal.min_confidence) & (strangeness <= refusal.max_strangeness)
    )


def _before_and_after(model: Model, ground: Groundwork, trial: Trial, rows: Mask) -> tuple[Metrics, Metrics]:
    rows = rows & trial.table.is_original & (trial.table.labels != NO_CLASS)
    table = trial.table.rows(rows)

    def marks(probabilities: Floats, strangeness: Floats) -> Metrics:
        best, answered = (
            probabilities.argmax(axis=1),
            _is_answered(ground.refusal, table.is_fit, probabilities, strangeness),
        )
        missed = (answered & ground.is_healthy[best])[~ground.is_healthy[table.labels]]
        shares = (best == table.labels, answered, answered & (best != table.labels), missed)
        return Metrics(len(best), *(float(share.mean()) if len(share) else 0.0 for share in shares))

    return marks(*model.assess_rows(table.features, table.overviews)), marks(
        trial.probabilities[rows], trial.strangeness[rows]
    )


def _with_false_alarms(ground: Groundwork, trial: Trial) -> Refusal:
    """A frame needs more sick tiles if healthy tiles of these scenes are often called sick."""
    answered = _is_answered(ground.refusal, trial.table.is_fit, trial.probabilities, trial.strangeness)
    healthy = trial.is_new & (trial.table.labels != NO_CLASS) & ground.is_healthy[trial.table.labels]
    alarms = (answered & ~ground.is_healthy[trial.probabilities.argmax(axis=1)])[healthy]
    rate = min(0.2, round(float(alarms.mean()), 5)) if len(alarms) else 0
    return msgspec.structs.replace(ground.refusal, false_alarm_rate=max(ground.refusal.false_alarm_rate, rate))
