"""All that a scout saw in one tile. It is kept until the whole frame is decided."""

from dataclasses import dataclass, field

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.vision.patches import GRID
from leafwatch.vision.picture_quality import PictureQuality

NO_SYMPTOMS = -1.0


def _empty_map() -> Floats:
    return np.full(GRID * GRID, -1, dtype=np.float32)


@dataclass(frozen=True)
class Evidence:
    """Shares are of the tile. The defaults are those of a tile that needed no pass of the encoder."""

    quality: PictureQuality
    brown_share: float  # soil, straw or dead leaves
    probabilities: Floats  # of all the model's classes
    novelty: float = np.inf
    is_like_taught: bool = False  # the nearest picture that the model knows was taught
    symptom_score: float = NO_SYMPTOMS
    symptom_map: Floats = field(default_factory=_empty_map)
    plant_score: float = -1.0  # near 1 if the picture as a whole looks like a plant
    leaf_map: Floats = field(default_factory=_empty_map)  # above 0 on the leaves
    leaf_share: float = 0.0
    green_share: float = 0.0  # green leaves
    lesion_share: float = 0.0
    distance: float = 0.0
