"""From out-of-fold predictions to the decision rule that a model ships with: its calibration and its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from resight.model.calibration import Calibration, log_odds
from resight.model.decision import Evidence, Thresholds, state_probabilities
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.budget import Budget, Cut, cut
from resight.training.decoys import Decoys, decoy_cut
from resight.training.out_of_fold import ByView
from resight.training.pair_table import is_synthetic

#: With fewer pairs than this on either side, a fitted line would be noise, and the forest's own odds are kept.
MIN_TO_CALIBRATE = 10
#: A calibration's slope stays positive, so that it never reverses the order of the pairs.
MIN_SLOPE = 0.01
#: Backgrounds count as alike if they are more alike than those of this fraction of strangers.
SCENERY_QUANTILE = 0.9
#: MCC is flat near its best. Of the veto thresholds that come this close, the highest stops the fewest true matches.
MCC_TIE = 0.01
#: Whatever the budget allows, no decision goes against the odds.
EVEN_ODDS = 0.5


@dataclass(frozen=True)
class DecisionRule:
    """A calibration and thresholds, with the cuts that the budget allowed."""

    calibration: Calibration
    thresholds: Thresholds
    accepting: tuple[Cut, ...]  # one for each view, of which the strictest holds
    rejecting: tuple[Cut, ...]
    rests_on: Evidence = "labels"  # the cuts for accepting


@dataclass(frozen=True)
class _Risks:
    """The pairs on which one automatic decision would be an error."""

    scores: list[Floats]  # in each view. The higher a pair's score, the sooner it is decided
    animals: Indices  # (n, 2)

    def cuts(self, budget: float) -> tuple[Cut, ...]:
        """For each view, the cut that lets at most `budget` of such pairs be decided."""
        return tuple(cut(scores, self.animals, budget) for scores in self.scores)

    def threshold_like(self, cuts: Sequence[Cut]) -> float | None:
        """The threshold on these pairs that is as strict as `cuts` are on theirs, or None if those are off."""
        shipped = strictest(cuts).score
        if shipped is None or not len(self.animals):
            return shipped
        return max(view_cut.placed_on(scores) for view_cut, scores in zip(cuts, self.scores, strict=True))


def fit_decision_rule(
    table: pd.DataFrame, match_state: ByView, photobomb: ByView, budget: Budget, decoys: Decoys | None = None
) -> DecisionRule:
    """The rule that a model ships with, set on the evaluation pairs of every fold. The budget holds in each view.

    With `decoys`, the budget of false matches is estimated from them, and not proven on the labels.
    """
    rows = np.ones(len(table), bool)
    calibration = fit_calibration(table, match_state, rows)
    false_matches, missed_matches = _risks(table, match_state, calibration, rows)
    accepting = false_matches.cuts(budget.false_match)
    if decoys:
        of_mirrors = [calibration.apply(view)[:, 0] for view in decoys.uncalibrated.values()]
        views = zip(false_matches.scores, of_mirrors, strict=True)
        accepting = tuple(decoy_cut(real, mirrors, decoys.animals, budget.false_match) for real, mirrors in views)
    rejecting = missed_matches.cuts(budget.missed_match)
    thresholds = _thresholds(strictest(accepting).score, strictest(rejecting).score, _veto(table, photobomb, rows))
    return DecisionRule(calibration, thresholds, accepting, rejecting, "decoys" if decoys else "labels")


def stand_in_rule(
    shipped: DecisionRule, table: pd.DataFrame, match_state: ByView, photobomb: ByView, rows: Mask
) -> DecisionRule:
    """A rule that stands for the `shipped` one on a held-out fold, set on the `rows` of the other folds.

    Those rows may be too few to certify a budget that all the rows certify. So `shipped` says which decisions are on,
    and what fraction of errors each lets pass, and the rows say where that puts its threshold. Where they hold no pair
    to place a threshold on, it is the shipped one.
    """
    calibration = fit_calibration(table, match_state, rows)
    false_matches, missed_matches = _risks(table, match_state, calibration, rows)
    accepting = false_matches.threshold_like(shipped.accepting)
    rejecting = missed_matches.threshold_like(shipped.rejecting)
    veto = shipped.thresholds.veto
    if veto is not None:
        veto = _veto(table, photobomb, rows) or veto
    return replace(shipped, calibration=calibration, thresholds=_thresholds(accepting, rejecting, veto))


def strictest(cuts: Sequence[Cut]) -> Cut:
    """The cut that decides the fewest pairs. One that is off decides none."""
    return max(cuts, key=lambda view_cut: np.inf if view_cut.score is None else view_cut.score)


def fit_calibration(table: pd.DataFrame, match_state: ByView, rows: Mask) -> Calibration:
    """The calibration of the evaluation pairs among those rows, with all views pooled."""
    evaluation = rows & table["evaluation"].to_numpy()
    label = table["label"].to_numpy()
    pooled = np.concatenate([view[evaluation] for view in match_state.values()])
    calibration = calibrate(pooled, np.tile(label[evaluation], len(match_state)))
    return replace(calibration, has_incomparable=bool((label == "incomparable").any()))


def calibrate(uncalibrated: Floats, labels: np.ndarray) -> Calibration:
    """Platt scaling of each of the two log-odds, from probabilities of shape (n, 3) and the pairs' match states."""
    of_positive, of_incomparable = log_odds(uncalibrated).T
    labelled = labels != ""
    no_match = labels != "positive"
    lines = [
        _fit_line(of_positive[labelled], labels[labelled] == "positive"),
        _fit_line(of_incomparable[no_match], labels[no_match] == "incomparable"),
    ]
    slopes, intercepts = zip(*lines, strict=True)
    return Calibration(slopes, intercepts)


