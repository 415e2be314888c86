import numpy as np
import pandas as pd
import pytest
from helpers import standard_features

from resight.runtime.cache import Cache
from resight.training.budget import Budget
from resight.training.cross_validation import cross_validate
from resight.training.feature_sets import FeatureSets
from resight.training.learners import LearnerSettings
from resight.training.selection import choose, inner_scores, match_state_task, nested
from resight.vision.description import Extractor

FEATURES = standard_features(Extractor(), (0.8,))


def with_signal(signal_in_folds):
    """Labels that one feature gives away in some folds, and that are noise elsewhere."""
    rng = np.random.default_rng(0)
    fold = np.arange(600) % 3
    positive = rng.random(600) < 0.5
    table = pd.DataFrame(rng.random((600, len(FEATURES.names))), columns=FEATURES.names)
    table.iloc[:, 9:40] += np.c_[positive & np.isin(fold, signal_in_folds)]
    table = table.assign(
        fold=fold,
        label=np.where(positive, "positive", "negative"),
        made="",
        ranked=True,
        evaluation=True,
        hidden=False,
        photobomb=False,
    )
    features = FeatureSets(FEATURES, (FEATURES,) * 3)
    settings = LearnerSettings("forest", {"n_estimators": 10, "min_samples_leaf": 5, "criterion": "entropy"})
    return cross_validate(table, features, settings, Budget(0.1, 0.1), encounter_gap=1, seed=0, cache=Cache())


@pytest.mark.slow
def test_the_nested_score_is_one_that_the_search_never_saw():
    """Each candidate fails on just the fold that is hidden from the search that prefers it."""
    candidates = [with_signal([1, 2]), with_signal([0, 2]), with_signal([0, 1])]
    task = match_state_task(candidates[0].table)
    assert min(task.out_of_fold_score(each.match_state) for each in candidates) > 0.8
    chosen = []
    for fold in range(3):
        scores = [inner_scores(cv.match_state.learner, cv.photobomb.learner, cv.table, fold)[0] for cv in candidates]
        best = candidates[np.argmax(scores)]
        chosen.append((best, best))
    assert task.out_of_fold_score(nested(candidates[0], chosen).match_state) < 0.6


def test_the_photobomb_model_must_share_the_winners_features():
    other = standard_features(Extractor(), (0.9,))
    assert choose([FEATURES, other, FEATURES], [0.9, 0.8, 0.7], [0.1, 0.9, 0.5]) == (0, 2)
