"""The split: which fold each animal is in, and the evaluation pairs within the folds.

Animals are split, not pairs, so no animal is on both sides of a fold. The split depends only on the population: the
annotations, their labels and their encounters. No setting but `data.*` enters it, so any two runs on the same data are
scored on the same pairs. Provisional animals are the exception, since they depend on how the photos are described.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.times import posix_seconds
from resight.runtime.arrays import Indices
from resight.runtime.cache import digest
from resight.runtime.errors import InputError
from resight.runtime.union_find import connected_components
from resight.training.labels import Population

SPLIT_SEED = 0
FOLDS = 3
#: The most evaluation pairs that are drawn in each fold. The default budget of false matches needs the negatives.
PER_FOLD = {"positive": 600, "negative": 1300, "incomparable": 100}
#: The most evaluation pairs that one animal may be in, so that a much photographed one cannot dominate the scores.
PER_ANIMAL = {"positive": 30, "negative": 500, "incomparable": 30}
#: The most for any two animals. Otherwise two look-alikes would supply most of the errors that set a threshold.
PER_COUPLE = 20
#: Only so many of an animal's photos take part in drawn pairs.
PHOTOS_PER_ANIMAL = 30
#: Random pairs that a fold's evaluation pairs are chosen from. A large study has too many to list them all.
RANDOM_CANDIDATES = 200_000
#: When folds are balanced, an animal weighs as many sightings as it has, up to this number.
MAX_WEIGHT = 10
#: A fold needs this many animals of a species to have a negative pair.
ANIMALS_FOR_A_NEGATIVE = 2
#: Labels are enough by themselves with so many recaptured animals, or if at most this share of the photos lack one.
ENOUGH_RECAPTURED = 30
FEW_UNLABELLED = 0.25


@dataclass(frozen=True)
class Split:
    """A population in folds, with its evaluation pairs."""

    population: Population
    fold: Indices  # of each annotation
    pairs: pd.DataFrame  # the evaluation pairs: `i`, `j`, `label`, `photobomb`, `explicit`
    straddling: int  # how many explicit pairs were dropped for joining two folds
    fingerprint: str  # a hash of all this


def other_folds(fold: int) -> list[int]:
    """The folds that a model is trained on, when it is to be tested on this one."""
    return [other for other in range(FOLDS) if other != fold]


def labels_suffice(labelled: Population) -> bool:
    """Whether training should use the labels alone, since the photos that have none would add little."""
    if labelled.left_out <= FEW_UNLABELLED * (labelled.left_out + len(labelled.ids)):
        return True
    return recaptured_animals(labelled) >= ENOUGH_RECAPTURED


def recaptured_animals(population: Population) -> int:
    """How many animals have a positive pair."""
    return len(set(population.animal[_recaptured(population)]))


def split_animals(population: Population) -> Split:
    """Split a population. Raises `InputError` unless every fold gets a positive and a negative pair."""
    rng = np.random.default_rng(SPLIT_SEED)
    fold = assign_folds(population, rng)
    pairs = evaluation_pairs(population, fold, rng)
    for state in ("positive", "negative"):
        if len(set(fold[pairs.loc[pairs["label"] == state, "i"]])) < FOLDS:
            raise InputError(_too_little(population, pairs))
    explicit_folds = fold[population.explicit[["i", "j"]].to_numpy(int)]
    straddling = int((explicit_folds[:, 0] != explicit_folds[:, 1]).sum())
    return Split(population, fold, pairs, straddling, _fingerprint(population, fold, pairs))


def assign_folds(population: Population, rng: Generator) -> Indices:
    """A fold for each annotation. An animal is never divided, and each species is spread evenly.

    Animals are dealt out heaviest first. Each goes to the lightest fold, but only once every fold has a recaptured
    animal and enough animals for a negative pair.
    """
    unit = _units(population)
    rows = pd.DataFrame({"unit": unit, "species": population.species, "sighting": population.sighting})
    units = rows.groupby("unit").agg(species=("species", "first"), weight=("sighting", "nunique"))
    units["weight"] = units["weight"].clip(upper=MAX_WEIGHT)
    heaviest_first = units.iloc[rng.permutation(len(units))].sort_values("weight", ascending=False, kind="stable")
    recaptured = set(unit[_recaptured(population)])

    fold_of_unit = np.zeros(len(units), int)
    has_recapture = np.zeros(FOLDS, bool)
    total_weight = np.zeros(FOLDS)
    species_weight: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(FOLDS))
    species_count: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(FOLDS))
    for member, species, weight in heaviest_first.itertuples():
        is_recaptured = member in recaptured
        priorities = [  # the first matters most, and lower is better
            has_recapture & is_recaptured,
            np.minimum(species_count[species], ANIMALS_FOR_A_NEGATIVE),
            species_weight[species],
            total_weight,
        ]
        fold = np.lexsort(priorities[::-1])[0]
        fold_of_unit[member] = fold
        has_recapture[fold] |= is_recaptured
        total_weight[fold] += weight
        species_weight[species][fold] += weight
        species_count[species][fold] += 1
    return fold_of_unit[unit]


def evaluation_pairs(population: Population, fold: Indices, rng: Generator, scale: int = 1) -> pd.DataFrame:
    """The explicit pairs within each fold, and up to `scale` times `PER_FOLD` drawn ones. Fold -1 is left out."""
    explicit = population.explicit
    i, j = explicit["i"].to_numpy(int), explicit["j"].to_numpy(int)
    label = np.where(explicit["label"].isna(), population.labels(i, j), explicit["label"])
    explicit = explicit.assign(label=label, photobomb=explicit["photobomb"].eq(True), explicit=True)
    parts = [explicit[(fold[i] == fold[j]) & (fold[i] >= 0) & (label != "")]]
    for number in np.unique(fold[fold >= 0]):
        drawn = _draw_pairs(population, np.flatnonzero(fold == number), rng, scale)
        parts.append(drawn.assign(photobomb=False, explicit=False))
    pairs = pd.concat(parts).drop_duplicates(["i", "j"])
    pairs = pairs.astype({"i": int, "j": int, "photobomb": bool, "explicit": bool})
    return pairs.sort_values(["i", "j"], ignore_index=True)


def thin(population: Population, members: Indices, rng: Generator) -> Indices:
    """The annotations `members` in random order, with at most `PHOTOS_PER_ANIMAL` of any animal."""
    return _first_of_each_animal(population, rng.permutation(members))


def _units(population: Population) -> Indices:
    """A code for each annotation's unit, which goes into a fold as a whole. Most units are one animal.

    An animal that photobombs another is in the photos of both, so the two are one unit, up to half a fold's size. So
    are the two of a labelled pair of which one has no identity, since that pair may be all that it is there for.
    """
    explicit = population.explicit
    ends = explicit[["i", "j"]].to_numpy(int)
    has_identity = np.isin(population.animal, population.animal[population.identities != ""]) | population.provisional
    bound = explicit["photobomb"].eq(True).to_numpy() | ~has_identity[ends].all(axis=1)
    count = population.animal_count
    unit_of_animal = connected_components(count, population.animal[ends[bound]], largest=count / (2 * FOLDS))
    return unit_of_animal[population.animal]


def _recaptured(population: Population) -> Indices:
    """Annotations that are in a positive pair, at least one for each animal that has such a pair."""
    members = _first_of_each_animal(population, np.arange(len(population.ids)))
    pairs = population.pairs(*pairs_within_animals(population, members).T)
    return pairs.loc[pairs["label"] == "positive", "i"].to_numpy(int)


def _first_of_each_animal(population: Population, members: Indices) -> Indices:
    return pd.Series(members).groupby(population.animal[members]).head(PHOTOS_PER_ANIMAL).to_numpy()


def pairs_within_animals(population: Population, members: Indices) -> Indices:
    """Every two members that show one animal, shape (n, 2)."""
    photos = pd.DataFrame({"photo": members, "animal": population.animal[members]})
    return photos.merge(photos, on="animal")[["photo_x", "photo_y"]].to_numpy()


def _draw_pairs(population: Population, members: Indices, rng: Generator, scale: int) -> pd.DataFrame:
    """Random pairs of each match state among one fold's annotations. No pair is of two species."""
    photos = thin(population, members, rng)
    random_pairs = rng.choice(photos, (RANDOM_CANDIDATES, 2))
    candidates = np.concatenate([pairs_within_animals(population, photos), random_pairs])
    species = population.species[candidates]
    of_one_species = (species[:, 0] == species[:, 1]) | (species.min(axis=1) < 0)
    pairs = population.pairs(*candidates[of_one_species].T)

    chosen = []
    for state, wanted in PER_FOLD.items():
        shuffled = pairs[pairs["label"] == state].sample(frac=1, random_state=rng)
        chosen.append(_take_within_limits(population, shuffled, scale * wanted, PER_ANIMAL[state]))
    return pd.concat(chosen)


