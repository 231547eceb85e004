"""How a scout does on held-out views. They are features only, so the checks of picture and distance are left out."""

import numpy as np

from leafwatch.model.manifest import Manifest
from leafwatch_trainer.fitting.metrics import Metrics
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.features import Views
from leafwatch_trainer.fitting.scout.fit import Assessed


def measure(photos: Views, assessed: Assessed, manifest: Manifest) -> Metrics:
    assert manifest.thresholds
    limits, refusal, is_sick = manifest.thresholds.symptoms, manifest.refusal, photos.is_sick
    called_sick = assessed.symptom_scores >= limits.min_sick_score
    called_healthy = assessed.symptom_scores <= limits.max_healthy_score
    best, has_class = assessed.probabilities.argmax(axis=1), photos.labels != NO_CLASS
    named = (assessed.probabilities.max(axis=1) >= refusal.min_confidence) & (assessed.novelty <= refusal.max_novelty)
    named &= ~np.array([leaf_class.healthy for leaf_class in manifest.classes])[best]
    wrong = np.where(is_sick, called_healthy | (called_sick & named & has_class & (best != photos.labels)), called_sick)
    shares = ((best == photos.labels)[has_class], called_sick | called_healthy, wrong, called_healthy[is_sick])
    return Metrics(len(best), *(float(share.mean()) if len(share) else 0.0 for share in shares))
