"""The pattern model: what training learns about a species' markings, and how it is applied to a chip.

It says where a chip's markings are, in which mix of colours they show best, how to encode their descriptors, and how
commonplace a descriptor is among other animals. `pattern` uses all four to describe a chip densely.
`training.pattern_models` fits it, and a verifier file stores it.
"""

from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Learned, Pixels
from resight.runtime.compiled import compiled
from resight.runtime.products import highest_products
from resight.vision.chip import Chip
from resight.vision.gradients import gradient_cells, working_size

#: Encoded descriptors, as signed bytes, along the last axis.
Codes = NDArray[np.int8]
#: A code's Euclidean length, at which its entries fit a byte. A dot product over its square is a cosine similarity.
CODE_NORM = 256

#: Markings are located on the chip shrunk to this many pixels squared, since only their rough extent matters.
CUE_SIDE = 192
#: Lab values are divided by this, which brings them near the range of the other cues.
LAB_SCALE = 20
#: Cues are also averaged with these sigmas, in grid steps, to show the network a place's near and far surroundings.
NEAR_SIGMA = 1.5
FAR_SIGMA = 4
#: The map of markings is scaled so that this quantile is certain. Even a poor photo then has places to describe.
CERTAIN_QUANTILE = 0.95

#: The encoder's hidden units are divided by this and rounded down, which keeps the next layer's sums exact.
ACTIVATION_STEP = 128
#: A reference photo stands out by how far it exceeds, probe by probe, this quantile of all the reference photos.
USUAL_RESEMBLANCE_QUANTILE = 0.9
#: It is taken for the animal itself if it stands out so many times as much as this quantile of them do. On real photos
#: that holds for most clear views of the same animal, and for about one stranger in 400.
OWN_ANIMAL_FACTOR = 7
USUAL_EXCESS_QUANTILE = 0.8


def _absent() -> Floats:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class PatternModel(Learned):
    """The fitted arrays. Their order is a part of the model's hash, and so of cache keys."""

    side: Floats  # a whole number: every chip is described at this many pixels squared
    colour_projection: Floats  # (3,) the mix of red, green and blue in which markings repeat best between photos

    # A network with one hidden layer, from `markings_cues` to the log odds of markings. The last rows are biases.
    hidden: Floats  # (cues + 1, units)
    output: Floats  # (units + 1,)

    # The encoder's linear part, in whole numbers.
    centre: Floats  # (128,) the mean descriptor
    projection: Floats  # (128, dimensions)

    reference_descriptors: Codes  # (levels, photos, n, dimensions), from training photos of many animals

    # The encoder's hidden layer, in whole numbers, whose result is added to the linear part's. Older models have none.
    encoder_input: Floats = field(default_factory=_absent)  # (128 + 1, units). The last row has the biases
    encoder_output: Floats = field(default_factory=_absent)  # (units, dimensions)

    @property
    def has_learned_encoder(self) -> bool:
        """False for a model of the first release, whose encoder only whitens."""
        return bool(self.encoder_input.size)

    def grey(self, pixels: Pixels) -> Pixels:
        """Return an RGB image in the colour projection, (height, width), scaled so that no colour is clipped."""
        weights = self.colour_projection
        offset = -255 * weights[weights < 0].sum()
        affine = np.append(weights, offset) / abs(weights).sum()
        return np.asarray(cv2.transform(pixels, affine[None]))

    def markings(self, chip: Chip) -> Pixels:
        """Return how likely each place on a coarse grid over the chip is to show markings, from 0 to 255."""
        activations = np.maximum(markings_cues(chip) @ self.hidden[:-1] + self.hidden[-1], 0)
        log_odds = activations @ self.output[:-1] + self.output[-1]
        probability = 0.5 + 0.5 * np.tanh(log_odds / 2)  # the logistic function, in a form that cannot overflow
        probability = cv2.GaussianBlur(probability, (0, 0), 1)
        visible = chip.mask if chip.background is None else 1 - chip.background
        if visible is not None:
            probability = probability * cv2.resize(visible, probability.shape[::-1], interpolation=cv2.INTER_AREA)
        relative = probability / (np.quantile(probability, CERTAIN_QUANTILE) + 1e-6)
        return np.rint(255 * np.minimum(relative, 1)).astype(np.uint8)

    def encode(self, descriptors: NDArray[np.uint8]) -> Codes:
        """Return descriptors (n, 128) as codes (n, dimensions), which have the length `CODE_NORM`.

        The products are of small whole numbers, so they are exact in whatever order a machine sums them.
        """
        inputs = descriptors.astype(np.float32)
        encoded = inputs @ self.projection
        if self.has_learned_encoder:
            activations = inputs @ self.encoder_input[:-1]
            _activate(activations, self.encoder_input[-1])
            encoded += activations @ self.encoder_output
        codes = np.empty(encoded.shape, np.int8)
        _normalise_to_bytes(encoded, self.centre @ self.projection, codes)
        return codes

    def resemblance(self, level: int, codes: Codes) -> Floats:
        """Return each code's highest similarity to each reference photo at that level, (n, photos), up to 1."""
        highest, _ = highest_products(self.reference_descriptors[level], codes)
        return np.ascontiguousarray(highest, np.float32).T / np.float32(CODE_NORM**2)

    def commonness(self, resemblance: Floats) -> Floats:
        """Return the highest similarity (n,) that each of a chip's probes reaches on strangers.

        `resemblance` (n, photos) has the probes of all levels. A catalogue is often scored by a model that learned
        from it, so some reference photos may show the animal itself. They would make its markings seem commonplace,
        and are left out. Older models count them, as they did when their forests were fitted.
        """
        if not self.has_learned_encoder:
            return resemblance.max(axis=1)
        usual = np.quantile(resemblance, USUAL_RESEMBLANCE_QUANTILE, axis=1, keepdims=True)
        excess = np.square(np.maximum(resemblance - usual, 0)).mean(axis=0)
        limit = OWN_ANIMAL_FACTOR * np.quantile(excess, USUAL_EXCESS_QUANTILE)
        return resemblance[:, excess <= limit].max(axis=1)


