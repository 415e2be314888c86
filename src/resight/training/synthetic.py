"""Examples of the rare classes, made from the user's own photos within each fold."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.sampling import Sampling
from resight.training.split import FOLDS, Split
from resight.vision.alterations import obscure, paste
from resight.vision.description import Extractor

ALTERATION_VERSION = 1  # keys the cached photos


@dataclass(frozen=True)
class Recipe:
    change: str  # "animal" or "background" pasted from the donor, or "obscure"
    host: Annotation
    donor: Annotation
    seed: int


def make_examples(split: Split, sampling: Sampling, extractor: Extractor, rng: Generator, cache: Cache) -> pd.DataFrame:
    """Pairs of an `altered` copy of annotation `i` with annotation `j`, with `label` and `photobomb`.

    `made` names the class that a pair was made for. Most pairs made for photobombs are controls, which
    show that a pasted piece alone is no photobomb.
    """
    population, explicit = split.population, split.pairs[split.pairs["explicit"]]
    changes = ["animal", "background"] * int(explicit["photobomb"].sum() < sampling.enough_labels)
    changes += ["obscure"] * int((explicit["label"] == "incomparable").sum() < sampling.enough_labels)
    both_ways = pd.concat([split.pairs, split.pairs.rename(columns={"i": "j", "j": "i"})])
    partners = both_ways[both_ways["label"] == "positive"].groupby("i")["j"].agg(list)
    strangers = both_ways[(both_ways["label"] == "negative") & ~both_ways["photobomb"]]

    recipes: list[Recipe] = []
    rows = []
    for fold in range(FOLDS):
        pool = strangers[split.fold[strangers["i"]] == fold]
        for change in changes:
            count = min(len(pool), sampling.made_per_fold if change == "animal" else -(-sampling.made_per_fold // 3))
            for host, donor in pool.sample(count, random_state=rng)[["i", "j"]].to_numpy():
                same, other = (rng.permutation(partners.get(k, []))[:2] for k in (host, donor))
                if change == "obscure":
                    made = [(k, "incomparable", False, "incomparable") for k in (*same[:1], donor)]
                else:
                    made = [(k, "positive", False, "photobomb") for k in (host, *same[:1])]
                    made += [
                        (k, "negative", change == "animal", "photobomb")
                        for k in (*other, *[donor] * (change == "animal"))
                    ]
                rows += [(len(recipes), host, *row) for row in made]
                recipes.append(
                    Recipe(
                        change, population.annotations[host], population.annotations[donor], int(rng.integers(2**31))
                    )
                )

    altered = run_all(partial(_alter, extractor, cache), recipes, "Making examples")
    pairs = pd.DataFrame(
        [(altered[k], *row) for k, *row in rows], columns=["altered", "i", "j", "label", "photobomb", "made"]
    )
    return pairs.astype({"i": int, "j": int, "photobomb": bool})


def _alter(extractor: Extractor, cache: Cache, recipe: Recipe) -> Annotation:
    def compute() -> Arrays:
        rng, host = np.random.default_rng(recipe.seed), extractor.chip(recipe.host, cache)
        if recipe.change == "obscure":
            chip = obscure(host, rng)
        else:
            chip = paste(host, extractor.chip(recipe.donor, cache), rng, animal=recipe.change == "animal")
        mask = {} if chip.mask is None else {"mask": cv2.imencode(".png", (chip.mask * 255).astype(np.uint8))[1]}
        return {"photo": cv2.imencode(".jpg", chip.pixels[..., ::-1])[1], **mask}

    key = digest(
        ALTERATION_VERSION,
        extractor.chip_size,
        extractor.pose,
        recipe.change,
        recipe.host.key,
        recipe.donor.key,
        recipe.seed,
    )
    files = {name: open_photo(content.tobytes()) for name, content in cache.fetch("made photos", key, compute).items()}
    return replace(
        recipe.host, photo=files["photo"], mask=files.get("mask"), bbox=None, theta=0.0, spine=None, prepared=True
    )