def like_recaptures(table: pd.DataFrame) -> Mask:
    """The positives that are as hard as a real recapture, and so may set the threshold for rejecting.

    They are known to span encounters, or else their backgrounds are no more alike than those of strangers.
    """
    strangers = table["evaluation"] & (table["label"] == "negative")
    usual_scenery = table.loc[strangers, "scenery"].quantile(SCENERY_QUANTILE)
    return ((table["label"] == "positive") & (table["recapture"] | (table["scenery"] <= usual_scenery))).to_numpy()


def photobomb_rows(table: pd.DataFrame) -> Mask:
    """The rows that the photobomb model is scored on: the evaluation pairs, and its synthetic examples."""
    return table["evaluation"].to_numpy() | is_synthetic(table, "photobomb")


def veto_curve(table: pd.DataFrame, photobomb: ByView, rows: Mask) -> tuple[Floats, Floats]:
    """Each possible veto threshold, and its MCC on those rows with all views pooled."""
    scored = rows & photobomb_rows(table)
    scores = np.concatenate([view[scored, 1] for view in photobomb.values()])
    return mcc_by_threshold(scores, np.tile(table["photobomb"][scored], len(photobomb)))


def mcc_by_threshold(scores: Floats, truth: Mask) -> tuple[Floats, Floats]:
    """Each threshold midway between two distinct scores, rising, and the MCC of flagging the scores above it."""
    values, bins = np.unique(scores, return_inverse=True)
    total = len(scores)
    actual = float(truth.sum())
    flagged = total - np.cumsum(np.bincount(bins))[:-1].astype(float)
    hits = actual - np.cumsum(np.bincount(bins, truth))[:-1]
    spread = np.sqrt(flagged * (total - flagged) * actual * (total - actual))
    return (values[:-1] + values[1:]) / 2, (total * hits - flagged * actual) / np.maximum(spread, 1)


def _fit_line(odds: Floats, outcome: Mask) -> tuple[float, float]:
    """The slope and intercept of a logistic regression of the outcome on the log-odds."""
    if min(outcome.sum(), (~outcome).sum()) < MIN_TO_CALIBRATE:
        return 1.0, 0.0
    # liblinear penalises the intercept like any weight, and the scaling all but lifts that penalty.
    regression = LogisticRegression(solver="liblinear", intercept_scaling=10, random_state=0)
    regression.fit(odds[:, None], outcome)
    return max(float(regression.coef_[0, 0]), MIN_SLOPE), float(regression.intercept_[0])


def _risks(table: pd.DataFrame, match_state: ByView, calibration: Calibration, rows: Mask) -> tuple[_Risks, _Risks]:
    """The risks of accepting, scored by `p_positive`, and the risks of rejecting, scored by minus that."""
    blank = table["blank"].to_numpy() > 0
    p_positive = [state_probabilities(view, blank, calibration)[:, 0] for view in match_state.values()]
    animals = table[["animal_a", "animal_b"]].to_numpy()
    evaluation = rows & table["evaluation"].to_numpy()
    no_match = evaluation & (table["label"] != "positive").to_numpy()
    recaptures = evaluation & like_recaptures(table)
    return (
        _Risks([view[no_match] for view in p_positive], animals[no_match]),
        _Risks([-view[recaptures] for view in p_positive], animals[recaptures]),
    )


def _thresholds(accepting: float | None, rejecting: float | None, veto: float | None) -> Thresholds:
    """Thresholds on probabilities, from those on the scores of `_risks`."""
    return Thresholds(
        accept=None if accepting is None else max(accepting, EVEN_ODDS),
        reject=None if rejecting is None else min(-rejecting, EVEN_ODDS),
        veto=veto,
    )


def _veto(table: pd.DataFrame, photobomb: ByView, rows: Mask) -> float | None:
    """The highest threshold whose MCC is about the best, or None if none does better than chance."""
    thresholds, mcc = veto_curve(table, photobomb, rows)
    if mcc.max(initial=0) <= 0:
        return None
    return float(thresholds[mcc >= mcc.max() - MCC_TIE][-1])
