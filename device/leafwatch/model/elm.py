"""An Extreme Learning Machine as plain matrices."""

from dataclasses import dataclass

import numpy as np

from leafwatch.arrays import Floats


@dataclass(frozen=True)
class Elm:
    """I-LDD's single hidden layer. Its features span many orders of magnitude, so arcsinh tames them first."""

    centre: Floats
    spread: Floats
    input_weights: Floats
    biases: Floats
    output_weights: Floats

    def hidden(self, features: Floats) -> Floats:
        scaled = np.arcsinh((features - self.centre) / self.spread)
        return np.asarray(np.tanh(scaled @ self.input_weights + self.biases))

    def scores(self, features: Floats) -> Floats:
        """One row of class scores per row of features: near 1 for the class, near 0 for the others."""
        return np.asarray(self.hidden(features) @ self.output_weights)
