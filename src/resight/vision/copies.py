"""Telling a copy of a picture from another frame of the same scene, in which something has changed."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Pixels
from resight.vision.correlation import blurred_grey, local_correlation

#: One chip must have this fraction of its area in the other. Less would let two boxes share only their scenery.
MIN_OVERLAP = 0.75
#: The chips are blurred by this many pixels, which hides compression, resampling and an error in their alignment.
BLUR_SIGMA = 1.5
#: They are compared in windows of this many pixels each way, which is about a limb of an animal in a whole frame.
WINDOW = 25
#: Two windows that vary by less than this, in grey levels squared, are plain, and agree whatever their noise.
NOISE = 20
#: In a copy, every window correlates at least this well. Where an animal has come or gone, one falls to about 0.
MIN_CORRELATION = 0.6


def is_copy(a: Pixels, b: Pixels, points_a: Floats, points_b: Floats) -> bool:
    """Return whether two RGB chips show the same everywhere, apart from their exposure, size and compression.

    `points_a` and `points_b` (n, 2) are the same three or more places in each, in pixels.
    """
    if a.size > b.size:  # they are compared at the size of the smaller, which has only the detail that both have
        return is_copy(b, a, points_b, points_a)
    a_to_b = np.linalg.lstsq(np.column_stack([points_a, np.ones(len(points_a))]), points_b)[0].T
    zoom = np.sqrt(abs(np.linalg.det(a_to_b[:, :2])))

    def laid_over_a(image: Floats) -> Floats:
        return np.asarray(cv2.warpAffine(image, a_to_b, a.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))

    overlap = laid_over_a(np.ones(b.shape[:2], np.float32)) > 0.99
    shared_area = np.count_nonzero(overlap)
    if max(shared_area / overlap.size, shared_area * zoom**2 / b[..., 0].size) < MIN_OVERLAP:
        return False
    grey_a = blurred_grey(a, BLUR_SIGMA)
    grey_b = laid_over_a(blurred_grey(b, BLUR_SIGMA * zoom))
    correlation = local_correlation(grey_a, grey_b, WINDOW, NOISE, where_plain=1)
    whole_windows = cv2.erode(overlap.astype(np.uint8), np.ones((WINDOW + 4, WINDOW + 4), np.uint8)) > 0
    return bool((correlation[whole_windows] > MIN_CORRELATION).all())
