"""The searches that `linking` rehearses a review on: real shortlists within each fold, scored out of fold."""

import numpy as np
import pandas as pd

from resight.data.times import posix_seconds
from resight.model.likeness import Sighting
from resight.model.linking import CANDIDATES_VERIFIED
from resight.runtime.arrays import Mask, agree
from resight.training.cross_validation import CrossValidation
from resight.training.linking import Shortlists
from resight.training.split import SPLIT_SEED, Split
from resight.vision.sides import given_viewpoint

#: Each photo that is searched for costs about a dozen pairs beyond the pair table, so a large fold gives only so many.
PHOTOS_PER_FOLD = 130
#: Those are of whole animals, but a much photographed one gives only so many.
PHOTOS_PER_ANIMAL = 12


def held_out_shortlists(split: Split, ranking: pd.DataFrame, cv: CrossValidation) -> Shortlists:
    """Verify each chosen photo's best candidates in the `ranking` of its fold, as a catalogue would."""
    population = split.population
    chosen = _chosen_photos(split)
    ranked = ranking.sort_values("score", ascending=False, kind="stable")
    i, j = ranked["query"].to_numpy(), ranked["candidate"].to_numpy()
    may_meet = chosen[i] & chosen[j] & agree(population.species[i], population.species[j])
    may_meet &= np.isin(population.labels(i, j), ["positive", "negative"]) & ~population.near_copies(i, j)
    pairs = pd.DataFrame({"i": i, "j": j})[may_meet].groupby("i").head(CANDIDATES_VERIFIED)

    annotations = population.annotations
    distinct, place = np.unique(np.sort(pairs.to_numpy(), axis=1), axis=0, return_inverse=True)
    p = np.zeros(0)
    if len(distinct):
        p = cv.p_positive([(annotations[a], annotations[b]) for a, b in distinct], split.fold[distinct[:, 0]])
    sightings = [
        Sighting(visit, given_viewpoint(annotation), posix_seconds(annotation.time), annotation.place)
        for visit, annotation in zip(population.sighting.tolist(), annotations, strict=True)
    ]
    return Shortlists(pairs.assign(p=p[place.ravel()]), population.animal, sightings, _gallery_sizes(split, chosen))


def _chosen_photos(split: Split) -> Mask:
    """Which annotations are searched for, and among."""
    rng = np.random.default_rng(SPLIT_SEED)
    animal = split.population.animal
    photos = pd.DataFrame({"fold": split.fold, "animal": rng.permutation(animal.max() + 1)[animal]})
    photos = photos.sample(frac=1, random_state=rng).groupby("animal").head(PHOTOS_PER_ANIMAL)
    photos = photos.sort_values("animal", kind="stable").groupby("fold").head(PHOTOS_PER_FOLD)
    return np.isin(np.arange(len(animal)), photos.index)


def _gallery_sizes(split: Split, chosen: Mask) -> np.ndarray:
    """How many chosen annotations each one's search met: those of its fold and species, in a comparable viewpoint."""
    population = split.population
    traits = np.column_stack([split.fold, population.viewpoint, population.species])
    kinds, kind_of_annotation = np.unique(traits, axis=0, return_inverse=True)
    fold, viewpoint, species = kinds.T
    meet = (
        (fold[:, None] == fold)
        & population.comparable[viewpoint[:, None], viewpoint]
        & agree(species[:, None], species)
    )
    return (meet @ np.bincount(kind_of_annotation, chosen))[kind_of_annotation]
