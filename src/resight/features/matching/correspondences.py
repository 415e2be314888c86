"""Consensus: a match counts by how many matches near it move alike, so that a body may bend."""

from dataclasses import dataclass

import numpy as np

from resight.features.matching.nearest import Frames, Matches, ratios
from resight.runtime.arrays import Floats, Indices
from resight.runtime.compiled import compiled
from resight.vision.description import Description

#: Distances, in sides of a chip. Matches nearer than NEAR overlap, and would agree anyway.
NEAR, FAR = 0.04, 0.2
SLACK, STRETCH = 0.03, 0.4  # a neighbour may miss by so much, plus this share of its distance
KEYPOINT_LINKS = 100


@dataclass(frozen=True)
class Correspondences:
    """Matches between two chips. Positions are complex, in sides of a square with the chip's area."""

    source: Floats
    target: Floats
    factor: Floats  # complex: the zoom and turn from source to target
    weight: Floats

    def take(self, rows: Indices) -> "Correspondences":
        return Correspondences(*(column[rows] for column in vars(self).values()))

    def strongest(self, count: int) -> "Correspondences":
        return self.take(np.argsort(-self.weight, kind="stable")[: min(count, int((self.weight > 0).sum()))])

    def reversed(self) -> "Correspondences":
        return Correspondences(self.target, self.source, 1 / self.factor, self.weight)


def join(*parts: Correspondences) -> Correspondences:
    return Correspondences(
        *(np.concatenate(columns) for columns in zip(*(vars(part).values() for part in parts), strict=True))
    )


def keypoint_correspondences(a: Description, b: Description, matches: Matches) -> Correspondences:
    """The most distinctive reciprocal matches."""
    frames, sides = Frames.of(a, b, matches), np.sqrt([[a.size.prod()], [b.size.prod()]])
    source, target = ((frames.xy[..., 0] + 1j * frames.xy[..., 1] + 0.5 + 0.5j) / sides).astype(np.complex64)
    scales = frames.scales / sides
    factor = (scales[1] / scales[0] * np.exp(1j * frames.turn)).astype(np.complex64)
    weight = (1.03 - ratios(matches)) * np.sqrt(a.weights[matches["i"]] * b.weights[matches["j"]])
    return Correspondences(source, target, factor, weight.astype(np.float32)).strongest(KEYPOINT_LINKS)


def neighbourhood_support(links: Correspondences) -> Floats:
    """For each link, the weight of the neighbours that agree with it."""
    return agreement(links) @ links.weight


def agreement(links: Correspondences) -> Floats:
    """How well each link (a row) predicts each other one near it, from 0 to 1."""
    parts = [part for each in (links.source, links.target, links.factor) for part in (each.real, each.imag)]
    return _agreement(np.array(parts, np.float32))


@compiled
def _agreement(parts: Floats) -> Floats:
    """Without branches and in single precision, so that the processor takes many links at once."""
    x, y, u, v, cos, sin = parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]
    zero, one, near, far = np.float32(0), np.float32(1), np.float32(1 / NEAR), np.float32(1 / (FAR * FAR))
    agreed = np.empty((len(x), len(x)), np.float32)
    for i in range(len(x)):
        for j in range(len(x)):
            dx, dy = x[j] - x[i], y[j] - y[i]
            du, dv = u[j] - u[i] - (dx * cos[i] - dy * sin[i]), v[j] - v[i] - (dx * sin[i] + dy * cos[i])
            squared = dx * dx + dy * dy
            distance = np.sqrt(squared)
            allowed = np.float32(SLACK) + np.float32(STRETCH) * distance
            fit = max(one - (du * du + dv * dv) / (allowed * allowed), zero) * max(one - squared * far, zero)
            fit *= min(distance * near, one)
            agreed[i, j] = fit * fit
    return agreed
