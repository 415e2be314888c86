"""Matchers in the style of the four programs that Matthé et al. (2017) compare, from their descriptions there.

They are baselines for `resight search` and `resight compare`, and the verifier does not use them. Wild-ID and I3S
match points, while APHIS and AmphIdent compare pixels, tile by tile. A strip is the chip of a body that the pose
`straight` has straightened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

from resight.features.matching.nearest import signed, squared_lengths
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.products import products
from resight.vision.binary import binarise
from resight.vision.chip import Chip
from resight.vision.keypoints import detect

#: Part of the key of cached descriptions. Raise it when they change.
VERSION = 2

#: The trunk is the part of a strip that is compared. Its sides are in strip heights, and leave out limbs and tail.
TRUNK_HEIGHT = 0.8
TRUNK_LENGTH = 2.0

# Wild-ID. Its coordinates and those of I3S are in chip sides: pixels, over the root of the chip's area.
#: A pair takes time in the square of this.
MAX_SIFT_POINTS = 800
#: Below OpenCV's default, so that a faint pattern has keypoints too.
SIFT_CONTRAST = 0.01
#: Lowe's ratio. It is lax, since markings resemble each other and the geometry removes wrong matches.
MAX_SIFT_RATIO = 0.9
#: In chip sides. A larger error allows for more bending, and for more chance agreement.
MAX_REPROJECTION_ERROR = 0.05
#: Any two matches agree on a shift, turn and zoom.
MIN_SIFT_MATCHES = 3

# I3S
#: In pixels. The pattern is shrunk to this side, so that a spot is a whole marking and not a detail of its edge.
SPOT_IMAGE_SIDE = 120
#: More spots describe more of the pattern, but are likelier to lie near another animal's by chance.
MAX_SPOTS = 60
#: Any three spots fit an affine map.
MIN_SPOTS = 4
#: The edges of the bins in which shifts are counted, in chip sides. Greater shifts are not tried.
SHIFT_BIN_EDGES = np.linspace(-0.3, 0.3, 25)
#: In bins. It joins the votes for one shift that fall on both sides of an edge.
SHIFT_BLUR = 0.8
#: The map is fitted from this many shifts. More find the right one more often, and take longer.
STARTING_SHIFTS = 6
#: How far apart two spots may be to pull on the map, in each round. A wide start finds it, and a narrow end scores it.
SPOT_RADII = (0.04, 0.03, 0.025, 0.02, 0.02)
#: Holds the map to its starting shift, so that a few spots cannot distort it.
MAP_STIFFNESS = 0.02

# APHIS and AmphIdent
#: Tiles down and across, so that they come out about square on a trunk and on other chips.
TRUNK_TILES = (2, 5)
CHIP_TILES = (3, 3)
#: In pixels. Larger tiles keep more detail, and take longer.
APHIS_TILE_SIDE = 32
AMPHIDENT_TILE_SIDE = 24
#: How far a tile may move, in its own sides. Farther allows for more bending, and for more chance agreement.
MAX_TILE_SHIFT = 0.75
#: Each tile is also tried a step smaller and a step larger, since two chips seldom have quite the same scale.
AMPHIDENT_ZOOMS = (0.85, 1.0, 1.18)
#: A tile that varies less than this has no pattern. OpenCV would call it a perfect match anywhere.
MIN_TILE_DEVIATION = 1e-3


@dataclass(frozen=True)
class ClassicMatcher:
    """How to describe a chip, and how to score two descriptions, higher for a likelier match."""

    describe: Callable[[Chip, bool], Arrays]  # the flag says that the chip is a strip
    compare: Callable[[Arrays, Arrays], float]
    rotation_invariant: bool = False  # if so, it needs no second try with a strip's head and tail swapped


def describe_sift(chip: Chip, is_strip: bool) -> Arrays:
    """Return the SIFT keypoints of the whole animal: `xy` (n, 2) in chip sides, and `descriptors` (n, 128)."""
    grey = cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.normalize(grey, np.empty(0), 0, 255, cv2.NORM_MINMAX)
    mask = None if chip.mask is None else (chip.mask > 0.5).astype(np.uint8)
    sift = cv2.SIFT.create(MAX_SIFT_POINTS, contrastThreshold=SIFT_CONTRAST)
    points, descriptors = sift.detectAndCompute(grey, mask)
    return {
        "xy": np.array([point.pt for point in points], np.float32).reshape(-1, 2) / np.sqrt(grey.size),
        "descriptors": np.array(descriptors if points else [], np.uint8).reshape(-1, 128),
    }


def compare_wild_id(a: Arrays, b: Arrays) -> float:
    """Return the sum of 1 - Lowe's ratio over the mutual SIFT matches that agree on one shift, turn and zoom."""
    if min(len(a["xy"]), len(b["xy"])) < MIN_SIFT_MATCHES:
        return 0.0
    left = signed(a["descriptors"])
    right = signed(b["descriptors"])
    lengths = squared_lengths(left)[:, None] + squared_lengths(right)
    closeness = products(left, right) - lengths.astype(np.float32) / 2  # minus half the squared distance

    rows = np.arange(len(left))
    nearest = closeness.argmax(axis=1)
    best = closeness[rows, nearest]
    mutual = best >= closeness.max(axis=0)[nearest]
    closeness[rows, nearest] = -np.inf
    runner_up = np.minimum(closeness.max(axis=1), -1)  # never 0, since it divides
    ratio = np.sqrt(best / runner_up)

    kept = mutual & (ratio < MAX_SIFT_RATIO)
    if kept.sum() < MIN_SIFT_MATCHES:
        return 0.0
    _, inliers = cv2.estimateAffinePartial2D(
        a["xy"][kept], b["xy"][nearest[kept]], ransacReprojThreshold=MAX_REPROJECTION_ERROR
    )
    return float((1 - ratio[kept]) @ inliers.ravel())


