"""The feature group of alignment, which `features=full` adds: how well the markings agree once they are overlaid.

Dense descriptors are matched, a smooth warp is grown through the matches, and each animal's markings are laid over the
other's. The features describe each of those steps. docs/features.md explains them one by one.

A pair that this leaves unsure gets a second look, which takes three times as long and aligns more closely.

Positions are complex numbers, x + iy, so that a zoom and a turn together are one multiplication.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from resight.data.annotation import Annotation
from resight.features.group import FeatureGroup, KeypointMatching, TrainingPhotos
from resight.features.matching.correspondences import Correspondences, consensus, join
from resight.features.matching.dense import dense_correspondences
from resight.features.matching.flow import follow_flow
from resight.features.matching.overlay import Overlay, match_again, overlay
from resight.features.matching.warp import Warp, grow_warp
from resight.runtime.arrays import Floats, Learned
from resight.runtime.cache import Cache
from resight.vision.description import Extractor
from resight.vision.pattern import SPACINGS, TURNS, Pattern, pattern_of
from resight.vision.pattern_model import PatternModel

APPEARANCE = ("lightness", "hue", "likeness", "shape")
#: The features by the prefix of their names, as in `warp(zoom)`.
FAMILIES = {
    "consensus": ("keypoints",),
    "dense": ("margin", "consensus", "common_min", "common_max"),
    "warp": ("consensus", "inliers", "inlier_support", "zoom", "stretch", "turn"),
    "aligned": (*(f"level{k}" for k in range(len(SPACINGS))), "margin", "strong", "mean", "shared", "unlike"),
    "look": APPEARANCE,
}
ALIGNMENT_NAMES = [f"{prefix}({name})" for prefix, names in FAMILIES.items() for name in names]
#: The `aligned` family after the second look. A pair that gets none repeats its values.
SECOND_LOOK_NAMES = [f"realigned({name})" for name in FAMILIES["aligned"]]
#: A pair is unsure if its `aligned(margin)` is in this range. Most strangers stay below it, and none passed it.
UNSURE_MARGINS = (0.3, 5.0)
#: Where `margin` is among the `aligned` family.
MARGIN = FAMILIES["aligned"].index("margin")
#: A correspondence that fits the first warp less than this is left for the second.
MAX_LEFTOVER_FIT = 0.1

#: A probe's margin is its similarity to the other animal, less what it reaches on strangers. That baseline is the best
#: of many strangers, so a probe that falls short of it by less than this still counts for a little.
MARGIN_ALLOWANCE = 0.05
#: Only the margin beyond this counts as strong evidence.
STRONG_MARGIN = 0.1
#: Below this similarity, two overlaid places plainly show different markings.
UNLIKE_SIMILARITY = 0.25
#: Added to the weight of the shared probes, so that averages over a tiny overlap shrink towards 0.
PRIOR_PROBES = 5
#: Lab's lightness is 116 f(Y) - 16. Dividing a and b by lightness + 16 makes a hue independent of the exposure.
LAB_OFFSET = 16


@dataclass(frozen=True)
class AlignmentFeatures(FeatureGroup[Pattern]):
    """Aligns two dense patterns and compares them place by place. It needs a pattern model, which `learn` fits."""

    kind = "alignment"
    learned_types: ClassVar[dict[str, type[Learned]]] = {"pattern_model": PatternModel}

    pattern_model: PatternModel | None = None
    second_look: bool = False  # older models take none

    @property
    def names(self) -> list[str]:
        """The `ALIGNMENT_NAMES`, and those of the second look if it is taken."""
        return ALIGNMENT_NAMES + SECOND_LOOK_NAMES if self.second_look else ALIGNMENT_NAMES

    def learn(self, photos: TrainingPhotos) -> Self:
        """The group with a pattern model of these photos."""
        return replace(self, pattern_model=photos.fit_pattern_model())

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Pattern:
        """The dense description of the chip's markings."""
        assert self.pattern_model, "the group has not learned yet"
        return pattern_of(annotation, extractor, self.pattern_model, cache)

    def measure(self, a: Pattern, b: Pattern, keypoints: KeypointMatching) -> Floats:
        """The features of each of the `FAMILIES` in turn, and then those of the second look."""
        assert self.pattern_model, "the group has not learned yet"
        sparse = keypoints.correspondences
        alignment = align(a, b, sparse, TURNS[keypoints.extractor.orientation])
        dense = alignment.dense
        both_ways = [_overlay_features(overlaid, self.pattern_model) for overlaid in alignment.overlays]
        values = [
            consensus(sparse),
            dense.weight.sum(),
            consensus(dense),
            *commonness_range(a, b),
            *_warp_features(alignment.warps[0], alignment.correspondences.weight),
            *np.mean(both_ways, axis=0),
            *appearance_features(a, b),
        ]
        if self.second_look:
            low, high = UNSURE_MARGINS
            if low < np.mean(both_ways, axis=0)[MARGIN] < high:
                both_ways = _look_again(alignment, both_ways, self.pattern_model)
            values.extend(np.mean(both_ways, axis=0))
        return np.array(values, np.float32)


