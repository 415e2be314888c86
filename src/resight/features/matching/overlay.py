"""Laying one animal's markings over another's, and comparing them place by place: the last step of alignment.

Correspondences show only where two animals agree. Once a warp has bent one onto the other, every probe can be
compared with its own place, which also shows where they disagree.

Positions in a chip are complex numbers x + iy, in chip sides, because that is what a `Warp` maps.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from resight.features.matching.warp import Warp
from resight.runtime.arrays import Floats, Pixels
from resight.runtime.compiled import compiled
from resight.vision.gradients import STEP, gradient_cells, read_descriptors
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import CODE_NORM, PatternModel

#: The warp is evaluated at this many nodes each way and interpolated between them. It is smooth, so that loses little.
MESH_NODES = 16


@dataclass(frozen=True)
class Overlay:
    """A second pattern, warped into the window of the pattern `base`."""

    base: Pattern
    places: Floats  # (height, width, 2): where each pixel of `base.grey` lies, in pixels from the second's corner
    grey: Pixels  # the second pattern's pixels, in the shape of `base.grey`
    shared: Floats  # in the shape of `base.markings`: how likely both are to show markings there, from 0 to 1


def overlay(a: Pattern, b: Pattern, warp: Warp) -> Overlay:
    """Return `b` laid over `a`, given the warp that maps positions in `a` to positions in `b`."""
    return overlay_at(a, b, _pixel_map(a, b, warp))


def overlay_at(a: Pattern, b: Pattern, places: Floats) -> Overlay:
    """Return `b` laid over `a`, given the `Overlay.places`."""
    grey = _sample_to_edge(b.grey, places)
    # OpenCV measures from the centre of the first pixel. It gives no markings beyond the window of `b`.
    x, y = (places[STEP // 2 :: STEP, STEP // 2 :: STEP, axis] / STEP - 0.5 for axis in range(2))
    markings = cv2.remap(b.markings, x, y, cv2.INTER_LINEAR)
    shared = np.sqrt(markings.astype(np.float32) * a.markings) / 255
    return Overlay(a, places, grey, shared)


def match_again(laid: Overlay, pattern_model: PatternModel) -> tuple[Floats, Floats]:
    """Compare each of the m probes of `laid.base` with the same place in the overlay.

    Returns their similarities (m,), up to 1, and how likely both animals are to show markings there (m,).
    """
    base = laid.base
    similarities = []
    shared = []
    for level, cells in enumerate(gradient_cells(laid.grey, SPACINGS)):
        rows, columns = cells.shape[:2]
        probes = base.probes[base.probes_by_level[level]]
        points = base.point[probes]

        # The finest level would feel the warp's small errors, so it takes its best among the four neighbours too.
        offsets = [0, 1, -1, columns, -columns] if level == 0 else [0]
        candidates = (points[:, None] + offsets).clip(0, rows * columns - 1)
        codes = pattern_model.encode(read_descriptors(cells, candidates.ravel()))
        candidate_codes = codes.astype(np.float32).reshape(*candidates.shape, -1)
        dot_products = np.einsum("nkd,nd->nk", candidate_codes, base.codes[probes].astype(np.float32))

        similarities.append(dot_products.max(axis=1) / CODE_NORM**2)
        shared.append(cv2.resize(laid.shared, (columns, rows)).ravel()[points])
    return np.concatenate(similarities), np.concatenate(shared)


def _pixel_map(a: Pattern, b: Pattern, warp: Warp) -> Floats:
    """Return (height, width, 2): where each pixel of the window of `a` lands, in pixels from the corner of `b`'s."""
    height, width = a.grey.shape
    # Resizing does not extrapolate, so the mesh has a rim of one cell around the window, which is cut off again.
    inner_cells = MESH_NODES - 2
    fractions = (np.arange(MESH_NODES) - 0.5) / inner_cells
    nodes = a.corner + (fractions * width + 1j * fractions[:, None] * height) / a.side
    landed = (warp(nodes) - b.corner) * b.side
    mesh = np.dstack([landed.real, landed.imag]).astype(np.float32)

    rim_x = round(width / inner_cells)
    rim_y = round(height / inner_cells)
    with_rim = cv2.resize(mesh, (width + 2 * rim_x, height + 2 * rim_y))
    return with_rim[rim_y:-rim_y, rim_x:-rim_x]


def _sample_to_edge(image: Pixels, places: Floats) -> Pixels:
    """Return `image` interpolated at `places` (height, width, 2) from its corner. Beyond the image, its edge repeats.

    OpenCV can repeat an edge itself, but is much quicker where every place has four pixels around it.
    """
    height, width = image.shape
    x, y = np.empty((2, *places.shape[:2]), np.float32)
    _split_and_clip(places, width, height, x, y)
    with_rim = cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.remap(with_rim, x, y, cv2.INTER_LINEAR))


@compiled
def _split_and_clip(places: Floats, width: int, height: int, x: Floats, y: Floats) -> None:
    """Fill `x` and `y` with the places, measured from the centre of the first pixel and kept within the image."""
    zero = np.float32(0)
    half = np.float32(0.5)
    for row in range(len(x)):
        for column in range(x.shape[1]):
            x[row, column] = min(max(places[row, column, 0] - half, zero), np.float32(width - 1))
            y[row, column] = min(max(places[row, column, 1] - half, zero), np.float32(height - 1))
