"""Finds the class folders of a data set, under any wrapper, crop and split folders."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leafwatch.errors import DataError
from leafwatch.vision.photos import PHOTO_SUFFIXES, is_clutter, printable_path
from leafwatch.wording import class_key, condition_words
from leafwatch_dashboard.label_list import LABEL_LIST_FILE
from leafwatch_trainer.data.class_names import (
    CROP_SEPARATOR,
    after_crop,
    has_no_cause,
    is_common_crop,
    is_plainly_healthy,
    says_healthy,
    words_of,
)
from leafwatch_trainer.data.groups import GROUPS_FILE

log = logging.getLogger(__name__)

_IS_TEST = dict.fromkeys(("train", "training", "val", "valid", "validation"), False) | {"test": True, "testing": True}
_SPLIT_FILLERS = {"set", "data", "dataset", "images", "photos"}
_ROOT_FILES = (GROUPS_FILE, LABEL_LIST_FILE)  # these lie beside class folders
_DEEPEST = 8  # it also ends a link back to a folder above


@dataclass(frozen=True)
class ClassFolder:
    path: Path
    name: str  # with the crop of a folder above it
    is_test: bool = False


def is_test_split(name: str) -> bool | None:
    """None if it is no split's name."""
    return _IS_TEST.get(" ".join(word for word in words_of(name) if word not in _SPLIT_FILLERS))


def subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not is_clutter(path.name) and path.is_dir()]


def _loose_photos(folder: Path) -> Iterator[Path]:
    return (path for path in folder.iterdir() if path.suffix.lower() in PHOTO_SUFFIXES and not is_clutter(path.name))


class FolderReader:
    def __init__(self, known_labels: Collection[str] = ()) -> None:
        self._known = {class_key(name) for label in known_labels for name in (label, condition_words(label))}

    def class_folders(self, folder: Path, depth: int = 0) -> list[ClassFolder]:
        if not (children := subfolders(folder)) or depth > _DEEPEST:
            raise DataError(f"{folder} holds no class folders; put the photos in one folder per class.")
        if loose := sum(1 for _ in _loose_photos(folder)):
            log.warning("Skipped %d photos that lie in %s, outside any class folder.", loose, folder)
        if splits := [child for child in children if is_test_split(child.name) is not None]:
            return self._in_splits(folder, splits, depth)
        holders = [child for child in children if self._holds_classes(child, depth)]
        if len(children) == 1 and not holders and self._is_unclear(children[0]):
            raise DataError(
                f"{children[0]} holds only folders. If those are the classes, give that folder itself; "
                "if it is one class, name it Crop___Condition."
            )
        if not holders:
            return [ClassFolder(child, printable_path(Path(child.name))) for child in children]
        if len(children) == 1 and not is_common_crop(children[0].name):
            return self.class_folders(children[0], depth + 1)
        return self._under_crops(folder, children, holders, depth)

    def _in_splits(self, folder: Path, splits: Sequence[Path], depth: int) -> list[ClassFolder]:
        if others := [child for child in subfolders(folder) if child not in splits]:
            if not all(map(subfolders, splits)):
                raise DataError(
                    f"{folder} mixes the split {splits[0].name!r} with the class {others[0].name!r}; move one."
                )
            log.warning("Skipped %s, which lies beside the splits.", ", ".join(map(str, others)))
        return [
            replace(found, is_test=bool(is_test_split(split.name)))
            for split in splits
            for found in self.class_folders(split, depth + 1)
        ]

    def _under_crops(
        self, folder: Path, children: Sequence[Path], holders: Sequence[Path], depth: int
    ) -> list[ClassFolder]:
        if classes := [child for child in children if not subfolders(child) or self._is_a_class(child.name)]:
            raise DataError(
                f"{holders[0]} holds class folders, but lies beside the class {classes[0].name!r}. "
                "If it is a second copy, remove it; otherwise give it as a data set of its own."
            )
        found = {child: self.class_folders(child, depth + 1) for child in children}
        if not any(is_common_crop(child.name) for child in children):
            names = " and ".join(repr(child.name) for child in children[:2])
            raise DataError(
                f"In {folder}, {names} may be crops or separate data sets. If they are crops, name the class folders "
                "Crop___Condition, side by side; if not, give each as a data set of its own."
            )
        return [_of_crop(child.name, item) for child, items in found.items() for item in items]

    def _is_a_class(self, name: str) -> bool:
        return (
            CROP_SEPARATOR in name or is_plainly_healthy(name) or has_no_cause(name) or class_key(name) in self._known
        )

    def _holds_classes(self, folder: Path, depth: int) -> bool:
        """A class folder may have folders too, such as one for each day."""
        if self._is_a_class(folder.name) or depth > _DEEPEST:
            return False
        children = [
            child
            for child in subfolders(folder)
            if class_key(child.name) != class_key(folder.name) or subfolders(child)
        ]
        if children and (is_common_crop(folder.name) or any(map(Path.exists, map(folder.joinpath, _ROOT_FILES)))):
            return True
        return any(
            self._is_a_class(child.name)
            or (says_healthy(child.name) and not says_healthy(folder.name))
            or (is_test_split(child.name) is not None and bool(subfolders(child)))
            or self._holds_classes(child, depth + 1)
            for child in children
        )

    def _is_unclear(self, only_folder: Path) -> bool:
        has_name = self._is_a_class(only_folder.name) or says_healthy(only_folder.name)
        return not has_name and bool(subfolders(only_folder)) and not any(_loose_photos(only_folder))


def _of_crop(folder_name: str, found: ClassFolder) -> ClassFolder:
    crop = "_".join(
        word for word in printable_path(Path(folder_name)).split() if word.lower() not in ("leaf", "leaves")
    )
    if CROP_SEPARATOR in found.name:
        return found
    condition = after_crop(crop, found.name) or found.name
    return replace(found, name=f"{crop}{CROP_SEPARATOR}{condition.replace(' ', '_')}")
