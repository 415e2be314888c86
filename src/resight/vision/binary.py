"""Markings in black and white, for the matchers that compare pixels."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Mask, Pixels
from resight.vision.chip import Chip

GLARE_LEVEL, GLARE_RISE = 200, 40  # in all three channels: how bright a glint is, and how far above its surroundings


def binarise(chip: Chip) -> Floats:
    """Markings as 0 (dark) and 1 (light), against their surroundings. Glare and masked pixels are 0.5."""
    known = ~glare(chip.pixels) & (True if chip.mask is None else chip.mask > 0.5)
    grey = cv2.GaussianBlur(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    window = (round(np.sqrt(grey.size) / 6) | 1,) * 2
    around = cv2.blur(grey * known, window) / (cv2.blur(known.astype(np.float32), window) + 1e-6)
    relative = np.clip(128 + 100 * np.log((grey + 8) / (around + 8)), 0, 255).astype(np.uint8)
    level = cv2.threshold(relative[known], 0, 1, cv2.THRESH_OTSU)[0] if known.any() else 0
    return np.where(known, relative > level, 0.5).astype(np.float32)


def glare(pixels: Pixels) -> Mask:
    """Small, nearly white spots. A white stripe is longer than they are in some direction."""
    whiteness, reach = pixels.min(axis=2), round(np.sqrt(pixels.size / 3) / 20) | 1
    lines = np.ones((1, reach)), np.ones((reach, 1)), np.eye(reach), np.eye(reach)[::-1]
    lasting = np.max([cv2.morphologyEx(whiteness, cv2.MORPH_OPEN, line.astype(np.uint8)) for line in lines], axis=0)
    glints = (whiteness > GLARE_LEVEL) & (whiteness > lasting.astype(int) + GLARE_RISE)
    return np.asarray(cv2.dilate(glints.astype(np.uint8), np.ones((3, 3), np.uint8))) > 0
