"""A chip's texture: a few numbers that differ between species, and little between the animals of one.

They say, at each of four scales, whether the markings are dark on light or light on dark, how far they form lines, and
which way those run. The mean colour and contrast follow. All are averages over the middle of the animal, and none
changes when the chip is mirrored. `model.familiarity` compares them with those of the training photos.
"""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import Chip, cut_chip
from resight.vision.description import Extractor
from resight.vision.preparation import posed_chip

#: Part of the cache keys. Stored models depend on what is computed here, so any change needs a new version, with this
#: one kept for them.
TEXTURE_VERSION = 1

#: Every chip is scaled to this many pixels squared, at which the finest stripes of a nyala still show.
SIDE = 224
#: Each scale is half the size of the one before.
SCALES = 4
#: Sigmas, in the pixels of a scale: of the blur that is subtracted to leave the markings, of the neighbourhood whose
#: contrast they are divided by, and of the neighbourhood in which edges must agree to form a line.
DETAIL_SIGMA = 2
CONTRAST_SIGMA = 4
LINE_SIGMA = 3
#: Added to a place's energy, as a fraction of the chip's mean, so that the noise of a plain place is not blown up.
ENERGY_FLOOR = 0.1
#: Added to a colour value before its logarithm, so that the noise in deep shadow is no texture.
SHADOW_FLOOR = 16
#: Keeps the averages of a blank chip finite.
TINY = 1e-6
#: So many photos are worth the cost of sending work to another process.
BATCH = 64

#: About how much each number varies among photos of one species that were taken in all kinds of light and pose.
USUAL_SPREAD = np.array([*[0.28, 0.33, 0.08, 0.17] * SCALES, 0.19, 0.04, 0.65])


def textures(annotations: Sequence[Annotation], extractor: Extractor, cache: Cache) -> Floats:
    """Return a row of `describe_texture` for each annotation. Each is computed once, and then comes from the cache."""
    described = run_all(partial(_cached_texture, extractor, cache), annotations, "Reading textures", BATCH)
    return np.reshape(described, (-1, len(USUAL_SPREAD)))


def describe_texture(chip: Chip) -> Floats:
    """Return the four numbers of `_markings_at_scale` for each scale, then redness, greenness and log contrast."""
    height, width = chip.pixels.shape[:2]
    zoom = SIDE / np.sqrt(height * width)
    size = (round(width * zoom), round(height * zoom))
    log_colour = np.log(cv2.resize(chip.pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32) + SHADOW_FLOOR)
    weights = _middle_of_animal(np.asarray(cv2.resize(chip.foreground, size)))
    red, green, blue = np.average(log_colour.reshape(-1, 3), axis=0, weights=weights.ravel())

    brightness = log_colour.mean(axis=2)
    markings = []
    log_energies = []
    for _ in range(SCALES):
        detail = brightness - _blurred(brightness, DETAIL_SIGMA)
        markings += _markings_at_scale(detail, weights / weights.sum())
        log_energies.append(np.log(np.average(detail**2, weights=weights) + TINY))
        brightness = cv2.pyrDown(brightness)
        weights = np.asarray(cv2.pyrDown(weights))
    return np.array([*markings, red - blue, green - (red + blue) / 2, np.mean(log_energies)], np.float32)


def _cached_texture(extractor: Extractor, cache: Cache, annotation: Annotation) -> Floats:
    def compute() -> Arrays:
        chip = posed_chip(annotation, extractor.chip_size, extractor.pose, cache) or cut_chip(annotation, SIDE)
        return {"texture": describe_texture(chip)}

    key = digest(TEXTURE_VERSION, extractor.chip_size, extractor.pose, annotation.key)
    return cache.fetch("textures", key, compute)["texture"]


def _middle_of_animal(foreground: Floats) -> Floats:
    """Return positive weights that favour what is surely animal, and the middle of the chip, where its flank is."""
    height, width = foreground.shape
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    return (foreground**2 * np.exp(-2 * (x**2 + y**2)) + TINY).astype(np.float32)


def _markings_at_scale(detail: Floats, weights: Floats) -> list[float]:
    """Return four averages over one scale's detail, by weights that sum to 1.

    The first is its skewness, which is negative for dark markings on a light coat. The second is that of the lines
    alone. The third, from 0 to 1, is how far neighbouring edges run alike. The fourth, from -1 to 1, is how much more
    of them run upright than level.
    """

    def average(values: Floats) -> float:
        return float((weights * values).sum())

    energy = _blurred(detail**2, CONTRAST_SIGMA)
    evened = detail / np.sqrt(energy + ENERGY_FLOOR * average(energy) + TINY)
    evened /= np.sqrt(average(evened**2)) + TINY
    squared = evened**2
    cubed = squared * evened

    # The structure tensor: the strength of the edges around each place, and the part of it that has one direction.
    across = cv2.Sobel(evened, -1, 1, 0)
    down = cv2.Sobel(evened, -1, 0, 1)
    strength = _blurred(across**2 + down**2, LINE_SIGMA) + TINY
    upright = _blurred(across**2 - down**2, LINE_SIGMA)
    directed = np.hypot(upright, _blurred(2 * across * down, LINE_SIGMA))
    on_line = (directed / strength) ** 2

    return [
        average(cubed),
        average(on_line * cubed) / (average(on_line * squared) + TINY),
        average(directed) / average(strength),
        average(upright) / average(strength),
    ]


def _blurred(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma))
