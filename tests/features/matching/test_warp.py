import numpy as np

from resight.features.matching.correspondences import Correspondences, neighbourhood_support
from resight.features.matching.warp import grow_warp

FACTOR = 1.1 + 0.2j
IS_TRUE = np.arange(200) % 2 == 0
SOURCES, RANDOM_TARGETS, UNSEEN_POINTS = np.random.default_rng(0).uniform(0, 0.8, (3, 200, 2)) @ [1, 1j]


def bent(points):
    """Return complex points shifted, zoomed and turned, and then moved up and down by a wave."""
    return (0.1 + 0.05j) + points * FACTOR + 0.04j * np.sin(6 * points.real)


def half_true_correspondences():
    targets = np.where(IS_TRUE, bent(SOURCES), RANDOM_TARGETS)
    return Correspondences(SOURCES, targets, factor=np.full(200, FACTOR), weight=np.ones(200))


def test_a_bend_is_recovered_among_as_many_false_correspondences():
    warp = grow_warp(half_true_correspondences())

    assert np.median(abs(warp(UNSEEN_POINTS) - bent(UNSEEN_POINTS))) < 0.004
    assert warp.inliers[IS_TRUE].mean() > 0.9
    assert warp.inliers[~IS_TRUE].mean() < 0.05


def test_true_correspondences_support_each_other_despite_a_bend():
    support = neighbourhood_support(half_true_correspondences())

    assert support[IS_TRUE].mean() > 10 * support[~IS_TRUE].mean()
