"""The decision rule: the last step of verifying, from the forests' predictions to a decision and its reason.

A model and its training report both decide with `decide`, so the report describes the rule that ships.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from resight.model.calibration import PROBABILITIES, Calibration
from resight.runtime.arrays import Floats, Mask

#: The reason why a pair with a blank photo is incomparable.
BLANK = "a photo shows no pattern to describe"

#: What an error budget rests on. Labels prove it with 95% confidence, and decoys only give an estimate.
Evidence = Literal["labels", "decoys"]
#: The reason of a positive, by that evidence.
MATCH_REASONS = {"labels": "the markings match", "decoys": "the markings match, by a budget estimated from decoys"}


@dataclass(frozen=True)
class Thresholds:
    """Where automatic decisions begin. A threshold must be passed strictly, and None turns it off."""

    accept: float | None  # above this `p_positive`, a pair is positive
    reject: float | None  # below this `p_positive`, it is negative or incomparable
    veto: float | None  # above this `p_photobomb`, it goes to review all the same

    def accepts(self, p_positive: Floats) -> Mask:
        """Whether each pair is sure enough to be a match."""
        return p_positive > (np.inf if self.accept is None else self.accept)

    def rejects(self, p_positive: Floats) -> Mask:
        """Whether each pair is sure enough to be no match."""
        return p_positive < (-np.inf if self.reject is None else self.reject)

    def vetoes(self, p_photobomb: Floats) -> Mask:
        """Whether each pair is suspected of being a photobomb."""
        return p_photobomb > (np.inf if self.veto is None else self.veto)


@dataclass(frozen=True)
class Predictions:
    """What the forests say about n pairs, before calibration."""

    match_state: Floats  # (n, 3) probabilities
    photobomb: Floats  # (n,) probabilities
    blank: Mask  # (n,) whether a photo has nothing to describe
    #: For each fold forest, a function from a mask of pairs to their match-state probabilities. They are functions
    #: because only the pairs that might be rejected need them.
    fold_forests: Sequence[Callable[[Mask], Floats]]


def decide(
    predictions: Predictions, calibration: Calibration, thresholds: Thresholds, evidence: Evidence = "labels"
) -> pd.DataFrame:
    """A row for each pair, with its `PROBABILITIES`, `p_photobomb`, `decision` and `reason`."""
    probabilities = state_probabilities(predictions.match_state, predictions.blank, calibration)
    p_positive, p_negative, p_incomparable = probabilities.T
    p_photobomb = np.where(predictions.blank, 0.0, predictions.photobomb)

    accepted = thresholds.accepts(p_positive)
    rejected = thresholds.rejects(p_positive)
    for predict in predictions.fold_forests:  # every one of them must agree to a rejection
        rejected[rejected] = thresholds.rejects(calibration.apply(predict(rejected))[:, 0])
    likely = p_positive > 0.5
    vetoed = thresholds.vetoes(p_photobomb) & (accepted | rejected | likely)

    # The first case that holds decides.
    cases = [
        (predictions.blank, "incomparable", BLANK),
        (vetoed, "review", "a second animal may be causing the match"),
        (accepted, "positive", MATCH_REASONS[evidence]),
        (rejected & (p_incomparable > p_negative), "incomparable", "the photos do not show the same markings clearly"),
        (rejected, "negative", "the markings do not match"),
        (likely, "review", f"probably the same, but {_why_unsure(thresholds.accept, 'accept')}"),
        (~likely, "review", f"probably no match, but {_why_unsure(thresholds.reject, 'reject')}"),
    ]
    conditions, decisions, reasons = zip(*cases, strict=True)
    return pd.DataFrame(probabilities, columns=PROBABILITIES).assign(
        p_photobomb=p_photobomb,
        decision=np.select(conditions, decisions, ""),
        reason=np.select(conditions, reasons, ""),
    )


def state_probabilities(uncalibrated: Floats, blank: Mask, calibration: Calibration) -> Floats:
    """The `PROBABILITIES`, shape (n, 3). A pair with a blank photo is incomparable, whatever the forest says."""
    probabilities = calibration.apply(uncalibrated)
    probabilities[blank] = 0, 0, 1
    return probabilities


def _why_unsure(threshold: float | None, action: str) -> str:
    if threshold is None:
        return f"the model had too few pairs to {action} within the budget"
    return "not surely enough for the budget"
