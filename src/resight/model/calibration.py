"""Calibration: from the forest's own probabilities of the three match states to ones that can be believed."""

from dataclasses import dataclass, replace

import numpy as np

from resight.runtime.arrays import Floats

PROBABILITIES = ("p_positive", "p_negative", "p_incomparable")
SMOOTHING = 1e-3  # keeps the log-odds of a unanimous forest finite


def log_odds(uncalibrated: Floats) -> Floats:
    """Two log-odds per pair, shape (n, 2): of positive against the rest, and of incomparable against negative."""
    positive, negative, incomparable = uncalibrated.T
    in_favour = np.column_stack([positive, incomparable])
    against = np.column_stack([1 - positive, negative])
    return np.log((in_favour + SMOOTHING) / (against + SMOOTHING))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a rising line through each of the two `log_odds`, so that the order of the pairs is kept."""

    slopes: tuple[float, float] = (1.0, 1.0)
    intercepts: tuple[float, float] = (0.0, 0.0)
    has_incomparable: bool = True  # if that class was absent from training, its probability is 0

    def apply(self, uncalibrated: Floats) -> Floats:
        """The `PROBABILITIES`, shape (n, 3), from the forest's, of the same shape."""
        scaled = log_odds(uncalibrated) * self.slopes + self.intercepts
        positive, incomparable_if_not = (1 / (1 + np.exp(-scaled))).T
        if not self.has_incomparable:
            incomparable_if_not = np.zeros(len(positive))
        negative = (1 - positive) * (1 - incomparable_if_not)
        incomparable = (1 - positive) * incomparable_if_not
        return np.column_stack([positive, negative, incomparable])

    def with_odds_times(self, factor: float) -> "Calibration":
        """The calibration for a mix of pairs in which the odds of a match are `factor` times what they were."""
        of_positive, of_incomparable = self.intercepts
        return replace(self, intercepts=(of_positive + float(np.log(factor)), of_incomparable))
