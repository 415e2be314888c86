"""Learning left from right, from photos alone or with a few given sides.

A flank's sideways asymmetry is about the negative of the other flank's. So the task is to give each photo the sign
that makes all the asymmetries agree. A ridge regression predicts each photo's side from the others' present guesses,
and those predictions are the next guesses, until they settle. Given sides are held fixed meanwhile.

The regression has no constant term, and nothing asks for both signs. So photos of a single flank all get one sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import bdtrc

from resight.data.annotation import Annotation
from resight.data.times import posix_seconds
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.cache import Cache
from resight.runtime.union_find import connected_components
from resight.vision.side_description import Asymmetries, describe_asymmetries
from resight.vision.sides import SideModel, given_viewpoint, side_signs

#: With fewer photos, chance alone can make a belly look like a flank.
MIN_PHOTOS = 16
#: The model learns from at most so many photos. More cost time, and add little.
MAX_PHOTOS = 500

#: The ridge penalty, for asymmetries of length 1. From 1 to 4, it makes little difference.
RIDGE = 1.0
#: Photos whose asymmetries have a larger cosine are near copies. They may not vouch for each other's side.
NEAR_COPY = 0.7
#: The guesses start from each of so many principal axes, since the first may be the slope of the ground.
STARTS = 4
ROUNDS = 30
#: How hard a prediction is pushed towards 1 or -1 to make a guess. An unsure photo then teaches little.
GAIN = 2.0
#: Guesses that were fitted to each other look surer than they are. This factor undoes that on nyala and tigers.
TEMPERING = 0.35
#: The least spread of the predictions, relative to their mean. Very tidy photos would otherwise leave no doubt at all.
MIN_SPREAD = 0.2

#: The least mean cosine between two photos' asymmetries, once both face the same way. Flanks have 0.05 and more,
#: and bellies about 0.02.
MIN_AGREEMENT = 0.04
#: The same for their vertical asymmetries. A standing animal has a back and legs, and gets 0.08 and more. One that is
#: seen from above or below may well have its head to the left or right, but gets 0.05 at most.
MIN_UPRIGHTNESS = 0.06
#: Given sides vouch for a model if it predicts more of them than chance would, with at most this probability.
SIGNIFICANCE = 0.05
#: An animal holds no pose for so many seconds, so near copies that lie further apart are of a fixed camera's scenery.
SCENERY_SECONDS = 3600


class NoSides(Enum):
    """Why photos give no side model. Each value completes the sentence "No sides were inferred, because ..."."""

    TOO_FEW = f"that takes at least {MIN_PHOTOS} different photos, or a model that was trained on such animals"
    NO_FLANKS = "the photos do not seem to show animals from the side. If they do, give some photos a viewpoint"
    SCENERY = "the photos show mostly a fixed camera's scenery. Give them boxes, as with --boxes auto"


@dataclass(frozen=True)
class SideFit:
    """A side model, and what it says of the n annotations that it was fitted for."""

    model: SideModel  # as yet, it calls no pair opposite within a budget
    log_odds: Floats  # (n,) of left, each from a regression that left the photo out


def fit_sides(annotations: Sequence[Annotation], cache: Cache, animals: Indices | None = None) -> SideFit | NoSides:
    """Learn the sides of some annotations, whose order does not matter, or say why they have none.

    With `animals`, which has a code for each annotation, no photo vouches for another of the same animal.
    """
    viewpoints = [given_viewpoint(annotation) for annotation in annotations]
    given = side_signs(viewpoints)
    is_other_view = np.array([viewpoint is not None for viewpoint in viewpoints], bool) & (given == 0)
    if {"up", "down"} & set(viewpoints) and not given.any():
        return NoSides.NO_FLANKS
    sample = _sample(annotations, given, ~is_other_view)
    if len(sample) < MIN_PHOTOS:
        return NoSides.TOO_FEW

    sampled = [annotations[place] for place in sample]
    asymmetries = describe_asymmetries(sampled, cache)
    copies = _near_copies(asymmetries.sideways)
    seconds = np.array([posix_seconds(annotation.time) for annotation in sampled])
    if _is_scenery(copies, seconds).mean() > 1 / 2:
        return NoSides.SCENERY
    if len(set(copies)) < MIN_PHOTOS:
        return NoSides.TOO_FEW

    groups = copies if animals is None else _joined(copies, animals[sample])
    fit = fit_asymmetries(asymmetries, given[sample], groups)
    if fit is None:
        return NoSides.NO_FLANKS
    log_odds = np.zeros(len(annotations))
    log_odds[sample] = fit.log_odds
    others = np.setdiff1d(np.arange(len(annotations)), sample)
    log_odds[others] = fit.model.log_odds([annotations[place] for place in others], cache)
    return SideFit(fit.model, log_odds)


def fit_asymmetries(asymmetries: Asymmetries, given: Indices, groups: Indices) -> SideFit | None:
    """Return the fit to n photos' asymmetries, or None if they are not of flanks.

    `given` (n,) has the sides that are known, and 0 elsewhere. Photos with the same code in `groups` (n,) are held out
    together.
    """
    sideways = asymmetries.sideways.astype(float)
    cosines = sideways @ sideways.T
    apart = groups[:, None] != groups
    if not (cosines * apart).any():
        return None
    inverse = np.linalg.inv(cosines + RIDGE * np.eye(len(cosines)))
    held_out = _held_out_regression(inverse, groups)

    settled = [_settle(held_out, start, given) for start in _starts(cosines * apart, given)]
    scores = max(settled, key=lambda each: _separation(each, given))
    if not _are_flanks(asymmetries, scores, given, apart):
        return None
    if not given.any() and scores @ asymmetries.left_rise < 0:
        scores = -scores  # most animals carry the head higher than the tail, and a left flank has its head on the left

    margins = _margins(scores, given)
    spread = max(margins.std(), MIN_SPREAD * margins.mean())
    log_odds_per_score = TEMPERING * 2 * margins.mean() / spread**2  # as for two normal distributions
    log_odds = log_odds_per_score * scores
    model = SideModel(
        weights=log_odds_per_score * sideways.T @ (inverse @ _guesses(scores, given)),
        typical=np.array(abs(log_odds).mean()),
        is_named=np.array(given.any()),
        opposite_above=np.array(np.inf),
    )
    return SideFit(model, log_odds)


def _sample(annotations: Sequence[Annotation], given: Indices, usable: Mask) -> Indices:
    """Return the places of the annotations to learn from: those with a given side first, and then by their hashes."""
    return np.array(
        sorted(np.flatnonzero(usable), key=lambda place: (not given[place], annotations[place].key))[:MAX_PHOTOS], int
    )


def _near_copies(sideways: Floats) -> Indices:
    """Return a code for each photo, which it shares with its near copies."""
    return connected_components(len(sideways), np.argwhere(np.triu(abs(sideways @ sideways.T) > NEAR_COPY, 1)))


def _is_scenery(copies: Indices, seconds: Floats) -> Mask:
    """Return whether each photo has a near copy that was taken much earlier or later. An unknown time is NaN."""
    are_far_apart = abs(seconds[:, None] - seconds) > SCENERY_SECONDS
    return np.asarray((are_far_apart & (copies[:, None] == copies)).any(axis=1))


def _joined(*codes: Indices) -> Indices:
    """Return a code for each photo, which it shares with all those that share any of these codes."""
    first_alike = [(each[:, None] == each).argmax(axis=1) for each in codes]
    edges = np.concatenate([np.column_stack([np.arange(len(first)), first]) for first in first_alike])
    return connected_components(len(codes[0]), edges)


def _held_out_regression(inverse: Floats, groups: Indices) -> Floats:
    """Return the matrix (n, n) that turns targets into each photo's prediction by a regression without its group.

    `inverse` is that of the photos' cosines plus the ridge. It gives every such regression at once.
    """
    matrix = np.eye(len(groups))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        matrix[members] -= np.linalg.solve(inverse[np.ix_(members, members)], inverse[members])
    return matrix


def _starts(cosines: Floats, given: Indices) -> list[Floats]:
    """Return some first guesses: the principal axes, each turned to agree with the given sides, and those alone."""
    axes = np.linalg.eigh(cosines).eigenvectors[:, -STARTS:].T
    starts = [np.sign(axis if axis @ given >= 0 else -axis) for axis in axes]
    if given.any():
        starts.append(given.astype(float))
    return starts


def _settle(held_out: Floats, start: Floats, given: Indices) -> Floats:
    """Return each photo's held-out prediction, once the guesses and the predictions agree."""
    scores = held_out @ np.where(given == 0, start, given)
    for _ in range(ROUNDS):
        scores = held_out @ _guesses(scores, given)
    return scores


