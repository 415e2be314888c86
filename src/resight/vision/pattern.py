"""A chip's pattern: the dense description of its markings, which `features=full` adds to its keypoints.

Keypoints do not repeat well on stripes or on faint markings, so a pattern has descriptors on regular grids instead.
The species' `PatternModel` says where in the chip the markings are. They are described on four grids of rising
spacing, the "levels". Comparing all points of two patterns would be slow, so a sparse subset of the points, the
"probes", is looked up among all the points of the other pattern (see `features.matching.dense`).

Positions are complex numbers x + iy, so that a zoom and a turn together are one multiplication. Their unit is the
chip's side, meaning the side of a square with the chip's area, so that they do not depend on resolution.
"""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Floats, Indices, Pixels
from resight.runtime.cache import Cache, digest
from resight.vision.chip import Chip
from resight.vision.description import KEPT_IN_MEMORY, Extractor
from resight.vision.gradients import STEP, gradient_cells, read_descriptors, working_size
from resight.vision.pattern_model import Codes, PatternModel, lab_colours

#: Each level's spacing, in grid steps. They rise by about a third, so that some level suits a change of zoom.
SPACINGS = (1.0, 1.32, 1.75, 2.3)
#: The most points and probes that each level keeps. A pair's cost grows with their product.
POINTS_PER_LEVEL = (2000, 1400, 1000, 600)
PROBES_PER_LEVEL = (260, 190, 130, 80)
#: The eighths of a circle by which one chip may be turned against another, for each orientation of keypoints.
TURNS = {"upright": (0,), "tilted": (0,), "either_end": (0, 4), "any": tuple(range(8))}

#: Only a window of the chip is described. It holds every place that scores above this for markings, out of 255.
WINDOW_THRESHOLD = 130
#: The window's margin, in grid steps, which leaves room for a descriptor at the edge of the markings.
WINDOW_MARGIN = 3
#: The window's least side, in grid steps, so that the coarsest level still has points.
MIN_WINDOW_SIDE = 16


@dataclass(frozen=True)
class Pattern:
    """The n points of a chip's markings, of which m are probes. The cache stores these fields under their names."""

    # The window around the markings.
    side: Floats  # the chip's side, in the pixels of `grey`
    corner: Floats  # complex: the position of the window's top left corner
    grey: Pixels  # (height, width) the window, in the pattern model's colour projection
    markings: Pixels  # (height, width) / STEP: how likely each place in the window is to show markings, up to 255

    # The animal's overall appearance.
    colour: Floats  # (3,) the mean Lab colour of the markings
    likeness: Floats  # (reference photos,) how much the markings resemble each, less the mean over all of them

    # The points, level by level, and within a level with the likeliest markings first.
    level: Indices  # (n,) an index into `SPACINGS`
    point: Indices  # (n,) the flat index in that level's grid
    xy: Floats  # (n,) complex positions
    weights: Floats  # (n,) `markings` there, from 0 to 1
    codes: Codes  # (n, dimensions) encoded descriptors

    # The probes.
    probes: Indices  # (m,) rising indices of points
    turned: Codes  # (m, turns, dimensions) their codes as they would be in a chip that is turned by each of `TURNS`
    commonness: Floats  # (m,) the highest similarity that each reaches on strangers, up to 1

    @cached_property
    def usual(self) -> float:
        """The probes' mean commonness, which is high for an animal whose markings are like any other's."""
        return float(self.commonness.mean())

    @cached_property
    def level_starts(self) -> list[int]:
        """The index of each level's first point, followed by the number of points."""
        return np.searchsorted(self.level, range(len(SPACINGS) + 1)).tolist()

    @cached_property
    def probes_by_level(self) -> list[Indices]:
        """For each level, the indices into `probes` of the probes on that level."""
        probe_levels = self.level[self.probes]
        return [np.flatnonzero(probe_levels == level) for level in range(len(SPACINGS))]


@dataclass(frozen=True)
class Window:
    """The part of a chip that holds its markings. The fields are those of `Pattern`."""

    corner: complex
    grey: Pixels
    markings: Pixels


@dataclass(frozen=True)
class Level:
    """One grid over a window, and the points that are kept on it."""

    cells: Floats  # (rows, columns, bins) gradient histograms
    points: Indices  # (n,) flat indices into the grid, with the likeliest markings first
    weights: Floats  # (n,) how likely each is to show markings, from 0 to 1
    probes: Indices  # (m,) indices into `points`


def _memory_key(
    annotation: Annotation, extractor: Extractor, pattern_model: PatternModel, cache: Cache
) -> tuple[str, Extractor, str, Cache]:
    return extractor.chip_key(annotation), extractor, pattern_model.sha256, cache


@cached(LRUCache(KEPT_IN_MEMORY), key=_memory_key, lock=Lock())
def pattern_of(annotation: Annotation, extractor: Extractor, pattern_model: PatternModel, cache: Cache) -> Pattern:
    """Return an annotation's pattern from memory or from the cache, or else compute it and keep it in both."""

    def compute() -> Arrays:
        chip = extractor.chip(annotation, cache)
        return vars(describe_pattern(chip, pattern_model, TURNS[extractor.orientation]))

    key = digest(extractor.key(annotation), pattern_model)
    return Pattern(**cache.fetch("patterns", key, compute))


