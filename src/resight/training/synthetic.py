"""Synthetic examples of the two classes that users seldom label: photobombs and incomparable pairs.

Each comes from altering one of the user's own photos, the host. A piece of another animal, the donor, is pasted in, or
the host's markings are obscured. Host and donor share a fold, so nothing leaks between folds. The mirror images that
`decoys` uses are made in the same way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.runtime.arrays import Arrays, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.sampling import Sampling
from resight.training.split import FOLDS, Split
from resight.vision.alterations import mirror, obscure, paste
from resight.vision.description import Extractor

ALTERATION_VERSION = 1  # keys the cached photos
#: For every so many photos that get a second animal, one gets background and one is obscured.
PASTED_ANIMALS_PER_OTHER = 3
#: An altered photo is paired with up to so many other photos of the donor.
DONOR_PHOTOS = 2


class Alteration(StrEnum):
    """What is done to the host."""

    PASTE_ANIMAL = "animal"
    PASTE_BACKGROUND = "background"  # a control, which shows that a pasted piece alone is no photobomb
    OBSCURE = "obscure"
    MIRROR = "mirror"


@dataclass(frozen=True)
class Recipe:
    """All that decides one altered photo."""

    alteration: Alteration
    host: Annotation
    donor: Annotation
    seed: int


class _Example(NamedTuple):
    """The altered photo's pair with annotation `j`."""

    j: int
    label: str
    photobomb: bool
    synthetic: str  # the class that it is an example for


def synthetic_pairs(
    split: Split, sampling: Sampling, extractor: Extractor, rng: Generator, cache: Cache
) -> pd.DataFrame:
    """Pairs of an `altered` copy of annotation `i` with annotation `j`, with `label`, `photobomb` and `synthetic`.

    `synthetic` names the class that the pair is an example for. A class that has enough real labels gets none.
    """
    annotations = split.population.annotations
    both_ways = pd.concat([split.pairs, split.pairs.rename(columns={"i": "j", "j": "i"})])
    matches_of = both_ways[both_ways["label"] == "positive"].groupby("i")["j"].agg(list)
    strangers = both_ways[(both_ways["label"] == "negative") & ~both_ways["photobomb"]]

    recipes: list[Recipe] = []
    rows = []
    for fold in range(FOLDS):
        pool = strangers[split.fold[strangers["i"]] == fold]
        for alteration, count in _wanted_per_fold(split, sampling).items():
            for host, donor in pool.sample(min(len(pool), count), random_state=rng)[["i", "j"]].to_numpy():
                host_matches = rng.permutation(matches_of.get(host, []))
                donor_matches = rng.permutation(matches_of.get(donor, []))
                examples = _examples(alteration, host, donor, host_matches[:1], donor_matches[:DONOR_PHOTOS])
                rows += [(len(recipes), host, *example) for example in examples]
                recipes.append(Recipe(alteration, annotations[host], annotations[donor], int(rng.integers(2**31))))

    altered = run_all(partial(_alter, extractor, cache), recipes, "Making examples")
    pairs = pd.DataFrame(
        [(altered[recipe], *rest) for recipe, *rest in rows], columns=["altered", "i", *_Example._fields]
    )
    return pairs.astype({"i": int, "j": int, "photobomb": bool})


def mirror_images(annotations: Sequence[Annotation], extractor: Extractor, cache: Cache) -> list[Annotation]:
    """An annotation of each chip's mirror image, with the original's metadata."""
    recipes = [Recipe(Alteration.MIRROR, annotation, annotation, seed=0) for annotation in annotations]
    return run_all(partial(_alter, extractor, cache), recipes, "Making decoys")


def _wanted_per_fold(split: Split, sampling: Sampling) -> dict[Alteration, int]:
    """How many photos of a fold get each alteration."""
    explicit = split.pairs[split.pairs["explicit"]]
    fewer = math.ceil(sampling.synthetic_per_fold / PASTED_ANIMALS_PER_OTHER)
    wanted = {}
    if explicit["photobomb"].sum() < sampling.enough_labels:
        wanted[Alteration.PASTE_ANIMAL] = sampling.synthetic_per_fold
        wanted[Alteration.PASTE_BACKGROUND] = fewer
    if (explicit["label"] == "incomparable").sum() < sampling.enough_labels:
        wanted[Alteration.OBSCURE] = fewer
    return wanted


def _examples(
    alteration: Alteration, host: int, donor: int, host_matches: Indices, donor_matches: Indices
) -> list[_Example]:
    """The pairs of one altered photo. The matches are other photos of the host's animal, and of the donor's."""
    if alteration == Alteration.OBSCURE:
        return [_Example(other, "incomparable", False, "incomparable") for other in (*host_matches, donor)]
    positives = [_Example(other, "positive", False, "photobomb") for other in (host, *host_matches)]
    if alteration == Alteration.PASTE_BACKGROUND:
        return positives + [_Example(other, "negative", False, "photobomb") for other in donor_matches]
    return positives + [_Example(other, "negative", True, "photobomb") for other in (*donor_matches, donor)]


def _alter(extractor: Extractor, cache: Cache, recipe: Recipe) -> Annotation:
    """An annotation of the altered chip, with the host's metadata."""
    key = digest(
        ALTERATION_VERSION,
        extractor.chip_size,
        extractor.pose,
        recipe.alteration.value,
        extractor.chip_key(recipe.host),
        extractor.chip_key(recipe.donor),
        recipe.seed,
    )
    files = cache.fetch("synthetic photos", key, partial(_altered_files, extractor, cache, recipe))
    photo = open_photo(files["photo"].tobytes())
    mask = open_photo(files["mask"].tobytes()) if "mask" in files else None
    return replace(
        recipe.host, photo=photo, mask=mask, bbox=None, theta=0.0, spine=None, prepared=True, other_frames=()
    )


def _altered_files(extractor: Extractor, cache: Cache, recipe: Recipe) -> Arrays:
    """The bytes of the altered chip as a JPEG `photo`, and of its `mask` as a PNG if it has one."""
    rng = np.random.default_rng(recipe.seed)
    host = extractor.chip(recipe.host, cache)
    if recipe.alteration == Alteration.OBSCURE:
        chip = obscure(host, rng)
    elif recipe.alteration == Alteration.MIRROR:
        chip = mirror(host)
    else:
        donor = extractor.chip(recipe.donor, cache)
        chip = paste(host, donor, rng, animal=recipe.alteration == Alteration.PASTE_ANIMAL)
    files = {"photo": cv2.imencode(".jpg", cv2.cvtColor(chip.pixels, cv2.COLOR_RGB2BGR))[1]}
    if chip.mask is not None:
        files["mask"] = cv2.imencode(".png", (chip.mask * 255).astype(np.uint8))[1]
    return files
