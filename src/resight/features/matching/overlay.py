"""Laying one animal's markings over another's, and measuring where they agree and where they do not."""

from dataclasses import dataclass

import cv2
import numpy as np

from resight.features.matching.warp import Warp
from resight.runtime.arrays import Floats, Pixels
from resight.vision.gradients import STEP, gradient_cells, read_descriptors
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import UNIT, PatternModel

MESH = 16  # the warp is evaluated at this many points each way, and interpolated


@dataclass(frozen=True)
class Overlay:
    """A second pattern in the window of `base`."""

    base: Pattern
    grey: Pixels
    shared: Floats  # per grid step: how likely both are to show markings


def overlay(a: Pattern, b: Pattern, warp: Warp) -> Overlay:
    height, width = a.grey.shape
    # The mesh reaches half a cell beyond the window, since resizing does not extrapolate.
    nodes = (np.arange(MESH) - 0.5) / (MESH - 2)
    found = (warp(a.corner + (nodes * width + 1j * nodes[:, None] * height) / a.side) - b.corner) * b.side
    mesh = np.dstack([found.real, found.imag]).astype(np.float32)
    rim = np.rint(np.array([width, height]) / (MESH - 2)).astype(int)
    places = cv2.resize(mesh, (2 * rim + [width, height]).tolist())[rim[1] : -rim[1], rim[0] : -rim[0]]
    markings = _sample(b.markings, places[STEP // 2 :: STEP, STEP // 2 :: STEP] / STEP - 0.5, cv2.BORDER_CONSTANT)
    return Overlay(a, _sample(b.grey, places - 0.5), np.sqrt(markings.astype(np.float32) * a.markings) / 255)


def match_again(laid: Overlay, pattern_model: PatternModel) -> tuple[Floats, Floats]:
    """Each probe's similarity to its own place in the overlay, and how shared that place is.

    The finest level would feel the warp's small errors, and takes its best within a grid step.
    """
    a, similarities, weights = laid.base, [], []
    for level, cells in enumerate(gradient_cells(laid.grey, SPACINGS)):
        probes, (rows, columns) = a.probes[a.probed[level]], cells.shape[:2]
        near = np.clip(
            a.point[probes, None] + [0, 1, -1, columns, -columns][: 1 if level else None], 0, rows * columns - 1
        )
        codes = pattern_model.encode(read_descriptors(cells, near.ravel())).astype(np.float32).reshape(*near.shape, -1)
        similarities.append(np.einsum("nkd,nd->nk", codes, a.codes[probes].astype(np.float32)).max(axis=1) / UNIT**2)
        weights.append(cv2.resize(laid.shared, (columns, rows)).ravel()[a.point[probes]])
    return np.concatenate(similarities), np.concatenate(weights)


def _sample(image: Floats, places: Floats, border: int = cv2.BORDER_REPLICATE) -> Floats:
    x, y = cv2.split(places)
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=border))
