"""The side model that a verifier stores, so that it calls no opposite flanks different animals."""

from dataclasses import replace

import numpy as np

from resight.runtime.arrays import Indices
from resight.runtime.cache import Cache
from resight.training.budget import cut
from resight.training.labels import Population
from resight.training.split import SPLIT_SEED, pairs_within_animals, thin
from resight.vision.side_fitting import MAX_PHOTOS, NoSides, fit_sides
from resight.vision.side_walks import find_walks
from resight.vision.sides import SideModel, opposition


def fit_side_model(population: Population, missed_match: float, cache: Cache) -> SideModel | None:
    """The side model of the training photos, or None if they show no flanks.

    It calls at most `missed_match` of the positive pairs opposite, as measured with their animal held out. Where the
    positives are too few to show that, it calls no pair surely opposite.
    """
    members = _some_animals(population)
    annotations = [population.annotations[member] for member in members]
    fit = fit_sides(annotations, find_walks(annotations, cache), cache, population.animal[members])
    if isinstance(fit, NoSides):
        return None
    log_odds = np.zeros(len(population.ids))
    log_odds[members] = fit.log_odds

    positives = _possible_positives(population, members)
    threshold = cut(opposition(*log_odds[positives].T), population.animal[positives], missed_match).score
    if threshold is None:
        return fit.model
    return replace(fit.model, opposite_above=np.array(threshold))


def _some_animals(population: Population) -> Indices:
    """The annotations of animals drawn at random, up to as many as a side model learns from."""
    rng = np.random.default_rng(SPLIT_SEED)
    members = thin(population, np.arange(len(population.ids)), rng)
    turn_of_animal = rng.permutation(population.animal_count)
    return members[np.argsort(turn_of_animal[population.animal[members]], kind="stable")][:MAX_PHOTOS]


def _possible_positives(population: Population, members: Indices) -> Indices:
    """The pairs (n, 2) of one animal that no given viewpoints set apart, without near copies.

    Inferred sides leave no pair out, since the mistakes in them are what is to be measured.
    """
    pairs = pairs_within_animals(population, members)
    i, j = pairs.T
    return pairs[(i < j) & (population.labels(i, j) != "incomparable") & ~population.near_copies(i, j)]
