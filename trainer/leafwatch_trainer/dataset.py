"""A data set: class folders, `train`, `val` and `test` folders of those, or a CSV of paths and labels."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leafwatch.diagnosis.result import UNKNOWN_CAUSE
from leafwatch.errors import DataError
from leafwatch.model.manifest import LeafClass
from leafwatch.vision.photos import find_photos, is_clutter, printable_path
from leafwatch.wording import class_key
from leafwatch_trainer.groups import read_groups
from leafwatch_trainer.spreadsheets import PhotoFinder, read_rows, spelling

log = logging.getLogger(__name__)

_CROP_SEPARATOR = "___"
_IS_TEST = dict.fromkeys(("train", "training", "val", "valid", "validation"), False) | {"test": True, "testing": True}


@dataclass(frozen=True)
class Photo:
    path: Path
    label: str
    group: str
    is_test: bool = False
    source: str = ""  # the data set that it came in


def read_dataset(sources: Sequence[Path], known_labels: Collection[str] = ()) -> list[Photo]:
    """The photos of all sources; a photo counts once. A class takes its spelling from `known_labels` if it is there."""
    found = [replace(photo, source=str(source)) for source in reversed(sources) for photo in _read_source(source)]
    counts = Counter(photo.label for photo in found)
    spellings = [*sorted(counts, key=lambda label: (_CROP_SEPARATOR in label, counts[label], label)), *known_labels]
    best = {class_key(label): label for label in spellings}
    names = {label: best[class_key(label)] for label in counts}
    photos = {photo.path.resolve(): replace(photo, label=names[photo.label]) for photo in found}
    return sorted(photos.values(), key=lambda photo: (photo.label, photo.path.name, photo.path))


def held_for_testing(photos: Sequence[Photo]) -> list[Photo]:
    """The test split if there is one, and else all."""
    return [photo for photo in photos if photo.is_test] or list(photos)


def _read_source(source: Path) -> list[Photo]:
    if source.is_file() and source.suffix.lower() in (".csv", ".tsv", ".txt"):
        return _read_table(source)
    if source.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip"):
        raise DataError(
            f"{source} is not a folder; {'unpack it' if source.suffix == '.zip' else 'save it as CSV UTF-8'}."
        )
    if not source.is_dir():
        raise DataError(f"{source} is not a folder or a CSV file.")
    splits = [folder for folder in _subfolders(source) if folder.name.lower() in _IS_TEST]
    if not splits:
        return _read_classes(source)
    if others := [folder for folder in _subfolders(source) if folder not in splits]:
        if not all(map(_subfolders, splits)):
            raise DataError(f"{source} mixes the split {splits[0].name!r} with the class {others[0].name!r}; move one.")
        log.warning("Passed over %s, which lies beside the splits.", ", ".join(map(str, others)))
    photos = [
        replace(photo, is_test=_IS_TEST[split.name.lower()]) for split in splits for photo in _read_classes(split)
    ]
    groups = read_groups(source, [photo.path for photo in photos])
    return [replace(photo, group=groups.get(photo.path, photo.group)) for photo in photos]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_dir() and not is_clutter(path.name)]


def _read_classes(folder: Path) -> list[Photo]:
    labels: dict[Path, str] = {}
    for class_folder in _subfolders(folder):
        if not (paths := find_photos(class_folder)):
            raise DataError(f"The class folder {class_folder} holds no photos; fill it or remove it.")
        labels |= dict.fromkeys(paths, _label(printable_path(Path(class_folder.name))))
    if not labels:
        raise DataError(f"{folder} holds no class folders; put the photos in one folder per class.")
    groups = read_groups(folder, list(labels))
    return [Photo(path, label, groups.get(path, str(path))) for path, label in labels.items()]


def _read_table(file: Path) -> list[Photo]:
    finder, photos = PhotoFinder(file.parent, lambda: find_photos(file.parent)), dict[Path, Photo]()
    left_out = []
    for line, row in read_rows(file, "label"):
        exact, split = file.parent / row["path"].replace("\\", "/"), row.get("split", "").lower()
        path = exact if os.path.isfile(exact) else finder.find(row["path"])  # noqa: PTH113  # it never raises
        if split and split not in _IS_TEST:
            raise DataError(f"{file}, line {line}: the split is {split!r}, but must be train, val or test.")
        if not (path and (label := _label(" ".join(row.get("label", "").split())))):
            left_out.append(f"line {line}, {row['path']!r}, {'has no label' if path else 'is not found'}")
            continue
        photo = Photo(path, label, spelling(row.get("group", "")) or str(path), _IS_TEST.get(split, False))
        if class_key(photos.setdefault(path, photo).label) != class_key(label):
            raise DataError(f"{file}, line {line}: {row['path']} has two labels, {photos[path].label!r} and {label!r}.")
    if not photos:
        raise DataError(f"{file} names no photo ({(left_out or ['it has no rows'])[0]}); paths start at its folder.")
    if left_out:
        log.warning("%s: %d rows are left out (the first: %s).", file, len(left_out), left_out[0])
    return list(photos.values())


def _label(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores accents apart from their letters


def describe_class(label: str, also_healthy: Collection[str] = ()) -> LeafClass:
    crop, _, condition = label.rpartition(_CROP_SEPARATOR)
    healthy = {class_key(label), class_key(condition)} & {"healthy", *map(class_key, also_healthy)}
    return LeafClass(label, crop or None, bool(healthy))


def has_no_cause(label: str) -> bool:
    """Such photos teach a scout symptoms, but no name."""
    return class_key(label.rpartition(_CROP_SEPARATOR)[2]) == class_key(UNKNOWN_CAUSE)


def check_healthy_names(labels: Collection[str], also_healthy: Collection[str]) -> None:
    keys = {class_key(name) for label in labels for name in (label, label.rpartition(_CROP_SEPARATOR)[2])}
    if unused := [name for name in also_healthy if class_key(name) not in {"healthy", *keys}]:
        raise DataError(f"--healthy names {unused[0]!r}, which is none of the classes: {', '.join(sorted(labels))}.")


def describe_classes(labels: Collection[str], also_healthy: Collection[str] = ()) -> tuple[LeafClass, ...]:
    """The classes in alphabetical order, each with its crop and whether it is healthy."""
    labels = sorted(set(labels))
    if len(labels) < 2:
        raise DataError(f"Training needs at least two classes, but there is only {labels[0]!r}.")
    check_healthy_names(labels, also_healthy)
    classes = tuple(describe_class(label, also_healthy) for label in labels)
    if not any(leaf_class.healthy for leaf_class in classes):
        raise DataError("No class is called 'healthy'; add one, or name the healthy class with --healthy.")
    return classes
