"""Splits photos for validation without separating a group."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from leafwatch.arrays import Ints
from leafwatch.errors import DataError
from leafwatch_trainer.dataset import Photo

FOLDS = 5


def assign_folds(photos: Sequence[Photo], seed: int) -> Ints:
    """The fold in which each photo is held out."""
    group_counts = Counter(label for label, _ in {(photo.label, photo.group) for photo in photos})
    label, count = min(group_counts.items(), key=lambda item: (item[1], item[0]))
    if count < FOLDS:
        raise DataError(
            f"The class {label!r} has only {count} usable photos or groups of photos; "
            f"checking a model takes at least {FOLDS} in each class."
        )
    # Numbering groups by first appearance keeps the split the same wherever the folder lies.
    numbers: dict[str, int] = {}
    groups = [numbers.setdefault(photo.group, len(numbers)) for photo in photos]
    labels = [photo.label for photo in photos]
    folds = np.zeros(len(photos), dtype=int)
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(labels, labels, groups)):
        folds[held_out] = fold
    return folds
