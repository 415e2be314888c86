from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import artifacts, save

import resight
from resight import Verifier
from resight.evaluation.boolean_forms import assess_gate
from resight.model.calibration import PROBABILITIES, Calibration
from resight.model.cascade import Stage
from resight.model.decision import Thresholds
from resight.runtime.cache import Cache
from resight.runtime.workers import computed, computing
from resight.training.budget import Budget
from resight.training.cascade import COSTS, Detectors, fit_cascade, stopping_stage

SECONDS = {"signature": 0.3, "coarse": 1.0, "full": 20.0}


def simulated(seed, *separations, count=6000):
    """Two stages and a full model, whose log-odds for a match are higher by so many standard deviations."""
    rng, positive = np.random.default_rng(seed), np.arange(count) < count // 4
    odds = rng.normal(size=(count, 1)) * 0.5 + rng.normal(size=(count, 3)) + np.outer(positive, [*separations, 6]) - 3
    label, animals = np.where(positive, "positive", "negative"), np.arange(count)
    rows = pd.DataFrame({"label": label, "animal_a": animals, "animal_b": animals, "scenery": 0})
    stages = [Stage(name, (), (), Calibration()) for name in list(SECONDS)[:2]]
    scores = 1 / (1 + np.exp(-odds[None]))
    return Detectors(stages, SECONDS, rows.assign(evaluation=True, recapture=True), scores, positive & (odds[:, 2] > 0))


def fitted(detectors, reject=0.1, alpha=0.99):
    rules = SimpleNamespace(thresholds=Thresholds(0.5, reject, None))
    verdicts = detectors.rows.assign(p_photobomb=0.0)
    return fit_cascade(SimpleNamespace(rule=rules, verdicts=verdicts, budget=Budget(0.01, 0.05)), detectors, alpha)


@pytest.mark.parametrize(("separations", "kept"), [((0, 5), ["coarse"]), ((7, 5), ["signature"]), ((0, 0), [])])
def test_a_stage_that_does_not_pay_is_dropped(separations, kept):
    assert [stage.name for stage in fitted(simulated(0, *separations)).stages] == kept


@pytest.mark.parametrize("reject", [0.1, 0.6])
def test_the_stages_share_one_budget_with_the_full_model(reject):
    """The gate stops more matches than the budget allows, and at 0.6 the full model spends a part of that too."""
    cascade, unseen = fitted(simulated(0, 0, 3), reject, alpha=0.7), simulated(1, 0, 3, count=40_000)
    _, coarse, full = unseen.scores[0, unseen.rows["label"] == "positive"].T
    stopped = stopping_stage(cascade.gate, coarse[:, None]) == 0
    assert stopped.mean() > 0.1
    assert 0.03 < np.where(stopped, coarse < cascade.reject, full < reject).mean() < 0.05


def test_no_stage_rejects_where_the_model_may_not():
    assert fitted(simulated(0, 0, 5), reject=None).reject is None


def test_a_stopped_pair_costs_no_features_and_the_rest_are_judged_as_ever(cascading, herd, tmp_path):
    table, before = resight.read_annotations(herd.table)[:16], computed.copy()
    lazy = Verifier(cascading.model, Cache(tmp_path / "cache")).score(table, cascade=True)
    through = lazy["stage"] == "full"
    assert 0 < (computed - before)["matches"] == through.sum() < len(lazy) / 2
    full = cascading.score(table)
    pd.testing.assert_frame_equal(lazy[through], full[through], check_exact=True)
    assert through[full["decision"] == "positive"].mean() == 1
    assert set(lazy.loc[~through, "decision"]) == {"negative", "review"}
    np.testing.assert_allclose(lazy[list(PROBABILITIES)].sum(axis=1), 1)

    with computing(workers=1):
        swapped = cascading.score(table[::-1], zip(lazy["b"], lazy["a"], strict=True), cascade=True)
    pd.testing.assert_frame_equal(lazy.iloc[:, 2:], swapped.iloc[:, 2:], check_exact=True)
    for k in range(1, 16):
        assert asdict(cascading.verify(table.iloc[k], table.iloc[0], cascade=True)) == lazy.iloc[k - 1, 2:].to_dict()


def test_a_blank_photo_is_incomparable_in_the_cascade_too(cascading, herd, tmp_path):
    blank = save(tmp_path / "blank.png", np.full((200, 300), 128, np.uint8))
    assert cascading.verify(herd.a, blank, cascade=True) == cascading.verify(herd.a, blank)


def test_a_model_without_a_cascade_judges_in_full(cascading, herd):
    older = Verifier(replace(cascading.model, cascade=None))
    assert older.verify(herd.a, herd.c, cascade=True) == cascading.verify(herd.a, herd.c)


def test_training_logs_each_form_and_stores_the_cascade(project, trained):
    forms = ("signature", "coarse", "close", "full", "and", "or", "boats", "roc_algebra", "exhaustive")
    assert all(trained.result.metrics[f"cascade/{form}/{kind}"] > 0 for form in forms for kind in ("f1", "ms"))
    assert "figures/boundary.png" in artifacts(trained.result.run_id)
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
