import numpy as np

from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames

SCALE = 1  # columns of the errors, after that of position
ANGLE = 2


def test_each_error_is_given_in_its_own_unit_and_outliers_get_nan():
    turn = 0.5
    zoom = 1.5
    rotation = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    source = np.random.default_rng(0).uniform(0, 300, (40, 2))
    target = zoom * source @ rotation + [20, -10]
    source_scales = np.full(40, 2.0)
    target_scales = zoom * source_scales
    turns = np.full(40, turn)
    expected = np.tile([0.0, 1.0, 0.0], (40, 1))

    # Two matches are a little off, the second also by a whole circle.
    target_scales[0] *= 1.2
    expected[0, SCALE] = 1.2
    turns[2] += 0.3 - 2 * np.pi
    expected[2, ANGLE] = 0.3
    # Three are too far off, each in another way.
    target_scales[1] *= 1.5
    turns[3] += 2.0
    target[4] += 200
    expected[[1, 3, 4]] = np.nan

    frames = Frames(np.array([source, target]), np.array([source_scales, target_scales]), turns, diagonal=500)
    np.testing.assert_allclose(verify_geometry(frames), expected, atol=1e-4)
