"""Turns a data set's photos, and their augmented copies, into a table of features."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.diagnosis.quality import is_grey, picture_fault, shows_leaf
from leafwatch.errors import DataError, PhotoError
from leafwatch.model.backbone import Backbone
from leafwatch.vision.extractor import Extractor
from leafwatch.vision.photos import read_photo
from leafwatch.vision.pooled import Dictionary, Learnt
from leafwatch.vision.recipes import Recipe
from leafwatch.vision.resize import resize_keeping_shape
from leafwatch.vision.scene import SCENE_SIZE, survey
from leafwatch_trainer.augmentation import augment, blemish, splice
from leafwatch_trainer.moments import NO_CLASS
from leafwatch_trainer.parallel import map_with_progress

log = logging.getLogger(__name__)

_DICTIONARY_PHOTOS = 600
_DICTIONARY_CELLS = 40_000


@dataclass(frozen=True)
class Task:
    """One photo, and the copies to make of it."""

    number: int
    path: Path
    label: int
    seed: int
    copies: int = 0
    neighbour: Path | None = None  # shares the last copy with it
    blemished: bool = False  # one more copy, marked and labelled NO_CLASS


@dataclass(frozen=True)
class FeatureTable:
    """A row for each picture: a photo or a copy."""

    features: Floats
    overviews: Floats
    labels: Ints
    photo_numbers: Ints
    is_original: Mask
    is_fit: Mask  # would pass a device's checks of picture and leaf

    def rows(self, chosen: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Tools:
    """What a worker needs to build an Extractor. A backbone travels as a path, since it is large."""

    recipe: Recipe
    dictionary: Dictionary | None = None
    backbone: Path | None = None


def extract_table(tasks: Sequence[Task], tools: Tools) -> FeatureTable:
    """Photos that cannot be used are named and left out."""
    tables = []
    for task, result in zip(tasks, map_with_progress(partial(_extract, tools), tasks, "Features"), strict=True):
        if isinstance(result, str):
            log.warning("Left out %s: %s.", task.path, result)
        else:
            tables.append(result)
    if not tables:
        raise DataError("None of the photos can be used.")
    columns = ([getattr(table, field.name) for table in tables] for field in fields(FeatureTable))
    return FeatureTable(*map(np.concatenate, columns))


def sample_cells(tasks: Sequence[Task], seed: int) -> Floats:
    """Descriptions of random leaf cells, to learn a dictionary from."""
    chosen = [tasks[index] for index in np.random.default_rng(seed).permutation(len(tasks))[:_DICTIONARY_PHOTOS]]
    samples = map_with_progress(partial(_sample, _DICTIONARY_CELLS // len(chosen)), chosen, "Dictionary")
    if not (usable := [sample for sample in samples if sample is not None]):
        raise DataError("None of the photos can be read.")
    return np.vstack(usable)


def _manageable(rgb: Rgb) -> Rgb:
    """Large enough for any zoom, and small enough to copy quickly."""
    return resize_keeping_shape(rgb, 2 * SCENE_SIZE) if rgb[..., 0].size > (2 * SCENE_SIZE) ** 2 else rgb


def _sample(count: int, task: Task) -> Floats | None:
    rng = np.random.default_rng([task.seed, task.number])
    try:
        scene = survey(augment(_manageable(read_photo(task.path)), rng))
    except PhotoError:
        return None  # extract_table names it
    return np.asarray(scene.texture[:, rng.choice(scene.cells, count)].T)


@lru_cache(maxsize=1)
def _worker_backbone(path: Path, modified: int) -> Backbone:
    return Backbone(path.read_bytes())


def _extract(tools: Tools, task: Task) -> FeatureTable | str:
    try:
        rgb = read_photo(task.path)
    except PhotoError as error:
        return str(error)
    if is_grey(rgb):
        return "the photo is grey"
    backbone = _worker_backbone(tools.backbone, tools.backbone.stat().st_mtime_ns) if tools.backbone else None
    extractor = Extractor(tools.recipe, Learnt(tools.dictionary, backbone))
    rows = []
    for picture, label in _pictures(rgb, task):
        scene = survey(picture)
        is_fit = shows_leaf(scene) and picture_fault(scene) is None
        rows.append((extractor.features(scene), scene.overview(), label, task.number, picture is rgb, is_fit))
    return FeatureTable(*map(np.array, zip(*rows, strict=True)))


def _pictures(rgb: Rgb, task: Task) -> Iterator[tuple[Rgb, int]]:
    yield rgb, task.label
    rng = np.random.default_rng([task.seed, task.number])
    base = _manageable(rgb)
    for _ in range(task.copies - (task.neighbour is not None)):
        yield augment(base, rng), task.label
    if task.neighbour:
        with suppress(PhotoError):  # the neighbour's own task names it
            yield augment(splice(base, read_photo(task.neighbour), rng), rng, may_zoom=False), task.label
    if task.blemished:
        yield augment(blemish(base, rng), rng, may_zoom=False), NO_CLASS