def _take_within_limits(population: Population, pairs: pd.DataFrame, wanted: int, per_animal: int) -> pd.DataFrame:
    """The first `wanted` pairs, skipping any that would put an animal, or a couple of animals, over its limit."""
    first, second = np.sort(population.animal[pairs[["i", "j"]].to_numpy()]).T
    pairs = pairs[(first == second) | (pairs.groupby([first, second]).cumcount() < PER_COUPLE)]
    uses = np.zeros(len(population.ids))  # by animal
    taken = []
    for row, animals in enumerate(population.animal[pairs[["i", "j"]].to_numpy()]):
        if uses[animals].max() < per_animal:
            uses[animals] += 1
            taken.append(row)
            if len(taken) == wanted:
                break
    return pairs.iloc[taken]


def _fingerprint(population: Population, fold: Indices, pairs: pd.DataFrame) -> str:
    """A hash of the pixels, metadata, animals, folds and pairs. Names and the table's order do not enter it."""
    annotations = [
        (annotation.key, annotation.viewpoint, annotation.quality, posix_seconds(annotation.time), annotation.place)
        for annotation in population.annotations
    ]
    return digest(annotations, population.animal.tolist(), fold.tolist(), pairs.to_numpy().tolist())[:16]


def _too_little(population: Population, pairs: pd.DataFrame) -> str:
    """The message for a table that cannot be split."""
    recaptured = len(set(population.animal[pairs.loc[pairs["label"] == "positive", "i"]]))
    found = f"{population.animal_count} animal(s), {recaptured} of them recaptured"
    species = len(set(population.species) - {-1})
    if species > 1:
        found += f", in {species} species"
    return (
        f"Too little to train on: {found}. "
        f"Training needs at least {ANIMALS_FOR_A_NEGATIVE * FOLDS} animals of one species and side, {FOLDS} of them "
        "photographed from that side in two encounters, and works well from about 30. "
        "Name them in the 'identity' column, or label pairs with --pairs."
    )
