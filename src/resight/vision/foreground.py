"""Estimating which pixels are animal, from one chip and no training."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Indices, Pixels

BINS = 14  # per colour axis
SPREAD = 0.62  # of the prior, in half-widths of the chip
ROUNDS = 2
SMOOTH = 1 / 32  # of the chip's side
_BLUR = np.exp(-2.0 * np.subtract.outer(np.arange(BINS), np.arange(BINS)) ** 2)


def estimate_foreground(pixels: Pixels, grid: int = 64) -> Floats:
    """The probability that each pixel of a (height, width, 3) chip is animal, judged on about `grid`² cells.

    A box is drawn around its animal, so the middle is likely animal and the rim likely not. That prior
    weights two histograms of colour, whose ratio sharpens it. Where animal and rim look alike, as on a
    close crop, the prior is what remains.
    """
    height, width = pixels.shape[:2]
    shrink = grid / np.sqrt(height * width)
    small = cv2.resize(
        pixels, (max(round(width * shrink), 4), max(round(height * shrink), 4)), interpolation=cv2.INTER_AREA
    )
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    spread = np.maximum(lab.std(axis=(0, 1)), 2) * [8, 6, 6]
    bins = np.clip(((lab - lab.mean(axis=(0, 1))) / spread + 0.5) * BINS, 0, BINS - 1).astype(int)
    colour = np.ravel_multi_index(tuple(bins.transpose(2, 0, 1)), (BINS,) * 3)

    y, x = np.ix_(np.linspace(-1, 1, lab.shape[0]), np.linspace(-1, 1, lab.shape[1]))
    prior = 0.02 + 0.9 * np.exp(-(x**2 + y**2) / (2 * SPREAD**2)) * (1 - np.maximum(abs(x), abs(y)) ** 6)
    belief = prior
    for _ in range(ROUNDS):
        ratio = _density(colour, belief**2) / _density(colour, (1 - belief) ** 2)
        odds = ratio[colour] * prior / (1 - prior)
        belief = cv2.GaussianBlur(odds / (1 + odds), (0, 0), SMOOTH * grid)
    return np.asarray(cv2.resize(belief, (width, height)), np.float32)


def scenery_colours(pixels: Pixels, foreground: Floats) -> Floats:
    """The root of a colour histogram of the background. Two such vectors' dot product is 1 for the same scenery."""
    colour = np.ravel_multi_index(tuple(pixels[::4, ::4].reshape(-1, 3).T.astype(int) * BINS // 256), (BINS,) * 3)
    density = _density(colour, (1.01 - foreground[::4, ::4]) ** 4)
    return np.sqrt(density / density.sum()).astype(np.float32)


def _density(colour: Indices, weights: Floats) -> Floats:
    """A weighted histogram of colour bins, smoothed along each of its three axes."""
    counts = np.bincount(colour.ravel(), weights.ravel(), BINS**3)
    for _ in range(3):
        counts = counts.reshape(BINS, -1).T @ _BLUR
    return counts.ravel() / counts.sum() + 1e-4
