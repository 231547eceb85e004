"""Reads the photos to teach, puts their labels in the model's words, and runs the encoder on them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.errors import DataError
from leafwatch.model.manifest import LeafClass
from leafwatch.wording import class_key, condition_words
from leafwatch_dashboard.label_list import LABEL_LIST_FILE, LabelList
from leafwatch_dashboard.label_names import class_of
from leafwatch_trainer.data.class_names import check_names, describe_class, has_no_cause
from leafwatch_trainer.data.dataset import Photo, read_dataset
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.fitting.progress import Progress
from leafwatch_trainer.fitting.scout.base import Base
from leafwatch_trainer.fitting.scout.features import extract_views
from leafwatch_trainer.fitting.scout.label_check import doubtful_classes
from leafwatch_trainer.fitting.scout.samples import Sample, plan_teaching_jobs
from leafwatch_trainer.fitting.teaching.teaching_set import TeachingExample, TeachingSet

MAX_PHOTOS = 20_000


def read_teaching_set(
    data: Sequence[Path],
    classes: Sequence[LeafClass],
    healthy: Sequence[str],
    base: Base,
    seed: int,
    progress: Progress,
) -> tuple[TeachingSet, list[str]]:
    """Also the hub's fields whose every label is in it."""
    known, executor = {item.label: item for item in classes}, Executor()
    photos = [photo for photo in read_dataset(data, known) if not photo.is_test]
    lists = {folder: _label_list(folder) for folder in {photo.path.parent.parent for photo in photos}}
    if len(photos) > MAX_PHOTOS:
        raise DataError(f"Teaching takes at most {MAX_PHOTOS} photos or tiles, and there are {len(photos)}.")
    from_hub = [lists[photo.path.parent.parent].label_of_folder.get(photo.name) for photo in photos]
    photos = [replace(photo, label=label or photo.label) for photo, label in zip(photos, from_hub, strict=True)]
    photos = _in_the_models_words(photos, classes)
    counts, confirmed = (
        Counter(x.label for x in photos),
        {x.label for x, label in zip(photos, from_hub, strict=True) if label},
    )
    check_names(counts, healthy, settled={*known, *confirmed})
    # The hub has asked what each name means, and a name that only contains "healthy" is a disease there.
    described = {
        label: class_of(label) if label in confirmed else describe_class(label, healthy) for label in counts
    } | known
    progress.classes_read({described[label]: count for label, count in counts.items()})

    examples, samples = [], []
    for number, photo in sorted(_numbered(photos, executor).items()):
        label, listed = described[photo.label], lists[photo.path.parent.parent]
        scene = number if photo.group == str(photo.path) else _number(photo.group)
        examples.append(TeachingExample(number, label, scene, listed.field_of_file.get(photo.path.name)))
        samples.append(Sample(photo.path, "healthy" if label.healthy else "sick", "taught", label=0))
    views = extract_views(samples, base.basis, base.sums.symptom_head(), seed, executor, plan_teaching_jobs)
    taught = [described[label] for label in counts]
    labels = np.array([taught.index(example.label) for example in examples])[views.photo_numbers]
    for sentence in doubtful_classes(views, labels, taught, base):
        progress.doubt(sentence)
    usable = {examples[place].number: examples[place] for place in np.unique(views.photo_numbers)}
    views = replace(views, photo_numbers=np.array([example.number for example in examples])[views.photo_numbers])
    return TeachingSet(usable, views), [field for each in lists.values() for field in each.fields]


def _label_list(folder: Path) -> LabelList:
    if not (path := folder / LABEL_LIST_FILE).is_file():
        return LabelList()
    try:
        return msgspec.json.decode(path.read_bytes(), type=LabelList)
    except msgspec.DecodeError as error:
        raise DataError(f"{LABEL_LIST_FILE} is damaged ({error}); download the labels again.") from error


def _in_the_models_words(photos: Sequence[Photo], classes: Sequence[LeafClass]) -> list[Photo]:
    """A folder called `brown rust` means the model's `Wheat___brown_rust`, unless several crops have one.

    `unknown_cause` and the `healthy` of an unnamed crop stay as they are.
    """
    names, crops = {}, {item.crop for item in classes}
    for label in {photo.label for photo in photos} - {item.label for item in classes}:
        matches = [item.label for item in classes if class_key(condition_words(item.label)) == class_key(label)]
        if has_no_cause(label):
            names[label] = UNKNOWN_CAUSE
        elif class_key(label) == HEALTHY and len(crops) > 1:
            names[label] = HEALTHY
        elif len(matches) > 1:
            raise DataError(f"The class {label!r} could be {matches[0]} or {matches[1]}; name its crop too.")
        elif matches or ("___" not in label and len(crops) == 1 and None not in crops):
            names[label] = matches[0] if matches else f"{classes[0].crop}___{label}"
    return [replace(photo, label=names.get(photo.label, photo.label)) for photo in photos]


def _numbered(photos: Sequence[Photo], executor: Executor) -> dict[int, Photo]:
    by_number: dict[int, Photo] = {}
    for photo in photos:
        first = by_number.setdefault(_number(executor.hash_of(photo.path)), photo)
        if first.label != photo.label:
            raise DataError(f"{first.path} and {photo.path} are one picture with two labels; remove one.")
    return by_number


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:7])
