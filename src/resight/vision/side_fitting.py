"""Learning left from right, from photos alone or with a few given sides.

A flank's sideways asymmetry is about the negative of the other flank's. So the task is to give each photo the sign
that makes all the asymmetries agree. A ridge regression predicts each photo's side from the others' present guesses,
and those predictions are the next guesses, until they settle. Given sides are held fixed meanwhile,
and the direction in which an animal walked past a fixed camera pulls on its guesses.

The regression has no constant term, and nothing asks for both signs. So photos of a single flank all get one sign.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from math import comb
from typing import NamedTuple

import numpy as np

from resight.data.annotation import Annotation
from resight.data.times import posix_seconds
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.cache import Cache
from resight.runtime.union_find import connected_components
from resight.vision.side_description import Asymmetries, describe_asymmetries
from resight.vision.side_walks import Walk, along_walks
from resight.vision.sides import GIVEN_LOG_ODDS, SideModel, given_viewpoint, side_signs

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
#: The log-odds that a prediction of the usual size gives a guess. An unsure photo then teaches little.
GAIN = 4.0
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
#: Animals that walk head first across a fixed camera's view are seldom seen from above, so they need only this much.
MIN_UPRIGHTNESS_OF_WALKERS = 0.03
#: Given sides, or the headings of walks, vouch for a model if it predicts more of them than chance would, with at most
#: this probability.
SIGNIFICANCE = 0.05
#: Beyond the photos that it learns from, a second fit looks only at those with smaller log-odds than these.
SETTLED_LOG_ODDS = 3.0
#: An animal holds no pose for so many seconds, so near copies that lie further apart are of a fixed camera's scenery.
SCENERY_SECONDS = 3600


class NoSides(Enum):
    """Why photos give no side model. Each value completes the sentence "No sides were inferred, because ..."."""

    TOO_FEW = f"that takes at least {MIN_PHOTOS} different photos, or a model that was trained on such animals"
    NO_FLANKS = "the photos do not seem to show animals from the side. If they do, give some photos a viewpoint"
    SCENERY = "the photos show mostly a fixed camera's scenery. Give them boxes, as with --boxes auto"


@dataclass(frozen=True)
class Sample:
    """The m annotations that a fit learns from, and what is known of them apart from their looks."""

    places: Indices  # (m,) where they are among all the annotations
    given: Indices  # (m,) the given sides, and 0 elsewhere
    prior: Floats  # (m,) the log-odds of left from the given sides and the walks
    groups: Indices  # (m,) photos with one code are held out together

    @property
    def apart(self) -> Mask:
        """Whether each two photos are of different groups, (m, m)."""
        return np.asarray(self.groups[:, None] != self.groups)


@dataclass(frozen=True)
class SideFit:
    """A side model, and what it says of the n annotations that it was fitted for."""

    model: SideModel  # as yet, it calls no pair opposite within a budget
    log_odds: Floats  # (n,) of left, each from a regression that left the photo out
    sample: Sample


class _Regression(NamedTuple):
    """A settled regression on m photos' asymmetries."""

    weights: Floats  # (length,) their product with a new photo's asymmetry is its log-odds of left
    log_odds: Floats  # (m,) of left, with each photo's group held out


