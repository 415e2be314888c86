import cv2
import numpy as np

from resight.vision.foreground import estimate_foreground


def test_the_foreground_follows_the_animal_and_not_only_the_centre():
    green_field = np.full((300, 300, 3), (70, 130, 60), np.uint8)
    wide_brown_animal = cv2.ellipse(green_field, (150, 150), (125, 45), 0, 0, 360, (200, 120, 50), -1)

    foreground = estimate_foreground(wide_brown_animal)

    # Both places are equally far from the centre.
    assert foreground[150, 60] > 0.8
    assert foreground[60, 150] < 0.3
