"""A smooth, non-rigid map from one chip to another, grown outwards from their best-supported match."""

from dataclasses import dataclass

import numpy as np

from resight.features.matching.correspondences import Correspondences, agreement
from resight.runtime.arrays import Floats

SPACING = 0.18  # of the bumps that bend the map
KNOTS = np.arange(-2.5, 3)
BUMPS = len(KNOTS) ** 2
NOISE = 0.012  # of a match's position
#: How far the shift, the two slopes and each bump are expected to stray from the first match's own map.
SPREAD = np.array([0.03, 0.25, 0.25, *[0.025] * BUMPS])
ROUNDS = 4


@dataclass(frozen=True)
class Warp:
    origin: complex
    coefficients: Floats  # complex, of `_basis`
    support: Floats  # each link's weight, times that of the neighbours that agree with it
    inliers: Floats  # each link's share in the fit, from 0 to 1

    def __call__(self, points: Floats) -> Floats:
        basis = _basis(points - self.origin)
        return basis @ self.coefficients.real + 1j * (basis @ self.coefficients.imag)


def _basis(points: Floats) -> Floats:
    across, down = (np.exp(-np.square(axis[..., None] / SPACING - KNOTS) / 2) for axis in (points.real, points.imag))
    bumps = (across[..., None] * down[..., None, :]).reshape(*points.shape, -1)
    return np.concatenate([np.stack([np.ones(points.shape), points.real, points.imag], -1), bumps], -1)


def grow_warp(links: Correspondences) -> Warp:
    """A Gaussian process, refitted as it admits links. Far from those that it has, it admits larger misses."""
    if not len(links.weight):
        return Warp(0, np.array([0, 1, 1j, *[0] * BUMPS]), np.zeros(0), np.zeros(0))
    agreed = agreement(links)
    support = links.weight * (agreed @ links.weight.astype(float))
    seed = support.argmax()
    origin, factor = complex(links.source[seed]), links.factor[seed]
    start = np.array([links.target[seed], factor, 1j * factor, *[0] * BUMPS], complex)
    basis = _basis(links.source - origin)
    offsets, trust = (
        (links.target - basis @ start).view(float).reshape(-1, 2),
        np.sqrt(support / (support[seed] + 1e-12)),
    )
    inliers = agreed[seed].astype(float)
    inliers[seed] = 1
    for _ in range(ROUNDS):
        weighted = basis.T * (inliers * trust / NOISE**2)
        covariance = np.linalg.inv(weighted @ basis + np.diag(SPREAD**-2))
        change = covariance @ (weighted @ offsets)
        variance = np.minimum(((basis @ covariance) * basis).sum(axis=1), 0.04**2) + NOISE**2
        inliers = np.maximum(1 - np.square(offsets - basis @ change).sum(axis=1) / (12 * variance), 0) ** 2
    return Warp(origin, start + change @ [1, 1j], support, inliers)
