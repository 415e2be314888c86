"""Estimating which pixels of a chip are animal, where the user gave no mask. It needs no training.

The estimate ranks and weights keypoints, so that grass and twigs count for little. The rest of the chip is summed up
as its scenery, by which later steps recognise two photos of the same place.
"""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Indices, Pixels

#: Bins along each axis of a colour histogram. More would tell finer shades apart, but leave each bin with few pixels.
BINS = 14
#: The standard deviations of L, a and b that those bins span, so that they adapt to a dull or a vivid chip.
BINNED_DEVIATIONS = (8, 6, 6)
#: The least standard deviation, in Lab units, so that the noise of a grey photo is not spread over all bins.
MIN_DEVIATION = 2
#: Added to each bin's probability, so that the ratio of two histograms stays moderate for a rare colour.
DENSITY_FLOOR = 1e-4

#: The sigma of the prior belief, in half-widths of the chip. It is wide, because an animal nearly fills its box.
PRIOR_SIGMA = 0.62
#: The prior runs from its floor at the rim to floor plus gain in the middle. It is never sure, so colour can overrule.
PRIOR_FLOOR = 0.02
PRIOR_GAIN = 0.9
#: Rounds of fitting the histograms and updating the belief. More would let the belief feed on itself.
ROUNDS = 2
#: The belief is blurred by this fraction of the chip's side, so that it covers the coat and not single markings.
SMOOTHING = 1 / 32

#: Scenery is read from one pixel in so many each way, which is plenty for a histogram.
SCENERY_STRIDE = 4

_BIN_BLUR = np.exp(-2.0 * np.subtract.outer(np.arange(BINS), np.arange(BINS)) ** 2)  # a Gaussian of half a bin


def estimate_foreground(pixels: Pixels, grid: int = 64) -> Floats:
    """Return the probability that each pixel of an RGB chip is animal, (height, width), from about `grid`² cells.

    A box is drawn around its animal, so the middle is likely animal and the rim likely not. That prior weights two
    histograms of colour, one for the animal and one for the background, and their ratio updates it by Bayes' rule.
    Where the two look alike, as on a close crop, the prior is what remains.
    """
    height, width = pixels.shape[:2]
    shrink = grid / np.sqrt(height * width)
    columns = max(round(width * shrink), 4)
    rows = max(round(height * shrink), 4)
    colours = _lab_bins(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA))

    prior = _central_prior(rows, columns)
    belief = prior
    for _ in range(ROUNDS):
        # Squaring the weights lets the cells that are surest decide each histogram.
        animal = _colour_density(colours, belief**2)
        background = _colour_density(colours, (1 - belief) ** 2)
        odds = (animal / background)[colours] * prior / (1 - prior)
        belief = cv2.GaussianBlur(odds / (1 + odds), (0, 0), SMOOTHING * grid)
    return np.asarray(cv2.resize(belief, (width, height)), np.float32)


def scenery_colours(pixels: Pixels, foreground: Floats) -> Floats:
    """Return the square root of the background's RGB histogram, a unit vector (`BINS`³,).

    The dot product of two such vectors is their Bhattacharyya coefficient, which is 1 for the same scenery.
    """
    sampled = np.s_[::SCENERY_STRIDE, ::SCENERY_STRIDE]
    bins = pixels[sampled].reshape(-1, 3).T.astype(int) * BINS // 256
    colours = np.ravel_multi_index(tuple(bins), (BINS, BINS, BINS))
    weights = (1.01 - foreground[sampled]) ** 4  # steep, to keep the animal out, and never all zero
    density = _colour_density(colours, weights)
    return np.sqrt(density / density.sum()).astype(np.float32)


def _lab_bins(pixels: Pixels) -> Indices:
    """Return each pixel's flat index, (height, width), in a Lab histogram that is centred on the image's colours."""
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    span = np.maximum(lab.std(axis=(0, 1)), MIN_DEVIATION) * BINNED_DEVIATIONS
    centred = lab - lab.mean(axis=(0, 1))
    bins = np.clip((centred / span + 0.5) * BINS, 0, BINS - 1).astype(int)
    return np.ravel_multi_index(tuple(bins.transpose(2, 0, 1)), (BINS, BINS, BINS))


def _central_prior(rows: int, columns: int) -> Floats:
    """Return the probability that each cell is animal, from its position alone: a bell that falls off at the rim."""
    y, x = np.ix_(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns))
    bell = np.exp(-(x**2 + y**2) / (2 * PRIOR_SIGMA**2))
    inside_rim = 1 - np.maximum(abs(x), abs(y)) ** 6
    return PRIOR_FLOOR + PRIOR_GAIN * bell * inside_rim


def _colour_density(colours: Indices, weights: Floats) -> Floats:
    """Return the weighted histogram (`BINS`³,) of flat colour indices, smoothed and normalised."""
    counts = np.bincount(colours.ravel(), weights.ravel(), BINS**3)
    for _ in range(3):  # each pass blurs the first axis and moves it to the end
        counts = counts.reshape(BINS, -1).T @ _BIN_BLUR
    return counts.ravel() / counts.sum() + DENSITY_FLOOR
