"""A trained model, ready to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.errors import ModelError, ProbeError
from leafwatch.model.archive import FOREST_PART, Archive, read_archive
from leafwatch.model.backbone import Backbone
from leafwatch.model.elm import RadialElm, TanhElm
from leafwatch.model.forest import Forest
from leafwatch.model.novelty import Novelty
from leafwatch.model.probes import failed_probes, failed_scout_probes
from leafwatch.model.scores import Scores
from leafwatch.model.scout import Scout
from leafwatch.vision.extractor import Extractor
from leafwatch.vision.pooled import Dictionary, Learnt
from leafwatch.vision.recipes import SCOUT
from leafwatch.vision.scene import Scene

BACKBONE_PART = "backbone.onnx"


@dataclass(frozen=True)
class Assessment:
    probabilities: Floats
    novelty: float


class Model:
    """Of a recipe that asks only "which of my classes is this?": field, ildd or wheat-rf."""

    def __init__(self, name: str, archive: Archive) -> None:
        self.name = name
        self.sha256 = archive.sha256
        self.manifest = archive.manifest
        self.classes = archive.manifest.classes
        parts, atoms, matrices = archive.parts, archive.arrays("dictionary"), archive.arrays("elm")
        learnt = Learnt(
            Dictionary(**atoms) if atoms else None, Backbone(parts[BACKBONE_PART]) if BACKBONE_PART in parts else None
        )
        self.extractor = Extractor(archive.manifest.recipe, learnt)
        self._elm = (RadialElm if "centres" in matrices else TanhElm)(**matrices) if matrices else None
        self._forest = Forest(parts[FOREST_PART]) if FOREST_PART in parts else None
        self._taught_elm = RadialElm(**taught) if (taught := archive.arrays("taught/elm")) else None
        self._novelty = Novelty(**archive.arrays("novelty"))
        self._taught_novelty = Novelty(**taught) if (taught := archive.arrays("taught/novelty")) else None

    def features(self, scene: Scene) -> Floats:
        return self.extractor.features(scene)

    def probabilities(self, features: Floats) -> Floats:
        """One row of calibrated class probabilities per row of features."""
        return self._scores(features).probabilities(self.manifest.calibration)

    def assess(self, scene: Scene) -> Assessment:
        probabilities, novelty = self.assess_rows(self.features(scene)[None], scene.global_descriptor()[None])
        return Assessment(probabilities[0], float(novelty[0]))

    def assess_rows(self, features: Floats, global_descriptors: Floats) -> tuple[Floats, Floats]:
        """Probabilities and novelty."""
        scores = self._scores(features)
        novelty = self._novelty.score_of(global_descriptors, scores)
        if self._taught_novelty:
            novelty = np.minimum(novelty, self._taught_novelty.score(global_descriptors, scores.raw))
        return scores.probabilities(self.manifest.calibration), novelty

    def _scores(self, features: Floats) -> Scores:
        if not np.isfinite(features).all():  # a forest would classify NaN without complaint
            raise ModelError("A feature is not a finite number.")
        elm, votes = (
            self._elm.scores(features) if self._elm else None,
            self._forest.votes(features) if self._forest else None,
        )
        return Scores(elm + self._taught_elm.scores(features), votes, elm) if self._taught_elm else Scores(elm, votes)


AnyModel: TypeAlias = Model | Scout


def load_model(path: Path, name: str | None = None) -> AnyModel:
    """Open a model file and prove, on its probes, that this machine computes what the trainer did."""
    try:
        return _load(path, name)
    except MemoryError:
        raise ModelError(f"The model {path} is too large for this machine's memory.") from None


def _load(path: Path, name: str | None) -> AnyModel:
    archive = read_archive(path)
    model: AnyModel
    try:
        if archive.manifest.recipe == SCOUT:
            model = Scout(name or path.stem, archive)
            failures = failed_scout_probes(archive, model)
        else:
            model = Model(name or path.stem, archive)
            failures = failed_probes(archive, model.features, model.probabilities)
    except (TypeError, ValueError, LookupError, OSError) as error:
        raise ModelError(f"The parts of the model file {path} do not fit together; train it again.") from error
    if failures:
        encoder = ", or renew the encoder with `leafwatch fetch encoder`" if isinstance(model, Scout) else ""
        raise ProbeError(
            f"The model {path} gives other results here than where it was trained ({failures[0]}); "
            f"reinstall Leafwatch with its own OpenCV, NumPy and onnxruntime{encoder}."
        )
    return model
