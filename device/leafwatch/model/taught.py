"""What teaching adds to a scout's heads. The base's own matrices stay as they are, so an update is small."""

from dataclasses import dataclass, replace

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.model.elm import RadialElm
from leafwatch.model.manifest import Teaching
from leafwatch.model.patch_heads import PatchElm


@dataclass(frozen=True)
class TaughtPatchElm(PatchElm):
    """Teaching may raise a score freely. It may lower it only with a margin, and only so far."""

    taught_weights: Floats
    caution: float
    max_drop: float

    def scores(self, patches: Floats) -> Floats:
        hidden = self.hidden(patches)
        base, taught = (self.outputs(patches, hidden, item) for item in (self.output_weights, self.taught_weights))
        return np.asarray(np.maximum(np.clip(base, taught, taught + self.caution), base - self.max_drop))


def with_taught_neurons(elm: RadialElm, centres: Floats, weight_changes: Floats) -> RadialElm:
    """The taught neurons follow the base's, and so do their classes."""
    growth = np.subtract(weight_changes.shape, elm.output_weights.shape)
    weights = np.pad(elm.output_weights, [(0, more) for more in growth]) + weight_changes
    return replace(elm, centres=np.vstack([elm.centres, centres]), output_weights=weights)


def taught_probabilities(scores: Floats, teaching: Teaching) -> Floats:
    """For pictures like the taught ones, which the forest has not seen. The rest to 1 is an untaught cause."""
    logits = teaching.elm_weight * (scores.astype(np.float64) - teaching.unknown_score)
    odds = np.exp(logits.clip(max=50))
    return np.asarray(odds / (1 + odds.sum(axis=1, keepdims=True)))
