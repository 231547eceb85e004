"""Writes the files of `diagnose --explain`."""

from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.result import Box, Diagnosis
from leafwatch.explanation.illustration import illustrate, marked_superpixels
from leafwatch.explanation.lime import Explanation, require_lime_package
from leafwatch.model.model import AnyModel


class ExplanationWriter:
    def __init__(self, model: AnyModel, folder: Path) -> None:
        require_lime_package(model)
        folder.mkdir(parents=True, exist_ok=True)
        self._model = model
        self._folder = folder
        self._used: set[str] = set()

    def write(self, photo: Path, rgb: Rgb, diagnosis: Diagnosis) -> None:
        illustration = illustrate(self._model, rgb, diagnosis)
        explanation = illustration.explanation and _describe(illustration.explanation, illustration.box)
        name = self._free_name(photo)
        # The ending keeps the photo safe even if the folder is its own.
        (self._folder / f"{name}.lime.jpg").write_bytes(illustration.jpeg)
        document = msgspec.json.encode({"diagnosis": diagnosis, "explanation": explanation})
        (self._folder / f"{name}.lime.json").write_bytes(msgspec.json.format(document))

    def _free_name(self, photo: Path) -> str:
        """Photos in different folders often share a name."""
        names = (photo.stem if number == 1 else f"{photo.stem}-{number}" for number in count(1))
        name = next(name for name in names if name.casefold() not in self._used)
        self._used.add(name.casefold())
        return name


def _describe(explanation: Explanation, box: Box) -> dict[str, Any]:
    numbers, marked = explanation.superpixels.of_pixel, marked_superpixels(explanation)
    superpixels = []
    for number in explanation.top(explanation.superpixels.count):
        rows, columns = np.nonzero(numbers == number)
        if rows.size:
            superpixels.append(
                {
                    "weight": round(float(explanation.weights[number]), 5),
                    "marked": bool(number in marked),
                    "x": round(box.x + float(columns.mean()) * box.width / numbers.shape[1]),
                    "y": round(box.y + float(rows.mean()) * box.height / numbers.shape[0]),
                }
            )
    return {
        "box": Box(box.x, box.y, box.width, box.height),
        "probability": round(explanation.probability, 4),
        "r_squared": round(explanation.r_squared, 4),
        "intercept": round(explanation.intercept, 5),
        "superpixels": superpixels,
    }
