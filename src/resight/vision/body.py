"""Finding an animal on a plain backdrop, such as a newt on a tray, for the poses `body` and `straight`.

This needs no training. The backdrop is whatever is large and smooth, and the animal is the most animal-like of the
objects that lie on it. `spine` then straightens the body that is found here.
"""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Mask, Pixels

#: The picture is shrunk to about this many pixels squared, which is quicker and hides the backdrop's fine grain.
WORKING_SIDE = 450

#: A pixel is smooth below this multiple of the picture's noise, which is read at a low quantile of its colour slopes.
SMOOTH_NOISE_MULTIPLE = 3.5
NOISE_QUANTILE = 0.3
#: Limits on that threshold, in Lab units per pixel, so that the calmest part of a cluttered scene is not smooth.
SMOOTH_SLOPE_LIMITS = (0.5, 1.5)
#: A smooth patch that fills this fraction of the picture is backdrop. A smaller one may be a part of the animal.
MIN_PATCH_FRACTION = 0.1
#: With less backdrop than this, the photo is taken for a natural scene, where cutting out would do harm.
MIN_BACKDROP_FRACTION = 0.35

#: The backdrop's local colour is a mean over windows of these sides. The weights fall so steeply that a wide window
#: counts only where the narrower ones hold no backdrop.
COLOUR_WINDOW_WEIGHTS = {61: 1.0, 181: 0.01, 541: 0.0001}
#: Being darker than the backdrop counts only this much as a difference in colour, since the animal casts a shadow.
SHADOW_WEIGHT = 0.35
#: Within this Lab distance of the backdrop's colour, a pixel is backdrop. More would eat into a pale animal.
MAX_BACKDROP_DISTANCE = 4.5

#: A straight stretch of outline is man-made if it is this fraction of the outline, or this many pixels long.
STRAIGHT_EDGE_FRACTION = 0.12
STRAIGHT_EDGE_PIXELS = WORKING_SIDE / 5
#: Slopes count as texture only up to this, so that the ticks of a ruler do not outweigh faint skin.
MAX_TEXTURE_SLOPE = 3
#: An object's score falls by a factor of e for each 1/20 of the picture's border that it touches, as a tray's rim does.
BORDER_PENALTY = 20


def find_body(pixels: Pixels) -> Mask | None:
    """Return the animal's pixels in an RGB image, (height, width), or None if there is no plain backdrop or no object.

    Of the objects on the backdrop, the animal is the largest that is neither smooth, thin nor straight-edged, as
    stains, rulers, labels and a tray's rim are.
    """
    height, width = pixels.shape[:2]
    shrink = min(WORKING_SIDE / np.sqrt(height * width), 1)
    small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    lab = cv2.GaussianBlur(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), (0, 0), 1)
    slope = _colour_slope(lab)

    backdrop = _large_smooth_patches(slope)
    if backdrop.mean() < MIN_BACKDROP_FRACTION:
        return None
    backdrop |= _has_backdrop_colour(lab, backdrop)

    # Closing fills gaps within an object, and opening cuts the threads between two.
    objects = cv2.morphologyEx((~backdrop).astype(np.uint8), cv2.MORPH_CLOSE, _disc(2))
    objects = cv2.morphologyEx(objects, cv2.MORPH_OPEN, _disc(3))
    count, labels = cv2.connectedComponents(objects)
    if count < 2:  # label 0 is the backdrop
        return None
    best = max(range(1, count), key=lambda label: _animal_score(labels == label, slope))
    inner = cv2.erode((labels == best).astype(np.float32), _disc(1))  # the edge is a blend with the backdrop
    return np.asarray(cv2.resize(inner, (width, height))) > 0.5


def distance_from_outside(mask: Mask) -> Floats:
    """Return each pixel's distance, in pixels, from the nearest one that is outside the mask or beyond the image."""
    padded = np.pad(mask, 1).astype(np.uint8)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 5))[1:-1, 1:-1]


def _colour_slope(lab: Floats) -> Floats:
    """Return the magnitude of the colour gradient, (height, width), in Lab units per pixel."""
    along_x = cv2.Sobel(lab, cv2.CV_32F, 1, 0) / 8
    along_y = cv2.Sobel(lab, cv2.CV_32F, 0, 1) / 8
    return np.sqrt(_squared_length(along_x) + _squared_length(along_y))


def _squared_length(lab: Floats) -> Floats:
    """Return each pixel's sum of squares. NumPy would take ten times as long to sum along so short an axis."""
    squares = np.square(lab)
    return squares[..., 0] + squares[..., 1] + squares[..., 2]


def _large_smooth_patches(slope: Floats) -> Mask:
    """Return the pixels that are surely backdrop: a tray, a table or a sheet of paper."""
    noise = np.quantile(slope, NOISE_QUANTILE)
    smooth = slope < np.clip(SMOOTH_NOISE_MULTIPLE * noise, *SMOOTH_SLOPE_LIMITS)
    separated = cv2.erode(smooth.astype(np.uint8), _disc(1))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(separated, connectivity=4)
    is_large = statistics[:, cv2.CC_STAT_AREA] > MIN_PATCH_FRACTION * smooth.size
    return is_large[labels] & (labels > 0)


def _has_backdrop_colour(lab: Floats, backdrop: Mask) -> Mask:
    """Return the pixels with the colour of the backdrop nearest them: its rough parts, and what a tail encloses."""
    known = backdrop.astype(np.float32)
    counts = _window_sums(known) + 1e-12
    lightness, a, b = (channel - _window_sums(channel * known) / counts for channel in cv2.split(lab))
    lightness *= np.where(lightness < 0, SHADOW_WEIGHT, 1)
    return np.sqrt(lightness**2 + a**2 + b**2) < MAX_BACKDROP_DISTANCE


def _window_sums(image: Floats) -> Floats:
    """Return the weighted sum of each pixel's means over the windows of `COLOUR_WINDOW_WEIGHTS`."""
    total = np.zeros_like(image)
    for side, weight in COLOUR_WINDOW_WEIGHTS.items():
        total += cv2.blur(image, (side, side)) * weight
    return total


def _animal_score(region: Mask, slope: Floats) -> float:
    """Return a score that is high for an object that is thick, textured, curved and clear of the picture's border."""
    textured_bulk = (distance_from_outside(region) * np.minimum(slope, MAX_TEXTURE_SLOPE)).sum()

    outlines, _ = cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = cv2.approxPolyDP(outlines[0], 1.5, closed=True)[:, 0]
    edges = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    is_short = edges < min(STRAIGHT_EDGE_FRACTION * edges.sum(), STRAIGHT_EDGE_PIXELS)
    curved_fraction = edges[is_short].sum() / (edges.sum() + 1)
    curvedness = (curved_fraction + 0.1) ** 4  # steep, so that a small animal beats a large ruler

    border_fraction = np.concatenate([region[0], region[-1], region[:, 0], region[:, -1]]).mean()
    return float(textured_bulk * curvedness * np.exp(-BORDER_PENALTY * border_fraction))


def _disc(radius: int) -> Pixels:
    diameter = 2 * radius + 1
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)))
