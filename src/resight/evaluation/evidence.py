"""Pictures of why a pair got its verdict: the keypoints that match, and where the aligned markings agree."""

import io
from collections.abc import Sequence
from typing import NamedTuple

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
from resight.features.matching.overlay import Overlay, match_again
from resight.features.pairs import Pair, in_order
from resight.runtime.arrays import Floats, Pixels
from resight.runtime.cache import Cache
from resight.verifier import Verdict
from resight.vision.pattern import TURNS, pattern_of
from resight.vision.pattern_model import PatternModel

CHIP_HEIGHT = 420  # pixels
CHIP_GAP = 12  # pixels between the two chips
MAX_LINES = 25  # more would hide the animals
SMOOTHING = 0.025  # of the agreement, as a fraction of a chip's side
MAX_OPACITY = 0.65  # of the agreement's colours, so that the markings show through
#: Where the shared probes are sparser than this fraction of their mean density, nothing is painted.
MIN_DENSITY = 0.1
FIGURE_WIDTH = 12  # inches
MAX_PANEL_HEIGHT = 6  # inches

STRENGTH = ScalarMappable(Normalize(0, 0.5), colormaps["cool"])
AGREEMENT = ScalarMappable(Normalize(-0.2, 0.2), LinearSegmentedColormap.from_list("", ["#f25c05", "#ddd", "#0a84ff"]))
DECISION_COLOURS = {"positive": "#1a7f37", "negative": "#b42318", "incomparable": "#57606a", "review": "#9a6700"}


class _Panel(NamedTuple):
    pixels: Pixels
    scale: ScalarMappable
    label: str  # of the scale


class EvidenceFigure(Figure):
    """A figure that Jupyter shows even if pyplot is not in use."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=100)
        return png.getvalue()


def plot_verdict(pair: Pair, verdict: Verdict, features: FeatureSet, cache: Cache) -> bytes:
    """The `evidence_figure` as a PNG."""
    return evidence_figure(pair, verdict, features, cache)._repr_png_()


def evidence_figure(pair: Pair, verdict: Verdict, features: FeatureSet, cache: Cache) -> EvidenceFigure:
    """A figure of the verdict, both chips with their matches and, given a pattern model, where they agree."""
    picture, count = draw_pair(pair, features, cache)
    label = f"Distinctiveness of the {count} verified correspondences (lines join the best {min(count, MAX_LINES)})"
    panels = [_Panel(picture, STRENGTH, label)]
    if features.pattern_model:
        label = "Similarity once aligned, less the best that other animals reach: orange disagrees, blue agrees"
        panels.append(_Panel(draw_agreement(pair, features, features.pattern_model, cache), AGREEMENT, label))
    return _figure(verdict, panels)


def draw_pair(pair: Pair, features: FeatureSet, cache: Cache) -> tuple[Pixels, int]:
    """Both chips side by side with their verified matches marked, and how many of those there are."""
    positions, strength = verified_matches(pair, features, cache)
    chips = [_scaled_chip(annotation, features, cache) for annotation in pair]
    picture = _side_by_side(chips)
    sizes = [chip.shape[1::-1] for chip in chips]
    corners = [[0, 0], [chips[0].shape[1] + CHIP_GAP, 0]]
    ends = np.rint(positions * sizes + corners).astype(int).tolist()

    ranked = list(enumerate(np.argsort(-strength)))
    for rank, match in reversed(ranked):  # the strongest last, so that they lie on top
        colour = STRENGTH.to_rgba(strength[match : match + 1], bytes=True)[0, :3].tolist()
        is_joined = rank < MAX_LINES
        if is_joined:
            cv2.line(picture, ends[match][0], ends[match][1], colour, 1, cv2.LINE_AA)
        for end in ends[match]:
            cv2.circle(picture, end, 3, colour, cv2.FILLED if is_joined else 1, cv2.LINE_AA)
    return picture, len(strength)


def draw_agreement(pair: Pair, features: FeatureSet, pattern_model: PatternModel, cache: Cache) -> Pixels:
    """Both chips in grey. What both show is coloured by how far its match beats the best of other animals."""
    ordered = in_order(*pair)
    extractor = features.extractor
    a, b = (pattern_of(annotation, extractor, pattern_model, cache) for annotation in ordered)
    keypoints = KeypointMatching(ordered, extractor, cache, cache)
    alignment = align(a, b, keypoints.correspondences, TURNS[extractor.orientation])
    painted = [
        _paint_agreement(_scaled_chip(annotation, features, cache), overlaid, pattern_model)
        for annotation, overlaid in zip(ordered, alignment.overlays, strict=True)
    ]
    return _side_by_side(painted if ordered[0] is pair[0] else painted[::-1])


def verified_matches(pair: Pair, features: FeatureSet, cache: Cache) -> tuple[Floats, Floats]:
    """The matches' positions, shape (n, 2 chips, 2), from 0 to 1 across each chip, and their ratio scores."""
    ordered = in_order(*pair)
    keypoints = KeypointMatching(ordered, features.extractor, cache, cache)
    by_threshold = measure_verified_matches(*keypoints.descriptions, keypoints.matches, features.ratio_thresholds)
    measurements = by_threshold[int(np.argmax(features.ratio_thresholds))]
    columns = [MEASUREMENTS.index(name) for name in ("norm_x1", "norm_y1", "norm_x2", "norm_y2")]
    positions = measurements[:, columns].reshape(-1, 2, 2)
    if ordered[0] is not pair[0]:
        positions = positions[:, ::-1]
    return positions, measurements[:, MEASUREMENTS.index("ratio_score")]


