"""The thumbnail for a diagnosis, with the explanation behind it."""

from dataclasses import dataclass

import numpy as np

from leafwatch.arrays import Ints, Rgb
from leafwatch.diagnosis.result import Box, Diagnosis
from leafwatch.diagnosis.tiling import cut
from leafwatch.explanation.lime import Explanation, explain
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.explanation.symptom_lime import explain_symptoms
from leafwatch.explanation.thumbnail import draw_thumbnail, spot_caption
from leafwatch.model.model import AnyModel
from leafwatch.model.scout import Scout
from leafwatch.vision.scene import preprocess

_MOST_MARKS = 5
_SPOT_PIXELS = (256, 512)  # across the square that is shown: the model knows leaves of about that size
_WEAKEST_MARK = 0.15  # of the strongest weight


@dataclass(frozen=True)
class Illustration:
    jpeg: bytes
    box: Box  # the part of the picture that is shown
    explanation: Explanation | None = None


@dataclass(frozen=True)
class Spot:
    """Symptoms that have stayed in one place of a fixed camera's view."""

    area: tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the frame
    label: str


def marked_superpixels(explanation: Explanation) -> Ints:
    top = explanation.top(_MOST_MARKS)
    return np.asarray(top[explanation.weights[top] > max(0, _WEAKEST_MARK * explanation.weights.max())])


def illustrate(model: AnyModel, rgb: Rgb, diagnosis: Diagnosis, comment: str = "") -> Illustration:
    """A refusal, or a healthy frame, is shown plain: there is no one place that decided it."""
    whole = Box(0, 0, rgb.shape[1], rgb.shape[0])
    sick = diagnosis.tiles.sick if diagnosis.tiles and diagnosis.status == "diseased" else ()
    if diagnosis.label is None or (diagnosis.tiles and not sick):
        return Illustration(draw_thumbnail(diagnosis, rgb, comment=comment), whole)

    box: Box = max(sick, key=lambda tile: (tile.label == diagnosis.label, tile.confidence)) if sick else whole
    if isinstance(model, Scout):
        explanation = explain_symptoms(model, cut(rgb, box), of_health=diagnosis.status == "healthy")
    else:
        label = [leaf_class.label for leaf_class in model.classes].index(diagnosis.label)
        explanation = explain(model, find_superpixels(preprocess(cut(rgb, box))), label)
    marked = np.isin(explanation.superpixels.of_pixel, marked_superpixels(explanation))
    jpeg = draw_thumbnail(diagnosis, cut(rgb, box), marked, (rgb, box) if sick else None, comment)
    return Illustration(jpeg, box, explanation)


def illustrate_spot(model: AnyModel, rgb: Rgb, diagnosis: Diagnosis, spot: Spot, comment: str = "") -> bytes:
    size = np.array(rgb.shape[1::-1])
    start, end = np.reshape(spot.area, (2, 2)) * size
    side = min(int(np.clip((end - start).max(), *_SPOT_PIXELS)), int(size.min()))
    left, top = np.clip((start + end - side) // 2, 0, size - side).astype(int).tolist()
    box, marked = Box(left, top, side, side), None
    if isinstance(model, Scout):
        explanation = explain_symptoms(model, cut(rgb, box), of_health=False)
        marked = np.isin(explanation.superpixels.of_pixel, marked_superpixels(explanation))
    return draw_thumbnail(diagnosis, cut(rgb, box), marked, (rgb, box), comment, spot_caption(spot.label))
