"""A feature file: do the corners of one animal's markings recur on the other? See docs/own-features.md."""

import cv2
import numpy as np

NAMES = ["agreeing", "distance"]
RANGES = {"agreeing": (0, 50), "distance": (0, 256)}


def describe(pixels, foreground):
    """The positions and the ORB descriptors of up to 500 corners on the animal."""
    orb = cv2.ORB_create(500, nlevels=5, edgeThreshold=16, fastThreshold=10)
    corners = orb.detect(pixels, np.uint8(foreground > 0.3))
    for corner in corners:
        corner.angle = 0  # the animals stand upright
    corners, bits = orb.compute(pixels, corners)
    return {"xy": [corner.pt for corner in corners], "bits": bits if corners else []}


def measure(a, b):
    """How many of the 50 best matches agree on one affine map, and how many bits the best 10 differ by."""
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(a["bits"], b["bits"]) if len(a["bits"]) and len(b["bits"]) else []
    best = sorted(matches, key=lambda match: match.distance)[:50]
    if len(best) < 3:
        return [0, np.nan]
    here, there = a["xy"][[match.queryIdx for match in best]], b["xy"][[match.trainIdx for match in best]]
    _, agree = cv2.estimateAffine2D(here, there, ransacReprojThreshold=8, maxIters=300)
    return [np.count_nonzero(agree), np.mean([match.distance for match in best[:10]])]
