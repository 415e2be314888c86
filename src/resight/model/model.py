"""A trained model, and how it turns feature vectors into verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resight.features.feature_set import FeatureSet
from resight.model.calibration import PROBABILITIES, Calibration
from resight.model.cascade import FULL, Cascade
from resight.model.forest import Forest
from resight.runtime.arrays import Arrays, Floats, Mask


@dataclass(frozen=True)
class Thresholds:
    """Each is passed strictly, and None turns it off."""

    accept: float | None  # above this `p_positive`, a pair is positive
    reject: float | None  # below it, negative or incomparable
    veto: float | None  # above this `p_photobomb`, neither

    def vetoes(self, p_photobomb: Floats) -> Mask:
        return p_photobomb > (np.inf if self.veto is None else self.veto)


@dataclass(frozen=True)
class Predictions:
    """What the forests say about n pairs, before calibration."""

    match_state: Floats  # (n, 3) class shares
    photobomb: Floats  # (n,)
    blank: Mask  # (n,) a photo has nothing to describe
    #: Each guard's class shares for the pairs in a mask. Only pairs that might be rejected are asked about.
    guards: Sequence[Callable[[Mask], Floats]]


@dataclass(frozen=True)
class Model:
    features: FeatureSet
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
        """The verdict's fields for each row of `compute_features`."""
        vectors = measured[self.features.names].to_numpy()

        def predict_rows(forest: Forest, rows: Mask) -> Floats:
            return forest.predict(vectors[rows])

        predictions = Predictions(
            match_state=self.match_state.predict(vectors),
            photobomb=self.photobomb.predict(vectors)[:, 1],
            blank=measured["blank"].to_numpy() > 0,
            guards=[partial(predict_rows, guard) for guard in self.guards],
        )
        return to_verdicts(predictions, self.calibration, self.thresholds).assign(stage=FULL)


def to_verdicts(predictions: Predictions, calibration: Calibration, thresholds: Thresholds) -> pd.DataFrame:
    """Each pair's `PROBABILITIES`, `p_photobomb`, `decision` and `reason`, for a model and for its report alike."""
    states = state_probabilities(predictions.match_state, predictions.blank, calibration)
    photobomb = predictions.photobomb * ~predictions.blank
    highest = states[:, 0].copy()
    for guard in predictions.guards:
        rows = highest < (thresholds.reject or 0)
        highest[rows] = np.maximum(highest[rows], calibration.apply(guard(rows))[:, 0])
    decision, reason = decide(thresholds, states, photobomb, predictions.blank, highest)
    return pd.DataFrame(states, columns=PROBABILITIES).assign(p_photobomb=photobomb, decision=decision, reason=reason)


def state_probabilities(shares: Floats, blank: Mask, calibration: Calibration) -> Floats:
    """(n, 3) in the order of `PROBABILITIES`. A pair with a blank photo is incomparable, whatever the forest says."""
    states = calibration.apply(shares)
    states[blank] = 0, 0, 1
    return states


def decide(
    thresholds: Thresholds, states: Floats, photobomb: Floats, blank: Mask, highest: Floats
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The decision and its reason for each pair. `highest` is the highest `p_positive` that any forest gives."""
    accept, reject = (np.nan if value is None else value for value in (thresholds.accept, thresholds.reject))
    positive, negative, incomparable = states.T
    accepted, rejected, likely = positive > accept, highest < reject, positive > 0.5
    vetoed = thresholds.vetoes(photobomb)
    rules = [
        (blank, "incomparable", "a photo shows no pattern to describe"),
        (vetoed & (accepted | rejected | likely), "review", "a second animal may be causing the match"),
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
