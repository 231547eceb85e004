"""Turns a data set's photos, and their augmented copies, into a table of features."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.diagnosis.quality import picture_fault, shows_leaf
from leafwatch.errors import DataError, PhotoError
from leafwatch.vision.extractor import Extractor
from leafwatch.vision.photos import read_photo
from leafwatch.vision.picture_quality import is_grey
from leafwatch.vision.pooled import Dictionary, Learnt
from leafwatch.vision.recipes import Recipe
from leafwatch.vision.resize import resize_keeping_shape
from leafwatch.vision.scene import SCENE_SIZE, preprocess
from leafwatch_trainer.execution.cache import Arrays
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job
from leafwatch_trainer.fitting.augmentation import augment, blemish, splice
from leafwatch_trainer.fitting.moments import NO_CLASS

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
    blemishes: int = 0  # further copies, marked and labelled NO_CLASS


@dataclass(frozen=True)
class FeatureTable:
    """A row for each picture: a photo or a copy."""

    features: Floats
    global_descriptors: Floats
    labels: Ints
    photo_numbers: Ints
    is_original: Mask
    is_fit: Mask  # would pass a device's checks of picture and leaf

    def rows(self, chosen: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Tools:
    """What a worker needs to build an Extractor."""

    recipe: Recipe
    dictionary: Dictionary | None = None


def joined(tables: Sequence[FeatureTable]) -> FeatureTable:
    return FeatureTable(
        *(np.concatenate([getattr(table, field.name) for table in tables]) for field in fields(FeatureTable))
    )


def extract_table(tasks: Sequence[Task], tools: Tools, executor: Executor) -> FeatureTable:
    """Photos that cannot be used are named and left out."""
    atoms = tools.dictionary.atoms.tobytes() + tools.dictionary.thresholds.tobytes() if tools.dictionary else b""
    version = f"{tools.recipe} {hashlib.sha256(atoms).hexdigest()}"
    work = partial(_extract, tools.recipe, tools.dictionary)
    results = executor.results("Features", work, version, [*map(_job, tasks)])
    tables = []
    for task, result in zip(tasks, results, strict=True):
        if isinstance(result, str):
            if task.path not in executor.audited:
                log.warning("Left out %s: %s.", task.path, result)
            continue
        places = np.arange(len(result["is_fit"]))
        labels = np.where(places < len(places) - task.blemishes, task.label, NO_CLASS)
        tables.append(
            FeatureTable(
                labels=labels, photo_numbers=np.full(len(places), task.number), is_original=places == 0, **result
            )
        )
    if not tables:
        raise DataError("None of the photos can be used.")
    return joined(tables)


def sample_cells(tasks: Sequence[Task], seed: int, executor: Executor) -> Floats:
    """Descriptions of random leaf cells, to learn a dictionary from."""
    chosen = [tasks[index] for index in np.random.default_rng(seed).permutation(len(tasks))[:_DICTIONARY_PHOTOS]]
    jobs = [Job((task.path,), ([task.seed, task.number], _DICTIONARY_CELLS // len(chosen))) for task in chosen]
    samples = executor.results("Dictionary", _sample, "", jobs)
    if not (usable := [sample["cells"] for sample in samples if not isinstance(sample, str)]):
        raise DataError("None of the photos can be read.")
    return np.vstack(usable)


@dataclass(frozen=True)
class _Copies:
    seed: tuple[int, int]
    count: int
    blemishes: int
    spliced: bool


def _job(task: Task) -> Job:
    copies = _Copies((task.seed, task.number), task.copies, task.blemishes, task.neighbour is not None)
    return Job((task.path, task.neighbour or task.path), (copies if task.copies or task.blemishes else None,))


def _manageable(rgb: Rgb) -> Rgb:
    """Large enough for any zoom, and small enough to copy quickly."""
    return resize_keeping_shape(rgb, 2 * SCENE_SIZE) if rgb[..., 0].size > (2 * SCENE_SIZE) ** 2 else rgb


def _sample(path: Path, seed: Sequence[int], count: int) -> Arrays:
    rng = np.random.default_rng(seed)
    scene = preprocess(augment(_manageable(read_photo(path)), rng))
    return {"cells": scene.texture[:, rng.choice(scene.cells, count)].T}


def _extract(
    recipe: Recipe, dictionary: Dictionary | None, path: Path, neighbour: Path, copies: _Copies | None
) -> Arrays:
    extractor = Extractor(recipe, Learnt(dictionary))
    rgb = read_photo(path)
    if is_grey(rgb):
        raise PhotoError("the photo is grey")
    rows = []
    for scene in map(preprocess, chain([rgb], _copies_of(rgb, neighbour, copies) if copies else [])):
        rows.append(
            (extractor.features(scene), scene.global_descriptor(), shows_leaf(scene) and picture_fault(scene) is None)
        )
    return dict(zip(("features", "global_descriptors", "is_fit"), map(np.array, zip(*rows, strict=True)), strict=True))


def _copies_of(rgb: Rgb, neighbour: Path, copies: _Copies) -> Iterator[Rgb]:
    rng, base = np.random.default_rng(copies.seed), _manageable(rgb)
    for _ in range(copies.count - copies.spliced):
        yield augment(base, rng)
    if copies.spliced:
        with suppress(PhotoError):  # the neighbour's own task names it
            yield augment(splice(base, read_photo(neighbour), rng), rng, may_zoom=False)
    for _ in range(copies.blemishes):
        yield augment(blemish(base, rng), rng, may_zoom=False)
