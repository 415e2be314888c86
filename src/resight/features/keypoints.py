"""The feature group of keypoints: statistics of the matches that pass spatial verification.

These are the "local" features of Crall's thesis. For each threshold on Lowe's ratio, the matches below it are verified,
and then counted and summarised, which gives 61 features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.data.annotation import Annotation
from resight.features.group import FeatureGroup, KeypointMatching
from resight.features.matching.geometry import verify_geometry
from resight.features.matching.nearest import Frames, Matches, ratios
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.vision.description import Description, Extractor, describe

#: What is measured of each verified match, under the thesis's names.
MEASUREMENTS = (
    "fgweight",  # how likely both keypoints are to lie on the animal
    "match_dist",  # between the two descriptors
    "norm_dist",  # to the next nearest descriptor, the normaliser
    "weighted_norm_dist",
    "ratio_score",  # 1 - match_dist / norm_dist
    "weighted_ratio_score",
    "sver_err_xy",  # the errors in position, scale and orientation that spatial verification leaves
    "sver_err_scale",
    "sver_err_ori",
    "norm_x1",  # the keypoints' positions, from 0 to 1 across each chip
    "norm_y1",
    "norm_x2",
    "norm_y2",
    "scale1",  # the keypoints' sizes, in pixels
    "scale2",
)
STATISTICS = ("sum", "mean", "std", "med")


@dataclass(frozen=True)
class KeypointFeatures(FeatureGroup[Description]):
    """Summarises the verified keypoint matches below each of `ratio_thresholds`."""

    kind = "keypoints"

    ratio_thresholds: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        """Names such as `mean(ratio_score[ratio<0.85])`."""
        names = []
        for threshold in self.ratio_thresholds:
            names.append(f"len(matches[ratio<{threshold}])")
            for statistic in STATISTICS:
                names += [f"{statistic}({measurement}[ratio<{threshold}])" for measurement in MEASUREMENTS]
        return names

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Description:
        """The chip's keypoints and their descriptors."""
        return describe(annotation, extractor, cache)

    def measure(self, a: Description, b: Description, keypoints: KeypointMatching) -> Floats:
        """The count and statistics of the verified matches, for each threshold in turn."""
        by_threshold = measure_verified_matches(a, b, keypoints.matches, self.ratio_thresholds)
        return np.concatenate([summarise(measurements) for measurements in by_threshold])


def measure_verified_matches(
    a: Description, b: Description, matches: Matches, thresholds: Sequence[float]
) -> list[Floats]:
    """For each ratio threshold, the `MEASUREMENTS` of the matches below it that pass verification, shape (n, 15).

    A match that is verified at several thresholds gets its smallest errors in all of them.
    """
    matches = matches[ratios(matches) < max(thresholds)]
    ratio = ratios(matches)
    errors_by_threshold = np.full((len(thresholds), len(matches), 3), np.nan)  # NaN where a match is not verified
    for errors, threshold in zip(errors_by_threshold, thresholds, strict=True):
        below = ratio < threshold
        errors[below] = verify_geometry(Frames.of(a, b, matches[below]))

    i, j = matches["i"], matches["j"]
    normaliser = matches["normaliser"]
    weight = np.sqrt(a.weights[i] * b.weights[j])
    appearance = [weight, matches["distance"], normaliser, weight * normaliser, 1 - ratio, weight * (1 - ratio)]
    smallest_errors = np.fmin.reduce(errors_by_threshold)
    position = [a.xy[i] / a.size, b.xy[j] / b.size, a.scales[i], b.scales[j]]
    measurements = np.column_stack([*appearance, smallest_errors, *position])
    return [measurements[~np.isnan(errors[:, 0])] for errors in errors_by_threshold]


def summarise(measurements: Floats) -> Floats:
    """The count of the (n, 15) measurements and their `STATISTICS`, shape (61,).

    With no matches, the count and the sums are 0 and the other statistics are NaN.
    """
    count = len(measurements)
    if not count:
        return np.concatenate([np.zeros(1 + len(MEASUREMENTS)), np.full(3 * len(MEASUREMENTS), np.nan)])
    total = measurements.sum(axis=0)
    ordered = np.sort(measurements, axis=0)
    median = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2  # np.median takes ten times as long
    return np.concatenate([[count], total, total / count, measurements.std(axis=0), median])
