from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet
from resight.runtime.cache import Cache
from resight.training.budget import Budget
from resight.training.cross_validation import both_learners, run_trial
from resight.training.fitting import ForestSettings
from resight.training.pair_table import FoldedFeatures
from resight.training.selection import choose, match_state_task, nested, outer_score
from resight.vision.description import Extractor

FEATURES = FeatureSet(Extractor(), (0.8,))


def trial(signal_in_folds):
    """Labels that one feature gives away in some folds, and that are noise elsewhere."""
    rng, fold = np.random.default_rng(0), np.arange(600) % 3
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
    features = FoldedFeatures(FEATURES, (FEATURES,) * 3)
    learners = both_learners(table, features.final.names, ForestSettings(10, 5, "entropy"), 1, 0, Cache())
    return run_trial(table, features, learners, Budget(0.1, 0.1))


def test_the_nested_score_is_one_that_the_search_never_saw():
    """Each candidate fails on just the fold that is hidden from the search that prefers it."""
    trials = [trial([1, 2]), trial([0, 2]), trial([0, 1])]
    assert min(outer_score(match_state_task(each)) for each in trials) > 0.8
    assert outer_score(match_state_task(nested(trials, trials[0]))) < 0.6


def test_the_photobomb_model_must_share_the_winners_features():
    other = replace(FEATURES, ratio_thresholds=(0.9,))
    trials = [SimpleNamespace(features=features) for features in (FEATURES, other, FEATURES)]
    assert choose(trials, [0.9, 0.8, 0.7], [0.1, 0.9, 0.5]) == (0, 2)
