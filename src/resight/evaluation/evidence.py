"""Pictures of why a pair got its verdict."""

import io

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from resight.data.annotation import Annotation
from resight.features.alignment import align
from resight.features.feature_set import FeatureSet
from resight.features.group import KeypointMatching
from resight.features.keypoints import MEASUREMENTS, measure_verified_matches
from resight.features.matching.overlay import match_again
from resight.features.pairs import Pair, in_order
from resight.runtime.arrays import Pixels
from resight.runtime.cache import Cache
from resight.verifier import Verdict
from resight.vision.pattern import TURNS, pattern_of
from resight.vision.pattern_model import PatternModel

HEIGHT, GAP = 420, 12
MAX_LINES = 25
SMOOTHING = 0.025  # of a chip's side
STRENGTH = ScalarMappable(Normalize(0, 0.5), colormaps["cool"])
AGREEMENT = ScalarMappable(Normalize(-0.2, 0.2), LinearSegmentedColormap.from_list("", ["#f25c05", "#ddd", "#0a84ff"]))
DECISION_COLOURS = {"positive": "#1a7f37", "negative": "#b42318", "incomparable": "#57606a", "review": "#9a6700"}


def draw_pair(pair: Pair, features: FeatureSet, cache: Cache) -> tuple[Pixels, int]:
    """Both chips side by side with their strongest verified correspondences joined, and how many there are in all."""
    ordered = in_order(*pair)
    keypoints = KeypointMatching(ordered, features.extractor, cache, cache)
    groups = measure_verified_matches(*keypoints.descriptions, keypoints.matches, features.ratio_thresholds)
    group = groups[int(np.argmax(features.ratio_thresholds))]
    strength, first = group[:, MEASUREMENTS.index("ratio_score")], MEASUREMENTS.index("norm_x1")
    points = group[:, first : first + 4].reshape(-1, 2, 2)[:, :: 1 if ordered[0] is pair[0] else -1]
    chips = [_scaled_chip(annotation, features, cache) for annotation in pair]
    picture, widths = _side_by_side(chips), [chip.shape[1] for chip in chips]
    ends = np.rint(points * [[widths[0], HEIGHT], [widths[1], HEIGHT]] + [[0, 0], [widths[0] + GAP, 0]]).astype(int)
    for rank, k in reversed(list(enumerate(np.argsort(-strength)))):
        colour = STRENGTH.to_rgba(strength[k : k + 1], bytes=True)[0, :3].tolist()
        if rank < MAX_LINES:
            cv2.line(picture, ends[k, 0].tolist(), ends[k, 1].tolist(), colour, 1, cv2.LINE_AA)
        for end in ends[k].tolist():
            cv2.circle(picture, end, 3, colour, -1 if rank < MAX_LINES else 1, cv2.LINE_AA)
    return picture, len(group)


def draw_agreement(pair: Pair, features: FeatureSet, pattern_model: PatternModel, cache: Cache) -> Pixels:
    """Both chips in grey. What both show is coloured by how far its match beats other animals' best."""
    ordered, extractor, painted = in_order(*pair), features.extractor, []
    a, b = (pattern_of(annotation, extractor, pattern_model, cache) for annotation in ordered)
    keypoints = KeypointMatching(ordered, extractor, cache, cache)
    overlays = align(a, b, keypoints.correspondences, TURNS[extractor.orientation]).overlays
    for annotation, laid in zip(ordered, overlays, strict=True):
        grey = _scaled_chip(annotation, features, cache).mean(axis=2, keepdims=True)
        (similarity, shared), side = match_again(laid, pattern_model), np.sqrt(grey.size)
        at, edges = laid.base.xy[laid.base.probes] * side, [np.arange(length + 1) for length in grey.shape[:2]]
        margin, weight = (
            cv2.GaussianBlur(np.histogram2d(at.imag, at.real, edges, weights=weights)[0], (0, 0), SMOOTHING * side)
            for weights in ((similarity - laid.base.commonness) * shared, shared)
        )
        colours = AGREEMENT.to_rgba(margin / (weight + 1e-12), bytes=True)[..., :3]
        opacity = 0.65 * np.clip(weight[..., None] * grey.size / len(at) - 0.1, 0, 1)
        painted.append(grey * (1 - opacity) + colours * opacity)
    return _side_by_side(painted[:: 1 if ordered[0] is pair[0] else -1])


def plot_verdict(pair: Pair, verdict: Verdict, features: FeatureSet, cache: Cache) -> bytes:
    """A PNG of the verdict, both chips with their correspondences and, but for `thesis`, where they agree."""
    picture, count = draw_pair(pair, features, cache)
    label = f"Distinctiveness of the {count} verified correspondences (lines join the best {min(count, MAX_LINES)})"
    panels = [(picture, STRENGTH, label)]
    if features.pattern_model:
        label = "Similarity once aligned, less the best that other animals reach: orange disagrees, blue agrees"
        panels.append((draw_agreement(pair, features, features.pattern_model, cache), AGREEMENT, label))
    height = min(12 * HEIGHT / picture.shape[1], 6) + 0.8
    figure = Figure(figsize=(12, len(panels) * height + 0.7), layout="constrained")
    figure.suptitle(
        f"{verdict.decision}: {verdict.reason}", color=DECISION_COLOURS[verdict.decision], size=15, weight="bold"
    )
    for axes, (pixels, scale, label) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        axes.imshow(pixels)
        axes.set_axis_off()
        figure.colorbar(scale, ax=axes, location="bottom", shrink=0.4, aspect=50, pad=0.02, label=label)
    shares = "    ".join(
        f"{name.removeprefix('p_')} {value:.1%}" for name, value in vars(verdict).items() if name.startswith("p_")
    )
    figure.axes[0].set_title(f"{shares}    model {verdict.model_version}", size=11, parse_math=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()


def _scaled_chip(annotation: Annotation, features: FeatureSet, cache: Cache) -> Pixels:
    chip = features.extractor.chip(annotation, cache).pixels
    width = max(round(HEIGHT * chip.shape[1] / chip.shape[0]), 1)
    return np.asarray(cv2.resize(chip, (width, HEIGHT), interpolation=cv2.INTER_AREA))


def _side_by_side(chips: list[Pixels]) -> Pixels:
    return np.hstack([chips[0], np.full((HEIGHT, GAP, 3), 255), chips[1]]).astype(np.uint8)