def fit_sides(
    annotations: Sequence[Annotation], walks: Sequence[Walk], cache: Cache, animals: Indices | None = None
) -> SideFit | NoSides:
    """Learn the sides of some annotations, whose order does not matter, or say why they have none.

    No frame vouches for another of the same walk, whose scenery it shares. With `animals`, which has a code for each
    annotation, no photo vouches for another of the same animal either.
    """
    viewpoints = [given_viewpoint(annotation) for annotation in annotations]
    given = side_signs(viewpoints)
    is_other_view = np.array([viewpoint is not None for viewpoint in viewpoints], bool) & (given == 0)
    if {"up", "down"} & set(viewpoints) and not given.any():
        return NoSides.NO_FLANKS
    places = _places_to_learn_from(annotations, given, ~is_other_view)
    if len(places) < MIN_PHOTOS:
        return NoSides.TOO_FEW

    sampled = [annotations[place] for place in places]
    asymmetries = describe_asymmetries(sampled, cache)
    copies = _near_copies(asymmetries.sideways)
    seconds = np.array([posix_seconds(annotation.time) for annotation in sampled])
    if _is_scenery(copies, seconds).mean() > 1 / 2:
        return NoSides.SCENERY
    if len(set(copies)) < MIN_PHOTOS:
        return NoSides.TOO_FEW

    groups = _joined(copies, _walk_codes(walks, len(annotations))[places])
    if animals is not None:
        groups = _joined(groups, animals[places])
    sample = Sample(places, given[places], along_walks(GIVEN_LOG_ODDS * given, walks)[places], groups)
    regression = _regress_flanks(asymmetries, sample)
    if regression is None:
        return NoSides.NO_FLANKS

    model = SideModel(
        weights=regression.weights,
        typical=np.array(abs(regression.log_odds).mean()),
        is_named=np.array(given.any()),
        opposite_above=np.array(np.inf),
    )
    log_odds = np.zeros(len(annotations))
    log_odds[places] = regression.log_odds
    others = np.setdiff1d(np.arange(len(annotations)), places)
    log_odds[others] = model.log_odds([annotations[place] for place in others], cache)
    return SideFit(model, log_odds, sample)


def refit_sides(
    annotations: Sequence[Annotation], fit: SideFit, describe: Callable[[Sequence[Annotation]], Floats]
) -> Floats:
    """Return the annotations' log-odds of left, (n,), learned again from better but costlier asymmetries.

    `describe` gives those, a row for each annotation. The guesses start from `fit`, so they keep its left and right.
    """
    places = fit.sample.places
    sideways = describe([annotations[place] for place in places])
    regression = _regress(sideways, fit.sample, starts=[fit.log_odds[places]])
    log_odds = fit.log_odds.copy()
    if regression is None:
        return log_odds
    log_odds[places] = regression.log_odds
    in_doubt = np.setdiff1d(np.flatnonzero(abs(fit.log_odds) < SETTLED_LOG_ODDS), places)
    if len(in_doubt):
        log_odds[in_doubt] = describe([annotations[place] for place in in_doubt]) @ regression.weights
    return log_odds


def _regress_flanks(asymmetries: Asymmetries, sample: Sample) -> _Regression | None:
    """Return the regression on a sample's asymmetries, or None if they are not of flanks."""
    sideways = asymmetries.sideways.astype(float)
    regression = _regress(sideways, sample, _starts(sideways, sample))
    if regression is None or not _are_flanks(asymmetries, regression.log_odds, sample):
        return None
    # With nothing else to go by: most animals carry the head above the tail, and a left flank has its head on the left.
    if not sample.prior.any() and regression.log_odds @ asymmetries.left_rise < 0:
        return _Regression(-regression.weights, -regression.log_odds)
    return regression


def _regress(sideways: Floats, sample: Sample, starts: Sequence[Floats]) -> _Regression | None:
    """Return the best regression that any of the first scores settle on, or None if it predicts nothing."""
    cosines = sideways @ sideways.T
    if not (cosines * sample.apart).any():
        return None
    inverse = np.linalg.inv(cosines + RIDGE * np.eye(len(cosines)))
    held_out = _held_out_regression(inverse, sample.groups)
    settled = [_settle(held_out, start, sample.prior) for start in starts]
    scores = max(settled, key=lambda each: _separation(each, sample.prior))

    margins = _margins(scores, sample.prior)
    if margins.mean() <= 0:
        return None
    spread = max(margins.std(), MIN_SPREAD * margins.mean())
    log_odds_per_score = TEMPERING * 2 * margins.mean() / spread**2  # as for two normal distributions
    weights = sideways.T @ (inverse @ _guesses(scores, sample.prior))
    return _Regression(log_odds_per_score * weights, log_odds_per_score * scores)


def _places_to_learn_from(annotations: Sequence[Annotation], given: Indices, usable: Mask) -> Indices:
    """Return the places of the annotations to learn from: those with a given side first, and then by their hashes."""
    places: list[int] = np.flatnonzero(usable).tolist()
    places.sort(key=lambda place: (not given[place], annotations[place].key))
    return np.array(places[:MAX_PHOTOS], int)


