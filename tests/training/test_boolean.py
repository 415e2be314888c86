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

SCORE_VALUES = [0.0, 1.0, 2.0, 3.0]  # few, so that scores often tie with thresholds


@st.composite
def thresholds_and_scores(draw):
    detectors = draw(st.integers(1, 4))
    conjunctions = draw(st.integers(0, 5))
    thresholds = draw(arrays(float, (conjunctions, detectors), elements=st.sampled_from([-np.inf, *SCORE_VALUES])))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return thresholds, rng.choice(SCORE_VALUES, (60, detectors))


def staircase(seed, count=1500):
    """Return the scores of two detectors, and targets that take two conjunctions to describe."""
    scores = np.random.default_rng(seed).random((count, 2))
    return scores, accepts(np.array([[0.8, 0.3], [0.3, 0.8]]), scores)


@given(thresholds_and_scores())
def test_lazy_and_full_evaluation_decide_alike(case):
    thresholds, scores = case
    times_asked = np.zeros(scores.shape, int)

    def detect(detector, items):
        times_asked[items, detector] += 1
        return scores[items, detector]

    accepted, last_detector = accepts_lazily(thresholds, detect, len(scores))

    np.testing.assert_array_equal(accepted, accepts(thresholds, scores))
    last_asked = np.where(times_asked, np.arange(scores.shape[1]), -1).max(axis=1)
    np.testing.assert_array_equal(last_detector, last_asked)
    assert times_asked.max() <= 1
    for unasked_score in (-9, 9):
        np.testing.assert_array_equal(accepted, accepts(thresholds, np.where(times_asked, scores, unasked_score)))


def test_a_settled_item_meets_no_later_detector():
    scores = np.array([[9, 0], [0, 9], [2, 9], [2, 0]])
    thresholds = np.array([[5, -np.inf], [1, 5]])

    accepted, last_detector = accepts_lazily(thresholds, lambda detector, items: scores[items, detector], 4)

    assert accepted.tolist() == [True, False, True, False]
    assert last_detector.tolist() == [0, 0, 1, 1]


@given(thresholds_and_scores())
def test_the_negation_holds_exactly_where_the_boa_does_not(case):
    thresholds, scores = case

    rejected = (scores[:, None] < negation(thresholds)).all(axis=2).any(axis=1)

    np.testing.assert_array_equal(rejected, ~accepts(thresholds, scores))


@given(st.integers(0, 1000), st.integers(1, 3))
def test_alpha_is_reached_and_only_ever_adds_samples(seed, detectors):
    target = np.arange(60) < 20
    scores = np.round(np.random.default_rng(seed).normal(size=(60, detectors)) + target[:, None], 1)
    boa = BOA().fit(scores, target)

    accepted_at = {alpha: boa.set_params(alpha=alpha).predict(scores) for alpha in np.linspace(0, 1, 9)}

    assert all(accepted[target].mean() >= alpha for alpha, accepted in accepted_at.items())
    assert all((narrow <= wide).all() for narrow, wide in pairwise(accepted_at.values()))


def test_one_detector_follows_its_own_roc_curve():
    target = np.arange(300) < 100
    scores = np.random.default_rng(0).normal(size=(300, 1)) + target[:, None]

    decisions = BOA().fit(scores, target).decision_function(scores)

    assert roc_auc_score(target, decisions) == pytest.approx(roc_auc_score(target, scores[:, 0]), abs=0.01)


def test_training_adds_a_conjunction_where_it_pays():
    boa = BOA([(0, 1)], alpha=1).fit(*staircase(0))
    single = BOA([(0, 1)], alpha=1, max_conjunctions=1).fit(*staircase(0))

    assert boa.conjunctions_[0] >= 2
    assert boa.score(*staircase(1)) > 0.98
    assert single.score(*staircase(1)) < 0.8


def test_training_keeps_to_one_conjunction_where_that_is_enough():
    scores, _ = staircase(0)

    boa = BOA([(0, 1)]).fit(scores, scores.min(axis=1) > 0.5)

    assert boa.conjunctions_.tolist() == [1]


@pytest.mark.parametrize(("method", "least_accuracy"), [(roc_algebra, 0.85), (exhaustive_search, 0.97)])
def test_the_reference_methods_recover_a_rule_of_their_own_form(method, least_accuracy):
    rule = np.array([[0.85, -np.inf], [0.4, 0.7]])
    scores, _ = staircase(0)
    unseen, _ = staircase(1)

    points = method(scores, accepts(rule, scores), uses_of(nested_lists(2), 2))

    accuracies = [(accepts(point, unseen) == accepts(rule, unseen)).mean() for point in points.thresholds]
    assert max(accuracies) > least_accuracy
    assert points.alphas[-1] == 1


def test_boa_is_a_scikit_learn_estimator():
    check_estimator(BOA(), on_skip=None)


@pytest.mark.parametrize(("name", "value"), [("lists", [(0, 2)]), ("lists", [()]), ("costs", [1]), ("alpha", 2)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        BOA(**{name: value}).fit(*staircase(0, 50))
