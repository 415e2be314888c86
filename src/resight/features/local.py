"""The thesis's local features: 61 statistics of the verified correspondences, per ratio threshold."""

from collections.abc import Sequence

import numpy as np

from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames, Matches, ratios
from resight.runtime.arrays import Floats
from resight.vision.description import Description

MEASUREMENTS = (
    *("fgweight", "match_dist", "norm_dist", "weighted_norm_dist", "ratio_score", "weighted_ratio_score"),
    *("sver_err_xy", "sver_err_scale", "sver_err_ori"),
    *("norm_x1", "norm_y1", "norm_x2", "norm_y2", "scale1", "scale2"),
)
STATISTICS = ("sum", "mean", "std", "med")


def local_names(thresholds: Sequence[float]) -> list[str]:
    kinds = [("len", "matches"), *((statistic, name) for statistic in STATISTICS for name in MEASUREMENTS)]
    return [f"{statistic}({name}[ratio<{threshold}])" for threshold in thresholds for statistic, name in kinds]


def measure_groups(a: Description, b: Description, matches: Matches, thresholds: Sequence[float]) -> list[Floats]:
    """For each threshold, the `MEASUREMENTS` (n, 15) of the correspondences below it that pass verification.

    A correspondence that is verified at several thresholds has its smallest errors in all of them.
    """
    matches = matches[ratios(matches) < max(thresholds)]
    ratio, errors = ratios(matches), np.full((len(thresholds), len(matches), 3), np.nan)
    for group, threshold in zip(errors, thresholds, strict=True):
        group[ratio < threshold] = verify_geometry(Frames.of(a, b, matches[ratio < threshold]))
    i, j, normaliser = matches["i"], matches["j"], matches["normaliser"]
    weight = np.sqrt(a.weights[i] * b.weights[j])
    appearance = [weight, matches["distance"], normaliser, weight * normaliser, 1 - ratio, weight * (1 - ratio)]
    position = [a.xy[i] / a.size, b.xy[j] / b.size, a.scales[i], b.scales[j]]
    measured = np.column_stack([*appearance, np.fmin.reduce(errors), *position])
    return [measured[~np.isnan(group[:, 0])] for group in errors]


def summarise(group: Floats) -> Floats:
    """The count and `STATISTICS` of one group. With no correspondences, count and sums are 0 and the rest NaN."""
    if not len(group):
        return np.concatenate([np.zeros(1 + len(MEASUREMENTS)), np.full(3 * len(MEASUREMENTS), np.nan)])
    count, total, ordered = len(group), group.sum(axis=0), np.sort(group, axis=0)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2  # np.median takes ten times as long
    return np.concatenate([[count], total, total / count, group.std(axis=0), median])
