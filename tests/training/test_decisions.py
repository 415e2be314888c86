from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import matthews_corrcoef

from resight.features.feature_set import FeatureSet
from resight.model.calibration import Calibration
from resight.model.decision import Thresholds, decide
from resight.model.file_format import load_model, save_model
from resight.model.forest import Forest
from resight.model.model import Model
from resight.training.budget import cut, design_effect
from resight.training.thresholds import calibrate, like_recaptures, mcc_by_threshold
from resight.vision.description import Extractor

FEATURES = FeatureSet.standard(Extractor(), (0.8,))


def constant(*shares):
    """A forest of one leaf."""
    return Forest(
        np.array([0]), np.array([-1]), np.zeros(1), np.zeros(1, bool), np.zeros((1, 2), int), np.array([shares], float)
    )


@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 1], [1, 2]])
def test_stored_trees_predict_exactly_as_scikit_learn(tmp_path, classes):
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(size=(900, 12)).astype(np.float32), rng.choice(classes, 900)
    vectors[:, :3] += labels[:, None]
    vectors[rng.random(vectors.shape) < np.outer(1 + labels, [0.15, 0, 0.1] * 4)] = np.nan
    vectors[600:, 1] = np.nan  # missing only after training
    fitted = RandomForestClassifier(40, criterion="entropy", min_samples_leaf=5, random_state=0).fit(
        vectors[:600], labels[:600]
    )
    forest = Forest.from_sklearn(fitted, 3, np.arange(12))
    save_model(
        Model(FEATURES, FEATURES.names, forest, forest, Calibration(), Thresholds(None, None, None), ()), tmp_path / "m"
    )
    expected = np.zeros((900, 3))
    expected[:, classes] = fitted.predict_proba(vectors)
    np.testing.assert_array_equal(load_model(tmp_path / "m").match_state.predict(vectors), expected)


def test_independent_pairs_get_the_clopper_pearson_bound():
    def allowed(count):
        score = cut(np.arange(count, 0.0, -1), np.arange(2 * count).reshape(-1, 2), 0.01).score
        return score and count - score

    assert [allowed(count) for count in (298, 299, 472, 473, 1000)] == [None, 0, 0, 1, 4]


def test_errors_that_share_an_animal_turn_the_decision_off():
    animals = np.arange(800).reshape(-1, 2)
    animals[:8, 0] = 0
    result = cut(-np.arange(400.0), animals, 0.01)
    assert result.score is None
    assert result.pairs_needed == pytest.approx(3 * 5 / 0.01, rel=0.05)


@given(st.integers(0, 1000))
def test_the_design_effect_is_its_defining_sum(seed):
    rng = np.random.default_rng(seed)
    animals = rng.integers(0, 8, (40, 2))
    marks = (animals[:, 0] < 2) ^ (np.arange(40) == 0)
    r = marks - marks.mean()
    total = sum(r[i] * r[j] for i in range(40) for j in range(40) if set(animals[i]) & set(animals[j]))
    assert design_effect(marks, animals) == pytest.approx(max(1, total / (r @ r)))


@pytest.mark.parametrize(
    ("shares", "photobomb", "guard", "blank", "decision", "reason"),
    [
        ((0.95, 0.05, 0), 0.1, 0, 0, "positive", "match"),
        ((0.95, 0.05, 0), 0.6, 0, 0, "review", "second animal"),
        ((0.01, 0.99, 0), 0.6, 0, 0, "review", "second animal"),
        ((0.7, 0.3, 0), 0.1, 0, 0, "review", "probably the same"),
        ((0.01, 0.9, 0.09), 0.1, 0, 0, "negative", "do not match"),
        ((0.01, 0.09, 0.9), 0.1, 0, 0, "incomparable", "do not show"),
        ((0.01, 0.99, 0), 0.1, 0.2, 0, "review", "probably no match"),
        ((0.95, 0.05, 0), 0.9, 0, 1, "incomparable", "no pattern"),
    ],
)
def test_decisions(shares, photobomb, guard, blank, decision, reason):
    guards = constant(0, 1, 0), constant(guard, 1 - guard, 0)
    model = Model(
        FEATURES,
        FEATURES.names,
        constant(*shares),
        constant(1 - photobomb, photobomb),
        Calibration(),
        Thresholds(0.9, 0.1, 0.5),
        guards,
    )
    measured = pd.DataFrame(0.0, [0], FEATURES.names).assign(blank=blank)
    verdict = decide(model.predict(measured), model.calibration, model.thresholds).iloc[0]
    assert verdict["decision"] == decision
    assert reason in verdict["reason"]
    assert verdict[["p_positive", "p_negative", "p_incomparable"]].sum() == pytest.approx(1)
    off = replace(model, thresholds=Thresholds(None, None, None))
    assert decide(off.predict(measured), off.calibration, off.thresholds)["decision"][0] == (
        "incomparable" if blank else "review"
    )


def test_calibration_recovers_true_probabilities_and_absent_classes_stay_at_zero():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1, 20_000)
    raw, true = 1 / (1 + np.exp(-odds)), 1 / (1 + np.exp(1 - 2 * odds))
    shares = np.column_stack([raw, 1 - raw, 0 * raw])
    calibration = calibrate(shares, np.where(rng.random(len(raw)) < true, "positive", "negative"))
    states = replace(calibration, has_incomparable=False).apply(shares)
    np.testing.assert_allclose(states[:, 0], true, atol=0.02)
    assert not states[:, 2].any()


def test_mcc_by_threshold_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 10, 200) / 10
    truth = rng.random(200) < scores
    cuts, mcc = mcc_by_threshold(scores, truth)
    np.testing.assert_allclose(mcc, [matthews_corrcoef(truth, scores > each) for each in cuts])


def test_positives_with_matching_scenery_do_not_set_rejection_unless_they_are_known_recaptures():
    rows = [("negative", False, 0.5)] * 5 + [
        ("positive", False, 0.9),
        ("positive", True, 0.9),
        ("positive", False, 0.4),
    ]
    table = pd.DataFrame(rows, columns=["label", "recapture", "scenery"]).assign(evaluation=True)
    assert list(like_recaptures(table)) == [False] * 6 + [True, True]
