import cv2
import numpy as np
from helpers import texture

from resight.vision.binary import UNKNOWN, binarise
from resight.vision.chip import Chip


def grey_chip(grey):
    return Chip(np.dstack([grey, grey, grey]), mask=None)


def test_binarising_ignores_uneven_light_and_leaves_glare_out():
    evenly_lit = texture(0) // 2
    shaded_with_glare = (evenly_lit * np.linspace(0.4, 1.3, 400)).astype(np.uint8)
    cv2.circle(shaded_with_glare, (200, 150), radius=4, color=255, thickness=-1)

    even = binarise(grey_chip(evenly_lit))
    shaded = binarise(grey_chip(shaded_with_glare))

    assert (even == shaded).mean() > 0.93
    assert shaded[150, 200] == UNKNOWN == 0.5
    assert UNKNOWN not in even
