"""Histograms of gradient direction on regular grids, and the dense descriptors that are read from them.

This is dense SIFT in two steps. `gradient_cells` pools an image's gradients once, into a grid of small histograms.
`read_descriptors` then gathers 4 × 4 of those cells around any grid point, which costs little more than a copy.
`pattern` describes a chip this way, and `features.matching.overlay` a chip that is warped onto another.

The offsets of a descriptor's cells are complex numbers x + iy, so that turning a descriptor is a multiplication.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Pixels
from resight.runtime.compiled import compiled

#: The directions in a histogram, an eighth of a circle apart, as in SIFT.
BINS = 8
#: One grid step: the pixels between two points of the finest grid.
STEP = 4
#: The cells along a descriptor's side. They lie two grid points apart.
CELLS_PER_SIDE = 4
DESCRIPTOR_LENGTH = CELLS_PER_SIDE * CELLS_PER_SIDE * BINS
#: A descriptor's Euclidean length, at which its entries use the range of a byte.
DESCRIPTOR_NORM = 512
#: A gradient votes for the directions whose cosine with it exceeds this. Lower is more tolerant of turns, but blunter.
MIN_VOTE_COSINE = 0.35
#: The blur of each grid, in its own spacings. Cells then overlap, so that a small shift changes a descriptor little.
CELL_SIGMA = 0.65

_AXIS_OFFSETS = np.arange(1 - CELLS_PER_SIDE, CELLS_PER_SIDE, 2)
_CELL_OFFSETS = (_AXIS_OFFSETS + 1j * _AXIS_OFFSETS[:, None]).ravel()


def working_size(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """Return the width and height at which an image of that shape has about `side`² pixels, in multiples of `STEP`."""
    steps = np.rint(np.array(shape[:2]) * side / np.sqrt(shape[0] * shape[1]) / STEP)
    min_steps = side // (6 * STEP)  # a sliver is stretched to a sixth of the side, so that descriptors fit in it
    rows, columns = np.maximum(steps, min_steps)
    return int(columns) * STEP, int(rows) * STEP


def gradient_cells(grey: Pixels, spacings: Sequence[float]) -> list[Floats]:
    """Return a grid of histograms (rows, columns, `BINS`) for each spacing, which is given in grid steps.

    The image's sides must be multiples of `STEP`. The histograms hold the square roots of the votes, as RootSIFT's
    do, so that one strong edge does not swamp a descriptor.
    """
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.7)
    finest = _pooled_votes(cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT_101))
    rows, columns = finest.shape[:2]
    grids = []
    for spacing in spacings:
        blurred = cv2.GaussianBlur(finest, (0, 0), CELL_SIGMA * spacing)
        grid = cv2.resize(blurred, (round(columns / spacing), round(rows / spacing)))
        np.maximum(grid, 0, out=grid)
        grids.append(np.sqrt(grid, out=grid))
    return grids


def read_descriptors(cells: Floats, points: Indices, eighths: int = 0) -> NDArray[np.uint8]:
    """Return descriptors (n, `DESCRIPTOR_LENGTH`) at `points`, which are flat indices into the grid `cells`.

    The descriptors' axes are turned clockwise by so many `eighths` of a circle. That moves their cells and shifts
    each histogram by whole bins, so the image itself need not be turned.
    """
    if eighths:
        cells = np.roll(cells, -eighths, axis=2)
    descriptors = np.empty((len(points), DESCRIPTOR_LENGTH), np.uint8)
    _gather_descriptors(cells, points.astype(np.intp), _cell_offsets(eighths), descriptors)
    return descriptors


@cache
def _cell_offsets(eighths: int) -> Indices:
    """Return the rows and the columns, (2, cells), from a descriptor's point to its cells once it is turned."""
    offsets = np.round(_CELL_OFFSETS * np.exp(2j * np.pi * eighths / BINS))
    return np.array([offsets.imag, offsets.real], np.intp)


@compiled
def _pooled_votes(padded: Floats) -> Floats:
    """Return each direction's mean vote in squares of `STEP` pixels, for an image that is padded by one pixel.

    A vote is the gradient's component along the direction, less `MIN_VOTE_COSINE` times its magnitude, and at least 0.
    The inner loops run along whole rows in single precision, so that the compiler can vectorise them.
    """
    rows = len(padded) // STEP
    columns = padded.shape[1] // STEP
    width = columns * STEP
    cos_45 = np.float32(np.sqrt(0.5))
    cells = np.empty((rows, columns, BINS), np.float32)
    votes = np.empty((BINS, width), np.float32)  # summed down the lines of one row of cells

    for row in range(rows):
        votes[:] = 0
        for y in range(row * STEP, (row + 1) * STEP):
            above = padded[y, 1:]
            line = padded[y + 1]
            below = padded[y + 2, 1:]
            for x in range(width):
                gx = line[x + 2] - line[x]
                gy = below[x] - above[x]
                floor = np.sqrt(gx * gx + gy * gy) * np.float32(MIN_VOTE_COSINE)
                components = (gx, (gx + gy) * cos_45, gy, (gy - gx) * cos_45)
                for direction in range(BINS // 2):
                    votes[direction, x] += max(components[direction] - floor, np.float32(0))
                    votes[direction + BINS // 2, x] += max(-components[direction] - floor, np.float32(0))

        for column in range(columns):
            for direction in range(BINS):
                pooled = np.float32(0)
                for x in range(STEP):
                    pooled += votes[direction, column * STEP + x]
                cells[row, column, direction] = pooled / np.float32(STEP**2)
    return cells


@compiled
def _gather_descriptors(cells: Floats, points: Indices, offsets: Indices, descriptors: NDArray[np.uint8]) -> None:
    """Fill `descriptors` with the cells at `offsets` from each point, normalised. Beyond the grid, its edge repeats."""
    rows, columns, _ = cells.shape
    squared_lengths = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            total = np.float32(0)
            for k in range(BINS):
                total += cells[y, x, k] * cells[y, x, k]
            squared_lengths[y, x] = total

    unscaled = np.empty(DESCRIPTOR_LENGTH, np.float32)
    for i in range(len(points)):
        row, column = divmod(points[i], columns)
        squared_length = 1e-3  # not 0, for a blank area
        for cell in range(CELLS_PER_SIDE * CELLS_PER_SIDE):
            # Unsigned indices spare numba a test for negative ones.
            cell_y = np.uintp(min(max(row + offsets[0, cell], 0), rows - 1))
            cell_x = np.uintp(min(max(column + offsets[1, cell], 0), columns - 1))
            squared_length += squared_lengths[cell_y, cell_x]
            for k in range(BINS):
                unscaled[cell * BINS + k] = cells[cell_y, cell_x, k]
        scale = np.float32(DESCRIPTOR_NORM / np.sqrt(squared_length))
        for k in range(DESCRIPTOR_LENGTH):
            descriptors[i, k] = np.int32(min(unscaled[k] * scale + np.float32(0.5), np.float32(255)))
