from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import standard_features

from resight.model.calibration import Calibration
from resight.model.decision import Thresholds, decide
from resight.model.forest import Forest
from resight.model.model import Model
from resight.vision.description import Extractor

FEATURES = standard_features(Extractor(), (0.8,))


def constant(*uncalibrated):
    """A forest of one leaf."""
    return Forest(
        np.array([0]),
        np.array([-1]),
        np.zeros(1),
        np.zeros(1, bool),
        np.zeros((1, 2), int),
        np.array([uncalibrated], float),
    )


@pytest.mark.parametrize(
    ("uncalibrated", "photobomb", "fold_positive", "blank", "decision", "reason"),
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
def test_each_prediction_gets_its_decision_and_reason(uncalibrated, photobomb, fold_positive, blank, decision, reason):
    fold_forests = constant(0, 1, 0), constant(fold_positive, 1 - fold_positive, 0)
    model = Model(
        FEATURES,
        FEATURES.names,
        constant(*uncalibrated),
        constant(1 - photobomb, photobomb),
        Calibration(),
        Thresholds(0.9, 0.1, 0.5),
        fold_forests,
    )
    features = pd.DataFrame(0.0, [0], FEATURES.names).assign(blank=blank)
    verdict = decide(model.predict(features), model.calibration, model.thresholds).iloc[0]
    assert verdict["decision"] == decision
    assert reason in verdict["reason"]
    assert verdict[["p_positive", "p_negative", "p_incomparable"]].sum() == pytest.approx(1)
    off = replace(model, thresholds=Thresholds(None, None, None))
    assert decide(off.predict(features), off.calibration, off.thresholds)["decision"][0] == (
        "incomparable" if blank else "review"
    )
