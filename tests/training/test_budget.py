import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.training.budget import cut, design_effect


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
