"""The classifiers' raw scores, and the probabilities that follow from them."""

from dataclasses import dataclass

import numpy as np

from leafwatch.arrays import Floats, Mask
from leafwatch.model.manifest import Calibration

# A class that no tree voted for is unlikely, not impossible.
_VOTE_FLOOR = 0.02


@dataclass(frozen=True)
class Scores:
    """A row for each picture and a column for each class, from one classifier or both."""

    elm: Floats | None
    forest: Floats | None
    untaught_elm: Floats | None = None  # before a taught model's correction

    @property
    def raw(self) -> Floats:
        """The main classifier's: near 1 for one class and 0 for the others on a picture like those it knows."""
        return np.asarray(self.forest if self.elm is None else self.elm)

    def rows(self, chosen: Mask) -> "Scores":
        return Scores(*(None if part is None else part[chosen] for part in (self.elm, self.forest, self.untaught_elm)))

    def probabilities(self, calibration: Calibration) -> Floats:
        logits = np.zeros(self.raw.shape)
        if self.elm is not None:
            logits += calibration.elm_weight * self.elm.astype(np.float64)
        if self.forest is not None:
            logits += calibration.forest_weight * np.log(self.forest.astype(np.float64) + _VOTE_FLOOR)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
