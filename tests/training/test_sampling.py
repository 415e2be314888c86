import numpy as np

from resight.training.sampling import pick


def test_the_sample_takes_from_top_middle_and_bottom():
    picked = pick(np.arange(100), (4, 2, 2, 2), np.random.default_rng(0))
    assert list(picked[:8]) == [0, 1, 2, 3, 50, 51, 98, 99]
    assert len(set(picked)) == 10
    assert list(pick(np.arange(7), (4, 2, 2, 2), None)) == list(range(7))
