"""Fitting what a catalogue decides by: likeness, and the thresholds that `model.linking` explains.

Training rehearses a review on animals that the forest had not seen. Their photos' shortlists are gone through from the
strongest pair down, and two groups of photos are joined whenever their names agree. Each such comparison is an example
for likeness. The strangers' examples then set the threshold for links, and the true ones that for new animals.

A young catalogue has only a few photos of each animal, so the review is rehearsed on parts of the visits too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from resight.model.likeness import USUAL_WEIGHTS, Comparison, Profile, Sighting, Weights, compare, probability_of
from resight.model.linking import (
    CANDIDATES_PER_ANIMAL,
    CANDIDATES_VERIFIED,
    MIN_CHANCE,
    TAIL_FRACTION,
    WORTHWHILE_CHANCE,
    Linking,
)
from resight.runtime.arrays import Floats, Indices, Mask

#: With fewer couples of animals in the tail, its scale is too uncertain, and automatic linking is off.
MIN_COUPLES = 3
#: The share of the visits that each rehearsal has.
REHEARSALS = (1, 0.7, 0.7, 0.45, 0.45, 0.45, 0.25, 0.25, 0.25, 0.25)
#: How far the intercept and each slope are expected to lie from the usual ones, as standard deviations.
PRIOR_SPREADS = (1.0, 0.3, 0.2, 0.5, 0.3, 0.3, 0.3)
#: A better pair never counts against two animals, and more photos never count for them.
BOUNDS = ((None, None), (0.3, None), (0, None), (None, 0), (None, None), (None, 0), (None, 0))


@dataclass(frozen=True)
class Shortlists:
    """Searches among held-out animals. The sequences have an item for each annotation."""

    pairs: pd.DataFrame  # each query `i`'s candidates `j` in the order of their ranks, and their out-of-fold `p`
    animal: Indices
    sightings: Sequence[Sighting]  # in which a visit is a whole number
    gallery_sizes: Indices  # how many photos its search compared it with


class Example(NamedTuple):
    """Two groups of photos that met in a rehearsal."""

    query: int  # the annotation whose search brought them together
    animals: frozenset[int]  # one, if they are the same
    comparison: Comparison


class Rehearsal(NamedTuple):
    """A review of some of the visits."""

    examples: list[Example]
    gallery_sizes: Floats  # of each search
    resightings: int  # how many joins would have made every animal whole


def fit_linking(shortlists: Shortlists, false_link: float, missed_link: float, learn: bool = True) -> Linking:
    """Fit likeness and the thresholds of identification.

    Args:
        shortlists: the searches to rehearse a review on.
        false_link: the share of automatic links that may be wrong.
        missed_link: the share of recaptures that may be taken for new animals.
        learn: whether the animals include the hard matches, and so can teach the weights and how many are missed.
    """
    rng = np.random.default_rng(0)
    rehearsals = [rehearse(shortlists, share, rng) for share in REHEARSALS]
    examples = [example for rehearsal in rehearsals for example in rehearsal.examples]
    weights = _fit_weights(examples) if learn else USUAL_WEIGHTS
    tail_start, scale = _fit_tail(rehearsals, weights)

    new_threshold = 0.0
    if missed_link and (of_matches := _match_likenesses(examples, weights)):
        weakest_kept = probability_of(float(np.quantile(of_matches, missed_link, method="lower")))
        new_threshold = min(weakest_kept, WORTHWHILE_CHANCE)  # the matches are too few to show a rare weak one

    asked_from = min(new_threshold, MIN_CHANCE)
    whole = rehearsals[0]  # in the others, the shortlists have lost the places of the photos that were left out
    found = sum(probability_of(likeness) >= asked_from for likeness in _match_likenesses(whole.examples, weights))
    gallery_sizes = np.concatenate([rehearsal.gallery_sizes for rehearsal in rehearsals])
    return Linking(
        false_link=false_link,
        searches=len(whole.gallery_sizes),
        gallery=float(gallery_sizes.mean()) if len(gallery_sizes) else 1.0,
        start=tail_start,
        scale=scale,
        new=new_threshold,
        recaptured=_recaptured(shortlists),
        weights=weights,
        resightings=whole.resightings if learn else 0,
        missed=whole.resightings - found if learn else 0,
    )


def rehearse(shortlists: Shortlists, share: float, rng: np.random.Generator) -> Rehearsal:
    """Review a random share of the visits, strongest pair first, and never err."""
    animal = shortlists.animal
    visits, visit = np.unique([sighting.visit for sighting in shortlists.sightings], return_inverse=True)
    searched = np.isin(np.arange(len(animal)), shortlists.pairs[["i", "j"]])
    present = searched & (rng.random(len(visits)) < share)[visit]
    pairs = _verified_pairs(shortlists, present)

    by_visit = defaultdict[tuple[int, int], set[int]](set)
    for annotation in np.flatnonzero(present).tolist():
        by_visit[animal[annotation], visit[annotation]].add(annotation)
    group_of = {member: frozenset(group) for group in by_visit.values() for member in group}
    examples = list(_join_strongest_first(pairs, group_of, shortlists))
    return Rehearsal(examples, share * shortlists.gallery_sizes[present], len(by_visit) - len(set(animal[present])))


def _verified_pairs(shortlists: Shortlists, present: Mask) -> list[tuple[float, int, int]]:
    """The `p`, query and candidate of the pairs that a catalogue of these annotations would verify, strongest first."""
    pairs = shortlists.pairs
    pairs = pairs[present[pairs["i"]] & present[pairs["j"]]]
    pairs = pairs.groupby([pairs["i"], shortlists.animal[pairs["j"]]]).head(CANDIDATES_PER_ANIMAL)
    pairs = pairs.groupby("i").head(CANDIDATES_VERIFIED)
    once_each = {frozenset((i, j)): (p, i, j) for p, i, j in pairs[["p", "i", "j"]].itertuples(index=False)}
    return sorted(once_each.values(), reverse=True)


def _join_strongest_first(
    pairs: Sequence[tuple[float, int, int]], group_of: dict[int, frozenset[int]], shortlists: Shortlists
) -> Iterator[Example]:
    """Yield an example when two groups first meet, and join them in `group_of` if they are one animal."""
    partners = defaultdict[int, list[tuple[float, int]]](list)
    for p, i, j in pairs:
        partners[i].append((p, j))
        partners[j].append((p, i))

    def profile(group: frozenset[int]) -> Profile:
        return Profile.of(shortlists.sightings[member] for member in sorted(group))

    for p, i, j in pairs:
        first = group_of[i]
        second = group_of[j]
        if j in first:
            continue
        between = sorted(
            (each for member in first for each, other in partners[member] if other in second), reverse=True
        )
        if between[0] > p:  # they have met, and were told apart
            continue
        animals = frozenset(shortlists.animal[[i, j]].tolist())
        yield Example(i, animals, compare(between, profile(first), profile(second)))
        if len(animals) == 1:
            group_of |= dict.fromkeys(first | second, first | second)


def _fit_weights(examples: Sequence[Example]) -> Weights:
    """A logistic regression that stays near the usual weights unless the examples show otherwise."""
    if not examples:
        return USUAL_WEIGHTS
    measures = pd.DataFrame([example.comparison for example in examples])
    centres = measures.mean().fillna(0)
    centres[["best", "support", "log_pairs"]] = 0  # those are always known
    design = np.column_stack([np.ones(len(measures)), (measures - centres).fillna(0)])
    is_same = np.array([len(example.animals) == 1 for example in examples])
    usual = np.array([USUAL_WEIGHTS.intercept, *USUAL_WEIGHTS.slopes])
    precision = np.array(PRIOR_SPREADS) ** -2
    repeats = sum(REHEARSALS)  # how often each visit was met

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        likeness = design @ weights
        loss = (np.logaddexp(0, likeness) - is_same * likeness).sum() / repeats
        gradient = design.T @ (expit(likeness) - is_same) / repeats
        return loss + precision @ (weights - usual) ** 2 / 2, gradient + precision * (weights - usual)

    intercept, *slopes = minimize(loss_and_gradient, usual, jac=True, bounds=BOUNDS).x.tolist()
    return Weights(intercept, tuple(slopes), tuple(centres.tolist()))


def _fit_tail(rehearsals: Sequence[Rehearsal], weights: Weights) -> tuple[float, float | None]:
    """The start and the scale of the tail of the searches' best wrong candidates. See `Linking`."""
    best_wrong: list[tuple[float, frozenset[int]]] = []
    for rehearsal in rehearsals:
        wrong = [example for example in rehearsal.examples if len(example.animals) > 1]
        rising = sorted(wrong, key=lambda example: weights.likeness(example.comparison))
        by_query = {example.query: example for example in rising}
        best_wrong += [(weights.likeness(example.comparison), example.animals) for example in by_query.values()]
    searches = sum(len(rehearsal.gallery_sizes) for rehearsal in rehearsals)
    tail = sorted(best_wrong, key=lambda wrong: -wrong[0])[: int(TAIL_FRACTION * searches) + 1]
    if not tail:
        return 0.0, None
    likenesses = np.array([likeness for likeness, _ in tail])

    # The errors of two look-alikes come together, so it is couples of animals that count as evidence.
    couples = len({animals for _, animals in tail})
    if couples < MIN_COUPLES:
        return float(likenesses[-1]), None
    return float(likenesses[-1]), float((likenesses[:-1] - likenesses[-1]).mean() * (1 + couples**-0.5))


def _match_likenesses(examples: Sequence[Example], weights: Weights) -> list[float]:
    """The likeness of each join. An animal stays one individual as long as none of these is missed."""
    return [weights.likeness(example.comparison) for example in examples if len(example.animals) == 1]


def _recaptured(shortlists: Shortlists) -> int:
    """How many animals have more than one visit."""
    visits = pd.Series([sighting.visit for sighting in shortlists.sightings])
    return int((visits.groupby(shortlists.animal).nunique() > 1).sum())
