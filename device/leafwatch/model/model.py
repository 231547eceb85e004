"""A trained model, ready to use."""

from pathlib import Path

import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.errors import ModelError
from leafwatch.model.archive import Archive, read_archive
from leafwatch.model.calibration import calibrated_probabilities
from leafwatch.model.elm import Elm
from leafwatch.model.forest import Forest
from leafwatch.model.probes import failed_probes
from leafwatch.vision.recipes import extract_features

FOREST_PART = "forest.onnx"


class Model:
    def __init__(self, name: str, archive: Archive) -> None:
        self.name = name
        self.sha256 = archive.sha256
        self.manifest = archive.manifest
        self.classes = archive.manifest.classes
        matrices = archive.arrays("elm")
        self._elm = Elm(**matrices) if matrices else None
        self._forest = Forest(archive.parts[FOREST_PART]) if FOREST_PART in archive.parts else None

    def features(self, rgb: Rgb) -> Floats:
        return extract_features(self.manifest.recipe, rgb)

    def probabilities(self, features: Floats) -> Floats:
        """One row of calibrated class probabilities per row of features."""
        if not np.isfinite(features).all():  # a forest would classify NaN without complaint
            raise ModelError("A feature is not a finite number.")
        return calibrated_probabilities(
            self.manifest.calibration,
            self._elm.scores(features) if self._elm else None,
            self._forest.votes(features) if self._forest else None,
        )


def load_model(path: Path) -> Model:
    """Open a model file and prove, on its probes, that this machine computes what the trainer did."""
    archive = read_archive(path)
    try:
        model = Model(path.stem, archive)
        failures = failed_probes(archive, model.features, model.probabilities)
    except (TypeError, ValueError, KeyError, OSError) as error:
        raise ModelError(f"The parts of the model file {path} do not fit together; train it again.") from error
    if failures:
        raise ModelError(
            f"The model {path} gives other results here than where it was trained ({failures[0]}); "
            "reinstall Leafwatch with its own OpenCV, NumPy and onnxruntime."
        )
    return model
