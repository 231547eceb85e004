"""The photos to teach: labelled in the model's words, and numbered by their content."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.errors import DataError
from leafwatch.model.manifest import LeafClass
from leafwatch.wording import class_key, condition_words
from leafwatch_trainer.dataset import Photo, has_no_cause
from leafwatch_trainer.workforce import Workforce


def in_the_models_words(photos: Sequence[Photo], classes: Sequence[LeafClass], may_lack_class: bool) -> list[Photo]:
    """A folder called `brown rust` means the model's `Wheat___brown_rust`, unless several crops have one.

    With `may_lack_class`, `unknown_cause` and the `healthy` of an unnamed crop stay as they are.
    """
    names, crops = {}, {item.crop for item in classes}
    for label in {photo.label for photo in photos} - {item.label for item in classes}:
        matches = [item.label for item in classes if class_key(condition_words(item.label)) == class_key(label)]
        if may_lack_class and has_no_cause(label):
            names[label] = UNKNOWN_CAUSE
        elif may_lack_class and class_key(label) == HEALTHY and len(crops) > 1:
            names[label] = HEALTHY
        elif len(matches) > 1:
            raise DataError(f"The class {label!r} could be {matches[0]} or {matches[1]}; name its crop too.")
        elif matches or ("___" not in label and len(crops) == 1 and None not in crops):
            names[label] = matches[0] if matches else f"{classes[0].crop}___{label}"
    return [replace(photo, label=names.get(photo.label, photo.label)) for photo in photos]


def numbered(photos: Sequence[Photo], workforce: Workforce) -> dict[int, Photo]:
    by_number: dict[int, Photo] = {}
    for photo in photos:
        first = by_number.setdefault(_number(workforce.hash_of(photo.path)), photo)
        if first.label != photo.label:
            raise DataError(f"{first.path} and {photo.path} are one picture with two labels; remove one.")
    return by_number


def group_number(photo: Photo, photo_number: int) -> int:
    return photo_number if photo.group == str(photo.path) else _number(photo.group)


def _number(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:7])
