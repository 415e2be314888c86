"""Altering chips, to make examples of photobombs and of photos that show too little."""

import cv2
import numpy as np
from numpy.random import Generator

from resight.runtime.arrays import Floats
from resight.vision.chip import Chip


def paste(host: Chip, donor: Chip, rng: Generator, *, animal: bool) -> Chip:
    """`host` with a piece of the donor's animal, or of its background, reaching in from an edge."""
    height, width = host.pixels.shape[:2]
    foreground = cv2.blur(donor.foreground, (61, 61))
    source = np.unravel_index(foreground.argmax() if animal else foreground.argmin(), foreground.shape)[::-1]
    direction = rng.uniform(0, 2 * np.pi)
    outward = np.array([np.cos(direction), np.sin(direction)])
    target = (1 + outward / abs(outward).max() * rng.uniform(0.65, 0.9)) * [width / 2, height / 2]
    matrix = np.array(
        cv2.getRotationMatrix2D([float(value) for value in source], rng.normal(0, 5), rng.uniform(0.75, 1.1))
    )
    matrix[:, 2] += target - source
    piece = cv2.warpAffine(donor.pixels, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
    opacity = np.zeros((height, width), np.float32)
    radii = rng.uniform(0.2, 0.33, 2) * [width, height]
    cv2.ellipse(opacity, target.astype(int).tolist(), radii.astype(int).tolist(), 0, 0, 360, 1, -1)
    return _blend(host, piece, cv2.GaussianBlur(opacity, (0, 0), 3))


def obscure(host: Chip, rng: Generator) -> Chip:
    """`host` with its pattern blurred away, or covered by blotches."""
    height, width = host.pixels.shape[:2]
    blurred = cv2.GaussianBlur(host.pixels, (0, 0), np.sqrt(height * width) * rng.uniform(0.025, 0.05))
    if rng.random() < 0.5:
        return Chip(np.asarray(blurred, np.uint8), host.mask)
    grain = int(rng.integers(6, 25))
    blotches = cv2.resize(
        rng.uniform(0.5, 1.4, (height // grain + 2, width // grain + 2)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    return _blend(host, blurred * blotches[..., None], np.clip(5 * host.foreground, 0, 1))


def _blend(host: Chip, cover: Floats, opacity: Floats) -> Chip:
    pixels = host.pixels * (1 - opacity[..., None]) + cover * opacity[..., None]
    return Chip(pixels.clip(0, 255).astype(np.uint8), host.mask)
