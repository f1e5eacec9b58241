"""The moments and draws of a sum, which come from its terms exactly."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.pieces import moments, sampling
from measurekit.pieces.piece import Pieces


class TwoTerms:
    """NaN stands for a moment that does not exist, and arithmetic keeps it."""

    first: Pieces
    second: Pieces

    def exact_mean(self) -> Value:
        return moments.mean(self.first) + moments.mean(self.second)

    def exact_var(self) -> Value:
        return moments.variance(self.first) + moments.variance(self.second)

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        return np.add(
            sampling.draw(self.first, rng, size), sampling.draw(self.second, rng, size), dtype=float
        )
