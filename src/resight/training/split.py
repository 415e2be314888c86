"""Folds and evaluation pairs. They depend on the annotations and labels alone, so that runs can be compared."""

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
PER_FOLD = {"positive": 600, "negative": 1300, "incomparable": 100}
PER_ANIMAL = {"positive": 30, "negative": 500, "incomparable": 30}
PER_COUPLE = 20  # or two much photographed look-alikes would supply most of the errors that set a threshold
PHOTOS_PER_ANIMAL = 30
DRAWS = 200_000


@dataclass(frozen=True)
class Split:
    population: Population
    fold: Indices  # per annotation
    pairs: pd.DataFrame  # the evaluation pairs: i, j, label, photobomb, explicit
    straddling: int  # explicit pairs that were dropped
    fingerprint: str


def split_animals(population: Population) -> Split:
    rng = np.random.default_rng(SPLIT_SEED)
    fold = assign_folds(population, rng)
    pairs = evaluation_pairs(population, fold, rng)
    present = set(zip(fold[pairs["i"]], pairs["label"], strict=True))
    if not present >= {(k, state) for k in range(FOLDS) for state in ("positive", "negative")}:
        recaptured = len(set(population.animal[pairs.loc[pairs["label"] == "positive", "i"]]))
        kinds = len(set(population.species) - {-1})
        raise InputError(
            f"Too little to train on: {len(set(population.animal))} animal(s), {recaptured} of them recaptured"
            f"{f', in {kinds} species' * (kinds > 1)}. "
            f"Training needs at least {2 * FOLDS} animals of one species and side, {FOLDS} of them photographed "
            "from that side in two encounters, and works well from about 30. "
            "Name them in the 'identity' column, or label pairs with --pairs."
        )
    seen = [(a.key, a.viewpoint, a.quality, posix_seconds(a.time), a.place) for a in population.annotations]
    fingerprint = digest(seen, population.animal.tolist(), fold.tolist(), pairs.to_numpy().tolist())[:16]
    straddling = np.ptp(fold[population.explicit[["i", "j"]].to_numpy(int)], axis=1) > 0
    return Split(population, fold, pairs, int(straddling.sum()), fingerprint)


def evaluation_pairs(population: Population, fold: Indices, rng: Generator, scale: int = 1) -> pd.DataFrame:
    """The explicit pairs within each fold, and up to `scale` times `PER_FOLD` drawn ones. Fold -1 is left out."""
    explicit = population.explicit
    i, j = explicit["i"].to_numpy(int), explicit["j"].to_numpy(int)
    label = np.where(explicit["label"].isna(), population.labels(i, j), explicit["label"])
    explicit = explicit.assign(label=label, photobomb=explicit["photobomb"].eq(True), explicit=True)
    drawn = [
        _draw(population, np.flatnonzero(fold == k), rng, scale).assign(photobomb=False, explicit=False)
        for k in np.unique(fold[fold >= 0])
    ]
    pairs = pd.concat([explicit[(fold[i] == fold[j]) & (fold[i] >= 0) & (label != "")], *drawn])
    pairs = pairs.drop_duplicates(["i", "j"]).astype({"i": int, "j": int, "photobomb": bool, "explicit": bool})
    return pairs.sort_values(["i", "j"], ignore_index=True)


def assign_folds(population: Population, rng: Generator) -> Indices:
    """A fold per annotation, with each species spread evenly and each animal whole.

    An animal that photobombs another is in both their photos, so the two share a fold where sizes allow.
    """
    animals = len(set(population.animal))
    bombs = population.explicit.loc[population.explicit["photobomb"].eq(True), ["i", "j"]].to_numpy(int)
    unit = connected_components(animals, list(population.animal[bombs]), animals / (2 * FOLDS))[population.animal]
    sighting = np.where(population.encounter < 0, -1 - population.photo, population.encounter)
    rows = pd.DataFrame({"unit": unit, "species": population.species, "sighting": sighting})
    units = rows.groupby("unit").agg(species=("species", "first"), weight=("sighting", "nunique"))
    units["weight"] = units["weight"].clip(upper=10)
    own = _own_pairs(population, pd.Series(rows.index).groupby(population.animal).head(PHOTOS_PER_ANIMAL).to_numpy())
    own_pairs = population.pairs(*own.T)
    recaptured = set(unit[own_pairs.loc[own_pairs["label"] == "positive", "i"]])
    load = {species: np.zeros((2, FOLDS)) for species in units["species"]}  # weight and count, per fold
    fold, has_recapture = np.zeros(len(units), int), np.zeros(FOLDS, bool)
    heaviest_first = units.iloc[rng.permutation(len(units))].sort_values("weight", ascending=False, kind="stable")
    for member, species, weight in heaviest_first.itertuples():
        # The lightest fold, once each has a recaptured animal and the two animals that a negative pair needs.
        total, supplied = np.sum(list(load.values()), axis=0)[0], has_recapture & (member in recaptured)
        fold[member] = np.lexsort([total, load[species][0], np.minimum(load[species][1], 2), supplied])[0]
        load[species][:, fold[member]] += weight, 1
        has_recapture[fold[member]] |= member in recaptured
    return fold[unit]


def thin(population: Population, members: Indices, rng: Generator) -> Indices:
    """The members in random order, with at most `PHOTOS_PER_ANIMAL` of any animal."""
    shuffled = rng.permutation(members)
    return pd.Series(shuffled).groupby(population.animal[shuffled]).head(PHOTOS_PER_ANIMAL).to_numpy()


def _own_pairs(population: Population, members: Indices) -> Indices:
    """Every two members of one animal, (n, 2)."""
    photos = pd.DataFrame({"photo": members, "animal": population.animal[members]})
    return photos.merge(photos, on="animal")[["photo_x", "photo_y"]].to_numpy()


def _draw(population: Population, members: Indices, rng: Generator, scale: int) -> pd.DataFrame:
    """Random pairs of each state within one fold and species, with no animal, or two, in too many."""
    photos = thin(population, members, rng)
    candidates = np.concatenate([_own_pairs(population, photos), rng.choice(photos, (DRAWS, 2))])
    species = population.species[candidates]
    pairs = population.pairs(*candidates[(species[:, 0] == species[:, 1]) | (species.min(axis=1) < 0)].T)
    chosen = []
    for state, wanted in PER_FOLD.items():
        pool = pairs[pairs["label"] == state].sample(frac=1, random_state=rng)
        first, second = np.sort(population.animal[pool[["i", "j"]].to_numpy()]).T
        pool = pool[(first == second) | (pool.groupby([first, second]).cumcount() < PER_COUPLE)]
        used, kept = np.zeros(len(population.ids)), []
        for row, animals in enumerate(population.animal[pool[["i", "j"]].to_numpy()]):
            if used[animals].max() < PER_ANIMAL[state]:
                used[animals] += 1
                kept.append(row)
                if len(kept) == scale * wanted:
                    break
        chosen.append(pool.iloc[kept])
    return pd.concat(chosen)
