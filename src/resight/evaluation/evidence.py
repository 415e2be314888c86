"""Pictures of why a pair got its verdict."""

import io

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from resight.matching.features import Features, Pair, correspondences, in_order
from resight.matching.local import MEASUREMENTS
from resight.runtime.arrays import Pixels
from resight.runtime.cache import Cache
from resight.verifier import Verdict
from resight.vision.chip import cut_chip

HEIGHT, GAP = 420, 12
MAX_LINES = 25
STRENGTH = ScalarMappable(Normalize(0, 0.5), colormaps["cool"])
DECISION_COLOURS = {"positive": "#1a7f37", "negative": "#b42318", "incomparable": "#57606a", "review": "#9a6700"}


def draw_pair(pair: Pair, features: Features, cache: Cache) -> tuple[Pixels, int]:
    """Both chips side by side with their strongest verified correspondences joined, and how many there are in all."""
    ordered = in_order(*pair)
    group = correspondences(ordered, features, cache)[2][int(np.argmax(features.ratio_thresholds))]
    strength, first = group[:, MEASUREMENTS.index("ratio_score")], MEASUREMENTS.index("norm_x1")
    points = group[:, first : first + 4].reshape(-1, 2, 2)[:, :: 1 if ordered[0] is pair[0] else -1]
    chips = [cut_chip(annotation, features.extractor.chip_size).pixels for annotation in pair]
    widths = [max(round(HEIGHT * chip.shape[1] / chip.shape[0]), 1) for chip in chips]
    left, right = (
        cv2.resize(chip, (width, HEIGHT), interpolation=cv2.INTER_AREA)
        for chip, width in zip(chips, widths, strict=True)
    )
    picture = np.hstack([left, np.full((HEIGHT, GAP, 3), 255, np.uint8), right])
    ends = np.rint(points * [[widths[0], HEIGHT], [widths[1], HEIGHT]] + [[0, 0], [widths[0] + GAP, 0]]).astype(int)
    for rank, k in reversed(list(enumerate(np.argsort(-strength)))):
        colour = STRENGTH.to_rgba(strength[k : k + 1], bytes=True)[0, :3].tolist()
        if rank < MAX_LINES:
            cv2.line(picture, ends[k, 0].tolist(), ends[k, 1].tolist(), colour, 1, cv2.LINE_AA)
        for end in ends[k].tolist():
            cv2.circle(picture, end, 3, colour, -1 if rank < MAX_LINES else 1, cv2.LINE_AA)
    return picture, len(group)


def plot_verdict(pair: Pair, verdict: Verdict, features: Features, cache: Cache) -> bytes:
    """A PNG of both chips, their correspondences and the verdict."""
    picture, count = draw_pair(pair, features, cache)
    figure = Figure(figsize=(12, min(12 * HEIGHT / picture.shape[1], 6) + 1.5), layout="constrained")
    figure.suptitle(
        f"{verdict.decision}: {verdict.reason}", color=DECISION_COLOURS[verdict.decision], size=15, weight="bold"
    )
    axes = figure.subplots()
    axes.imshow(picture)
    axes.set_axis_off()
    shares = "    ".join(
        f"{name.removeprefix('p_')} {value:.1%}" for name, value in vars(verdict).items() if name.startswith("p_")
    )
    axes.set_title(f"{shares}    model {verdict.model_version}", size=11, parse_math=False)
    label = f"Distinctiveness of the {count} verified correspondences (lines join the best {min(count, MAX_LINES)})"
    figure.colorbar(STRENGTH, ax=axes, location="bottom", shrink=0.4, aspect=50, pad=0.02, label=label)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
