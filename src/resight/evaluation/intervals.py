"""Bootstrap confidence intervals. Animals are resampled, since pairs that share an animal are not independent."""

from collections.abc import Iterator

import numpy as np

from resight.runtime.arrays import Floats, Indices, Mask

#: Enough to put ten resamples in each tail of a 95% interval.
RESAMPLES = 400


def resampled_weights(animals: Indices) -> Iterator[Floats]:
    """For each resample, how often each pair occurs in it, shape (n,). `animals` has the pairs' codes, shape (n, 2).

    The same pairs always get the same resamples, so two models' resampled scores can be subtracted.
    """
    codes, positions = np.unique(animals, return_inverse=True)
    first, second = positions.reshape(-1, 2).T
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(rng.integers(len(codes), size=len(codes)), minlength=len(codes))
        yield times_drawn[first] * np.where(first == second, 1.0, times_drawn[second])


def resample_ranking(scores: Floats, truth: Mask, animals: Indices) -> dict[str, Floats]:
    """The `average_precision` and the `auc` of each resample. They are NaN for one that lacks a class."""
    rank = np.unique(-scores, return_inverse=True)[1]  # 0 is the best, and tied pairs share a rank
    results = [_ranking_scores(rank, truth, weights) for weights in resampled_weights(animals)]
    average_precision, auc = np.transpose(results)
    return {"average_precision": average_precision, "auc": auc}


def resample_rate(happened: Mask, among: Mask, animals: Indices) -> Floats:
    """In each resample, the fraction of the pairs `among` to which something happened, or NaN if there are none."""
    totals = [(weights @ (happened & among), weights @ among) for weights in resampled_weights(animals)]
    counted, out_of = np.transpose(totals)
    return counted / np.where(out_of > 0, out_of, np.nan)


def interval(resampled: Floats) -> tuple[float, float]:
    """The ends of the middle 95% of the resampled values."""
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return float(low), float(high)


def _ranking_scores(rank: Indices, truth: Mask, weights: Floats) -> tuple[float, float]:
    """The weighted average precision and AUC. scikit-learn's would sort the pairs again for every resample."""
    positives = np.bincount(rank, weights * truth)
    negatives = np.bincount(rank, weights * ~truth)
    comparisons = positives.sum() * negatives.sum()
    if not comparisons:
        return np.nan, np.nan
    found = np.cumsum(positives)
    precision = found / np.maximum(found + np.cumsum(negatives), 1)
    return positives @ precision / positives.sum(), negatives @ (found - positives / 2) / comparisons
