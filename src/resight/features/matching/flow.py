"""Moving an overlay locally to where its markings fit best: the last step of a pair's second look.

A warp is stiff, so that false matches cannot bend it far. Skin slides and folds more than that. Here each probe of the
finest level looks a few grid steps around its own place, and moves as it and its neighbours agree.
"""

import cv2
import numpy as np

from resight.features.matching.overlay import Overlay, overlay_at
from resight.runtime.arrays import Floats, Indices
from resight.runtime.products import products
from resight.vision.gradients import STEP, gradient_cells, read_descriptors
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import CODE_NORM, PatternModel

#: A probe may move so many grid steps each way. Farther, and it would often reach the next stripe.
REACH = 3
#: A place counts from this far below a probe's commonness, since a misaligned marking matches only weakly.
MARGIN_ALLOWANCE = 0.25
#: Probes back each other's moves within about so many grid steps, and where the moves differ by about so many.
NEIGHBOUR_SIGMA = 6
MOVE_SIGMA = 0.7
#: A move's backing, relative to the best, is raised to this power. Little but the best-backed moves is then left.
BACKING_POWER = 6
#: The moves are spread over the grid with these sigmas and weights. The wide one fills the gaps between the probes.
SPREADS = ((3.6, 1.0), (10.8, 0.1))
#: The confidence of staying put, which wins where no probe nearby is sure.
STILL_CONFIDENCE = 2e-4

_STEPS = np.arange(-REACH, REACH + 1)
#: Each possible move as x + iy, in grid steps.
_MOVES = (_STEPS + 1j * _STEPS[:, None]).ravel().astype(np.complex64)


def follow_flow(laid: Overlay, other: Pattern, pattern_model: PatternModel) -> Overlay:
    """Return the pattern `other` laid over `laid.base` more closely than it is in `laid`."""
    base = laid.base
    rows, columns = np.divmod(base.point[base.probes[base.probes_by_level[0]]], base.markings.shape[1])
    evidence = _evidence_of_moves(laid, rows, columns, pattern_model)
    moves, confidence = _agreed_moves(evidence, (columns + 1j * rows).astype(np.complex64))

    grid = np.zeros((*base.markings.shape, 3), np.float32)
    grid[rows, columns] = np.column_stack([moves.real * confidence, moves.imag * confidence, confidence])
    spread = np.sum([weight * cv2.GaussianBlur(grid, (0, 0), sigma) for sigma, weight in SPREADS], axis=0)
    flow = STEP * np.divide(spread[..., :2], spread[..., 2:] + STILL_CONFIDENCE)

    height, width = base.grey.shape
    moved = cv2.resize(flow, (width, height))
    moved[..., 0] += np.arange(width, dtype=np.float32)
    moved[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    places = cv2.remap(laid.places, moved[..., 0], moved[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return overlay_at(base, other, places)


def _evidence_of_moves(laid: Overlay, rows: Indices, columns: Indices, pattern_model: PatternModel) -> Floats:
    """Return how well each finest probe, at those grid points, matches the overlay after each of the `_MOVES`."""
    base = laid.base
    probes = base.probes_by_level[0]
    (cells,) = gradient_cells(laid.grey, SPACINGS[:1])
    moved_rows = rows[:, None] + _MOVES.imag.astype(int)
    moved_columns = columns[:, None] + _MOVES.real.astype(int)
    targets = np.ravel_multi_index((moved_rows, moved_columns), cells.shape[:2], mode="clip")

    distinct, place_of_target = np.unique(targets, return_inverse=True)
    codes = pattern_model.encode(read_descriptors(cells, distinct))
    all_products = products(base.codes[base.probes[probes]], codes)
    similarity = np.take_along_axis(all_products, place_of_target.reshape(targets.shape), axis=1) / CODE_NORM**2
    margin = similarity - base.commonness[probes, None] + MARGIN_ALLOWANCE
    return (np.maximum(margin, 0) ** 2 * laid.shared[rows, columns, None]).astype(np.float32)


def _agreed_moves(evidence: Floats, positions: Floats) -> tuple[Floats, Floats]:
    """Return each probe's complex move (n,) and its confidence (n,), from `evidence` (n, moves) and grid positions."""
    nearness = _bell(positions[:, None] - positions, NEIGHBOUR_SIGMA)
    likeness = _bell(_MOVES[:, None] - _MOVES, MOVE_SIGMA)
    backing = nearness @ evidence @ likeness * _bell(_MOVES, 1.5 * REACH)  # a long move needs a little more
    relative_backing = backing / (backing.max(axis=1, keepdims=True) + 1e-9)
    votes = relative_backing.astype(float) ** BACKING_POWER * evidence
    sharpened = votes**2
    return sharpened @ _MOVES / (sharpened.sum(axis=1) + 1e-30), votes.max(axis=1)


def _bell(offsets: Floats, sigma: float) -> Floats:
    """Return a Gaussian of complex offsets, which is 1 at 0. It stops falling before numbers get slow to multiply."""
    squared = offsets.real**2 + offsets.imag**2
    return np.exp(np.maximum(-squared / (2 * sigma**2), -15))
