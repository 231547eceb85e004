"""Turns a data set's photos into a table of features."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.diagnosis.quality import is_grey
from leafwatch.errors import DataError, PhotoError
from leafwatch.vision.photos import read_photo
from leafwatch.vision.recipes import Recipe, extract_features
from leafwatch_trainer.dataset import Photo
from leafwatch_trainer.parallel import map_with_progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeatureTable:
    photos: list[Photo]
    features: Floats


def extract_table(photos: Sequence[Photo], recipe: Recipe) -> FeatureTable:
    """Photos that cannot be used are named and left out."""
    usable, rows = [], []
    results = map_with_progress(partial(_extract_chunk, recipe), photos, "Features")
    for photo, result in zip(photos, results, strict=True):
        if isinstance(result, str):
            log.warning("Left out %s: %s.", photo.path, result)
        else:
            usable.append(photo)
            rows.append(result)
    if emptied := {photo.label for photo in photos} - {photo.label for photo in usable}:
        raise DataError(f"The class {min(emptied)!r} has no usable photo.")
    return FeatureTable(usable, np.array(rows))


def _extract_chunk(recipe: Recipe, photos: Sequence[Photo]) -> list[Floats | str]:
    results: list[Floats | str] = []
    for photo in photos:
        try:
            rgb = read_photo(photo.path)
            results.append("the photo is grey" if is_grey(rgb) else extract_features(recipe, rgb))
        except PhotoError as error:
            results.append(str(error))
    return results