def _near_copies(sideways: Floats) -> Indices:
    """Return a code for each photo, which it shares with its near copies."""
    return connected_components(len(sideways), np.argwhere(np.triu(abs(sideways @ sideways.T) > NEAR_COPY, 1)))


def _is_scenery(copies: Indices, seconds: Floats) -> Mask:
    """Return whether each photo has a near copy that was taken much earlier or later. An unknown time is NaN."""
    are_far_apart = abs(seconds[:, None] - seconds) > SCENERY_SECONDS
    return np.asarray((are_far_apart & (copies[:, None] == copies)).any(axis=1))


def _walk_codes(walks: Sequence[Walk], count: int) -> Indices:
    """Return a code for each of `count` annotations, which it shares with the other frames of its walk."""
    codes = np.arange(count)
    for walk in walks:
        codes[walk.places] = walk.places[0]
    return codes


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


def _starts(sideways: Floats, sample: Sample) -> list[Floats]:
    """Return some first scores: the principal axes, each turned to agree with the prior, and none at all."""
    prior = sample.prior
    axes = np.linalg.eigh(sideways @ sideways.T * sample.apart).eigenvectors[:, -STARTS:].T
    starts = [np.sign(axis if axis @ _expected_side(prior) >= 0 else -axis) for axis in axes]
    if prior.any():
        starts.append(np.zeros(len(prior)))
    return starts


def _settle(held_out: Floats, scores: Floats, prior: Floats) -> Floats:
    """Return each photo's held-out prediction, once the guesses and the predictions agree."""
    for _ in range(ROUNDS):
        scores = held_out @ _guesses(scores, prior)
    return scores


def _guesses(scores: Floats, prior: Floats) -> Floats:
    """Return each photo's side from -1 to 1, by its score and its prior. A given side outweighs any score."""
    return _expected_side(GAIN * _standardised(scores) + prior)


def _margins(scores: Floats, prior: Floats) -> Floats:
    """Return how far each score lies on its photo's side of 0. It is negative where the prior overrules the score."""
    return np.asarray(np.sign(_guesses(scores, prior)) * scores)


def _separation(scores: Floats, prior: Floats) -> float:
    """Return how cleanly the scores fall into two sides, plus how well they agree with the prior. Each is up to 1."""
    scores = _standardised(scores)
    expected = _expected_side(prior)
    return float(abs(scores).mean() + scores @ expected / max(abs(expected).sum(), 1))


def _standardised(scores: Floats) -> Floats:
    """Return the scores at a root mean square of 1, unless they are all 0."""
    return np.asarray(scores / (np.sqrt(np.mean(scores**2)) or 1))


def _expected_side(log_odds: Floats) -> Floats:
    """Return the probability of left less that of right."""
    return np.asarray(np.tanh(log_odds / 2))


def _are_flanks(asymmetries: Asymmetries, log_odds: Floats, sample: Sample) -> bool:
    """Whether the log-odds stand for left and right: by the given sides, by the walks, or by the photos themselves."""
    if _beats_chance(sample.given * log_odds):
        return True
    uprightness = (asymmetries.vertical @ asymmetries.vertical.T)[sample.apart].mean()
    agreement_of_groups = np.bincount(sample.groups, _expected_side(sample.prior) * log_odds)
    if _beats_chance(agreement_of_groups) and uprightness >= MIN_UPRIGHTNESS_OF_WALKERS:
        return True

    facing_left = asymmetries.sideways * np.sign(log_odds)[:, None]
    agreement = (facing_left @ facing_left.T)[sample.apart].mean()
    return bool(agreement >= MIN_AGREEMENT and (uprightness >= MIN_UPRIGHTNESS or sample.given.any()))


def _beats_chance(agreements: Floats) -> bool:
    """Whether more of the values are positive than tosses of a coin would make so. Zeros do not count."""
    tosses = int(np.count_nonzero(agreements))
    heads = int(np.count_nonzero(agreements > 0))
    ways_to_do_as_well = sum(comb(tosses, count) for count in range(heads, tosses + 1))
    return bool(ways_to_do_as_well / 2**tosses <= SIGNIFICANCE)
