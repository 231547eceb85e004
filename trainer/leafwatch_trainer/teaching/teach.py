"""From a model and some class folders to a better model, or to the reason why not."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.errors import DataError, ModelError
from leafwatch.model.archive import Archive, read_archive
from leafwatch.model.elm import RadialElm
from leafwatch.model.manifest import FORMAT_VERSION, LeafClass, Refusal
from leafwatch.model.model import BACKBONE_PART, Model, load_model
from leafwatch.model.novelty import Novelty
from leafwatch.wording import class_key, condition_words
from leafwatch_export.model_file import array_parts, check_destination, write_model
from leafwatch_trainer.dataset import Photo, check_healthy_names, describe_class, read_dataset
from leafwatch_trainer.extraction import Task, Tools, extract_table, joined
from leafwatch_trainer.folds import folds_of_groups
from leafwatch_trainer.moments import NO_CLASS
from leafwatch_trainer.teaching.fitting import Groundwork, Trial, fit_lessons, lacks_disease
from leafwatch_trainer.teaching.memory import Lessons, Memory, lesson_parts, recall
from leafwatch_trainer.workforce import Workforce

MIN_PHOTOS = 5
_COPIES, _BLEMISHES = 5, 3
_MOST_FORGOTTEN = 0.02
_MOST_WRONG = 0.1
_MOST_SILENCED = 0.1


@dataclass(frozen=True)
class Marks:
    """Shares of the photos. `missed` is of the sick ones, called healthy."""

    photos: int
    accuracy: float
    answered: float
    wrong: float
    missed: float


@dataclass(frozen=True)
class Outcome:
    new_classes: list[str]
    by_group: bool  # else all photos were of one group, and the figures flatter
    lacks_disease: bool
    new: tuple[Marks, Marks]  # before and after
    old: tuple[Marks, Marks]

    @property
    def objection(self) -> str | None:
        (before, after), (old_before, old_after) = self.new, self.old
        if (
            old_after.accuracy < old_before.accuracy - _MOST_FORGOTTEN
            or old_after.wrong > old_before.wrong + _MOST_FORGOTTEN
        ):
            return "it would forget what it knew; check the labels, which contradict its earlier photos"
        if old_after.answered < old_before.answered - _MOST_SILENCED:
            return "it would become unsure of what it knew; check the labels, which contradict its earlier photos"
        luck = 1.5 / after.photos
        if (
            after.accuracy < before.accuracy - max(_MOST_FORGOTTEN, luck)
            or after.wrong > max(before.wrong, _MOST_WRONG) + luck
        ):
            return "it would get worse on the new photos; check the labels, and add photos from more days"
        return None


def teach(model_path: Path, data: Sequence[Path], out: Path, healthy: Sequence[str] = (), seed: int = 0) -> Outcome:
    """Writes `out` unless the outcome has an objection."""
    model, archive = load_model(model_path), read_archive(model_path, for_trainer=True)
    if not model.manifest.recipe.pools:
        raise ModelError(
            f"Only a model of the field recipe can be taught; {model_path} is {model.manifest.recipe.name}."
        )
    memory = recall(model_path, archive)
    check_destination(out)
    photos = _in_the_models_words(
        [photo for photo in read_dataset(data, [c.label for c in model.classes]) if not photo.is_test], model
    )
    check_healthy_names({photo.label for photo in photos}, healthy)
    added = sorted({photo.label for photo in photos} - {item.label for item in model.classes})
    classes = (*model.classes, *(describe_class(label, healthy) for label in added))
    lessons, fresh_numbers = _merged(memory.lessons, _extract(photos, classes, model, archive, seed))
    if empty := [
        item.label for index, item in enumerate(classes) if item.label in added and index not in lessons.table.labels
    ]:
        raise DataError(f"The new class {empty[0]!r} has no usable photo.")

    ground = _groundwork(archive, memory, classes, lessons)
    by_group = len(np.unique(lessons.groups)) > 1
    folds = folds_of_groups(lessons.table.labels, lessons.groups if by_group else lessons.table.photo_numbers, seed)
    old_folds = memory.sample_folds % len(np.unique(folds))
    parts, calibration, trial = fit_lessons(ground, lessons.table, folds, memory.sample, old_folds, seed)
    is_fresh = trial.is_new & np.isin(trial.table.photo_numbers, fresh_numbers)
    outcome = Outcome(
        new_classes=added,
        by_group=by_group,
        lacks_disease=lacks_disease(lessons.table, ground.is_healthy),
        new=_before_and_after(model, ground, trial, is_fresh),
        old=_before_and_after(model, ground, trial, ~trial.is_new),
    )
    if not outcome.objection:
        after, kept = (
            outcome.new[1],
            {name: part for name, part in archive.parts.items() if not name.startswith("probes/")},
        )
        scores = {"taught_photos": int(lessons.table.is_original.sum())}
        scores |= {f"taught_{name}": round(getattr(after, name), 4) for name in ("accuracy", "answered", "wrong")}
        manifest = msgspec.structs.replace(
            model.manifest,
            format_version=FORMAT_VERSION,
            classes=classes,
            calibration=calibration,
            refusal=_with_false_alarms(ground, trial),
            scores=model.manifest.scores | scores,
        )
        parts |= array_parts("elm", asdict(ground.elm)) | array_parts("novelty", asdict(ground.novelty))
        parts |= lesson_parts(lessons, memory.trained_calibration)
        write_model(out, manifest, kept | parts, archive.array("probes/spread.npy"))
    return outcome


def _in_the_models_words(photos: list[Photo], model: Model) -> list[Photo]:
    """A folder called `brown rust` means the model's `Wheat___brown_rust`, unless several crops have one."""
    names = {}
    for label in {photo.label for photo in photos} - {item.label for item in model.classes}:
        matches = [item.label for item in model.classes if class_key(condition_words(item.label)) == class_key(label)]
        crops = {item.crop for item in model.classes}
        if len(matches) > 1:
            raise DataError(f"The class {label!r} could be {matches[0]} or {matches[1]}; name its crop too.")
        if matches or ("___" not in label and len(crops) == 1 and None not in crops):
            names[label] = matches[0] if matches else f"{crops.pop()}___{label}"
    return [replace(photo, label=names.get(photo.label, photo.label)) for photo in photos]


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:7])


