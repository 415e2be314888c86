"""Confidence intervals from resampling animals, since pairs that share an animal are not independent."""

from collections.abc import Iterator

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask

RESAMPLES = 400


def resampled_weights(animals: Indices) -> Iterator[Floats]:
    """How often each of the (n, 2) pairs occurs, in each resample. The same pairs get the same resamples."""
    codes, inverse = np.unique(animals, return_inverse=True)
    first, second = inverse.reshape(-1, 2).T
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(len(codes), size=len(codes)), minlength=len(codes))
        yield drawn[first] * np.where(first == second, 1.0, drawn[second])


def resample_ranking(scores: Floats, truth: Mask, animals: Indices) -> dict[str, Floats]:
    """The `average_precision` and `auc` of each resample; NaN where one lacks a class."""
    level, results = np.unique(-scores, return_inverse=True)[1], []
    for weights in resampled_weights(animals):
        hits, misses = np.bincount(level, weights * truth), np.bincount(level, weights * ~truth)
        found, both = np.cumsum(hits), hits.sum() * misses.sum()
        precision = found / np.maximum(found + np.cumsum(misses), 1)
        results.append(
            (hits @ precision / hits.sum(), misses @ (found - hits / 2) / both) if both else (np.nan, np.nan)
        )
    return dict(zip(("average_precision", "auc"), np.transpose(results), strict=True))


def resample_share(happened: Mask, among: Mask, animals: Indices) -> Floats:
    """The share of the pairs in `among` for which something happened, in each resample."""
    totals = np.array([(weights @ (happened & among), weights @ among) for weights in resampled_weights(animals)])
    return totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], np.nan)


def interval(resampled: Floats) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return float(low), float(high)
