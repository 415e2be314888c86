"""Out-of-fold verdicts must estimate the model that ships, and every figure must come from them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import standard_features
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from resight.evaluation import figures, galleries
from resight.evaluation.metrics import classifications, decision_rates, out_of_fold_metrics
from resight.model.calibration import PROBABILITIES
from resight.model.decision import decide
from resight.model.model import Model
from resight.runtime.cache import Cache
from resight.training.budget import Budget, cut
from resight.training.cross_validation import CrossValidation, cross_validate
from resight.training.feature_sets import FeatureSets
from resight.training.learners import LearnerSettings
from resight.training.out_of_fold import VIEWS, OutOfFold
from resight.training.selection import nested
from resight.training.split import other_folds
from resight.training.thresholds import veto_curve
from resight.vision.description import Extractor

FEATURES = standard_features(Extractor(), (0.8,))
#: Of `pair_table`'s 750 non-matches and 150 matches, each budget needs more than two thirds.
TIGHT = Budget(false_match=0.005, missed_match=0.025)


def pair_table(count=900):
    """Pairs of animals of their own, a sixth of them matches, and a tenth of the others photobombs."""
    row = np.arange(count)
    positive = row // 3 % 6 == 0
    columns = {"a": row, "b": -row, "animal_a": 2 * row, "animal_b": 2 * row + 1, "fold": row % 3}
    return pd.DataFrame(columns).assign(
        label=np.where(positive, "positive", "negative"),
        photobomb=~positive & (row % 10 == 1),
        evaluation=True,
        ranked=True,
        recapture=True,
        hidden=False,
        made="",
        blank=0.0,
        scenery=0.0,
        lnbnn=0.0,
    )


def simulated(seed, budget=TIGHT, separation=5):
    """A cross-validation with simulated probabilities, and no forests."""
    rng = np.random.default_rng(seed)
    table = pair_table()
    p = expit(rng.normal(separation * ((table["label"] == "positive") - 0.5)))
    bomb = expit(rng.normal(4 * table["photobomb"] - 3))
    match_state = OutOfFold(None, None, dict.fromkeys(VIEWS, np.column_stack([p, 1 - p, 0 * p])))
    photobomb = OutOfFold(None, None, dict.fromkeys(VIEWS, np.column_stack([1 - bomb, bomb])))
    return CrossValidation(table, FeatureSets(FEATURES, (FEATURES,) * 3), budget, match_state, photobomb)


def with_forests(signal, budget):
    rng = np.random.default_rng(0)
    table = pair_table(450)
    vectors = rng.normal(size=(len(table), len(FEATURES.names)))
    vectors[:, 9:30] += signal * np.c_[table["label"] == "positive"]
    vectors[:, 30:40] += 2 * np.c_[table["photobomb"]]
    table = table.join(pd.DataFrame(vectors, columns=FEATURES.names, dtype=np.float32))
    table.loc[::47, "blank"] = 1.0
    feature_sets = FeatureSets(FEATURES, (FEATURES,) * 3)
    settings = LearnerSettings("forest", {"n_estimators": 6, "min_samples_leaf": 5, "criterion": "entropy"})
    return cross_validate(table, feature_sets, settings, budget, encounter_gap=1, seed=0, cache=Cache())


def switched_on(rule):
    return {name for name, threshold in vars(rule.thresholds).items() if threshold is not None}


def test_a_budget_that_only_all_the_folds_certify_is_estimated_as_it_ships():
    gaps = []
    for seed in range(6):
        cv = simulated(seed)
        rule = cv.rule
        assert switched_on(rule) == {"accept", "reject", "veto"}
        positive = (cv.table["label"] == "positive").to_numpy()
        p = rule.calibration.apply(cv.match_state.uncalibrated["given"])[:, 0]
        two_folds = ~positive & (cv.table["fold"] > 0)
        assert cut(p[two_folds], np.arange(1000).reshape(-1, 2), TIGHT.false_match).score is None
        gaps.append(decision_rates(cv)["positives_accepted"] - (p[positive] > rule.thresholds.accept).mean())
    assert np.abs(gaps).max() < 0.08


@pytest.mark.parametrize("budget", [TIGHT, Budget(0.002, 0.025), Budget(0.005, 0.01), Budget(0, 0)])
def test_every_fold_has_just_the_decisions_that_ship(budget):
    cv = simulated(0, budget)
    cv.table["photobomb"] &= cv.table["fold"] == 0  # so the other folds cannot place this one's veto
    assert [switched_on(rule) for rule in cv.fold_rules] == [switched_on(cv.rule)] * 3


def test_a_folds_own_errors_do_not_move_its_thresholds():
    cv = simulated(0)
    spoiled = simulated(0)
    spoiled.match_state.uncalibrated["given"][[0, 3]] = [0.001, 0.999, 0], [0.999, 0.001, 0]  # both of fold 0
    assert spoiled.fold_rules[0].thresholds == cv.fold_rules[0].thresholds
    assert spoiled.rule.thresholds.accept > cv.rule.thresholds.accept
    assert list(spoiled.verdicts["decision"][[0, 3]]) == ["negative", "positive"]


def test_a_threshold_placed_on_fewer_scores_lets_the_same_share_pass():
    rng = np.random.default_rng(0)
    shipped = cut(rng.random(900), np.arange(1800).reshape(-1, 2), 0.02)
    passing = [1 - shipped.placed_on(rng.random(600)) for _ in range(500)]
    assert np.mean(passing) == pytest.approx((shipped.errors + 1) / 901, rel=0.04)


def test_out_of_fold_verdicts_are_those_of_a_model_of_the_other_folds():
    cv = with_forests(1.2, Budget(0.05, 0.3))
    changed_by_fold_forests = 0
    for fold, rule in enumerate(cv.fold_rules):
        forests = [classifier.learner.fit(other_folds(fold)).forest for classifier in (cv.match_state, cv.photobomb)]
        fold_forests = tuple(cv.match_state.learner.fit([k]).forest for k in other_folds(fold))
        model = Model(FEATURES, FEATURES.names, *forests, rule.calibration, rule.thresholds, fold_forests)
        rows = cv.table[cv.table["fold"] == fold]
        verdicts = decide(model.predict(rows), rule.calibration, rule.thresholds).set_axis(rows.index)
        pd.testing.assert_frame_equal(cv.verdicts.loc[rows.index, verdicts.columns], verdicts)
        changed_by_fold_forests += (
            decide(replace(model, fold_forests=()).predict(rows), rule.calibration, rule.thresholds)[
                "decision"
            ].to_numpy()
            != verdicts["decision"]
        ).sum()
    assert changed_by_fold_forests > 0
    np.testing.assert_array_equal(cv.probabilities("given"), cv.verdicts[list(PROBABILITIES)])


def test_a_nested_estimate_stands_for_the_winners_rules():
    winner = with_forests(0.3, Budget(0.05, 0.3))
    chosen = with_forests(2, winner.budget)
    reported = nested(winner, [(chosen, chosen)] * 3)
    assert reported.rule == winner.rule
    assert decision_rates(reported)["positives_accepted"] > decision_rates(winner)["positives_accepted"]


def test_the_scores_are_those_of_the_verdicts_that_the_model_records():
    cv = simulated(0, separation=2)
    cv.table.loc[::47, "blank"] = 1.0
    metrics = out_of_fold_metrics(cv)
    truth = cv.table["label"] == "positive"
    p = cv.verdicts["p_positive"]
    assert metrics["average_precision"] == average_precision_score(truth, p)
    assert metrics["auc"] == metrics["no_metadata/auc"] == roc_auc_score(truth, p)


def test_each_gallery_counts_a_cell_of_a_confusion_matrix_and_names_its_pairs():
    cv = simulated(0, separation=2)
    cv.table["evaluation"] = cv.table.index < 600
    counts = {}
    for title, shown in galleries.failures(cv, 3).items():
        truth, taken, count = re.fullmatch(
            r"(\w+) pairs taken for (\w+) \((\d+) of the evaluation pairs\)", title
        ).groups()
        counts[truth.lower(), taken] = int(count)
        assert (shown.index < 600).all()
    match_state, _, photobomb, _ = (each.confusion() for each in classifications(cv))
    assert counts == {
        ("positive", "negative"): match_state[0, 1],
        ("negative", "positive"): match_state[1, 0],
        ("photobomb", "other"): photobomb[0, 1],
        ("other", "photobomb"): photobomb[1, 0],
    }


def test_the_veto_figure_shows_the_mcc_of_the_metrics():
    cv = simulated(0)
    curve = veto_curve(cv.table, cv.photobomb.uncalibrated, np.ones(len(cv.table), bool))
    axes = Figure().subplots()
    figures.photobomb_threshold(axes, (classifications(cv)[2], curve, cv.rule.thresholds.veto))
    assert f"held out: MCC {out_of_fold_metrics(cv)['photobomb/mcc']:.3f}" in axes.get_legend_handles_labels()[1]
