"""Simulating another photo of the same markings: bent, foreshortened, differently lit and less sharp.

`training.pattern_encoder` learns from such copies what a descriptor should ignore. They need no labels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from resight.runtime.arrays import Floats, Pixels

#: The deviations of the affine map's entries. An animal that turns is foreshortened more along its width than upwards.
AFFINE_SIGMAS = ((0.23, 0.20), (0.16, 0.10))
#: Bending moves places by about so many pixels, and changes its direction over about so many.
BEND_PIXELS = 4
BEND_GRAIN = 60
#: Patches of light and shade: the deviation of their log brightness, and their size in pixels.
LIGHT_PATCHES = ((0.2, 25), (0.05, 8))
#: The range of the blur, in pixels, and the sensor's noise, in grey levels.
BLUR_SIGMAS = (0.3, 1.6)
NOISE_SIGMA = 1.5


@dataclass(frozen=True)
class Distorted:
    """A distorted copy of a grey image. Each field has the image's shape."""

    grey: Floats
    source_x: Floats  # where each pixel comes from, which may be outside the original
    source_y: Floats


def distort(grey: Pixels, rng: Generator) -> Distorted:
    """Return a random distorted copy of the image."""
    height, width = grey.shape

    def smooth_noise(sigma: float, grain: int) -> Floats:
        coarse = rng.normal(0, sigma, (max(height // grain, 2), max(width // grain, 2))).astype(np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))

    across = np.arange(width, dtype=np.float32) - width / 2
    down = np.arange(height, dtype=np.float32)[:, None] - height / 2
    (xx, xy), (yx, yy) = (np.eye(2) + rng.normal(0, AFFINE_SIGMAS)).astype(np.float32)
    source_x = xx * across + xy * down + width / 2 + smooth_noise(BEND_PIXELS, BEND_GRAIN)
    source_y = yx * across + yy * down + height / 2 + smooth_noise(BEND_PIXELS, BEND_GRAIN)
    bent = cv2.remap(grey, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    blurred = cv2.GaussianBlur(bent.astype(np.float32), (0, 0), rng.uniform(*BLUR_SIGMAS))
    light = np.exp(sum(smooth_noise(sigma, grain) for sigma, grain in LIGHT_PATCHES))
    noise = NOISE_SIGMA * rng.standard_normal(grey.shape, np.float32)
    return Distorted(blurred * light + noise, source_x, source_y)
