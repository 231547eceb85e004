"""From class folders to a model file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from leafwatch.arrays import Floats, Ints
from leafwatch.model.calibration import calibrated_probabilities
from leafwatch.model.elm import Elm
from leafwatch.model.manifest import Manifest
from leafwatch.model.model import FOREST_PART
from leafwatch.vision.recipes import ILDD, WHEAT_RF
from leafwatch_export.forest import forest_to_onnx
from leafwatch_export.model_file import array_parts, check_destination, write_model
from leafwatch_trainer.calibration import fit_calibration
from leafwatch_trainer.dataset import describe_classes, read_dataset
from leafwatch_trainer.elm import fit_elm
from leafwatch_trainer.extraction import extract_table
from leafwatch_trainer.folds import FOLDS, assign_folds
from leafwatch_trainer.forest import fit_paper_forest

RECIPES = {recipe.name: recipe for recipe in (ILDD, WHEAT_RF)}


@dataclass(frozen=True)
class Classifiers:
    class_count: int
    elm: Elm | None = None
    forest: Any = None

    def scores(self, features: Floats) -> tuple[Floats | None, Floats | None]:
        votes = None
        if self.forest is not None:
            votes = np.zeros((len(features), self.class_count))
            votes[:, self.forest.classes_] = self.forest.predict_proba(features)
        return self.elm.scores(features) if self.elm else None, votes

    def parts(self) -> dict[str, bytes]:
        parts = array_parts("elm", asdict(self.elm)) if self.elm else {}
        return parts | ({} if self.forest is None else {FOREST_PART: forest_to_onnx(self.forest)})


def fit_classifiers(recipe: str, features: Floats, labels: Ints, class_count: int, seed: int) -> Classifiers:
    if recipe == ILDD.name:
        return Classifiers(class_count, elm=fit_elm(features, labels, class_count, seed))
    return Classifiers(class_count, forest=fit_paper_forest(features, labels, seed))


def train(
    data: Sequence[Path],
    out: Path,
    recipe: str,
    healthy: Sequence[str] = (),
    seed: int = 0,
    credits: Sequence[str] = (),
) -> Manifest:
    photos = read_dataset(data)
    classes = describe_classes({photo.label for photo in photos}, healthy)
    check_destination(out)
    table = extract_table(photos, RECIPES[recipe])
    names = [leaf_class.label for leaf_class in classes]
    labels = np.array([names.index(photo.label) for photo in table.photos])
    folds = assign_folds(table.photos, seed)

    held_out = []
    for fold in trange(FOLDS, desc="Validation", unit="fold", disable=None):
        fitted = fit_classifiers(recipe, table.features[folds != fold], labels[folds != fold], len(classes), seed)
        held_out.append(fitted.scores(table.features[folds == fold]))
    elm_scores, votes = (None if part[0] is None else np.vstack(part) for part in zip(*held_out, strict=True))
    truth = labels[np.argsort(folds, kind="stable")]
    calibration = fit_calibration(elm_scores, votes, truth)
    accuracy = (calibrated_probabilities(calibration, elm_scores, votes).argmax(axis=1) == truth).mean()

    manifest = Manifest(
        recipe=RECIPES[recipe],
        classes=classes,
        calibration=calibration,
        credits=tuple(credits),
        scores={"photos": len(labels), "validation_accuracy": round(float(accuracy), 4)},
    )
    classifiers = fit_classifiers(recipe, table.features, labels, len(classes), seed)
    write_model(out, manifest, classifiers.parts(), table.features.std(axis=0))
    return manifest
