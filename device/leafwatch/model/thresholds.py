"""The numbers that decide a scout's diagnosis. Its model file holds them all; the defaults are for a new model."""

import numpy as np
from msgspec import Struct, field

from leafwatch.arrays import Floats
from leafwatch.vision.severity import LesionLimits


class PictureLimits(Struct, frozen=True):
    min_side_pixels: int = 24
    min_highlight: float = 45
    max_blown_share: float = 0.25
    min_sharpness: float = 1.2
    # Differences between the logarithms of the highlights. A leaf can fill the picture, so green and yellow get most.
    max_purple: float = 0.22
    max_blue_over_green: float = 0.33
    max_blue_over_red: float = 0.55
    max_red: float = 0.45
    max_yellow: float = 1.0
    max_green: float = 0.55
    max_green_over_red_in_yellow: float = 0.2  # greener than this is a vivid leaf, not a yellow cast


class PlantLimits(Struct, frozen=True):
    """What a tile must show before it is judged. Shares are of the tile, unless the name says otherwise."""

    min_green_to_yellow: float = 0.28  # of a green pixel, in Lab
    min_brown_chroma: float = 5  # of a pixel of soil or dead plant
    min_vivid_chroma: float = 28  # of a pixel of yellow or rusty leaf
    min_colour_share: float = 0.005  # green or vivid; a tile with less skips the encoder
    min_brown_share: float = 0.3
    min_plant_score: float = 0.0
    min_leaf_share: float = 0.06
    min_green_share: float = 0.02
    min_green_of_healthy_leaves: float = 0.4
    size_weight: float = 0.5  # the distance is a weighted sum of the basis's estimate and the texture's fineness
    fineness_weight: float = 5.5
    max_healthy_distance: float = 1.0  # about 95 % of close-ups are nearer
    max_distance: float = 1.3  # farther away, symptoms must be clear


class SymptomLimits(Struct, frozen=True):
    """A score is near -1 without symptoms, and near 1 with them. The trainer sets these on held-out photos."""

    max_healthy_score: float
    min_sick_score: float
    min_clear_score: float
    slope: float  # from the score to the log odds of symptoms
    intercept: float
    sick_false_alarm_rate: float  # the shares of healthy tiles that reach the two scores
    clear_false_alarm_rate: float

    def probability(self, scores: Floats | float) -> Floats:
        return np.asarray(0.5 + 0.5 * np.tanh((self.slope * scores + self.intercept) / 2))


class FrameLimits(Struct, frozen=True):
    false_alarm_risk: float = 0.01
    widespread_patches: int = 50  # so many make up the score of a block of 2 x 2 tiles
    min_judged_of_plant: float = 0.5
    min_judged_of_frame: float = 0.25
    min_green_to_brown: float = 0.5
    max_healthy_block_score: float = 0.0
    max_median_probability: float = 0.15  # of symptoms, over the judged tiles
    max_distance: float = 0.8  # for half of the leaves. One tile's estimate is noisier, so its own limit is higher


class Thresholds(Struct, frozen=True):
    symptoms: SymptomLimits
    picture: PictureLimits = field(default_factory=PictureLimits)
    plant: PlantLimits = field(default_factory=PlantLimits)
    frame: FrameLimits = field(default_factory=FrameLimits)
    lesions: LesionLimits = field(default_factory=LesionLimits)