def _extract(photos: list[Photo], classes: Sequence[LeafClass], model: Model, archive: Archive, seed: int) -> Lessons:
    workforce, labels, by_number = Workforce(), [item.label for item in classes], dict[int, Photo]()
    for photo in photos:
        first = by_number.setdefault(_number(workforce.hash_of(photo.path)), photo)
        if first.label != photo.label:
            raise DataError(f"{first.path} and {photo.path} are one picture with two labels; remove one.")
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
    groups = {n: n if photo.group == str(photo.path) else _number(photo.group) for n, photo in by_number.items()}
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
    if (count := lessons.table.is_original.sum()) < MIN_PHOTOS:
        raise DataError(f"Teaching takes at least {MIN_PHOTOS} usable photos, to check itself; there are {count}.")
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


def _before_and_after(model: Model, ground: Groundwork, trial: Trial, rows: Mask) -> tuple[Marks, Marks]:
    rows = rows & trial.table.is_original & (trial.table.labels != NO_CLASS)
    table = trial.table.rows(rows)

    def marks(probabilities: Floats, strangeness: Floats) -> Marks:
        best, answered = (
            probabilities.argmax(axis=1),
            _is_answered(ground.refusal, table.is_fit, probabilities, strangeness),
        )
        missed = (answered & ground.is_healthy[best])[~ground.is_healthy[table.labels]]
        shares = (best == table.labels, answered, answered & (best != table.labels), missed)
        return Marks(len(best), *(float(share.mean()) if len(share) else 0.0 for share in shares))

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
