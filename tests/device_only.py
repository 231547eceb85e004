"""Run by `make test-oldest`, in an environment that holds only what a device has."""

from importlib.util import find_spec

import numpy as np
from msgspec.structs import replace

import leafwatch_cli.run  # noqa: F401
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.explanation.illustration import illustrate
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.simulation import draw_leaf

assert find_spec("sklearn") is None
leaf = draw_leaf("rust", np.random.default_rng(0))
for name in ("wheat", "crops"):
    model = load_model(find_model(name))
    diagnosis = Diagnoser(model).diagnose(leaf, "drawn")
    illustration = illustrate(model, leaf, replace(diagnosis, label=diagnosis.candidates[0].label))
    assert abs(illustration.explanation.probability - diagnosis.confidence) < 1e-3
    print(f"{name}: its probes pass, and it diagnoses and explains.")
