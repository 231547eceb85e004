"""Applies a model to a photo."""

from pathlib import Path

import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.quality import is_grey
from leafwatch.diagnosis.result import Candidate, Diagnosis, ModelId, Status
from leafwatch.errors import PhotoError
from leafwatch.model.model import Model
from leafwatch.vision.photos import printable_path, read_photo


class Diagnoser:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._model_id = ModelId(model.name, model.sha256)

    def diagnose(self, rgb: Rgb, source: str) -> Diagnosis:
        probabilities = self.model.probabilities(self.model.features(rgb)[None])[0]
        ranking = np.argsort(-probabilities, kind="stable")[:3]
        candidates = tuple(Candidate(self.model.classes[i].label, round(float(probabilities[i]), 4)) for i in ranking)
        best = self.model.classes[ranking[0]]
        status: Status = "poor_image" if is_grey(rgb) else "healthy" if best.healthy else "diseased"
        return Diagnosis(
            source=source,
            status=status,
            reason="the photo is grey, and disease shows in colour" if status == "poor_image" else None,
            label=None if status == "poor_image" else best.label,
            candidates=candidates,
            confidence=candidates[0].probability,
            model=self._model_id,
        )

    def diagnose_file(self, path: Path) -> Diagnosis:
        source = printable_path(path)
        try:
            rgb = read_photo(path)
        except PhotoError as error:
            return Diagnosis(source=source, status="unreadable", reason=str(error), model=self._model_id)
        return self.diagnose(rgb, source)