def describe_spots(chip: Chip, is_strip: bool) -> Arrays:
    """Return the centres of the strongest markings: `xy` (n, 2), in chip sides from the chip's centre."""
    if is_strip:
        chip = _trunk(chip)
    binary = binarise(chip)
    scale = SPOT_IMAGE_SIDE / np.sqrt(binary.size)
    pattern = cv2.resize(binary * 255, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    foreground = cv2.resize(chip.foreground, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    xy = detect(pattern, foreground, MAX_SPOTS)[0]
    centre = np.array(pattern.shape[::-1]) / 2
    return {"xy": (xy - centre) / np.sqrt(pattern.size)}


def compare_i3s(a: Arrays, b: Arrays) -> float:
    """Return about the share of spots that lie on one of the other chip's, under the best affine map.

    I3S starts that map from three points that a person marks. Here it starts from each of the likeliest shifts, and
    is fitted again and again to the nearest spots, by weighted least squares.
    """
    source = a["xy"]
    target = b["xy"]
    if min(len(source), len(target)) < MIN_SPOTS:
        return 0.0
    shifts = _likeliest_shifts(source, target)
    first_maps = np.concatenate([np.tile(np.eye(2), (len(shifts), 1, 1)), shifts[:, None]], axis=1)  # (shifts, 3, 2)
    homogeneous = np.column_stack([source, np.ones(len(source))])
    stiffness = MAP_STIFFNESS * np.eye(3)

    maps = first_maps
    for radius in SPOT_RADII:
        moved = homogeneous @ maps
        squared = np.square(moved).sum(axis=2)[..., None] - 2 * moved @ target.T + np.square(target).sum(axis=1)
        nearest = target[squared.argmin(axis=2)]
        nearness = np.exp(-squared.min(axis=2) / radius**2)  # (shifts, source spots)
        weighted = homogeneous.T * nearness[:, None]
        maps = np.linalg.solve(weighted @ homogeneous + stiffness, weighted @ nearest + stiffness @ first_maps)
    return float(nearness.sum(axis=1).max() / np.sqrt(len(source) * len(target)))


def describe_tiles(chip: Chip, is_strip: bool, *, tile_side: int, binary: bool) -> Arrays:
    """Return the `image`, in colour or as a binary pattern, scaled to a whole number of tiles."""
    if is_strip:
        chip = _trunk(chip)
    down, across = TRUNK_TILES if is_strip else CHIP_TILES
    image = binarise(chip) if binary else chip.pixels.astype(np.float32)
    return {"image": cv2.resize(image, (across * tile_side, down * tile_side), interpolation=cv2.INTER_AREA)}


def compare_aphis(a: Arrays, b: Arrays) -> float:
    """Return the mean correlation of each tile of one image with the place nearby in the other where it fits best."""
    side = APHIS_TILE_SIDE
    margin = round(MAX_TILE_SHIFT * side)
    padded = cv2.copyMakeBorder(b["image"], margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    correlations = []
    for top, left in _tile_corners(a["image"], side):
        tile = _square(a["image"], top, left, side)
        if tile.std(axis=(0, 1)).max() < MIN_TILE_DEVIATION:
            correlations.append(0)
        else:
            window = _square(padded, top, left, side + 2 * margin)
            correlations.append(cv2.matchTemplate(window, tile, cv2.TM_CCOEFF_NORMED).max())
    return float(np.mean(correlations))


def compare_amphident(a: Arrays, b: Arrays) -> float:
    """Return the share of one binary pattern's energy that the other explains, each tile at its best shift and zoom.

    Both patterns lose their local mean first, since tiles with few markings would otherwise agree with anything.
    """
    side = AMPHIDENT_TILE_SIDE
    margin = round(MAX_TILE_SHIFT * side)
    first = a["image"] - cv2.blur(a["image"], (side, side))
    second = b["image"] - cv2.blur(b["image"], (side, side))
    corners = _tile_corners(first, side)
    explained = np.zeros(len(corners))
    for zoom in AMPHIDENT_ZOOMS:
        padded = np.pad(cv2.resize(second, None, fx=zoom, fy=zoom), 2 * margin)
        for k, (top, left) in enumerate(corners):
            tile = _square(first, top, left, side)
            # The window is centred where the zoom takes the tile's centre.
            window_top = round((top + side / 2) * zoom - side / 2) + margin
            window_left = round((left + side / 2) * zoom - side / 2) + margin
            window = _square(padded, window_top, window_left, side + 2 * margin)
            residual = cv2.matchTemplate(window, tile, cv2.TM_SQDIFF).min()
            explained[k] = max(explained[k], np.square(tile).sum() - residual)
    energy = np.square(first).sum() + 1e-6  # never 0, since it divides
    return float(explained.sum() / energy)


#: By the name that `--matcher` takes.
CLASSIC_MATCHERS = {
    "wild-id": ClassicMatcher(describe_sift, compare_wild_id, rotation_invariant=True),
    "i3s": ClassicMatcher(describe_spots, compare_i3s),
    "aphis-colour": ClassicMatcher(partial(describe_tiles, tile_side=APHIS_TILE_SIDE, binary=False), compare_aphis),
    "aphis": ClassicMatcher(partial(describe_tiles, tile_side=APHIS_TILE_SIDE, binary=True), compare_aphis),
    "amphident": ClassicMatcher(partial(describe_tiles, tile_side=AMPHIDENT_TILE_SIDE, binary=True), compare_amphident),
}


def _trunk(strip: Chip) -> Chip:
    """Return the paper's crop of a straightened body: without its tail, limbs and most of its head."""
    foreground = strip.foreground
    height = len(strip.pixels)
    stoutness = foreground.sum(axis=0).astype(float) ** 3 + 1e-9  # cubed, so that a long thin tail weighs little
    centre = np.average(np.arange(len(stoutness)), weights=stoutness), (height - 1) / 2
    size = round(TRUNK_LENGTH * height), round(TRUNK_HEIGHT * height)
    pixels = np.asarray(cv2.getRectSubPix(strip.pixels, size, centre))
    mask = np.asarray(cv2.getRectSubPix(foreground, size, centre))
    return Chip(pixels, mask)


def _likeliest_shifts(source: Floats, target: Floats) -> Floats:
    """Return the shifts that take the most source spots onto a target spot, shape (STARTING_SHIFTS, 2)."""
    edges = SHIFT_BIN_EDGES
    moves = (target - source[:, None]).reshape(-1, 2)
    counts = np.histogram2d(moves[:, 0], moves[:, 1], [edges, edges])[0]
    votes = cv2.GaussianBlur(counts, (0, 0), SHIFT_BLUR)
    is_peak = votes == cv2.dilate(votes, np.ones((3, 3)))
    best_bins = np.argsort(np.where(is_peak, -votes, -0.0), axis=None)[:STARTING_SHIFTS]
    centres = (edges[:-1] + edges[1:]) / 2
    return centres[np.column_stack(np.unravel_index(best_bins, votes.shape))]


def _tile_corners(image: Floats, side: int) -> list[tuple[int, int]]:
    """Return the top and left of each tile, row by row."""
    height, width = image.shape[:2]
    return list(product(range(0, height, side), range(0, width, side)))


def _square(image: Floats, top: int, left: int, side: int) -> Floats:
    return image[top : top + side, left : left + side]
