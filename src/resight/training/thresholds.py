"""From out-of-fold predictions to the calibration and thresholds that a model decides by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from resight.model.calibration import Calibration, log_odds
from resight.model.model import Thresholds, state_probabilities
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.budget import Budget, Cut, cut

MIN_TO_CALIBRATE = 10
SCENERY_QUANTILE = 0.9
MCC_TIE = 0.01  # MCC is flat near its best; of thresholds this close, the highest vetoes fewest true matches
EVEN_ODDS = 0.5  # whatever the budget allows, no decision goes against the odds

#: A classifier's out-of-fold class shares for each row of the pair table, in each view.
Shares = dict[str, Floats]


@dataclass(frozen=True)
class Rules:
    calibration: Calibration
    thresholds: Thresholds
    accepting: tuple[Cut, ...]  # one for each view, of which the strictest holds
    rejecting: tuple[Cut, ...]


@dataclass(frozen=True)
class Risks:
    """The pairs on which one automatic decision would be an error."""

    scores: list[Floats]  # in each view. The higher a score is, the sooner its pair is decided
    animals: Indices  # (n, 2)

    def cuts(self, budget: float) -> tuple[Cut, ...]:
        return tuple(cut(view, self.animals, budget) for view in self.scores)

    def threshold_like(self, cuts: Sequence[Cut]) -> float | None:
        """The threshold on these pairs that is as strict as `cuts` are on theirs. None if those are off."""
        shipped = strictest(cuts).score
        if shipped is None or not len(self.animals):
            return shipped
        return max(each.placed_on(view) for each, view in zip(cuts, self.scores, strict=True))


def set_rules(table: pd.DataFrame, match_state: Shares, photobomb: Shares, budget: Budget) -> Rules:
    """The rules that a model ships with, set on every fold. The budget holds in each view."""
    rows = np.ones(len(table), bool)
    calibration = _calibration(table, match_state, rows)
    false_matches, missed_matches = _risks(table, match_state, calibration, rows)
    accepting = false_matches.cuts(budget.false_match)
    rejecting = missed_matches.cuts(budget.missed_match)
    thresholds = _thresholds(strictest(accepting).score, strictest(rejecting).score, _veto(table, photobomb, rows))
    return Rules(calibration, thresholds, accepting, rejecting)


def stand_in_rules(shipped: Rules, table: pd.DataFrame, match_state: Shares, photobomb: Shares, rows: Mask) -> Rules:
    """Rules that stand for `shipped` on a held-out fold, set on the `rows` of the other folds.

    Those rows may be too few to certify a budget that all the rows certify. So `shipped` says which decisions are on
    and what share of errors each lets pass, and the rows say where that puts its threshold. Where they hold no pair
    to place one on, it is the shipped one.
    """
    calibration = _calibration(table, match_state, rows)
    false_matches, missed_matches = _risks(table, match_state, calibration, rows)
    veto = shipped.thresholds.veto
    if veto is not None:
        veto = _veto(table, photobomb, rows) or veto
    thresholds = _thresholds(
        false_matches.threshold_like(shipped.accepting), missed_matches.threshold_like(shipped.rejecting), veto
    )
    return replace(shipped, calibration=calibration, thresholds=thresholds)


def strictest(cuts: Sequence[Cut]) -> Cut:
    return max(cuts, key=lambda each: np.inf if each.score is None else each.score)


def veto_curve(table: pd.DataFrame, photobomb: Shares, rows: Mask) -> tuple[Floats, Floats]:
    """Each possible veto threshold, and its MCC on those rows with all views pooled."""
    judged = rows & photobomb_rows(table)
    scores = np.concatenate([view[judged, 1] for view in photobomb.values()])
    return mcc_by_threshold(scores, np.tile(table["photobomb"][judged], len(photobomb)))


def _calibration(table: pd.DataFrame, shares: Shares, rows: Mask) -> Calibration:
    evaluation = rows & table["evaluation"].to_numpy()
    label = table["label"].to_numpy()
    calibration = calibrate(
        np.concatenate([view[evaluation] for view in shares.values()]), np.tile(label[evaluation], len(shares))
    )
    return replace(calibration, has_incomparable=bool((label == "incomparable").any()))


def _risks(table: pd.DataFrame, shares: Shares, calibration: Calibration, rows: Mask) -> tuple[Risks, Risks]:
    """Those of accepting, scored by `p_positive`, and those of rejecting, scored by minus that."""
    blank = table["blank"].to_numpy() > 0
    p_positive = [state_probabilities(view, blank, calibration)[:, 0] for view in shares.values()]
    animals = table[["animal_a", "animal_b"]].to_numpy()
    evaluation = rows & table["evaluation"].to_numpy()
    others = evaluation & (table["label"] != "positive").to_numpy()
    recaptures = evaluation & like_recaptures(table)
    return (
        Risks([view[others] for view in p_positive], animals[others]),
        Risks([-view[recaptures] for view in p_positive], animals[recaptures]),
    )


def _thresholds(accepting: float | None, rejecting: float | None, veto: float | None) -> Thresholds:
    """From thresholds on the scores of `_risks`."""
    return Thresholds(
        accept=None if accepting is None else max(accepting, EVEN_ODDS),
        reject=None if rejecting is None else min(-rejecting, EVEN_ODDS),
        veto=veto,
    )


def _veto(table: pd.DataFrame, photobomb: Shares, rows: Mask) -> float | None:
    cuts, mcc = veto_curve(table, photobomb, rows)
    return float(cuts[mcc >= mcc.max() - MCC_TIE][-1]) if mcc.max(initial=0) > 0 else None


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
