"""The closed-population estimators, against cases worked out by hand and against simulated surveys."""

from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from resight.survey.abundance import chao, chapman, estimate_abundance


def histories(**counts):
    """Who was seen when. `h101=3` gives three individuals that were seen on the first and the third occasion."""
    return np.array([[digit == "1" for digit in name[1:]] for name, count in counts.items() for _ in range(count)])


def test_chapman_by_hand():
    # 19 on the first occasion, 14 on the second and 9 on both, so 24 were seen. The estimate is 20 * 15 / 10 - 1.
    # The variance is 20 * 15 * 10 * 5 / (10 * 10 * 11) = 13.64.
    found = estimate_abundance(histories(h11=9, h10=10, h01=5))

    def chance(recaptures, animals):
        return sum(comb(19, k) * comb(animals - 19, 14 - k) for k in recaptures) / comb(animals, 14)

    assert (found.method, found.estimate) == ("Chapman", 29)
    assert found.standard_error == pytest.approx(3.693, abs=0.001)
    assert chance(range(10), found.low - 1) <= 0.025 < chance(range(10), found.low)
    assert chance(range(9, 15), found.high + 1) <= 0.025 < chance(range(9, 15), found.high)


def test_chao_by_hand():
    # Of 20 individuals on four occasions, 12 were seen once and 6 twice. The estimate is 20 + 3/4 * 144 / 12.
    # The variance is 6 * (3/4 * 4 / 2 + 9/16 * 8 + 9/16 * 16 / 4) = 49.5, and 9 are unseen.
    # exp(1.96 * sqrt(ln(1 + 49.5 / 81))) = 3.871, so the interval is 20 + 9 / 3.871 to 20 + 9 * 3.871.
    found = estimate_abundance(histories(h1000=7, h0010=5, h1100=2, h0101=4, h1110=1, h1111=1))

    assert (found.method, found.estimate, found.low, found.high) == ("Chao", 29, 22, 55)
    assert found.standard_error == pytest.approx(7.036, abs=0.001)


def test_chao_by_hand_when_none_was_seen_just_twice():
    assert chao(10, once=4, twice=0, occasions=4).estimate == 10 + 3 / 4 * 4 * 3 / 2


@pytest.mark.parametrize("found", [chapman(8, 8, 8), chao(8, 0, 8, 3)])
def test_where_all_were_recaptured_the_interval_still_leaves_room_for_more(found):
    assert found.estimate == found.low == 8
    assert found.high > 8


def test_four_recaptures_are_too_few():
    assert estimate_abundance(histories(h11=4, h10=50, h01=50)) is None
    assert estimate_abundance(histories(h111=4, h100=50)) is None


@given(arrays(bool, st.tuples(st.integers(5, 40), st.integers(2, 6))))
def test_the_interval_holds_the_estimate_and_starts_from_those_seen(seen):
    seen = seen[seen.any(axis=1)]
    found = estimate_abundance(seen)

    if found:
        assert len(seen) <= found.low <= found.estimate + 1e-9
        assert found.estimate <= found.high
    else:
        assert (seen.sum(axis=1) > 1).sum() < 5


@pytest.mark.parametrize("animals", [25, 60, 400])
@pytest.mark.parametrize(
    "chances",
    [(0.5, 0.5), (0.3, 0.7), (0.8, 0.8), (0.4,) * 3, (0.25,) * 5, (0.5,) * 5, (0.1,) * 12, (0.3,) * 12],
    ids=lambda chances: f"{len(chances)}x{chances[0]}",
)
def test_the_interval_holds_the_truth_in_nine_simulated_surveys_of_ten(animals, chances):
    surveys = np.random.default_rng(0).random((300, animals, len(chances))) < chances
    found = list(filter(None, (estimate_abundance(seen[seen.any(axis=1)]) for seen in surveys)))

    assert len(found) > 100
    assert np.mean([each.low <= animals <= each.high for each in found]) >= 0.9


def test_chao_allows_for_animals_that_differ_in_how_easily_they_are_seen():
    rng = np.random.default_rng(0)
    surveys = rng.random((500, 80, 6)) < rng.uniform(0.15, 0.45, (500, 80, 1))
    found = [estimate_abundance(seen[seen.any(axis=1)]) for seen in surveys]

    assert np.mean([each.low <= 80 <= each.high for each in found]) >= 0.9
