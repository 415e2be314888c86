"""Matchers in the style of the four programs that Matthé et al. (2017) compare, from their descriptions there.

Each is a function from a chip to arrays, and one from two such sets of arrays to a score, higher for a likelier match.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

from resight.features.matching.nearest import signed, squared_lengths
from resight.runtime.arrays import Arrays
from resight.runtime.products import products
from resight.vision.binary import binarise
from resight.vision.chip import Chip
from resight.vision.keypoints import detect

VERSION = 2  # keys the cache

SIFT_POINTS, SIFT_RATIO = 800, 0.9
SPOTS, SPOT_TRIALS = 60, 6
#: Parts down and across, and each part's side in pixels, for straightened strips and for other chips.
STRIP, SQUARE = (2, 5), (3, 3)
TRUNK = (0.8, 2.0)  # the height and length of the part of a strip that is compared, in the strip's heights
APHIS_PART, AMPHIDENT_PART = 32, 24
APHIS_MARGIN, AMPHIDENT_MARGIN = 0.75, 0.75  # how far a part is moved, in its own sides
AMPHIDENT_ZOOMS = (0.85, 1.0, 1.18)


@dataclass(frozen=True)
class Classic:
    describe: Callable[[Chip, bool], Arrays]  # the flag says that the chip is a straightened strip
    compare: Callable[[Arrays, Arrays], float]
    turns_itself: bool = False  # it needs no second try with head and tail swapped


def trunk(chip: Chip) -> Chip:
    """A straightened body without its tail, limbs and most of its head: the paper's crop."""
    foreground, height = chip.foreground, len(chip.pixels)
    stout = foreground.sum(axis=0).astype(float) ** 3 + 1e-9
    centre = np.average(np.arange(len(stout)), weights=stout), (height - 1) / 2
    size = round(TRUNK[1] * height), round(TRUNK[0] * height)
    pixels, mask = (np.asarray(cv2.getRectSubPix(each, size, centre)) for each in (chip.pixels, foreground))
    return Chip(pixels, mask)


def sift_points(chip: Chip, strip: bool) -> Arrays:
    grey = cv2.normalize(cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY), np.empty(0), 0, 255, cv2.NORM_MINMAX)
    mask = None if chip.mask is None else (chip.mask > 0.5).astype(np.uint8)
    points, descriptors = cv2.SIFT.create(SIFT_POINTS, contrastThreshold=0.01).detectAndCompute(grey, mask)
    return {
        "xy": np.array([point.pt for point in points], np.float32).reshape(-1, 2) / np.sqrt(grey.size),
        "descriptors": np.array(descriptors if points else [], np.uint8).reshape(-1, 128),
    }


def wild_id(a: Arrays, b: Arrays) -> float:
    """How distinctive the SIFT matches are that agree on one shift, turn and zoom."""
    if min(len(a["xy"]), len(b["xy"])) < 3:
        return 0.0
    left, right, rows = signed(a["descriptors"]), signed(b["descriptors"]), np.arange(len(a["xy"]))
    close = products(left, right) - (squared_lengths(left)[:, None] + squared_lengths(right)).astype(np.float32) / 2
    nearest = close.argmax(axis=1)
    best, mutual = close[rows, nearest], close[rows, nearest] >= close.max(axis=0)[nearest]
    close[rows, nearest] = -np.inf
    ratio = np.sqrt(best / np.minimum(close.max(axis=1), -1))
    kept = mutual & (ratio < SIFT_RATIO)
    if kept.sum() < 3:
        return 0.0
    inliers = cv2.estimateAffinePartial2D(a["xy"][kept], b["xy"][nearest[kept]], ransacReprojThreshold=0.05)[1]
    return float((1 - ratio[kept]) @ inliers.ravel())


