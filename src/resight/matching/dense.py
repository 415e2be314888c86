"""Matching dense patterns. A match counts by how far it beats what its descriptor reaches on other animals."""

import numpy as np

from resight.matching.consensus import Links, backing, join
from resight.vision.lore import UNIT
from resight.vision.pattern import SPACINGS, Pattern

SPAN = 1  # a probe is looked up this many levels either way
ALLOWANCE = 0.03
DENSE_LINKS = 130
TRIED_TURNS = 2


def dense_links(a: Pattern, b: Pattern, turns: tuple[int, ...], keypoints: Links) -> Links:
    """The best matches both ways, at the turn that gives most consensus, of those that the keypoints favour."""
    angles = 2 * np.pi * np.array(turns) / 8
    cosines = np.cos(np.angle(keypoints.factor) - angles[:, None])
    favour = (
        np.maximum(cosines, 0) ** 8 @ (keypoints.weight * backing(keypoints)) if len(turns) > TRIED_TURNS else angles
    )
    tried = [
        join(_look_up(a, b, k, angles[k]), _look_up(b, a, -k, -angles[k]).reversed()).strongest(DENSE_LINKS)
        for k in np.argsort(-favour, kind="stable")[:TRIED_TURNS].tolist()
    ]
    return max(tried, key=lambda links: links.weight @ backing(links)) if len(tried) > 1 else tried[0]


def _look_up(a: Pattern, b: Pattern, copy: int, angle: float) -> Links:
    """The best place in `b` for that turned copy of every other probe of `a`."""
    spacings, targets, parts = np.array(SPACINGS, np.float32), b.codes.astype(np.float32), []
    for level, spacing in enumerate(spacings):
        rows = np.flatnonzero(a.level[a.probes] == level)[::2]
        low, high = np.searchsorted(b.level, [level - SPAN, level + SPAN + 1])
        similar = a.turned[rows, copy].astype(np.float32) @ targets[low:high].T
        best = similar.argmax(axis=1)
        margin = similar[np.arange(len(rows)), best] / UNIT**2 - a.commonness[rows] + ALLOWANCE
        i, j = a.probes[rows], best + low
        factor = spacings[b.level[j]] / spacing * np.complex64(np.exp(1j * angle))
        parts.append(Links(a.xy[i], b.xy[j], factor, margin * np.sqrt(a.weights[i] * b.weights[j])))
    return join(*parts)
