"""Matching dense patterns. A match counts by how far it beats what its descriptor reaches on other animals."""

from collections.abc import Sequence

import numpy as np

from resight.features.matching.correspondences import Correspondences, join, neighbourhood_support
from resight.runtime.products import products
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import UNIT

SPAN = 1  # a probe is looked up this many levels either way
ALLOWANCE = 0.03
DENSE_LINKS = 130
TRIED_TURNS = 2


def dense_correspondences(
    a: Pattern, b: Pattern, turns: tuple[int, ...], keypoints: Correspondences
) -> Correspondences:
    """The best matches both ways, at the turn that gives most consensus, of those that the keypoints favour."""
    tried = [
        join(look_up(a, b, k, turns[k]), look_up(b, a, -k, -turns[k]).reversed()).strongest(DENSE_LINKS)
        for k in likely_turns(turns, keypoints)
    ]
    return max(tried, key=lambda links: links.weight @ neighbourhood_support(links)) if len(tried) > 1 else tried[0]


def likely_turns(turns: tuple[int, ...], keypoints: Correspondences) -> list[int]:
    if len(turns) <= TRIED_TURNS:
        return list(reversed(range(len(turns))))
    cosines = np.cos(np.angle(keypoints.factor) - np.pi / 4 * np.array(turns)[:, None])
    favour = np.maximum(cosines, 0) ** 8 @ (keypoints.weight * neighbourhood_support(keypoints))
    return np.argsort(-favour, kind="stable")[:TRIED_TURNS].tolist()


def look_up(
    a: Pattern, b: Pattern, copy: int, eighths: int, levels: Sequence[int] = range(len(SPACINGS)), span: int = SPAN
) -> Correspondences:
    """The best place in `b` for that turned copy of every other probe of `a`."""
    parts = []
    for level in levels:
        rows = a.probed[level][::2]
        low, high = b.bounds[max(level - span, 0)], b.bounds[min(level + span + 1, len(SPACINGS))]
        similar = products(a.turned[rows, copy], b.codes[low:high])
        best = similar.argmax(axis=1)
        parts.append((rows, best + low, similar[np.arange(len(rows)), best]))
    rows, j, similarity = map(np.concatenate, zip(*parts, strict=True))
    i, spacings = a.probes[rows], np.array(SPACINGS, np.float32)
    margin = similarity.astype(np.float32) / UNIT**2 - a.commonness[rows] + ALLOWANCE
    factor = spacings[b.level[j]] / spacings[a.level[i]] * np.complex64(np.exp(1j * np.pi / 4 * eighths))
    return Correspondences(a.xy[i], b.xy[j], factor, margin * np.sqrt(a.weights[i] * b.weights[j]))
