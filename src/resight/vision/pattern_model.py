"""What is learned about a species from its training photos: where its markings are, and which are commonplace."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Learned, Pixels
from resight.runtime.compiled import compiled
from resight.runtime.products import products
from resight.vision.chip import Chip
from resight.vision.gradients import gradient_cells, working_shape

CUE_SIDE = 192
UNIT = 256  # the length of a whitened descriptor, whose entries then fit a byte

Codes = NDArray[np.int8]


@dataclass(frozen=True, eq=False, repr=False)
class PatternModel(Learned):
    side: Floats  # every chip is described at this many pixels squared
    colour_projection: Floats  # (3,)
    hidden: Floats  # (cues + 1, units): a small network from `cues` to markings, with the biases last
    output: Floats  # (units + 1,)
    centre: Floats  # (128,) whole numbers: the mean descriptor
    projection: Floats  # (128, dimensions) whole numbers, which whiten descriptors
    reference_descriptors: Codes  # (levels, photos, n, dimensions)

    def grey(self, pixels: Pixels) -> Pixels:
        mix = (
            np.append(self.colour_projection, -255 * self.colour_projection[self.colour_projection < 0].sum())
            / abs(self.colour_projection).sum()
        )
        return np.asarray(cv2.transform(pixels, mix[None]))

    def markings(self, chip: Chip) -> Pixels:
        """On a coarse grid, how likely each place is to show markings that match: up to 255 in every chip."""
        units = np.maximum(cues(chip) @ self.hidden[:-1] + self.hidden[-1], 0)
        likely = cv2.GaussianBlur(0.5 + 0.5 * np.tanh((units @ self.output[:-1] + self.output[-1]) / 2), (0, 0), 1)
        if chip.mask is not None:
            likely = likely * cv2.resize(chip.mask, likely.shape[::-1], interpolation=cv2.INTER_AREA)
        return np.rint(255 * np.minimum(likely / (np.quantile(likely, 0.95) + 1e-6), 1)).astype(np.uint8)

    def encode(self, descriptors: NDArray[np.uint8]) -> Codes:
        """Whitened, at length `UNIT`. The product is of small whole numbers, so it is exact in any order."""
        return _to_codes((descriptors - self.centre) @ self.projection)

    def resemblance(self, level: int, codes: Codes) -> Floats:
        """Each descriptor's highest similarity, up to 1, to each photo of the bank: (n, photos)."""
        best = [products(photo, codes).max(axis=0) for photo in self.reference_descriptors[level]]
        return np.array(best, np.float32).T / np.float32(UNIT**2)


@compiled
def _to_codes(white: Floats) -> Codes:
    codes = np.empty(white.shape, np.int8)
    for i in range(len(white)):
        total = 1
        for k in range(white.shape[1]):
            total += int(white[i, k]) ** 2
        scale = np.float32(UNIT / np.sqrt(total))
        for k in range(white.shape[1]):
            codes[i, k] = min(max(np.rint(white[i, k] * scale), np.float32(-127)), np.float32(127))
    return codes


def cues(chip: Chip) -> Floats:
    """Texture, colour and position on a coarse grid, (rows, columns, n)."""
    small = cv2.resize(chip.pixels, working_shape(chip.pixels.shape, CUE_SIDE), interpolation=cv2.INTER_AREA)
    cells = gradient_cells(np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)), [1])[0]
    size = cells.shape[1::-1]
    lab = lab_colours(np.asarray(small), size) / 20
    prior = cv2.resize(chip.foreground, size, interpolation=cv2.INTER_AREA)[..., None]
    energy = np.linalg.norm(cells, axis=2, keepdims=True) + 0.1
    local = np.dstack([lab, np.log(energy)])
    texture = (cells[..., :4] + cells[..., 4:]) / energy
    relative = local - (local * prior).sum(axis=(0, 1)) / (prior.sum() + 1e-6)
    x, y = np.meshgrid(*(np.linspace(-1, 1, count) for count in size))
    blurred = [cv2.GaussianBlur(each, (0, 0), sigma) for each in (relative, texture) for sigma in (1.5, 4)]
    spread = cv2.GaussianBlur(abs(relative - blurred[0]), (0, 0), 2)
    return np.dstack([local, relative, texture, *blurred, spread, prior, x, y, x**2, y**2])


def lab_colours(pixels: Pixels, size: tuple[int, ...]) -> Floats:
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab))
