"""Finding an animal on a plain backdrop, and straightening it along its spine."""

import cv2
import numpy as np

from resight.runtime.arrays import Floats, Mask, Pixels

WORK = 450  # the backdrop is judged at about this many pixels squared
MIN_BACKDROP = 0.35  # the share of the picture that must be plain
MIN_PATCH = 0.1  # a smooth patch of this share is backdrop: a tray, a table, a sheet of paper
NEARBY = {61: 1.0, 181: 0.01, 541: 0.0001}  # windows, and their weights
SHADOW = 0.35  # how much it counts to be darker than the backdrop, and no other colour
REACH = 6.0  # how far the spine is followed each way from the thickest point, in body radii
HALF_WIDTH = 1.35  # of the straightened strip, in body radii


def find_body(pixels: Pixels) -> Mask | None:
    """The animal's pixels, or None where the backdrop is not plain.

    Of the things that lie on the backdrop, the animal is the largest that is neither smooth, thin nor straight-edged,
    as stains, rulers, labels and a tray's rim are.
    """
    height, width = pixels.shape[:2]
    shrink = min(WORK / np.sqrt(height * width), 1)
    small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    lab = cv2.GaussianBlur(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), (0, 0), 1)
    slope = np.sqrt(sum(np.square(cv2.Sobel(lab, cv2.CV_32F, *order) / 8).sum(axis=2) for order in ((1, 0), (0, 1))))
    smooth = slope < np.clip(3.5 * np.quantile(slope, 0.3), 0.5, 1.5)
    _, patch, sizes, _ = cv2.connectedComponentsWithStats(cv2.erode(smooth.astype(np.uint8), _disc(1)), connectivity=4)
    plain = (sizes[:, cv2.CC_STAT_AREA] > MIN_PATCH * smooth.size)[patch] & (patch > 0)
    if plain.mean() < MIN_BACKDROP:
        return None
    # Rougher parts of the backdrop, and what a curled tail encloses, have the colour of the plain parts nearest them.
    known = np.dstack([lab, np.ones_like(slope)]) * plain[..., None]
    nearby = np.sum([cv2.blur(known, (side, side)) * weight for side, weight in NEARBY.items()], axis=0)
    differs = lab - nearby[..., :3] / (nearby[..., 3:] + 1e-12)
    differs[..., 0] *= np.where(differs[..., 0] < 0, SHADOW, 1)
    plain |= np.linalg.norm(differs, axis=2) < 4.5
    things = cv2.morphologyEx((~plain).astype(np.uint8), cv2.MORPH_CLOSE, _disc(2))
    count, thing = cv2.connectedComponents(cv2.morphologyEx(things, cv2.MORPH_OPEN, _disc(3)))
    if count < 2:
        return None
    body = thing == max(range(1, count), key=lambda k: _animal_like(thing == k, slope))
    inner = cv2.erode(body.astype(np.float32), _disc(1))  # its edge is a blend with the backdrop
    return np.asarray(cv2.resize(inner, (width, height))) > 0.5


def _animal_like(thing: Mask, slope: Floats) -> float:
    outline = cv2.findContours(thing.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
    corners = cv2.approxPolyDP(outline, 1.5, closed=True)[:, 0]
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    curved = sides[sides < min(0.12 * sides.sum(), WORK / 5)].sum() / (sides.sum() + 1)
    rim = np.concatenate([thing[0], thing[-1], thing[:, 0], thing[:, -1]]).mean()
    return float((_depth(thing) * np.minimum(slope, 3)).sum() * (curved + 0.1) ** 4 * np.exp(-20 * rim))


def trace_spine(body: Mask) -> tuple[Floats, float]:
    """Points (n, 2) along the middle of a body from its blunter end, which is the head; and its greatest radius."""
    depth = _depth(body)
    radius = float(depth.max())
    start = complex(*np.unravel_index(cv2.blur(depth, (round(1.7 * radius) | 1,) * 2).argmax(), depth.shape)[::-1])
    ahead = radius * np.linspace(0.25, 2, 8)

    def depth_at(points: Floats) -> Floats:
        return cv2.remap(depth, points.real.astype(np.float32), points.imag.astype(np.float32), cv2.INTER_LINEAR)

    headings = np.exp(1j * np.linspace(0, np.pi, 36, endpoint=False))
    axis = headings[depth_at(start + headings[:, None] * np.concatenate([ahead, -ahead])).sum(axis=1).argmax()]
    halves = []
    for heading in (axis, -axis):
        path = [start]
        while len(path) < 4 * REACH and depth_at(np.array([[path[-1]]]))[0, 0] > 0:
            options = heading * np.exp(1j * np.radians([0, -3, 3, -6, 6, -9, 9]))
            heading = options[depth_at(path[-1] + options[:, None] * ahead).sum(axis=1).argmax()]
            path.append(path[-1] + heading * radius / 4)
        halves.append(np.array(path))
    # A head ends soon and abruptly; a tail tapers.
    head, tail = sorted(halves, key=lambda half: np.count_nonzero(depth_at(half[None]) < 0.6 * radius))
    spine = np.concatenate([head[:0:-1], tail])
    return np.column_stack([spine.real, spine.imag]), radius


def straighten(image: Pixels, spine: Floats, radius: float, area: float, fill: int) -> Pixels:
    """The strip along a smooth curve through `spine`, head to the left, scaled to about `area` pixels."""
    points = spine[:, 0] + 1j * spine[:, 1]
    along = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
    curve = np.polynomial.Polynomial.fit(along, points, min(4, len(points) - 1))
    zoom = np.sqrt(area / (along[-1] * 2 * HALF_WIDTH * radius))
    x = np.linspace(0, along[-1], max(round(along[-1] * zoom), 16))
    y = np.linspace(-1, 1, max(round(2 * HALF_WIDTH * radius * zoom), 16)) * HALF_WIDTH * radius
    source = curve(x) + y[:, None] * 1j * np.exp(1j * np.angle(curve.deriv()(x)))
    sharp = cv2.GaussianBlur(image, (0, 0), 0.45 / zoom) if zoom < 0.8 else image
    return np.asarray(
        cv2.remap(
            sharp,
            source.real.astype(np.float32),
            source.imag.astype(np.float32),
            cv2.INTER_CUBIC,
            borderValue=(fill,) * 3,
        )
    )


def _depth(mask: Mask) -> Floats:
    """Each pixel's distance from the outside."""
    return np.asarray(cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5))[1:-1, 1:-1]


def _disc(radius: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))
