"""The dense description of a chip's markings: descriptors on grids of several spacings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from resight.data.annotation import Annotation
from resight.runtime.arrays import Floats, Indices, Pixels
from resight.runtime.cache import Cache, digest
from resight.vision.chip import Chip
from resight.vision.description import Extractor
from resight.vision.gradients import STEP, gradient_cells, read_descriptors, working_shape
from resight.vision.pattern_model import Codes, PatternModel, lab_colours

SPACINGS = (1.0, 1.32, 1.75, 2.3)  # of each level's grid
TARGETS = (2000, 1400, 1000, 600)  # the points that a level keeps, likeliest markings first
PROBES = (260, 190, 130, 80)  # of those, on an even lattice
LIKELY, MARGIN, MIN_WINDOW = 130, 3, 16  # the window holds markings this likely; the other two are in grid steps
#: The eighths of a circle by which one chip may be turned against another, for each orientation of keypoints.
TURNS = {"upright": (0,), "tilted": (0,), "either_end": (0, 4), "any": tuple(range(8))}


@dataclass(frozen=True)
class Pattern:
    """A few `probes` of one pattern are looked up among all the points of another.

    Positions are complex, in sides of a square with the chip's area.
    """

    side: Floats  # in the pixels of `grey`
    corner: Floats  # the position of the window around the markings, which the two images show
    grey: Pixels
    markings: Pixels  # a pixel per grid step
    colour: Floats  # Lab, of the markings
    likeness: Floats  # how much more than usual the markings resemble each photo of the bank
    level: Indices  # (n,) rising
    point: Indices  # (n,) the flat index in that level's grid
    xy: Floats  # (n,)
    weights: Floats  # (n,) `markings` there, up to 1
    codes: Codes  # (n, dimensions)
    probes: Indices  # (m,) rising
    turned: Codes  # (m, turns, dimensions): the probes as they would look in a chip that is turned so
    commonness: Floats  # (m,) the similarity that a probe reaches on other animals

    @cached_property
    def usual(self) -> float:
        return float(self.commonness.mean())

    @cached_property
    def bounds(self) -> list[int]:
        """Where each level's points start, and where the last end."""
        return np.searchsorted(self.level, range(len(SPACINGS) + 1)).tolist()

    @cached_property
    def probed(self) -> list[Indices]:
        """Each level's places in `probes`."""
        return [np.flatnonzero(self.level[self.probes] == level) for level in range(len(SPACINGS))]


@dataclass(frozen=True)
class Level:
    cells: Floats
    point: Indices
    weights: Floats
    probes: Indices  # within `point`


def window(chip: Chip, pattern_model: PatternModel, markings: Pixels) -> tuple[complex, Pixels, Pixels]:
    """The part of the chip that holds its markings: its corner, its grey pixels, and the markings there."""
    width, height = working_shape(chip.pixels.shape, int(pattern_model.side))
    method = cv2.INTER_AREA if width < chip.pixels.shape[1] else cv2.INTER_CUBIC
    grey = cv2.resize(pattern_model.grey(chip.pixels), (width, height), interpolation=method)
    grid = cv2.resize(markings, (width // STEP, height // STEP))
    box, limit = np.array(cv2.boundingRect((grid > LIKELY).astype(np.uint8))), np.array(grid.shape[::-1])
    size = np.clip(box[2:] + 2 * MARGIN, MIN_WINDOW, limit)
    (x, y), (w, h) = np.clip(box[:2] - MARGIN, 0, limit - size), size
    inside = grey[y * STEP : (y + h) * STEP, x * STEP : (x + w) * STEP]
    return (
        complex(x, y) * STEP / int(pattern_model.side),
        np.ascontiguousarray(inside),
        np.ascontiguousarray(grid[y : y + h, x : x + w]),
    )


def levels(grey: Pixels, markings: Pixels) -> Iterator[Level]:
    for cells, targets, probes in zip(gradient_cells(grey, SPACINGS), TARGETS, PROBES, strict=True):
        weights = cv2.resize(markings.astype(np.float32) / 255, cells.shape[1::-1]).ravel()
        point = np.argsort(-weights, kind="stable")[:targets]
        y, x = np.divmod(point, cells.shape[1])
        yield Level(cells, point, weights[point], np.flatnonzero((x + 2 * y) % 5 == 0)[:probes])


def describe_pattern(chip: Chip, pattern_model: PatternModel, turns: tuple[int, ...]) -> Pattern:
    coarse = pattern_model.markings(chip)
    corner, grey, markings = window(chip, pattern_model, coarse)
    parts, start = [], 0
    for k, level in enumerate(levels(grey, markings)):
        rows, columns = level.cells.shape[:2]
        y, x = np.divmod(level.point, columns)
        xy = corner + ((x + 0.5) * grey.shape[1] / columns + 1j * (y + 0.5) * grey.shape[0] / rows) / pattern_model.side
        codes = pattern_model.encode(read_descriptors(level.cells, level.point))
        turned = [
            pattern_model.encode(read_descriptors(level.cells, level.point[level.probes], -turn)) for turn in turns
        ]
        parts.append(
            {
                "level": np.full(len(xy), k, np.int8),
                "point": level.point.astype(np.int32),
                "xy": xy.astype(np.complex64),
                "weights": level.weights,
                "codes": codes,
                "probes": level.probes + start,
                "turned": np.stack(turned, axis=1),
                "resemblance": pattern_model.resemblance(k, codes[level.probes]),
            }
        )
        start += len(xy)
    points = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    resemblance = points.pop("resemblance")
    lab = lab_colours(chip.pixels, coarse.shape[::-1]).reshape(-1, 3)
    colour = np.average(lab, axis=0, weights=coarse.ravel().astype(float) ** 3 + 1)
    likeness = resemblance.mean(axis=0) - resemblance.mean()
    points["commonness"] = resemblance.max(axis=1)
    return Pattern(pattern_model.side, np.array(corner), grey, markings, colour, likeness, **points)


@cached(
    LRUCache(256),
    key=lambda annotation, extractor, pattern_model, cache: (annotation.key, extractor, pattern_model.sha256, cache),
    lock=Lock(),
)
def pattern_of(annotation: Annotation, extractor: Extractor, pattern_model: PatternModel, cache: Cache) -> Pattern:
    """An annotation's pattern: from the cache, or else computed and kept there."""
    return Pattern(
        **cache.fetch(
            "patterns",
            digest(extractor.key(annotation), pattern_model),
            lambda: vars(
                describe_pattern(extractor.chip(annotation, cache), pattern_model, TURNS[extractor.orientation])
            ),
        )
    )
