import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import average_precision_score, matthews_corrcoef, precision_score, roc_auc_score

from resight.evaluation.intervals import interval, resample_ranking, resample_rate, resampled_weights
from resight.evaluation.metrics import Classified, mcc
from resight.training.budget import cut


@given(st.integers(0, 1000))
def test_classification_metrics_agree_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).integers(0, 3, (2, 60))
    result = Classified("", "", "", "xyz", None, truth, predicted, None, None)
    assert mcc(result.confusion()) == pytest.approx(matthews_corrcoef(truth, predicted))
    row = result.per_class().loc["y"]
    assert row["mcc"] == pytest.approx(matthews_corrcoef(truth == 1, predicted == 1))
    assert row["precision"] == pytest.approx(precision_score(truth == 1, predicted == 1))


def test_resampled_scores_agree_with_scikit_learn_on_the_same_weights():
    rng = np.random.default_rng(0)
    animals = rng.integers(0, 12, (500, 2))
    truth = animals[:, 0] == animals[:, 1]
    scores = np.round(rng.normal(truth), 1)
    resampled, weights = resample_ranking(scores, truth, animals), next(resampled_weights(animals))
    assert resampled["auc"][0] == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    assert resampled["average_precision"][0] == pytest.approx(
        average_precision_score(truth, scores, sample_weight=weights)
    )


def test_an_interval_is_as_wide_as_the_animals_make_it_however_many_pairs_there_are():
    animal = np.repeat(np.arange(100), 50)
    low, high = interval(resample_rate(animal < 50, animal >= 0, np.column_stack([animal, animal])))
    assert (low, high) == pytest.approx((0.4, 0.6), abs=0.02)


@pytest.mark.parametrize(("kind", "budget"), [("false_match", 0.005), ("missed_match", 0.05)])
def test_the_budget_holds_when_pairs_share_animals(kind, budget):
    """1,000 surveys of 50 animals in 3 folds. Half of each score's variance belongs to its animals."""
    rng, broken, on = np.random.default_rng(0), 0, 0
    couples = np.array([(a, b) for a in range(50) for b in range(a) if a % 3 == b % 3])
    for _ in range(1000):
        own = rng.standard_normal(50)
        if kind == "false_match":
            animals = rng.choice(couples, 3900)
            shared = own[animals].sum(axis=1) / np.sqrt(2)
        else:
            animals = np.repeat(np.arange(50), 20)[:, None].repeat(2, axis=1)
            shared = own[animals[:, 0]]
        score = cut(np.sqrt(0.5) * (shared + rng.standard_normal(len(animals))), animals, budget).score
        on += score is not None
        broken += score is not None and norm.sf(score) > budget
    print(f"{kind}: over budget in {broken}, on in {on} of 1,000")
    assert broken <= 80
    assert on >= 500