def spots(chip: Chip, strip: bool) -> Arrays:
    chip = trunk(chip) if strip else chip
    binary = binarise(chip)
    shrink = 120 / np.sqrt(binary.size)
    small, foreground = (
        cv2.resize(each, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        for each in (binary * 255, chip.foreground)
    )
    xy = detect(small, foreground, SPOTS)[0]
    return {"xy": (xy - np.array(small.shape[::-1]) / 2) / np.sqrt(small.size)}


def i3s(a: Arrays, b: Arrays) -> float:
    """How near each other the spots lie, under the best affine map.

    I3S starts that map from three points that a person marks. Here it starts from the likeliest shifts.
    """
    source, target = a["xy"], b["xy"]
    if min(len(source), len(target)) < 4:
        return 0.0
    moves = (target - source[:, None]).reshape(-1, 2)
    edges = np.linspace(-0.3, 0.3, 25)
    votes = cv2.GaussianBlur(np.histogram2d(moves[:, 0], moves[:, 1], [edges, edges])[0], (0, 0), 0.8)
    peaks = np.argsort(-votes * (votes == cv2.dilate(votes, np.ones((3, 3)))), axis=None)[:SPOT_TRIALS]
    shifts = ((edges[:-1] + edges[1:]) / 2)[np.column_stack(np.unravel_index(peaks, votes.shape))]
    plane = np.column_stack([source, np.ones(len(source))])
    start = np.concatenate([np.tile(np.eye(2), (len(shifts), 1, 1)), shifts[:, None]], axis=1)
    maps = start
    for radius in (0.04, 0.03, 0.025, 0.02, 0.02):
        moved = plane @ maps
        squared = np.square(moved).sum(axis=2)[..., None] - 2 * moved @ target.T + np.square(target).sum(axis=1)
        near = np.exp(-squared.min(axis=2) / radius**2)
        weighted, stiff = plane.T * near[:, None], 0.02 * np.eye(3)
        maps = np.linalg.solve(weighted @ plane + stiff, weighted @ target[squared.argmin(axis=2)] + stiff @ start)
    return float(near.sum(axis=1).max() / np.sqrt(len(source) * len(target)))


def parts(chip: Chip, strip: bool, *, side: int, binary: bool) -> Arrays:
    chip, layout = (trunk(chip), np.array(STRIP)) if strip else (chip, np.array(SQUARE))
    image = binarise(chip) if binary else chip.pixels.astype(np.float32)
    return {"image": cv2.resize(image, (layout[::-1] * side).tolist(), interpolation=cv2.INTER_AREA)}


def aphis(a: Arrays, b: Arrays) -> float:
    """The mean correlation of each part of one image with the place in the other where it fits best."""
    side, margin = APHIS_PART, round(APHIS_MARGIN * APHIS_PART)
    other = cv2.copyMakeBorder(b["image"], margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    best = []
    for y, x in product(*(range(0, length, side) for length in a["image"].shape[:2])):
        part, window = a["image"][y : y + side, x : x + side], other[y:, x:][: side + 2 * margin, : side + 2 * margin]
        plain = part.std(axis=(0, 1)).max() < 1e-3  # OpenCV would call that a perfect match
        best.append(0 if plain else cv2.matchTemplate(window, part, cv2.TM_CCOEFF_NORMED).max())
    return float(np.mean(best))


def amphident(a: Arrays, b: Arrays) -> float:
    """The agreement of two downscaled binary patterns, with each part at its own best shift and scale.

    Both are centred first, since parts with few markings would otherwise agree with anything.
    """
    side, margin = AMPHIDENT_PART, round(AMPHIDENT_MARGIN * AMPHIDENT_PART)
    first, second = (each["image"] - cv2.blur(each["image"], (side, side)) for each in (a, b))
    corners = list(product(*(range(0, length, side) for length in first.shape)))
    best, energy = np.zeros(len(corners)), np.square(first).sum() + 1e-6
    for zoom in AMPHIDENT_ZOOMS:
        other = np.pad(cv2.resize(second, None, fx=zoom, fy=zoom), 2 * margin)
        for k, (y, x) in enumerate(corners):
            top, left = (round((corner + side / 2) * zoom - side / 2) + margin for corner in (y, x))
            part, window = (
                first[y : y + side, x : x + side],
                other[top:, left:][: side + 2 * margin, : side + 2 * margin],
            )
            best[k] = max(best[k], np.square(part).sum() - cv2.matchTemplate(window, part, cv2.TM_SQDIFF).min())
    return float(best.sum() / energy)


CLASSICS = {
    "wild-id": Classic(sift_points, wild_id, turns_itself=True),
    "i3s": Classic(spots, i3s),
    "aphis-colour": Classic(partial(parts, side=APHIS_PART, binary=False), aphis),
    "aphis": Classic(partial(parts, side=APHIS_PART, binary=True), aphis),
    "amphident": Classic(partial(parts, side=AMPHIDENT_PART, binary=True), amphident),
}
