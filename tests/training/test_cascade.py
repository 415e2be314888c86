from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import artifacts
from scipy.special import expit

from resight.evaluation.boolean_forms import assess_gate
from resight.model.calibration import Calibration
from resight.model.cascade import Stage
from resight.model.decision import Thresholds
from resight.training.budget import Budget
from resight.training.cascade import COSTS, Detectors, fit_cascade, sample_non_matches, stopping_stage
from resight.training.thresholds import calibrate

SECONDS = {"signature": 0.3, "coarse": 1.0, "full": 20.0}


def simulated(seed, *separations, count=6000):
    """Two stages and a full model, whose log-odds for a match are higher by so many standard deviations."""
    rng = np.random.default_rng(seed)
    positive = np.arange(count) < count // 4
    odds = rng.normal(size=(count, 1)) * 0.5 + rng.normal(size=(count, 3)) + np.outer(positive, [*separations, 6]) - 3
    label = np.where(positive, "positive", "negative")
    animals = np.arange(count)
    rows = pd.DataFrame({"label": label, "animal_a": animals, "animal_b": animals, "scenery": 0})
    stages = [Stage(name, (), (), Calibration()) for name in list(SECONDS)[:2]]
    scores = 1 / (1 + np.exp(-odds[None]))
    return Detectors(stages, SECONDS, rows.assign(evaluation=True, recapture=True), scores, positive & (odds[:, 2] > 0))


def fitted(detectors, reject=0.1, alpha=0.99):
    rule = SimpleNamespace(thresholds=Thresholds(0.5, reject, None))
    verdicts = detectors.rows.assign(p_photobomb=0.0)
    return fit_cascade(SimpleNamespace(rule=rule, verdicts=verdicts, budget=Budget(0.01, 0.05)), detectors, alpha)


@pytest.mark.parametrize(("separations", "kept"), [((0, 5), ["coarse"]), ((7, 5), ["signature"]), ((0, 0), [])])
@pytest.mark.slow
def test_a_stage_that_does_not_pay_is_dropped(separations, kept):
    assert [stage.name for stage in fitted(simulated(0, *separations)).stages] == kept


@pytest.mark.parametrize("reject", [0.1, 0.6])
def test_the_stages_share_one_budget_with_the_full_model(reject):
    """The gate stops more matches than the budget allows, and at 0.6 the full model spends a part of that too."""
    cascade = fitted(simulated(0, 0, 3), reject, alpha=0.7)
    unseen = simulated(1, 0, 3, count=40_000)
    _, coarse, full = unseen.scores[0, unseen.rows["label"] == "positive"].T
    stopped = stopping_stage(cascade.gate, coarse[:, None]) == 0
    assert stopped.mean() > 0.1
    assert 0.03 < np.where(stopped, coarse < cascade.reject, full < reject).mean() < 0.05


def test_no_stage_rejects_where_the_model_may_not():
    assert fitted(simulated(0, 0, 5), reject=None).reject is None


def test_training_stores_the_cascade_and_logs_the_gates_own_figures(trained):
    logged = {name for name in trained.result.metrics if name.startswith("cascade/")}
    assert logged == {"cascade/matches_lost", "cascade/others_stopped", "cascade/speedup"}
    cascade = trained.verifier.model.cascade
    assert cascade.gate.shape[1] == len(cascade.stages)
    assert cascade.seconds == COSTS


@pytest.mark.parametrize("folds_with_matches", [3, 1])
def test_the_estimate_has_the_stages_that_ship_when_two_folds_have_too_few_matches_for_any(folds_with_matches):
    detectors = simulated(0, 0, 5, count=100)
    fold = np.arange(100) % np.where(detectors.rows["label"] == "positive", folds_with_matches, 3)
    detectors = replace(detectors, rows=detectors.rows.assign(fold=fold))
    assert fitted(detectors).stages
    assert assess_gate(detectors, 0.99, SECONDS)["others_stopped"] > 0.8


@pytest.mark.slow
def test_the_boolean_experiment_logs_each_form(retrain):
    result = retrain("experiment=boolean")

    forms = ("signature", "coarse", "close", "full", "and", "or", "boats", "roc_algebra", "exhaustive")
    assert all(result.metrics[f"cascade/{form}/{kind}"] > 0 for form in forms for kind in ("f1", "ms"))
    assert "figures/boundary.png" in artifacts(result.run_id)


def test_a_stage_fitted_on_a_sample_of_the_non_matches_is_calibrated_for_all_of_them():
    rng = np.random.default_rng(0)
    positive = np.arange(40_000) < 4000
    score = expit(rng.normal(2 * positive - 1))
    uncalibrated = np.column_stack([score, 1 - score, 0 * score])
    label = np.where(positive, "positive", "negative")
    sampled, fraction = sample_non_matches(pd.DataFrame({"label": label, "evaluation": True}), most=9000)

    calibration = calibrate(uncalibrated[sampled], label[sampled]).with_odds_times(fraction)

    assert (sampled[positive].sum(), sampled[~positive].sum()) == (4000, 9000)
    assert calibration.apply(uncalibrated)[:, 0].mean() == pytest.approx(0.1, abs=0.005)
