"""Correspondences between two chips, and their neighbourhood support.

A body bends, so no single rigid map fits all true matches. But true matches that lie close together move alike, and
false ones do not. A correspondence's support is therefore the weight of its neighbours that move as it predicts.

Positions are complex numbers x + iy, so that a zoom and a turn together are one multiplication. Their unit is the
chip's side, meaning the side of a square with the chip's area.
"""

from dataclasses import dataclass

import numpy as np

from resight.features.matching.nearest import Frames, Matches, ratios
from resight.runtime.arrays import Floats, Indices
from resight.runtime.compiled import compiled
from resight.vision.description import Description

#: Neighbours that are nearer than this count less, since their descriptors overlap and would agree anyway.
OVERLAP_DISTANCE = 0.04
#: Neighbours that are farther than this do not count, since a body may bend too much over such a distance.
NEIGHBOURHOOD_RADIUS = 0.2
#: A neighbour may miss its predicted place by this, for noise, plus this fraction of its distance, for bending.
BASE_TOLERANCE = 0.03
TOLERANCE_PER_DISTANCE = 0.4

#: The keypoint correspondences that are kept. Their agreement costs the square of this.
MAX_KEYPOINT_CORRESPONDENCES = 100
#: A match weighs this less its ratio. It is just over 1, so that an ambiguous match still counts a little.
ZERO_WEIGHT_RATIO = 1.03


@dataclass(frozen=True)
class Correspondences:
    """Places in one chip, and where they seem to be in another. Each field has the shape (n,)."""

    source: Floats  # complex positions in the first chip
    target: Floats  # complex positions in the second
    factor: Floats  # complex: the local zoom (modulus) and turn (argument) from source to target
    weight: Floats  # how distinctive the match is, and how surely on both animals

    def take(self, rows: Indices) -> "Correspondences":
        """Return the correspondences at those indices."""
        return Correspondences(self.source[rows], self.target[rows], self.factor[rows], self.weight[rows])

    def strongest(self, count: int) -> "Correspondences":
        """Return up to `count` correspondences of positive weight, heaviest first."""
        positive_count = int((self.weight > 0).sum())
        heaviest_first = np.argsort(-self.weight, kind="stable")
        return self.take(heaviest_first[: min(count, positive_count)])

    def reversed(self) -> "Correspondences":
        """Return the same correspondences, from the second chip to the first."""
        return Correspondences(self.target, self.source, 1 / self.factor, self.weight)


def join(*parts: Correspondences) -> Correspondences:
    """Return the correspondences of all the parts, in order."""
    return Correspondences(
        source=np.concatenate([part.source for part in parts]),
        target=np.concatenate([part.target for part in parts]),
        factor=np.concatenate([part.factor for part in parts]),
        weight=np.concatenate([part.weight for part in parts]),
    )


def keypoint_correspondences(a: Description, b: Description, matches: Matches) -> Correspondences:
    """Return the most distinctive of the keypoint matches from `a` to `b`, heaviest first."""
    frames = Frames.of(a, b, matches)
    sides = np.sqrt([[a.size.prod()], [b.size.prod()]])
    # Keypoints are measured from the centre of the first pixel, and positions here from its corner.
    pixel_positions = frames.xy[..., 0] + 1j * frames.xy[..., 1] + 0.5 + 0.5j
    source, target = (pixel_positions / sides).astype(np.complex64)

    source_scale, target_scale = frames.scales / sides
    factor = (target_scale / source_scale * np.exp(1j * frames.turn)).astype(np.complex64)

    foreground = np.sqrt(a.weights[matches["i"]] * b.weights[matches["j"]])
    weight = ((ZERO_WEIGHT_RATIO - ratios(matches)) * foreground).astype(np.float32)
    return Correspondences(source, target, factor, weight).strongest(MAX_KEYPOINT_CORRESPONDENCES)


def consensus(correspondences: Correspondences) -> float:
    """Return the total weight of the correspondences, each counted by how many of its neighbours move alike."""
    return float(correspondences.weight @ neighbourhood_support(correspondences))


def neighbourhood_support(correspondences: Correspondences) -> Floats:
    """Return, for each correspondence, the total weight of the neighbours that agree with it, (n,)."""
    return agreement(correspondences) @ correspondences.weight


def agreement(correspondences: Correspondences) -> Floats:
    """Return (n, n): how well correspondence i predicts the target of correspondence j, from 0 to 1.

    The prediction applies the zoom and turn of i to the step from its source to that of j. Agreement is 0 on the
    diagonal and beyond `NEIGHBOURHOOD_RADIUS`.
    """
    source = correspondences.source
    target = correspondences.target
    factor = correspondences.factor
    rows = [source.real, source.imag, target.real, target.imag, factor.real, factor.imag]
    return _agreement(np.array(rows, np.float32))


@compiled
def _agreement(rows: Floats) -> Floats:
    """Compute `agreement` from real rows (6, n), in single precision and without branches, so that it vectorises."""
    source_x = rows[0]
    source_y = rows[1]
    target_x = rows[2]
    target_y = rows[3]
    factor_real = rows[4]
    factor_imag = rows[5]
    zero = np.float32(0)
    one = np.float32(1)
    per_overlap = np.float32(1 / OVERLAP_DISTANCE)
    per_squared_radius = np.float32(1 / (NEIGHBOURHOOD_RADIUS * NEIGHBOURHOOD_RADIUS))

    count = len(source_x)
    result = np.empty((count, count), np.float32)
    for i in range(count):
        for j in range(count):
            dx = source_x[j] - source_x[i]
            dy = source_y[j] - source_y[i]
            miss_x = target_x[j] - target_x[i] - (dx * factor_real[i] - dy * factor_imag[i])
            miss_y = target_y[j] - target_y[i] - (dx * factor_imag[i] + dy * factor_real[i])
            squared_distance = dx * dx + dy * dy
            distance = np.sqrt(squared_distance)
            tolerance = np.float32(BASE_TOLERANCE) + np.float32(TOLERANCE_PER_DISTANCE) * distance

            accuracy = max(one - (miss_x * miss_x + miss_y * miss_y) / (tolerance * tolerance), zero)
            nearness = max(one - squared_distance * per_squared_radius, zero)
            independence = min(distance * per_overlap, one)
            score = accuracy * nearness * independence
            result[i, j] = score * score
    return result
