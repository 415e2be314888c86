"""From a forest's class shares to probabilities."""

from dataclasses import dataclass

import numpy as np

from resight.runtime.arrays import Floats

PROBABILITIES = ("p_positive", "p_negative", "p_incomparable")
SMOOTHING = 1e-3  # keeps the log-odds of a unanimous forest finite


def log_odds(shares: Floats) -> Floats:
    """(n, 2): positive against the rest, and incomparable against negative."""
    positive, negative, incomparable = shares.T
    return np.log(
        (np.column_stack([positive, incomparable]) + SMOOTHING)
        / (np.column_stack([1 - positive, negative]) + SMOOTHING)
    )


@dataclass(frozen=True)
class Calibration:
    """A rising line through each of the two `log_odds`, so that the order of pairs is kept."""

    slopes: tuple[float, float] = (1.0, 1.0)
    intercepts: tuple[float, float] = (0.0, 0.0)
    has_incomparable: bool = True  # a class that was absent from training has probability 0

    def apply(self, shares: Floats) -> Floats:
        positive, incomparable = (1 / (1 + np.exp(-(log_odds(shares) * self.slopes + self.intercepts)))).T
        incomparable = incomparable * self.has_incomparable
        return np.column_stack([positive, (1 - positive) * (1 - incomparable), (1 - positive) * incomparable])
