"""Looks for what would make a model seem better than it is."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from leafwatch.arrays import Floats, Ints
from leafwatch.errors import DataError
from leafwatch_trainer.data.archives import shown_path
from leafwatch_trainer.data.dataset import Photo
from leafwatch_trainer.data.fingerprints import components, fingerprint, same_picture
from leafwatch_trainer.data.near_copies import near_copies
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job

TINY_CLASS = 30
LOPSIDED = 5  # the largest class over the smallest
_MOST_NAMED = 20
_TELLING = 0.15  # of the way from chance to perfect
_SHORTCUT_PHOTOS, _SHORTCUT_FOLDS = 5000, 3


class Shortcut(Struct):
    """How well a forest does on something that should say nothing of the disease."""

    name: str
    balanced_accuracy: float
    chance: float
    gives_class_away: bool


class Audit(Struct):
    class_sizes: dict[str, int]
    unusable: dict[str, str]  # the reason, by path
    duplicates: list[list[str]]
    conflicts: list[dict[str, str]]  # duplicates whose labels differ
    leaked_test_photos: int
    tiny_classes: list[str]
    lopsided: bool
    shortcuts: list[Shortcut]


@dataclass(frozen=True)
class Audited:
    """The usable photos. Copies of one picture share a group, and no test photo has a group that is trained on."""

    photos: list[Photo]
    test_photos: list[Photo]
    audit: Audit


def audit(
    photos: Sequence[Photo], executor: Executor, embed: Callable[[Sequence[Photo]], Floats] | None = None
) -> Audited:
    """`embed` gives the encoder's row for each photo. Without it, cropped or tilted copies and bursts are not found."""
    results = list(executor.results("Audit", fingerprint, "", [Job((photo.path,)) for photo in photos]))
    executor.audited |= {photo.path for photo in photos}
    unusable = {
        shown_path(p.path): result for p, result in zip(photos, results, strict=True) if isinstance(result, str)
    }
    usable = [(photo, result) for photo, result in zip(photos, results, strict=True) if not isinstance(result, str)]
    if all(photo.is_test for photo, _ in usable):
        cause = next((f"{path}: {reason}" for path, reason in unusable.items()), "all are test photos")
        raise DataError(f"None of the photos can be used for training ({cause}).")
    columns = {name: np.array([result[name] for _, result in usable]) for name in usable[0][1]}
    pictures = same_picture(columns["miniature"], [executor.hash_of(photo.path) for photo, _ in usable])
    if embed:
        firsts = [usable[number][0] for number in np.unique(pictures, return_index=True)[1]]
        pairs = near_copies([photo.path for photo in firsts], embed(firsts), executor)
        pictures = components(len(firsts), pairs)[pictures]
    groups = _joined_groups([photo.group for photo, _ in usable], pictures)
    kept = [replace(photo, group=f"group {group}") for (photo, _), group in zip(usable, groups, strict=True)]

    copies = defaultdict[int, dict[str, str]](dict)
    for photo, picture in zip(kept, pictures, strict=True):
        copies[picture][shown_path(photo.path)] = photo.label
    trains = np.array([not photo.is_test for photo in kept])
    training, trained_groups = [photo for photo in kept if not photo.is_test], {p.group for p in kept if not p.is_test}
    test_photos = [photo for photo in kept if photo.is_test and photo.group not in trained_groups]
    sizes = {photo.label: 0 for photo in photos if not photo.is_test} | Counter(photo.label for photo in training)
    labels = np.array([photo.label for photo in training])
    findings = Audit(
        class_sizes=sizes,
        unusable=unusable,
        duplicates=[list(paths) for paths in copies.values() if len(paths) > 1],
        conflicts=[paths for paths in copies.values() if len(set(paths.values())) > 1],
        leaked_test_photos=len(kept) - len(training) - len(test_photos),
        tiny_classes=[label for label, size in sizes.items() if size < TINY_CLASS],
        lopsided=max(sizes.values()) > LOPSIDED * min(sizes.values()),
        shortcuts=[
            _shortcut(name, columns[column][trains], labels, groups[trains])
            for name, column in (("border pixels", "border"), ("image size", "size"))
            if len(trained_groups) >= _SHORTCUT_FOLDS
        ],
    )
    return Audited(training, test_photos, findings)


def _joined_groups(groups: Sequence[str], pictures: Ints) -> Ints:
    first_with: dict[object, int] = {}
    pairs = [
        (first_with.setdefault(key, number), number)
        for keys in (groups, pictures.tolist())
        for number, key in enumerate(keys)
    ]
    return components(len(groups), pairs)


def _shortcut(name: str, values: Floats, labels: Ints, groups: Ints) -> Shortcut:
    rows = np.random.default_rng(0).permutation(len(labels))[:_SHORTCUT_PHOTOS]
    forest = RandomForestClassifier(40, min_samples_leaf=2, class_weight="balanced", random_state=0, n_jobs=-1)
    folds = GroupKFold(_SHORTCUT_FOLDS, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # a fold may lack a class
        guesses = cross_val_predict(forest, values[rows], labels[rows], groups=groups[rows], cv=folds)
        score = float(balanced_accuracy_score(labels[rows], guesses))
    counts = np.unique(labels[rows], return_counts=True)[1]
    chance = 1 / len(counts)
    noise = 3 * np.sqrt((chance * (1 - chance) / counts).sum()) / len(counts)
    return Shortcut(name, score, chance, bool(score - chance > max(_TELLING * (1 - chance), noise)))


def sentences(found: Audit) -> list[str]:
    sizes = found.class_sizes
    lines = [f"{sum(sizes.values())} usable photos in {len(sizes)} classes."]
    lines += [f"Left out {path}: {reason}." for path, reason in found.unusable.items()]
    if found.duplicates:
        example = " and ".join(found.duplicates[0][:2])
        lines.append(
            f"Copies of {len(found.duplicates)} of the pictures were found, perhaps flipped, turned, cropped or in a "
            f"burst, such as {example}. They stay on one side of every split, or a model could just recognise them."
        )
    for conflict in found.conflicts[:_MOST_NAMED]:
        named = "; ".join(
            f"{path} ({label})" for label, path in {label: path for path, label in conflict.items()}.items()
        )
        lines.append(f"Same picture, two labels: {named}.")
    if len(found.conflicts) > _MOST_NAMED:
        lines.append(f"{len(found.conflicts) - _MOST_NAMED} more pictures have two labels.")
    if found.leaked_test_photos:
        lines.append(f"{found.leaked_test_photos} test photos share a picture or group with training ones: not scored.")
    if found.tiny_classes:
        lines.append(
            f"Under {TINY_CLASS} photos, too few: {', '.join(f'{c} ({sizes[c]})' for c in found.tiny_classes)}."
        )
    if found.lopsided:
        most, least = max(sizes, key=sizes.__getitem__), min(sizes, key=sizes.__getitem__)
        lines.append(f"Lopsided: {most} has {sizes[most]} photos and {least} {sizes[least]}. Go by balanced accuracy.")
    if len(lines) == 1:
        lines.append("No unreadable file, no duplicate, and no tiny or lopsided class.")
    for shortcut in found.shortcuts:
        figure = f"{shortcut.balanced_accuracy:.0%} right from {shortcut.name} alone (chance: {shortcut.chance:.0%})"
        lines.append(
            f"Warning: {figure}. The classes were photographed differently, so scores will be too high."
            if shortcut.gives_class_away
            else f"No shortcut: {figure}."
        )
    return lines
