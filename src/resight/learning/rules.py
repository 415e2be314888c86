"""From out-of-fold predictions to the calibration and thresholds that a model decides by."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from resight.learning.budget import Budget, Cut, cut
from resight.learning.calibration import Calibration, log_odds
from resight.learning.model import Thresholds
from resight.runtime.arrays import Floats, Mask

MIN_TO_CALIBRATE = 10
SCENERY_QUANTILE = 0.9
MCC_TIE = 0.01  # MCC is flat near its best; of thresholds this close, the highest vetoes fewest true matches


@dataclass(frozen=True)
class Rules:
    calibration: Calibration
    thresholds: Thresholds
    accepting: Cut
    rejecting: Cut


def set_rules(
    table: pd.DataFrame, shares: dict[str, Floats], photobomb: dict[str, Floats], budget: Budget, rows: Mask
) -> Rules:
    """Rules from those `rows`. `shares` and `photobomb` hold each view's predictions, and the budget holds in all."""
    evaluation, label = rows & table["evaluation"].to_numpy(), table["label"].to_numpy()
    calibration = calibrate(
        np.concatenate([view[evaluation] for view in shares.values()]), np.tile(label[evaluation], len(shares))
    )
    calibration = replace(calibration, has_incomparable=bool((label == "incomparable").any()))
    scores = [calibration.apply(view)[:, 0] * (table["blank"].to_numpy() == 0) for view in shares.values()]
    animals = table[["animal_a", "animal_b"]].to_numpy()

    def strictest(errors: Mask, sign: int, share: float) -> Cut:
        cuts = [cut(sign * view[errors], animals[errors], share) for view in scores]
        return max(cuts, key=lambda each: np.inf if each.score is None else each.score)

    accepting = strictest(evaluation & (label != "positive"), 1, budget.false_match)
    rejecting = strictest(evaluation & like_recaptures(table), -1, budget.missed_match)
    judged = rows & photobomb_rows(table)
    cuts, mcc = mcc_by_threshold(
        np.concatenate([view[judged] for view in photobomb.values()]),
        np.tile(table["photobomb"][judged], len(photobomb)),
    )
    thresholds = Thresholds(
        # Whatever the budget allows, no decision goes against the odds.
        accept=None if accepting.score is None else max(accepting.score, 0.5),
        reject=None if rejecting.score is None else min(-rejecting.score, 0.5),
        veto=float(cuts[mcc >= mcc.max() - MCC_TIE][-1]) if mcc.max(initial=0) > 0 else None,
    )
    return Rules(calibration, thresholds, accepting, rejecting)


def like_recaptures(table: pd.DataFrame) -> Mask:
    """The positives that span encounters or, where that is unknown, whose scenery is no more alike than strangers'."""
    usual = table.loc[table["evaluation"] & (table["label"] == "negative"), "scenery"].quantile(SCENERY_QUANTILE)
    return ((table["label"] == "positive") & (table["recapture"] | (table["scenery"] <= usual))).to_numpy()


def photobomb_rows(table: pd.DataFrame) -> Mask:
    """The pairs that the photobomb model is judged on: the evaluation pairs, and any examples made for it."""
    return (table["evaluation"] | (table["made"] == "photobomb")).to_numpy()


def calibrate(shares: Floats, labels: np.ndarray) -> Calibration:
    """Platt scaling of each of the two log-odds. One with too few examples is left as the forest gives it."""
    odds, lines = log_odds(shares), []
    for column, (state, rows) in enumerate((("positive", labels != ""), ("incomparable", labels != "positive"))):
        outcome, line = labels[rows] == state, (1.0, 0.0)
        if min(outcome.sum(), (~outcome).sum()) >= MIN_TO_CALIBRATE:
            fitted = LogisticRegression(solver="liblinear", intercept_scaling=10, random_state=0).fit(
                odds[rows, column, None], outcome
            )
            line = (max(float(fitted.coef_[0, 0]), 0.01), float(fitted.intercept_[0]))
        lines.append(line)
    return Calibration((lines[0][0], lines[1][0]), (lines[0][1], lines[1][1]))


def mcc_by_threshold(scores: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """Each threshold midway between two distinct scores, rising, and the MCC of flagging the scores above it."""
    values, bins = np.unique(scores, return_inverse=True)
    total, actual = len(scores), float(truth.sum())
    flagged = total - np.cumsum(np.bincount(bins))[:-1].astype(float)
    hits = actual - np.cumsum(np.bincount(bins, truth))[:-1]
    spread = np.sqrt(flagged * (total - flagged) * actual * (total - actual))
    return (values[:-1] + values[1:]) / 2, (total * hits - flagged * actual) / np.maximum(spread, 1)
