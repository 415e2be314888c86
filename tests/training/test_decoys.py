import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.training.decoys import decoy_cut


def scores(seed, count, mean=-5.0):
    return 1 / (1 + np.exp(-np.random.default_rng(seed).normal(mean, 1.5, count)))


@given(st.integers(0, 10_000), st.floats(0.004, 0.2), st.floats(-7, -3))
def test_no_kind_of_decoy_passes_the_threshold_more_often_than_the_budget_allows(seed, budget, mirror_mean):
    real, mirrors = scores(seed, 400), scores(seed + 1, 900, mirror_mean)

    threshold = decoy_cut(real, mirrors, animals=15, budget=budget).score

    assert max((real > threshold).mean(), (mirrors > threshold).mean()) <= budget / 2


def test_the_budget_holds_on_new_strangers_even_where_mirrors_are_easy():
    broken = [
        (scores(1000 + seed, 20_000) > decoy_cut(scores(seed, 400), scores(seed, 900, -9), 15, 0.005).score).mean()
        > 0.005
        for seed in range(100)
    ]
    assert np.mean(broken) <= 0.05


def test_fewer_animals_get_a_wider_margin():
    few, many = (decoy_cut(scores(0, 400), scores(1, 900), animals, 0.005).score for animals in (12, 100))
    assert few > many


@pytest.mark.parametrize("budget", [0, 0.001])
def test_a_budget_that_so_few_decoys_cannot_show_turns_the_decision_off(budget):
    assert decoy_cut(scores(0, 400), scores(1, 900), 15, budget).score is None
