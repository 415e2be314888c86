"""A smooth, non-rigid map from one chip to another, grown outwards from their best-supported correspondence.

The map is an affine part plus a grid of Gaussian bumps, fitted by Bayesian linear regression. Its shape gives
features of its own, and `overlay` uses it to bend one animal onto the other.

Positions are complex numbers x + iy, in chip sides, so that one complex coefficient moves a point both ways.
"""

from dataclasses import dataclass

import numpy as np

from resight.features.matching.correspondences import Correspondences, agreement
from resight.runtime.arrays import Floats

#: The distance between the bumps, and their sigma. Closer ones would bend more sharply, and fit false matches too.
BUMP_SPACING = 0.18
#: The bumps' centres along each axis, in spacings from the seed. Together they span about a chip.
BUMP_CENTRES = np.arange(-2.5, 3)
BUMP_COUNT = len(BUMP_CENTRES) ** 2

#: How far each kind of coefficient is expected to stray from the seed's own map. The seed's place is surer than its
#: zoom and turn, and a body bends only a little.
SHIFT_SIGMA = 0.03
SLOPE_SIGMA = 0.25
BUMP_SIGMA = 0.025
#: The error in a true correspondence's position, which is about the spacing of a pattern's points.
POSITION_SIGMA = 0.012
#: The map's uncertainty counts only up to this. Otherwise, any false match far from the inliers would be admitted.
MAX_PREDICTION_SIGMA = 0.04
#: A correspondence drops out of the fit where its squared miss reaches so many variances: about 3.5 sigmas.
OUTLIER_VARIANCES = 12
#: Each round of fitting lets the inliers spread farther from the seed, and costs a matrix inversion.
ROUNDS = 4

_PRIOR_SIGMAS = np.concatenate([[SHIFT_SIGMA, SLOPE_SIGMA, SLOPE_SIGMA], np.full(BUMP_COUNT, BUMP_SIGMA)])
_PRIOR_PRECISION = np.diag(_PRIOR_SIGMAS**-2)


@dataclass(frozen=True)
class Warp:
    """A map between two chips, and what it made of the n correspondences that it was fitted to."""

    origin: complex  # the seed's position in the first chip
    coefficients: Floats  # complex: the origin's target, the slopes along x and along y, and then each bump's move
    support: Floats  # (n,) each correspondence's weight, times its neighbourhood support
    inliers: Floats  # (n,) how well each fits the map, from 0 for an outlier to 1

    def __call__(self, points: Floats) -> Floats:
        """Return where complex points of the first chip, in an array of any shape, lie in the second."""
        basis = _basis(points - self.origin)
        return basis @ self.coefficients.real + 1j * (basis @ self.coefficients.imag)


def grow_warp(correspondences: Correspondences) -> Warp:
    """Return the warp that fits the correspondences around the best-supported one, or the identity if there are none.

    The first fit uses that seed and the neighbours that agree with it. Each round then admits the correspondences
    that the fit predicts well. Far from those that it has, the fit is less certain, so it admits larger misses.
    """
    if not len(correspondences.weight):
        return Warp(0, _similarity_coefficients(target=0, factor=1), np.zeros(0), np.zeros(0))

    agreements = agreement(correspondences)
    support = correspondences.weight * (agreements @ correspondences.weight.astype(float))
    seed = support.argmax()
    trust = np.sqrt(support / (support[seed] + 1e-12))
    origin = complex(correspondences.source[seed])
    prior_mean = _similarity_coefficients(correspondences.target[seed], correspondences.factor[seed])

    basis = _basis(correspondences.source - origin)
    residuals = (correspondences.target - basis @ prior_mean).view(float).reshape(-1, 2)  # columns x and y
    inliers = agreements[seed].astype(float)
    inliers[seed] = 1
    for _ in range(ROUNDS):
        weighted_basis = basis.T * (inliers * trust / POSITION_SIGMA**2)
        covariance = np.linalg.inv(weighted_basis @ basis + _PRIOR_PRECISION)
        correction = covariance @ (weighted_basis @ residuals)

        prediction_variance = ((basis @ covariance) * basis).sum(axis=1)
        variance = np.minimum(prediction_variance, MAX_PREDICTION_SIGMA**2) + POSITION_SIGMA**2
        squared_miss = np.square(residuals - basis @ correction).sum(axis=1)
        inliers = np.maximum(1 - squared_miss / (OUTLIER_VARIANCES * variance), 0) ** 2  # Tukey's biweight
    return Warp(origin, prior_mean + correction @ [1, 1j], support, inliers)


def _similarity_coefficients(target: complex, factor: complex) -> Floats:
    """Return the coefficients of the map that sends the origin to `target`, and zooms and turns by `factor`."""
    coefficients = np.zeros(3 + BUMP_COUNT, complex)
    coefficients[:3] = [target, factor, 1j * factor]
    return coefficients


def _basis(points: Floats) -> Floats:
    """Return the basis functions at complex points, along a new last axis: 1, x, y, and then each bump's height."""
    affine = np.stack([np.ones(points.shape), points.real, points.imag], axis=-1)
    along_x = _bump_heights(points.real)
    along_y = _bump_heights(points.imag)
    bumps = (along_x[..., None] * along_y[..., None, :]).reshape(*points.shape, -1)
    return np.concatenate([affine, bumps], axis=-1)


def _bump_heights(coordinates: Floats) -> Floats:
    """Return the height of a Gaussian at each of `BUMP_CENTRES`, along a new last axis."""
    return np.exp(-np.square(coordinates[..., None] / BUMP_SPACING - BUMP_CENTRES) / 2)
