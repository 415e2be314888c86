"""Histograms of gradient direction on regular grids, from which dense descriptors are read."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Pixels

BINS = 8
STEP = 4  # pixels between the points of the finest grid
SIDE = 4  # cells along a descriptor's side, two grid steps apart
LENGTH = SIDE * SIDE * BINS
NORM = 512
LOBE = 0.35  # a gradient votes for the directions whose cosine with it is above this
CELL_BLUR = 0.65  # in grid steps

_OFFSETS = np.arange(1 - SIDE, SIDE, 2)


def working_shape(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The width and height, in whole steps, at which an image of that shape has an area of about `side`²."""
    height, width = np.maximum(np.rint(np.array(shape[:2]) * side / np.sqrt(shape[0] * shape[1]) / STEP), side // 24)
    return int(width) * STEP, int(height) * STEP


def gradient_cells(grey: Pixels, spacings: Sequence[float]) -> list[Floats]:
    """The root of the pooled votes (rows, columns, `BINS`) on a grid for each spacing, in units of `STEP`."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0.7)
    gx, gy = (np.asarray(cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=1), np.float32) for order in ((1, 0), (0, 1)))
    # Not cv2.magnitude, whose last digit depends on where an array lies in memory.
    floor, half = np.sqrt(gx * gx + gy * gy) * np.float32(LOBE), np.float32(np.sqrt(0.5))
    along, size = [gx, (gx + gy) * half, gy, (gy - gx) * half], (grey.shape[1] // STEP, grey.shape[0] // STEP)
    votes = (cv2.addWeighted(each, sign, floor, -1, 0) for sign in (1, -1) for each in along)
    finest = cv2.merge([cv2.resize(np.maximum(each, 0), size, interpolation=cv2.INTER_AREA) for each in votes])
    grids = (
        cv2.resize(cv2.GaussianBlur(finest, (0, 0), CELL_BLUR * spacing), [round(each / spacing) for each in size])
        for spacing in spacings
    )
    return [np.sqrt(np.maximum(grid, 0)) for grid in grids]


def read_descriptors(cells: Floats, points: Indices, eighths: int = 0) -> NDArray[np.uint8]:
    """Descriptors (n, `LENGTH`) at flat indices of a grid, read along axes turned clockwise by so many eighths."""
    margin = 2 * SIDE
    padded = cv2.copyMakeBorder(np.roll(cells, -eighths, axis=2), margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    offsets = np.round((_OFFSETS + 1j * _OFFSETS[:, None]).ravel() * np.exp(2j * np.pi * eighths / BINS))
    rows, columns = np.divmod(points, cells.shape[1])
    width = padded.shape[1]
    at = ((rows + margin) * width + columns + margin)[:, None] + (offsets.imag * width + offsets.real).astype(int)
    found = padded.reshape(-1, BINS).take(at, axis=0).reshape(len(points), LENGTH)
    found *= NORM / np.sqrt(np.einsum("ij,ij->i", found, found) + 1e-3)[:, None]
    return np.minimum(found + 0.5, 255).astype(np.uint8)
