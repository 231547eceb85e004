"""The taught ELM. Its scores are added to the trained ELM's, which stays as it is and so forgets nothing."""

import numpy as np

from leafwatch.model.elm import RadialElm
from leafwatch_trainer.elm import fit_output_weights, radial_layer
from leafwatch_trainer.extraction import FeatureTable, joined
from leafwatch_trainer.moments import one_hot

_NEW_NEURONS, _OLD_NEURONS = 1200, 400
_RIDGE = 0.05
_REACH = 0.3
_PHOTO_WEIGHT = 3


def fit_correction(trained: RadialElm, new: FeatureTable, old: FeatureTable, seed: int) -> RadialElm:
    """On new pictures it supplies what the trained ELM's scores lack, and on old ones it is held to nothing."""
    rng, class_count = np.random.default_rng(seed), trained.output_weights.shape[1]
    originals_first = np.lexsort((rng.random(len(new.labels)), ~new.is_original))
    anchors = old.rows(rng.permutation(len(old.labels))[:_OLD_NEURONS])
    chosen = joined([new.rows(originals_first[:_NEW_NEURONS]), anchors])
    layer = radial_layer(chosen.features, chosen.labels, class_count, chosen.features, _REACH)

    # Balancing lets a few sick tiles count against a season of healthy ones.
    _, kinds, counts = np.unique(new.labels, return_inverse=True, return_counts=True)
    weights = np.where(new.is_original, _PHOTO_WEIGHT, 1) * np.sqrt(counts.mean() / counts[kinds])
    targets = one_hot(new.labels, class_count) - trained.scores(new.features)
    return next(
        fit_output_weights(
            layer,
            np.vstack([new.features, old.features]),
            np.vstack([targets, np.zeros((len(old.labels), class_count))]),
            np.concatenate([weights, np.ones(len(old.labels))]),
            chosen.features,
            [_RIDGE],
        )
    )
