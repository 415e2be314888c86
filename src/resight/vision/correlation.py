"""Where two aligned pictures show the same thing, whatever their exposure."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Pixels


def blurred_grey(pixels: Pixels, sigma: float) -> Floats:
    """Return an RGB picture in grey, (height, width), blurred by `sigma` pixels."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma))


def local_correlation(a: Floats, b: Floats, window: int, noise: float, where_plain: float) -> Floats:
    """Return the correlation of two grey pictures within `window` pixels each way around each pixel, up to 1.

    Where both vary by much less than `noise`, a variance in grey levels squared, the result is `where_plain`.
    """

    def mean(image: Floats) -> Floats:
        return np.asarray(cv2.blur(image, (window, window)))

    def covariance(first: Floats, second: Floats) -> Floats:
        return mean(first * second) - mean(first) * mean(second)

    return (covariance(a, b) + where_plain * noise) / np.sqrt((covariance(a, a) + noise) * (covariance(b, b) + noise))


def correlation_where_known(a: Floats, b: Floats, min_pixels: int) -> float:
    """Return the correlation of two grey pictures over the pixels that are NaN in neither.

    It is NaN if those are fewer than `min_pixels`, or if either picture is plain there.
    """
    known = ~np.isnan(a + b)
    if known.sum() < min_pixels or not (a[known].std() and b[known].std()):
        return np.nan
    return float(np.corrcoef(a[known], b[known])[0, 1])