@cached(WeakKeyDictionary(), key=lambda chip: chip, lock=Lock())
def markings_cues(chip: Chip) -> Floats:
    """Return the network's input, (rows, columns, cues): colour, texture and position on a coarse grid.

    It is kept for as long as the chip is, since training shows one chip to several networks and pairs.
    """
    small = cv2.resize(chip.pixels, working_size(chip.pixels.shape, CUE_SIDE), interpolation=cv2.INTER_AREA)
    (cells,) = gradient_cells(np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)), [1])
    rows, columns = cells.shape[:2]
    foreground = cv2.resize(chip.foreground, (columns, rows), interpolation=cv2.INTER_AREA)[..., None]

    # Colour and contrast, as they are and relative to the animal's mean, which takes out the light.
    lab = lab_colours(np.asarray(small), (columns, rows)) / LAB_SCALE
    energy = np.linalg.norm(cells, axis=2, keepdims=True) + 0.1
    absolute = np.dstack([lab, np.log(energy)])
    relative = absolute - (absolute * foreground).sum(axis=(0, 1)) / (foreground.sum() + 1e-6)
    relative_near = cv2.GaussianBlur(relative, (0, 0), NEAR_SIGMA)
    relative_far = cv2.GaussianBlur(relative, (0, 0), FAR_SIGMA)
    variation = cv2.GaussianBlur(abs(relative - relative_near), (0, 0), 2)

    # The direction of edges, whichever of their sides is the darker.
    texture = (cells[..., :4] + cells[..., 4:]) / energy
    texture_near = cv2.GaussianBlur(texture, (0, 0), NEAR_SIGMA)
    texture_far = cv2.GaussianBlur(texture, (0, 0), FAR_SIGMA)

    x, y = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    # Stored networks depend on this order.
    surroundings = [relative_near, relative_far, texture_near, texture_far, variation]
    return np.dstack([absolute, relative, texture, *surroundings, foreground, x, y, x**2, y**2])


def lab_colours(pixels: Pixels, size: tuple[int, ...]) -> Floats:
    """Return an RGB image shrunk to `size` (width, height) in Lab, with L from 0 to 100."""
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab))


@compiled
def _activate(sums: Floats, biases: Floats) -> None:
    """Turn the hidden units' sums (n, units) into their activations, in place: whole numbers from 0 up."""
    per_step = np.float32(1 / ACTIVATION_STEP)
    for i in range(len(sums)):
        for k in range(sums.shape[1]):
            sums[i, k] = np.floor(max(sums[i, k] + biases[k], np.float32(0)) * per_step)


@compiled
def _normalise_to_bytes(encoded: Floats, centre: Floats, codes: Codes) -> None:
    """Fill `codes` with rows of whole numbers, less their `centre`, scaled to the length `CODE_NORM` and rounded."""
    for i in range(len(encoded)):
        squared_length = np.int64(1)  # not 0, for a row of zeros
        for k in range(encoded.shape[1]):
            squared_length += np.int64(np.int32(encoded[i, k] - centre[k])) ** 2
        scale = np.float32(CODE_NORM / np.sqrt(squared_length))
        for k in range(encoded.shape[1]):
            rounded = np.rint((encoded[i, k] - centre[k]) * scale)
            codes[i, k] = min(max(rounded, np.float32(-127)), np.float32(127))
