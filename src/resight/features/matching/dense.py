"""Correspondences between two dense patterns, which find markings that have no good keypoints.

Each probe of one pattern is matched with its most similar point in the other. The match is weighted by its margin:
its similarity, less the best that the same probe reaches on other animals. So a commonplace stripe counts for nothing.

A turn is counted in eighths of a circle, clockwise. Positions and factors are complex, as in `correspondences`.
"""

from collections.abc import Sequence

import numpy as np

from resight.features.matching.correspondences import Correspondences, join, neighbourhood_support
from resight.runtime.products import highest_products
from resight.vision.pattern import SPACINGS, Pattern
from resight.vision.pattern_model import CODE_NORM

#: A probe is sought this many levels above and below its own. More would allow more zoom, and more false matches.
LEVEL_SPAN = 1
#: Added to every margin. Commonness is the best of many photos, so a true match may fall just short of it.
MARGIN_ALLOWANCE = 0.03
#: The dense correspondences that are kept. Their agreement costs the square of this.
MAX_DENSE_CORRESPONDENCES = 130
#: The most turns that are tried for a pair. Each costs a whole search both ways.
MAX_TRIED_TURNS = 2
#: A keypoint correspondence votes for a turn by its cosine with it to this power, which is 1/16 at the next eighth.
TURN_VOTE_POWER = 8

RADIANS_PER_EIGHTH = np.pi / 4


def dense_correspondences(
    a: Pattern, b: Pattern, turns: tuple[int, ...], keypoints: Correspondences
) -> Correspondences:
    """Return the strongest correspondences from `a` to `b`, found by looking up the probes of each in the other.

    `turns` are those that the patterns were described with. Of the ones that the `keypoints` favour, the turn whose
    correspondences support each other best is taken.
    """
    candidates = []
    for copy in likely_turns(turns, keypoints):
        forward = look_up(a, b, copy, turns[copy])
        backward = look_up(b, a, -copy, -turns[copy])  # turns are evenly spaced, so index -k is the opposite of k
        candidates.append(join(forward, backward.reversed()).strongest(MAX_DENSE_CORRESPONDENCES))
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda candidate: candidate.weight @ neighbourhood_support(candidate))


def likely_turns(turns: tuple[int, ...], keypoints: Correspondences) -> list[int]:
    """Return the indices into `turns` that are worth trying: all if they are few, or else the keypoints' favourites."""
    if len(turns) <= MAX_TRIED_TURNS:
        return list(reversed(range(len(turns))))
    cosines = np.cos(np.angle(keypoints.factor) - RADIANS_PER_EIGHTH * np.array(turns)[:, None])
    supported_weights = keypoints.weight * neighbourhood_support(keypoints)
    votes = np.maximum(cosines, 0) ** TURN_VOTE_POWER @ supported_weights
    return np.argsort(-votes, kind="stable")[:MAX_TRIED_TURNS].tolist()


def look_up(
    a: Pattern,
    b: Pattern,
    copy: int,
    eighths: int,
    levels: Sequence[int] = range(len(SPACINGS)),
    span: int = LEVEL_SPAN,
) -> Correspondences:
    """Return a correspondence from every second probe of `a` on those `levels` to its most similar point in `b`.

    `b` is assumed to be turned by `eighths` against `a`, and `copy` is that turn's index in `a.turned`. A probe may
    land up to `span` levels from its own. Weights are negative for matches that are worse than commonplace.
    """
    probes_per_level = []
    targets_per_level = []
    products_per_level = []
    for level in levels:
        level_probes = a.probes_by_level[level][::2]
        start = b.level_starts[max(level - span, 0)]
        stop = b.level_starts[min(level + span + 1, len(SPACINGS))]
        (highest,), (best,) = highest_products(b.codes[None, start:stop], a.turned[level_probes, copy])
        probes_per_level.append(level_probes)
        targets_per_level.append(start + best)
        products_per_level.append(highest)
    probes = np.concatenate(probes_per_level)
    sources = a.probes[probes]
    targets = np.concatenate(targets_per_level)

    similarity = np.concatenate(products_per_level).astype(np.float32) / CODE_NORM**2
    margin = similarity - a.commonness[probes] + MARGIN_ALLOWANCE
    weight = margin * np.sqrt(a.weights[sources] * b.weights[targets])

    spacings = np.array(SPACINGS, np.float32)
    zoom = spacings[b.level[targets]] / spacings[a.level[sources]]
    turn = np.complex64(np.exp(1j * RADIANS_PER_EIGHTH * eighths))
    return Correspondences(a.xy[sources], b.xy[targets], zoom * turn, weight)
