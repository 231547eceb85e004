"""How unlike the training photos a picture is.

Two signs count equally. A picture from another setting has an unusual global descriptor. An unknown disease in a
familiar setting has not, but its class scores are ambiguous. Either sign alone misses much of the other kind.
"""

from dataclasses import dataclass

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.model.scores import Scores


@dataclass(frozen=True)
class Novelty:
    class_overviews: Floats  # each class's mean global descriptor, under its name in the model file
    whitening: Floats
    typical: Floats  # each sign's median on held-out photos
    spread: Floats  # from there to its 90th percentile

    def signs(self, global_descriptors: Floats, raw_scores: Floats) -> Floats:
        """Logarithms of the squared Mahalanobis distance from the best class, and of the scores' ambiguity."""
        best = raw_scores.argmax(axis=1)
        distance = (((global_descriptors - self.class_overviews[best]) @ self.whitening) ** 2).sum(axis=1)
        ambiguity = ((raw_scores - np.eye(raw_scores.shape[1])[best]) ** 2).sum(axis=1)
        return np.asarray(np.log(np.column_stack([distance, ambiguity]) + 0.01))

    def combine(self, signs: Floats) -> Floats:
        return np.asarray(((signs - self.typical) / self.spread).mean(axis=1))

    def score_of(self, global_descriptors: Floats, scores: Scores) -> Floats:
        """Teaching must not make a picture seem more like the training photos than it did."""
        each = (raw for raw in (scores.raw, scores.untaught_elm) if raw is not None)
        return np.asarray(np.max([self.score(global_descriptors, raw) for raw in each], axis=0))

    def score(self, global_descriptors: Floats, raw_scores: Floats) -> Floats:
        """About 0 for a typical photo and 1 for one in ten."""
        return self.combine(self.signs(global_descriptors, raw_scores))
