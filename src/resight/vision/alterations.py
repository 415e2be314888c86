"""Altering chips to make synthetic training examples of photobombs and of incomparable pairs, and decoys.

Real tables rarely label either kind. `training.synthetic` calls these functions with seeded generators, so the order
of the random draws is a part of the result.
"""

import cv2
import numpy as np
from numpy.random import Generator

from resight.runtime.arrays import Floats
from resight.vision.chip import Chip

#: The donor's foreground is averaged over this many pixels each way, to find an area of animal and not a speck.
SOURCE_WINDOW = 61
#: Where a pasted piece is centred, from 0 at the host's middle to 1 at its edge. A second animal intrudes from outside.
PIECE_DISTANCE = (0.65, 0.9)
#: The piece's radii, as fractions of the host's sides: large enough to match, yet leaving the host's animal in view.
PIECE_RADIUS = (0.2, 0.33)
#: The piece is turned and zoomed a little, so that it does not match its donor better than a real photo would.
PIECE_TURN_SIGMA_DEGREES = 5
PIECE_ZOOM = (0.75, 1.1)
#: The blur of the piece's outline, in pixels. A hard edge would have keypoints of its own.
FEATHER_SIGMA = 3

#: The blur that wipes out markings but leaves the animal's shape, as a fraction of the chip's side.
OBSCURING_SIGMA = (0.025, 0.05)
#: Blotches stand in for mud or foliage: texture that has keypoints but says nothing about the animal.
BLOTCH_PIXELS = (6, 25)
BLOTCH_BRIGHTNESS = (0.5, 1.4)
#: Blotches are opaque wherever the foreground probability exceeds one over this, so that no marking shows through.
BLOTCH_OPACITY_GAIN = 5


def paste(host: Chip, donor: Chip, rng: Generator, *, animal: bool) -> Chip:
    """Return `host` with an elliptical piece of `donor` pasted near a random edge.

    The piece shows the donor's animal if `animal` is true, and otherwise its background.
    """
    height, width = host.pixels.shape[:2]
    foreground = cv2.blur(donor.foreground, (SOURCE_WINDOW, SOURCE_WINDOW))
    source_index = foreground.argmax() if animal else foreground.argmin()
    source = np.unravel_index(source_index, foreground.shape)[::-1]

    direction = rng.uniform(0, 2 * np.pi)
    outward = np.array([np.cos(direction), np.sin(direction)])
    to_edge = outward / abs(outward).max()
    target = (1 + to_edge * rng.uniform(*PIECE_DISTANCE)) * [width / 2, height / 2]

    degrees = rng.normal(0, PIECE_TURN_SIGMA_DEGREES)
    zoom = rng.uniform(*PIECE_ZOOM)
    donor_to_host = np.array(cv2.getRotationMatrix2D([float(value) for value in source], degrees, zoom))
    donor_to_host[:, 2] += target - source
    piece = cv2.warpAffine(donor.pixels, donor_to_host, (width, height), borderMode=cv2.BORDER_REFLECT)

    radii = rng.uniform(*PIECE_RADIUS, size=2) * [width, height]
    opacity = np.zeros((height, width), np.float32)
    cv2.ellipse(opacity, target.astype(int).tolist(), radii.astype(int).tolist(), 0, 0, 360, color=1, thickness=-1)
    return _blend(host, piece, cv2.GaussianBlur(opacity, (0, 0), FEATHER_SIGMA))


def obscure(host: Chip, rng: Generator) -> Chip:
    """Return `host` with its markings hidden: blurred away or, with equal chance, covered by blotches."""
    height, width = host.pixels.shape[:2]
    sigma = np.sqrt(height * width) * rng.uniform(*OBSCURING_SIGMA)
    blurred = cv2.GaussianBlur(host.pixels, (0, 0), sigma)
    if rng.random() < 0.5:
        return Chip(np.asarray(blurred, np.uint8), host.mask)

    grain = int(rng.integers(*BLOTCH_PIXELS))
    coarse = rng.uniform(*BLOTCH_BRIGHTNESS, size=(height // grain + 2, width // grain + 2))
    blotches = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    opacity = np.clip(BLOTCH_OPACITY_GAIN * host.foreground, 0, 1)
    return _blend(host, blurred * blotches[..., None], opacity)


def mirror(chip: Chip) -> Chip:
    """Return the chip's mirror image, which shows markings of its kind that no animal has. Known scenery is masked."""
    mask = chip.mask if chip.background is None else chip.foreground
    return Chip(chip.pixels[:, ::-1].copy(), None if mask is None else mask[:, ::-1].copy())


def _blend(host: Chip, cover: Floats, opacity: Floats) -> Chip:
    """Return `host` under an RGB `cover` of its own size, whose `opacity` (height, width) is from 0 to 1."""
    pixels = host.pixels * (1 - opacity[..., None]) + cover * opacity[..., None]
    return Chip(pixels.clip(0, 255).astype(np.uint8), host.mask)