def _guesses(scores: Floats, given: Indices) -> Floats:
    """Return each photo's side from -1 to 1: the given one, or else a soft sign of its score."""
    usual_size = np.sqrt(np.mean(scores**2)) or 1
    return np.where(given == 0, np.tanh(GAIN * scores / usual_size), given)


def _margins(scores: Floats, given: Indices) -> Floats:
    """Return how far each score lies on its photo's side of 0. It is negative where a given side is contradicted."""
    return np.where(given == 0, abs(scores), given * scores)


def _separation(scores: Floats, given: Indices) -> float:
    """Return how cleanly the scores fall into two sides, up to 1. The given sides count as much as all the others."""
    margins = _margins(scores, given) / (np.sqrt(np.mean(scores**2)) or 1)
    return float(np.mean([margins[part].mean() for part in (given == 0, given != 0) if part.any()]))


def _are_flanks(asymmetries: Asymmetries, scores: Floats, given: Indices, apart: Mask) -> bool:
    """Whether the scores stand for left and right, by the given sides or else by the photos themselves."""
    if _margins(scores, given).mean() <= 0:
        return False
    predicted = np.count_nonzero(given * scores > 0)
    if bdtrc(predicted - 1, np.count_nonzero(given), 1 / 2) <= SIGNIFICANCE:
        return True

    facing_left = asymmetries.sideways * np.sign(scores)[:, None]
    agreement = (facing_left @ facing_left.T)[apart].mean()
    uprightness = (asymmetries.vertical @ asymmetries.vertical.T)[apart].mean()
    return bool(agreement >= MIN_AGREEMENT and (uprightness >= MIN_UPRIGHTNESS or given.any()))
