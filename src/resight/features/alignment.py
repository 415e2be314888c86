"""The features that `features=full` adds to the thesis's. docs/features.md explains each group."""

import numpy as np

from resight.features.matching.correspondences import Correspondences, join, neighbourhood_support
from resight.features.matching.dense import dense_correspondences
from resight.features.matching.overlay import Overlay, match_again, overlay
from resight.features.matching.warp import Warp, grow_warp
from resight.runtime.arrays import Floats
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import PatternModel

GROUPS = {
    "consensus": ("keypoints",),
    "dense": ("margin", "consensus", "common_min", "common_max"),
    "warp": ("consensus", "inliers", "inlier_support", "zoom", "stretch", "turn"),
    "aligned": (*(f"level{k}" for k in range(len(SPACINGS))), "margin", "strong", "mean", "shared", "unlike"),
    "look": ("lightness", "hue", "likeness", "shape"),
}
FULL_NAMES = [f"{group}({name})" for group, names in GROUPS.items() for name in names]


def align(
    a: Pattern, b: Pattern, keypoints: Correspondences, turns: tuple[int, ...]
) -> tuple[Correspondences, Warp, list[Overlay]]:
    """The dense matches, the map from `a` to `b`, and each pattern with the other laid over it."""
    dense = dense_correspondences(a, b, turns, keypoints)
    links = join(dense, keypoints)
    warp = grow_warp(links)
    return dense, warp, [overlay(a, b, warp), overlay(b, a, grow_warp(links.reversed()))]


def full_features(
    a: Pattern, b: Pattern, keypoints: Correspondences, turns: tuple[int, ...], pattern_model: PatternModel
) -> Floats:
    """In the order of `FULL_NAMES`."""
    dense, warp, laid = align(a, b, keypoints, turns)
    common = sorted(each.usual for each in (a, b))
    return np.array(
        [
            keypoints.weight @ neighbourhood_support(keypoints),
            *(dense.weight.sum(), dense.weight @ neighbourhood_support(dense), *common),
            *_warp(warp, np.concatenate([dense.weight, keypoints.weight])),
            *np.mean([_aligned(each.base, *match_again(each, pattern_model)) for each in laid], axis=0),
            *look(a, b),
        ],
        np.float32,
    )


def _warp(warp: Warp, weights: Floats) -> list[float]:
    across, down = warp.coefficients[1:3]
    conformal, skew = (across - 1j * down) / 2 + 1e-9, (across + 1j * down) / 2
    shape = abs(np.log(abs(conformal))), abs(skew / conformal), abs(np.sin(np.angle(conformal)))
    return [warp.support.sum(), float(warp.inliers @ weights), float(warp.inliers @ warp.support), *shape]


def _aligned(a: Pattern, similarity: Floats, shared: Floats) -> list[float]:
    margin = similarity - a.commonness
    gains = np.bincount(a.level[a.probes], np.maximum(margin + 0.05, 0) ** 2 * shared, len(SPACINGS))
    total, strong = shared.sum() + 5, np.maximum(margin - 0.1, 0) @ shared
    return [*gains, gains.sum(), strong, margin @ shared / total, shared.sum(), (similarity < 0.25) @ shared / total]


def look(a: Pattern, b: Pattern) -> list[float]:
    hues = [each.colour[1:] / (each.colour[0] + 16) for each in (a, b)]
    shapes = [np.log(each.grey.shape[0] / each.grey.shape[1]) for each in (a, b)]
    likeness = np.linalg.norm(a.likeness - b.likeness)
    return [
        abs(a.colour[0] - b.colour[0]),
        float(np.linalg.norm(hues[0] - hues[1])),
        float(likeness),
        abs(shapes[0] - shapes[1]),
    ]