@dataclass(frozen=True)
class Alignment:
    """Two patterns, brought into register."""

    dense: Correspondences  # the matches of the dense descriptors
    correspondences: Correspondences  # those and the keypoints' matches, to which the warps were fitted
    warps: tuple[Warp, Warp]  # from the first pattern to the second, and back
    overlays: tuple[Overlay, Overlay]  # each pattern with the other laid over it


def align(a: Pattern, b: Pattern, sparse: Correspondences, turns: tuple[int, ...]) -> Alignment:
    """Align two patterns by their dense matches and the keypoints' `sparse` ones.

    `turns` are the eighths of a circle by which one may be turned against the other.
    """
    dense = dense_correspondences(a, b, turns, sparse)
    correspondences = join(dense, sparse)
    forwards = grow_warp(correspondences)
    backwards = grow_warp(correspondences.reversed())
    return Alignment(dense, correspondences, (forwards, backwards), (overlay(a, b, forwards), overlay(b, a, backwards)))


def _look_again(alignment: Alignment, first_look: list[list[float]], pattern_model: PatternModel) -> list[list[float]]:
    """The `aligned` family of each overlay, after two corrections to it. `first_look` has those values before them.

    The warp may have grown from a false match, so another is grown from the correspondences that it left out, and the
    better one is kept. That overlay is then moved locally, to where its markings fit best.
    """
    a, b = (overlaid.base for overlaid in alignment.overlays)
    directions = [(a, b, alignment.correspondences), (b, a, alignment.correspondences.reversed())]
    second_look = []
    for k, (base, other, correspondences) in enumerate(directions):
        leftovers = correspondences.take(np.flatnonzero(alignment.warps[k].inliers < MAX_LEFTOVER_FIT))
        rival = overlay(base, other, grow_warp(leftovers))
        rival_is_better = _overlay_features(rival, pattern_model)[MARGIN] > first_look[k][MARGIN]
        better = rival if rival_is_better else alignment.overlays[k]
        second_look.append(_overlay_features(follow_flow(better, other, pattern_model), pattern_model))
    return second_look


def commonness_range(a: Pattern, b: Pattern) -> list[float]:
    """How much each pattern resembles strangers on average: the lower value, then the higher."""
    return sorted([a.usual, b.usual])


def appearance_features(a: Pattern, b: Pattern) -> list[float]:
    """The differences in `APPEARANCE`, which need no alignment. Each is 0 for two identical chips."""
    lightness = abs(a.colour[0] - b.colour[0])
    hue = np.linalg.norm(_hue(a) - _hue(b))
    likeness = np.linalg.norm(a.likeness - b.likeness)  # whether they resemble the same training animals
    shape = abs(_log_aspect(a) - _log_aspect(b))
    return [lightness, float(hue), float(likeness), shape]


def _hue(pattern: Pattern) -> Floats:
    return pattern.colour[1:] / (pattern.colour[0] + LAB_OFFSET)


def _log_aspect(pattern: Pattern) -> float:
    height, width = pattern.grey.shape
    return np.log(height / width)


def _warp_features(warp: Warp, weights: Floats) -> list[float]:
    """How well the warp is supported, and how far its linear part is from the identity.

    The linear part is split into a conformal part (zoom and turn) and the rest (stretch).
    """
    across, down = warp.coefficients[1:3]
    conformal = (across - 1j * down) / 2 + 1e-9
    anticonformal = (across + 1j * down) / 2
    zoom = abs(np.log(abs(conformal)))
    stretch = abs(anticonformal / conformal)
    turn = abs(np.sin(np.angle(conformal)))
    return [warp.support.sum(), float(warp.inliers @ weights), float(warp.inliers @ warp.support), zoom, stretch, turn]


def _overlay_features(overlaid: Overlay, pattern_model: PatternModel) -> list[float]:
    """The `aligned` family, for one pattern with the other laid over it. Probes count where both show markings."""
    pattern = overlaid.base
    similarity, shared = match_again(overlaid, pattern_model)
    margin = similarity - pattern.commonness
    evidence = np.maximum(margin + MARGIN_ALLOWANCE, 0) ** 2 * shared
    by_level = np.bincount(pattern.level[pattern.probes], evidence, len(SPACINGS))
    strong = np.maximum(margin - STRONG_MARGIN, 0) @ shared
    total = shared.sum() + PRIOR_PROBES
    mean = margin @ shared / total
    unlike = (similarity < UNLIKE_SIMILARITY) @ shared / total
    return [*by_level, by_level.sum(), strong, mean, shared.sum(), unlike]
