"""Histograms of gradient direction on regular grids, from which dense descriptors are read."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Pixels
from resight.runtime.compiled import compiled

BINS = 8
STEP = 4  # pixels between the points of the finest grid
SIDE = 4  # cells along a descriptor's side, two grid steps apart
LENGTH = SIDE * SIDE * BINS
NORM = 512
LOBE = 0.35  # a gradient votes for the directions whose cosine with it is above this
CELL_BLUR = 0.65  # in grid steps

_OFFSETS = (np.arange(1 - SIDE, SIDE, 2) + 1j * np.arange(1 - SIDE, SIDE, 2)[:, None]).ravel()


def working_shape(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The width and height, in whole steps, at which an image of that shape has an area of about `side`²."""
    height, width = np.maximum(np.rint(np.array(shape[:2]) * side / np.sqrt(shape[0] * shape[1]) / STEP), side // 24)
    return int(width) * STEP, int(height) * STEP


def gradient_cells(grey: Pixels, spacings: Sequence[float]) -> list[Floats]:
    """The root of the pooled votes (rows, columns, `BINS`) on a grid for each spacing, in units of `STEP`."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.7)
    size, finest = (grey.shape[1] // STEP, grey.shape[0] // STEP), _pooled_votes(np.pad(smooth, 1, "reflect"))
    grids = (
        cv2.resize(cv2.GaussianBlur(finest, (0, 0), CELL_BLUR * spacing), [round(each / spacing) for each in size])
        for spacing in spacings
    )
    return [np.sqrt(np.maximum(grid, 0)) for grid in grids]


@compiled
def _pooled_votes(padded: Floats) -> Floats:
    """Each direction's mean vote in squares of `STEP` pixels, in an image with a rim of one more."""
    rows, columns, half = len(padded) // STEP, padded.shape[1] // STEP, np.float32(np.sqrt(0.5))
    cells, along = np.zeros((rows, columns, BINS), np.float32), np.empty((BINS // 2, columns * STEP), np.float32)
    floor, votes = np.empty(columns * STEP, np.float32), np.empty((BINS, columns * STEP), np.float32)
    for row in range(rows):
        votes[:] = 0
        for y in range(row * STEP, (row + 1) * STEP):
            above, line, below = padded[y, 1:], padded[y + 1], padded[y + 2, 1:]
            for x in range(columns * STEP):
                gx, gy = line[x + 2] - line[x], below[x] - above[x]
                floor[x] = np.sqrt(gx * gx + gy * gy) * np.float32(LOBE)
                along[0, x], along[1, x], along[2, x], along[3, x] = gx, (gx + gy) * half, gy, (gy - gx) * half
            for k in range(BINS):
                sign, direction, total = np.float32(1 if k < BINS // 2 else -1), along[k % (BINS // 2)], votes[k]
                for x in range(columns * STEP):
                    total[x] += max(sign * direction[x] - floor[x], np.float32(0))
        for column in range(columns):
            for k in range(BINS):
                pooled = np.float32(0)
                for x in range(STEP):
                    pooled += votes[k, column * STEP + x]
                cells[row, column, k] = pooled / np.float32(STEP**2)
    return cells


def read_descriptors(cells: Floats, points: Indices, eighths: int = 0) -> NDArray[np.uint8]:
    """Descriptors (n, `LENGTH`) at flat indices of a grid, read along axes turned clockwise by so many eighths."""
    offsets = np.round(_OFFSETS * np.exp(2j * np.pi * eighths / BINS))
    return _gather(np.roll(cells, -eighths, axis=2) if eighths else cells, points.astype(np.intp), offsets)


@compiled
def _gather(cells: Floats, points: Indices, offsets: Floats) -> NDArray[np.uint8]:
    rows, columns, _ = cells.shape
    descriptors, found, squares = (
        np.empty((len(points), LENGTH), np.uint8),
        np.empty(LENGTH, np.float32),
        np.zeros((rows, columns), np.float32),
    )
    for y in range(rows):
        for x in range(columns):
            for k in range(BINS):
                squares[y, x] += cells[y, x, k] ** 2
    for i in range(len(points)):
        (row, column), total = divmod(points[i], columns), 1e-3
        for j in range(SIDE * SIDE):
            y, x = (
                min(max(row + int(offsets[j].imag), 0), rows - 1),
                min(max(column + int(offsets[j].real), 0), columns - 1),
            )
            total += squares[y, x]
            for k in range(BINS):
                found[j * BINS + k] = cells[y, x, k]
        scale = np.float32(NORM / np.sqrt(total))
        for k in range(LENGTH):
            descriptors[i, k] = np.int32(min(found[k] * scale + np.float32(0.5), np.float32(255)))
    return descriptors