def _paint_agreement(chip: Pixels, overlaid: Overlay, pattern_model: PatternModel) -> Floats:
    grey = chip.mean(axis=2, keepdims=True)
    side = np.sqrt(grey.size)
    pattern = overlaid.base
    similarity, shared = match_again(overlaid, pattern_model)
    probes = pattern.xy[pattern.probes] * side  # complex: x + iy
    pixel_edges = [np.arange(length + 1) for length in grey.shape[:2]]

    def spread(values: Floats) -> Floats:
        at_pixels = np.histogram2d(probes.imag, probes.real, pixel_edges, weights=values)[0]
        return cv2.GaussianBlur(at_pixels, (0, 0), SMOOTHING * side)

    density = spread(shared)
    mean_margin = spread((similarity - pattern.commonness) * shared) / (density + 1e-12)
    colours = AGREEMENT.to_rgba(mean_margin, bytes=True)[..., :3]
    opacity = MAX_OPACITY * np.clip(density[..., None] * grey.size / len(probes) - MIN_DENSITY, 0, 1)
    return grey * (1 - opacity) + colours * opacity


def _figure(verdict: Verdict, panels: Sequence[_Panel]) -> EvidenceFigure:
    picture_height = min(FIGURE_WIDTH * CHIP_HEIGHT / panels[0].pixels.shape[1], MAX_PANEL_HEIGHT)
    figure = EvidenceFigure(figsize=(FIGURE_WIDTH, len(panels) * (picture_height + 0.8) + 0.7), layout="constrained")
    title = f"{verdict.decision}: {verdict.reason}"
    figure.suptitle(title, color=DECISION_COLOURS[verdict.decision], size=15, weight="bold")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        axes.imshow(panel.pixels)
        axes.set_axis_off()
        figure.colorbar(panel.scale, ax=axes, location="bottom", shrink=0.4, aspect=50, pad=0.02, label=panel.label)
    facts = [f"{name.removeprefix('p_')} {value:.1%}" for name, value in vars(verdict).items() if name.startswith("p_")]
    figure.axes[0].set_title("    ".join([*facts, f"model {verdict.model_version}"]), size=11, parse_math=False)
    return figure


def _scaled_chip(annotation: Annotation, features: FeatureSet, cache: Cache) -> Pixels:
    chip = features.extractor.chip(annotation, cache).pixels
    width = max(round(CHIP_HEIGHT * chip.shape[1] / chip.shape[0]), 1)
    return np.asarray(cv2.resize(chip, (width, CHIP_HEIGHT), interpolation=cv2.INTER_AREA))


def _side_by_side(chips: Sequence[Pixels]) -> Pixels:
    white = np.full((CHIP_HEIGHT, CHIP_GAP, 3), 255)
    return np.hstack([chips[0], white, chips[1]]).astype(np.uint8)
