from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from resight import BOA
from resight.model.boolean import accepts, accepts_lazily, negation
from resight.training.boats import nested_lists, uses_of
from resight.training.combining import exhaustive_search, roc_algebra

LEVELS = [0.0, 1.0, 2.0, 3.0]  # few, so that scores often tie with thresholds


@st.composite
def boas(draw):
    detectors, conjunctions = draw(st.integers(1, 4)), draw(st.integers(0, 5))
    thresholds = draw(arrays(float, (conjunctions, detectors), elements=st.sampled_from([-np.inf, *LEVELS])))
    return thresholds, np.random.default_rng(draw(st.integers(0, 99))).choice(LEVELS, (60, detectors))


def staircase(seed, count=1500):
    """Two detectors, and targets that take two conjunctions to describe."""
    scores = np.random.default_rng(seed).random((count, 2))
    return scores, accepts(np.array([[0.8, 0.3], [0.3, 0.8]]), scores)


@given(boas())
def test_lazy_and_full_evaluation_decide_alike(case):
    thresholds, scores = case
    asked = np.zeros(scores.shape, int)

    def detect(detector, items):
        asked[items, detector] += 1
        return scores[items, detector]

    accepted, last = accepts_lazily(thresholds, detect, len(scores))
    np.testing.assert_array_equal(accepted, accepts(thresholds, scores))
    np.testing.assert_array_equal(last, (asked * np.arange(1, asked.shape[1] + 1)).max(axis=1) - 1)
    assert asked.max() <= 1
    for unseen in (-9, 9):
        np.testing.assert_array_equal(accepted, accepts(thresholds, np.where(asked, scores, unseen)))


def test_a_settled_item_meets_no_later_detector():
    scores, thresholds = np.array([[9, 0], [0, 9], [2, 9], [2, 0]]), np.array([[5, -np.inf], [1, 5]])
    accepted, last = accepts_lazily(thresholds, lambda detector, items: scores[items, detector], 4)
    assert (accepted.tolist(), last.tolist()) == ([True, False, True, False], [0, 0, 1, 1])


@given(boas())
def test_the_negation_holds_exactly_where_the_boa_does_not(case):
    thresholds, scores = case
    refused = (scores[:, None] < negation(thresholds)).all(axis=2).any(axis=1)
    np.testing.assert_array_equal(refused, ~accepts(thresholds, scores))


@given(st.integers(0, 1000), st.integers(1, 3))
def test_alpha_is_reached_and_only_ever_adds_samples(seed, detectors):
    rng, target = np.random.default_rng(seed), np.arange(60) < 20
    scores = np.round(rng.normal(size=(60, detectors)) + target[:, None], 1)
    boa, alphas = BOA().fit(scores, target), np.linspace(0, 1, 9)
    accepted = [boa.set_params(alpha=alpha).predict(scores) for alpha in alphas]
    assert all(each[target].mean() >= alpha for each, alpha in zip(accepted, alphas, strict=True))
    assert all((narrow <= wide).all() for narrow, wide in pairwise(accepted))


def test_one_detector_follows_its_own_roc_curve():
    target = np.arange(300) < 100
    scores = np.random.default_rng(0).normal(size=(300, 1)) + target[:, None]
    ranked = BOA().fit(scores, target).decision_function(scores)
    assert roc_auc_score(target, ranked) == pytest.approx(roc_auc_score(target, scores[:, 0]), abs=0.01)


def test_training_adds_a_conjunction_only_where_it_pays():
    (scores, target), (unseen, truth) = staircase(0), staircase(1)
    boa = BOA([(0, 1)], alpha=1).fit(scores, target)
    assert boa.conjunctions_[0] >= 2
    assert boa.score(unseen, truth) > 0.98 > 0.8 > BOA([(0, 1)], 1, 1).fit(scores, target).score(unseen, truth)
    assert BOA([(0, 1)]).fit(scores, scores.min(axis=1) > 0.5).conjunctions_.tolist() == [1]


@pytest.mark.parametrize("method", [roc_algebra, exhaustive_search])
def test_the_reference_methods_recover_a_rule_of_their_own_form(method):
    rule, (scores, unseen) = np.array([[0.85, -np.inf], [0.4, 0.7]]), (staircase(seed)[0] for seed in (0, 1))
    points, truth = method(scores, accepts(rule, scores), uses_of(nested_lists(2), 2)), accepts(rule, unseen)
    best = max((accepts(each, unseen) == truth).mean() for each in points.thresholds)
    assert best > (0.97 if method is exhaustive_search else 0.85)
    assert points.alphas[-1] == 1


def test_it_is_a_scikit_learn_estimator():
    check_estimator(BOA(), on_skip=None)


@pytest.mark.parametrize("settings", [{"lists": [(0, 2)]}, {"lists": [()]}, {"costs": [1]}, {"alpha": 2}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        BOA(**settings).fit(*staircase(0, 50))
