"""A model's teach/ part: a sample of what it was trained on, and everything that it has been taught since."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from leafwatch.arrays import Ints, Mask
from leafwatch.errors import ModelError
from leafwatch.model.archive import Archive
from leafwatch.model.manifest import Calibration
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.extraction import FeatureTable


@dataclass(frozen=True)
class Lessons:
    """Taught pictures. A photo's number comes from its content, so one that is taught again is recognised."""

    table: FeatureTable
    groups: Ints

    def rows(self, chosen: Mask) -> Self:
        return type(self)(self.table.rows(chosen), self.groups[chosen])


@dataclass(frozen=True)
class Memory:
    sample: FeatureTable
    sample_folds: Ints
    lessons: Lessons
    trained_calibration: Calibration


def _table(archive: Archive, folder: str) -> FeatureTable:
    return FeatureTable(*(archive.array(f"{folder}/{field.name}.npy") for field in fields(FeatureTable)))


def recall(path: Path, archive: Archive) -> Memory:
    if "teach/features.npy" not in archive.parts:
        raise ModelError(f"{path} lacks its teach/ part, as a copy from a device does; use the workstation's.")
    sample, folds = _table(archive, "teach"), archive.array("teach/folds.npy")
    if "teach/lessons/groups.npy" not in archive.parts:
        return Memory(sample, folds, Lessons(sample.rows(folds[:0]), folds[:0]), archive.manifest.calibration)
    lessons = Lessons(_table(archive, "teach/lessons"), archive.array("teach/lessons/groups.npy"))
    return Memory(sample, folds, lessons, Calibration(*archive.array("teach/lessons/trained_calibration.npy").tolist()))


def lesson_parts(lessons: Lessons, trained: Calibration) -> dict[str, bytes]:
    arrays = asdict(lessons.table) | {"groups": lessons.groups, "features": lessons.table.features.astype(np.float16)}
    return array_parts(
        "teach/lessons", arrays | {"trained_calibration": np.array([trained.elm_weight, trained.forest_weight])}
    )
