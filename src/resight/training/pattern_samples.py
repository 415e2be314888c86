"""Learning a species' `PatternModel` from the keypoints that match between photos of one animal."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from resight.features.matching.correspondences import Correspondences, neighbourhood_support
from resight.runtime.arrays import Floats, Indices
from resight.vision.chip import Chip
from resight.vision.gradients import LENGTH, read_descriptors
from resight.vision.pattern import levels, window
from resight.vision.pattern_model import PatternModel, cues

BACKED, ENOUGH, POINTS = 0.15, 8, 30  # a match is trusted above this backing, in a pair with enough of them
GUESSES = 3  # points per photo that are taken for markings on the estimated foreground alone
ZOOM = 16 / 15  # from the usual chip: thin markings need all its detail
UNITS, DIMENSIONS = 24, 48
PER_PHOTO = 110  # descriptors of each level in the bank
_PATCH = (np.arange(-5, 6) + 1j * np.arange(-5, 6)[:, None]).ravel() / 300
_GREY = np.full((3, 3), 1 / 3)


@dataclass(frozen=True)
class Lesson:
    """What one pair of photos of an animal teaches."""

    side: float  # of a square with the area of a chip
    marked: Floats  # (n, cues) at matches
    anywhere: Floats  # (n, cues) at random
    colours: Floats  # (6, 6): the products of red, green and blue around the two ends of the matches


def take_lesson(chips: Sequence[Chip], links: Correspondences, rng: Generator) -> Lesson:
    trusted = np.flatnonzero(neighbourhood_support(links) > BACKED)
    links = links.take(rng.permutation(trusted)[: POINTS * (len(trusted) >= ENOUGH)])
    marked, anywhere, patches = [], [], []
    factors = np.ones_like(links.factor), links.factor
    for chip, points, factor in zip(chips, (links.source, links.target), factors, strict=True):
        grid, side = cues(chip), np.sqrt(chip.pixels.size / 3)
        flat, size = grid.reshape(-1, grid.shape[2]), np.array(grid.shape[1::-1])
        x, y = np.clip(
            np.column_stack([points.real, points.imag]) * side / chip.pixels.shape[1::-1] * size, 0, size - 1
        ).T
        prior = cv2.resize(chip.foreground, size.tolist()).ravel().astype(float) ** 2 + 1e-9
        marked += [grid[y.astype(int), x.astype(int)], rng.choice(flat, GUESSES, p=prior / prior.sum())]
        anywhere.append(rng.choice(flat, len(points) + GUESSES))
        at = (points[:, None] + _PATCH * factor[:, None]) * side
        rows, columns = (
            np.clip(axis, 0, length - 1).astype(int)
            for axis, length in zip((at.imag, at.real), chip.pixels.shape, strict=False)
        )
        patch = chip.pixels[rows, columns].astype(float)
        patch -= patch.mean(axis=1, keepdims=True)
        patches.append((patch / (np.sqrt(np.square(patch).mean(axis=(1, 2), keepdims=True)) + 2)).reshape(-1, 3))
    both = np.hstack(patches)
    return Lesson(side, np.vstack(marked), np.vstack(anywhere), np.einsum("ni,nj->ij", both, both))


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]  # so that sums do not depend on the number of cores
def learn_markings(lessons: Sequence[Lesson]) -> PatternModel:
    """The scale, the tint and the network. The rest of the lore is still empty."""
    colours = sum(lesson.colours for lesson in lessons) + 500 * np.tile(_GREY, (2, 2))  # grey, unless taught otherwise
    within, across = colours[:3, :3] + colours[3:, 3:], colours[:3, 3:] + colours[3:, :3]
    tint = eigh(across, within + 0.004 * np.trace(within) * np.eye(3))[1][:, -1]

    examples = np.vstack([*(lesson.marked for lesson in lessons), *(lesson.anywhere for lesson in lessons)])
    mean, spread = examples.mean(axis=0), examples.std(axis=0) + 0.02
    network = MLPClassifier((UNITS,), alpha=0.3, learning_rate_init=0.004, random_state=0)
    network.set_params(batch_size=min(200, len(examples)), max_iter=int(np.clip(300_000 / len(examples), 10, 200)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((examples - mean) / spread, np.arange(len(examples)) < len(examples) / 2)
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    hidden = np.vstack([first / spread[:, None], first_bias - (mean / spread) @ first])
    empty = np.zeros(0, np.int8)
    side = np.array(round(ZOOM * np.median([lesson.side for lesson in lessons])))
    return PatternModel(side, tint * np.sign(tint.sum()), hidden, np.append(second, second_bias), empty, empty, empty)


def sample_descriptors(chip: Chip, pattern_model: PatternModel, rng: Generator) -> NDArray[np.uint8]:
    """(levels, `PER_PHOTO`, 128), drawn from the points that a pattern would keep."""
    _, grey, markings = window(chip, pattern_model, pattern_model.markings(chip))
    chosen: list[tuple[Floats, Indices]] = [
        (level.cells, np.resize(rng.permutation(level.point[level.probes]), PER_PHOTO))
        for level in levels(grey, markings)
    ]
    return np.array([read_descriptors(*each) for each in chosen])


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def add_bank(pattern_model: PatternModel, samples: Sequence[NDArray[np.uint8]]) -> PatternModel:
    """The whole lore, from `sample_descriptors` of each photo."""
    stacked = np.stack(samples, axis=1)
    rows = stacked.reshape(-1, LENGTH)
    variances, axes = eigh(np.cov(rows.T), subset_by_index=[LENGTH - DIMENSIONS, LENGTH - 1])
    whiten = axes / np.sqrt(variances + 1)
    centre, projection = (
        np.rint(each).astype(np.float32) for each in (rows.mean(axis=0), 250 * whiten / abs(whiten).max())
    )
    pattern_model = replace(pattern_model, centre=centre, projection=projection)
    return replace(
        pattern_model, reference_descriptors=pattern_model.encode(rows).reshape(*stacked.shape[:3], DIMENSIONS)
    )