def describe_pattern(chip: Chip, pattern_model: PatternModel, turns: tuple[int, ...]) -> Pattern:
    """Return the chip's pattern, computed afresh, with a copy of each probe for each of `turns`."""
    markings = pattern_model.markings(chip)
    window = cut_window(chip, pattern_model, markings)
    levels = grid_levels(window)

    codes = []
    probes = []
    resemblances = []
    first_point = 0
    for k, level in enumerate(levels):
        level_codes = pattern_model.encode(read_descriptors(level.cells, level.points))
        codes.append(level_codes)
        probes.append(first_point + level.probes)
        resemblances.append(pattern_model.resemblance(k, level_codes[level.probes]))
        first_point += len(level.points)
    resemblance = np.concatenate(resemblances)  # (probes, reference photos)

    return Pattern(
        side=pattern_model.side,
        corner=np.array(window.corner),
        grey=window.grey,
        markings=window.markings,
        colour=_markings_colour(chip, markings),
        likeness=resemblance.mean(axis=0) - resemblance.mean(),
        level=np.concatenate([np.full(len(level.points), k, np.int8) for k, level in enumerate(levels)]),
        point=np.concatenate([level.points.astype(np.int32) for level in levels]),
        xy=np.concatenate([_positions(level, window, pattern_model.side) for level in levels]),
        weights=np.concatenate([level.weights for level in levels]),
        codes=np.concatenate(codes),
        probes=np.concatenate(probes),
        turned=np.concatenate([_turned_probes(level, pattern_model, turns) for level in levels]),
        commonness=pattern_model.commonness(resemblance),
    )


def cut_window(chip: Chip, pattern_model: PatternModel, markings: Pixels) -> Window:
    """Return the window around the chip's likely `markings`, at the pattern model's scale and in its projection."""
    side = int(pattern_model.side)
    width, height = working_size(chip.pixels.shape, side)
    interpolation = cv2.INTER_AREA if width < chip.pixels.shape[1] else cv2.INTER_CUBIC
    grey = cv2.resize(pattern_model.grey(chip.pixels), (width, height), interpolation=interpolation)
    grid = cv2.resize(markings, (width // STEP, height // STEP))

    grid_size = np.array(grid.shape[::-1])
    bounds = np.array(cv2.boundingRect((grid > WINDOW_THRESHOLD).astype(np.uint8)))  # x, y, width, height
    window_size = np.clip(bounds[2:] + 2 * WINDOW_MARGIN, MIN_WINDOW_SIDE, grid_size)
    left, top = np.clip(bounds[:2] - WINDOW_MARGIN, 0, grid_size - window_size)
    right, bottom = window_size + np.array([left, top])
    return Window(
        corner=complex(left, top) * STEP / side,
        grey=np.ascontiguousarray(grey[top * STEP : bottom * STEP, left * STEP : right * STEP]),
        markings=np.ascontiguousarray(grid[top:bottom, left:right]),
    )


def grid_levels(window: Window) -> list[Level]:
    """Return a level for each of `SPACINGS`, which keeps the grid points that are likeliest to show markings."""
    markings = window.markings.astype(np.float32) / 255
    grids = gradient_cells(window.grey, SPACINGS)
    levels = []
    for cells, max_points, max_probes in zip(grids, POINTS_PER_LEVEL, PROBES_PER_LEVEL, strict=True):
        rows, columns = cells.shape[:2]
        weights = cv2.resize(markings, (columns, rows)).ravel()
        points = np.argsort(-weights, kind="stable")[:max_points]
        y, x = np.divmod(points, columns)
        on_lattice = (x + 2 * y) % 5 == 0  # one point in five, a knight's move apart, so probes overlap little
        levels.append(Level(cells, points, weights[points], np.flatnonzero(on_lattice)[:max_probes]))
    return levels


def _positions(level: Level, window: Window, side: Floats) -> Floats:
    """Return the complex positions (n,) of a level's points in the chip, whose side is `side` pixels."""
    rows, columns = level.cells.shape[:2]
    height, width = window.grey.shape
    y, x = np.divmod(level.points, columns)
    in_window = (x + 0.5) * width / columns + 1j * (y + 0.5) * height / rows
    return (window.corner + in_window / side).astype(np.complex64)


def _turned_probes(level: Level, pattern_model: PatternModel, turns: tuple[int, ...]) -> Codes:
    """Return the codes (m, turns, dimensions) that a level's probes would have in a chip that is turned so."""
    points = level.points[level.probes]
    # To turn the chip one way is to turn the descriptor's axes the other way.
    copies = [pattern_model.encode(read_descriptors(level.cells, points, -turn)) for turn in turns]
    return np.stack(copies, axis=1)


def _markings_colour(chip: Chip, markings: Pixels) -> Floats:
    """Return the mean Lab colour (3,) of the chip where it is likeliest to show markings."""
    lab = lab_colours(chip.pixels, markings.shape[::-1]).reshape(-1, 3)
    weights = markings.ravel().astype(float) ** 3 + 1  # steep, to keep the background out, and never all zero
    return np.average(lab, axis=0, weights=weights)
