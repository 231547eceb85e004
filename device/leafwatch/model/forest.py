"""A random forest, run from its ONNX form."""

import numpy as np

from leafwatch.arrays import Floats
from leafwatch.model.runtime import open_session


class Forest:
    def __init__(self, onnx_model: bytes) -> None:
        self._session = open_session(onnx_model)

    def votes(self, features: Floats) -> Floats:
        """One row of class shares per row of features."""
        return np.asarray(self._session.run(None, {"features": features.astype(np.float32)})[0])
