"""A trained model, and how it turns feature vectors into verdicts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.learning.calibration import PROBABILITIES, Calibration
from resight.learning.cascade import FULL, Cascade
from resight.learning.forest import Forest
from resight.matching.features import Features
from resight.runtime.arrays import Arrays, Floats, Mask


@dataclass(frozen=True)
class Thresholds:
    """Each is passed strictly, and None turns it off."""

    accept: float | None  # above this `p_positive`, a pair is positive
    reject: float | None  # below it, negative or incomparable
    veto: float | None  # above this `p_photobomb`, neither


@dataclass(frozen=True)
class Model:
    features: Features
    match_state: Forest
    photobomb: Forest
    calibration: Calibration
    thresholds: Thresholds
    #: The cross-validation forests. Pairs with no correspondences all tie, and the final forest can move that
    #: tie across a threshold that was set on these, so a pair is rejected only if they all agree.
    guards: tuple[Forest, ...]
    card: dict[str, Any] = field(default_factory=dict)
    record: Arrays = field(default_factory=dict)  # what it was trained on: see `evaluation.comparison`
    cascade: Cascade | None = None

    def judge(self, measured: pd.DataFrame) -> pd.DataFrame:
        """The verdict's fields for each row of `measure_pairs`."""
        vectors, blank = measured[self.features.names].to_numpy(), measured["blank"].to_numpy() > 0
        states = self.calibration.apply(self.match_state.predict(vectors))
        states[blank] = 0, 0, 1
        photobomb = self.photobomb.predict(vectors)[:, 1] * ~blank
        highest = states[:, 0].copy()
        for guard in self.guards:
            rows = highest < (self.thresholds.reject or 0)
            highest[rows] = np.maximum(highest[rows], self.calibration.apply(guard.predict(vectors[rows]))[:, 0])
        decision, reason = decide(self.thresholds, states, photobomb, blank, highest)
        return pd.DataFrame(states, columns=PROBABILITIES).assign(
            p_photobomb=photobomb, decision=decision, reason=reason, stage=FULL
        )


def decide(
    thresholds: Thresholds, states: Floats, photobomb: Floats, blank: Mask, highest: Floats
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The decision and its reason for each pair. `highest` is the highest `p_positive` that any forest gives."""
    accept, reject, veto = (
        np.nan if value is None else value for value in (thresholds.accept, thresholds.reject, thresholds.veto)
    )
    positive, negative, incomparable = states.T
    accepted, rejected, likely = positive > accept, highest < reject, positive > 0.5
    rules = [
        (blank, "incomparable", "a photo shows no pattern to describe"),
        ((photobomb > veto) & (accepted | rejected | likely), "review", "a second animal may be causing the match"),
        (accepted, "positive", "the markings match"),
        (rejected & (incomparable > negative), "incomparable", "the photos do not show the same markings clearly"),
        (rejected, "negative", "the markings do not match"),
        (
            likely & np.isnan(accept),
            "review",
            "probably the same, but the model had too few pairs to accept within the budget",
        ),
        (likely, "review", "probably the same, but not surely enough for the budget"),
        (
            ~likely & np.isnan(reject),
            "review",
            "probably no match, but the model had too few pairs to reject within the budget",
        ),
        (~likely, "review", "probably no match, but not surely enough for the budget"),
    ]
    conditions, decisions, reasons = zip(*rules, strict=True)
    return np.select(conditions, decisions, ""), np.select(conditions, reasons, "")
