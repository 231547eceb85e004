"""A data set: folders of photos, one folder per class."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from leafwatch.errors import DataError
from leafwatch.model.manifest import LeafClass
from leafwatch.vision.photos import find_photos, is_clutter, printable_path
from leafwatch_trainer.groups import read_groups

_CROP_SEPARATOR = "___"


@dataclass(frozen=True)
class Photo:
    path: Path
    label: str
    group: str


def read_dataset(folders: Sequence[Path]) -> list[Photo]:
    """The photos of all folders. Classes of the same name are merged; a photo counts once."""
    photos = {photo.path.resolve(): photo for folder in reversed(folders) for photo in _read_folder(folder)}
    return sorted(photos.values(), key=lambda photo: (photo.label, photo.path.name, photo.path))


def _read_folder(folder: Path) -> list[Photo]:
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    labels: dict[Path, str] = {}
    for class_folder in sorted(folder.iterdir()):
        if class_folder.is_dir() and not is_clutter(class_folder.name):
            paths = find_photos(class_folder)
            if not paths:
                raise DataError(f"The class folder {class_folder} holds no photos; fill it or remove it.")
            labels |= dict.fromkeys(paths, _label(printable_path(Path(class_folder.name))))
    if not labels:
        raise DataError(f"{folder} holds no class folders; put the photos in one folder per class.")
    groups = read_groups(folder, list(labels))
    return [Photo(path, label, groups.get(path, str(path))) for path, label in labels.items()]


def _label(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores accents apart from their letters


def describe_classes(labels: Collection[str], also_healthy: Collection[str] = ()) -> tuple[LeafClass, ...]:
    """The classes in alphabetical order, each with its crop and whether it is healthy."""
    labels = sorted(set(labels))
    if len(labels) < 2:
        raise DataError(f"Training needs at least two classes, but there is only {labels[0]!r}.")
    healthy_names = {"healthy"} | {_label(name).casefold() for name in also_healthy}
    classes = []
    unused = healthy_names - {"healthy"}
    for label in labels:
        crop, _, condition = label.rpartition(_CROP_SEPARATOR)
        names = {label.casefold(), condition.strip().casefold()}
        classes.append(LeafClass(label, crop or None, healthy=bool(names & healthy_names)))
        unused -= names
    if unused:
        raise DataError(f"--healthy names {min(unused)!r}, which is none of the classes: {', '.join(labels)}.")
    if not any(leaf_class.healthy for leaf_class in classes):
        raise DataError("No class is called 'healthy'; add one, or name the healthy class with --healthy.")
    return tuple(classes)
