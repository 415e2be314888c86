from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

from resight.training.thresholds import calibrate, like_recaptures, mcc_by_threshold


def test_calibration_recovers_true_probabilities_and_absent_classes_stay_at_zero():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 1, 20_000)
    raw = 1 / (1 + np.exp(-odds))
    true = 1 / (1 + np.exp(1 - 2 * odds))
    uncalibrated = np.column_stack([raw, 1 - raw, 0 * raw])
    calibration = calibrate(uncalibrated, np.where(rng.random(len(raw)) < true, "positive", "negative"))
    states = replace(calibration, has_incomparable=False).apply(uncalibrated)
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
