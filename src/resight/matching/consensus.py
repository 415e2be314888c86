"""Consensus: a match counts by how many matches near it move alike, so that a body may bend."""

from dataclasses import dataclass

import numpy as np

from resight.matching.correspondences import Frames, Matches, ratios
from resight.runtime.arrays import Floats, Indices
from resight.vision.description import Description

#: Distances, in sides of a chip. Matches nearer than NEAR overlap, and would agree anyway.
NEAR, FAR = 0.04, 0.2
SLACK, STRETCH = 0.03, 0.4  # a neighbour may miss by so much, plus this share of its distance
KEYPOINT_LINKS = 100


@dataclass(frozen=True)
class Links:
    """Matches between two chips. Positions are complex, in sides of a square with the chip's area."""

    source: Floats
    target: Floats
    factor: Floats  # complex: the zoom and turn from source to target
    weight: Floats

    def take(self, rows: Indices) -> "Links":
        return Links(*(column[rows] for column in vars(self).values()))

    def strongest(self, count: int) -> "Links":
        return self.take(np.argsort(-self.weight, kind="stable")[: min(count, int((self.weight > 0).sum()))])

    def reversed(self) -> "Links":
        return Links(self.target, self.source, 1 / self.factor, self.weight)


def join(*parts: Links) -> Links:
    return Links(*(np.concatenate(columns) for columns in zip(*(vars(part).values() for part in parts), strict=True)))


def keypoint_links(a: Description, b: Description, matches: Matches) -> Links:
    """The most distinctive reciprocal matches."""
    frames, sides = Frames.of(a, b, matches), np.sqrt([[a.size.prod()], [b.size.prod()]])
    source, target = ((frames.xy[..., 0] + 1j * frames.xy[..., 1] + 0.5 + 0.5j) / sides).astype(np.complex64)
    scales = frames.scales / sides
    factor = (scales[1] / scales[0] * np.exp(1j * frames.turn)).astype(np.complex64)
    weight = (1.03 - ratios(matches)) * np.sqrt(a.weights[matches["i"]] * b.weights[matches["j"]])
    return Links(source, target, factor, weight.astype(np.float32)).strongest(KEYPOINT_LINKS)


def neighbours(links: Links) -> tuple[Indices, Indices, Floats]:
    """Each two links that are near each other, and how well the first predicts the second, from 0 to 1."""
    x, y = links.source.real, links.source.imag
    first, second = np.nonzero(np.square(x - x[:, None]) + np.square(y - y[:, None]) < FAR**2)
    apart = links.source[second] - links.source[first]
    distance, miss = abs(apart), abs(links.target[second] - links.target[first] - apart * links.factor[first])
    fit = np.maximum(1 - np.square(miss / (SLACK + STRETCH * distance)), 0) * (1 - np.square(distance / FAR))
    return first, second, np.square(fit * np.minimum(distance / NEAR, 1))


def backing(links: Links) -> Floats:
    """For each link, the weight of the neighbours that agree with it."""
    first, second, agreement = neighbours(links)
    return np.bincount(first, agreement * links.weight[second], len(links.weight))
