"""A chip's markings in black and white, for the classic matchers, which compare pixels and not descriptors."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Mask, Pixels
from resight.vision.chip import Chip

#: The value of a pixel that is neither dark nor light, because it is masked or under glare.
UNKNOWN = 0.5
#: A pixel is compared with a window of the chip's side over this: wider than a marking, narrower than a shadow.
WINDOWS_PER_SIDE = 6
#: Grey levels added before taking a ratio, so that noise in a dark area does not look like contrast.
DARK_FLOOR = 8

#: Glare is at least this bright in all three channels, which a coloured marking is not.
GLARE_BRIGHTNESS = 200
#: It also stands this many grey levels above its surroundings, which a pale coat does not.
GLARE_CONTRAST = 40
#: A bright shape that is longer than the chip's side over this is a marking, not glare.
GLARE_LENGTHS_PER_SIDE = 20


def binarise(chip: Chip) -> Floats:
    """Return (height, width) with 0 for dark markings, 1 for light ones, and `UNKNOWN` for glare and masked pixels.

    Each pixel is divided by the mean of its surroundings, which removes uneven light. Otsu's method then splits them.
    """
    known = ~glare(chip.pixels)
    if chip.mask is not None:
        known &= chip.mask > 0.5
    grey = cv2.GaussianBlur(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)

    side = round(np.sqrt(grey.size) / WINDOWS_PER_SIDE) | 1  # odd, so that it has a centre
    known_fraction = cv2.blur(known.astype(np.float32), (side, side))
    surroundings = cv2.blur(grey * known, (side, side)) / (known_fraction + 1e-6)
    log_ratio = np.log((grey + DARK_FLOOR) / (surroundings + DARK_FLOOR))
    relative = np.clip(128 + 100 * log_ratio, 0, 255).astype(np.uint8)  # Otsu's method takes bytes

    threshold = cv2.threshold(relative[known], 0, 1, cv2.THRESH_OTSU)[0] if known.any() else 0
    return np.where(known, relative > threshold, UNKNOWN).astype(np.float32)


def glare(pixels: Pixels) -> Mask:
    """Return where an RGB image has small, nearly white spots, as wet skin does, with a rim of one pixel.

    A white stripe survives a morphological opening with a line in one of four directions. A spot survives none.
    """
    whiteness = pixels.min(axis=2)
    length = round(np.sqrt(whiteness.size) / GLARE_LENGTHS_PER_SIDE) | 1
    lines = [np.ones((1, length)), np.ones((length, 1)), np.eye(length), np.eye(length)[::-1]]
    opened = [cv2.morphologyEx(whiteness, cv2.MORPH_OPEN, line.astype(np.uint8)) for line in lines]
    without_spots = np.max(opened, axis=0).astype(int)
    spots = (whiteness > GLARE_BRIGHTNESS) & (whiteness > without_spots + GLARE_CONTRAST)
    return np.asarray(cv2.dilate(spots.astype(np.uint8), np.ones((3, 3), np.uint8))) > 0
