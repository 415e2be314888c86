"""Picture operations for drawing the herd. Every picture has the size of the whole photo, and x runs to the right."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from resight.runtime.arrays import Floats

#: The size of a photo, in pixels. All the coordinates of the animals and the scenery assume it.
WIDTH = 560
HEIGHT = 400

Picture = NDArray[Any]  # uint8 RGBA, shape (HEIGHT, WIDTH, 4). A sprite is a picture with a transparent background
Field = NDArray[Any]  # one float32 per pixel, shape (HEIGHT, WIDTH)


def smooth_noise(rng: Generator, cell: float) -> Field:
    """Return a random field with mean 0 and a spread of about 1, whose blotches are about `cell` pixels across."""
    coarse = rng.standard_normal((int(HEIGHT / cell) + 2, int(WIDTH / cell) + 2), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def pixel_coordinates() -> tuple[Field, Field]:
    """Return the x and the y of every pixel."""
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    return x, y


def overlay(background: Picture, sprite: Picture) -> Picture:
    """Return the background with the sprite in front of it."""
    return np.array(Image.alpha_composite(Image.fromarray(background), Image.fromarray(sprite)))


def shade(picture: Picture, light: Field) -> Picture:
    """Return the picture with its colours multiplied by `light`. Its transparency stays."""
    return cv2.multiply(picture, cv2.merge([light, light, light, np.ones_like(light)]), dtype=cv2.CV_8U)


def warp(picture: Picture, matrix: Floats | Sequence[Sequence[float]]) -> Picture:
    """Return the picture moved by an affine matrix of shape (2, 3). Pixels that it leaves bare are transparent."""
    return cv2.warpAffine(picture, np.array(matrix, float), (WIDTH, HEIGHT))
