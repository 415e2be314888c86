"""Fitting what a model knows of its training photos' looks, so that it decides nothing about another species."""

from dataclasses import replace

import numpy as np

from resight.model.familiarity import Familiarity, pair_distances
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.training.split import FOLDS, SPLIT_SEED, Split
from resight.vision.description import Extractor
from resight.vision.texture import USUAL_SPREAD, textures

#: The share of a new animal's matches that may be sent to review as unfamiliar.
LOST_MATCHES = 0.02
#: Textures are taken to vary by at least this fraction of what they usually do. Photos from one camera on one day vary
#: less, and a model of those would otherwise refuse the same animals on a duller day.
MIN_SPREAD = 0.15
#: For the same reason, and since a few animals show little of a species, the limit is at least this.
MIN_LIMIT = 4.0
#: So many training photos are kept. More add little, and every new photo is compared with all of them.
MAX_REFERENCES = 1000


def fit_familiarity(split: Split, extractor: Extractor, cache: Cache) -> Familiarity:
    """Return the familiarity of the training photos. Its limit is set on matches whose animals it had not seen."""
    positives = split.pairs.loc[split.pairs["label"] == "positive", ["i", "j"]].to_numpy(int)
    references = np.random.default_rng(SPLIT_SEED).permutation(len(split.fold))[:MAX_REFERENCES]
    is_reference = np.isin(np.arange(len(split.fold)), references)

    needed = np.union1d(references, positives)
    texture = np.zeros((len(split.fold), len(USUAL_SPREAD)))
    texture[needed] = textures([split.population.annotations[place] for place in needed], extractor, cache)

    distances = np.zeros(len(split.fold))
    for fold in range(FOLDS):
        held_out = needed[split.fold[needed] == fold]
        without_fold = familiarity_of(texture[is_reference & (split.fold != fold)])
        distances[held_out] = without_fold.distances(texture[held_out])

    limit = np.quantile(pair_distances(distances[positives]), 1 - LOST_MATCHES)
    return replace(familiarity_of(texture[is_reference]), limit=np.array(max(limit, MIN_LIMIT)))


def familiarity_of(references: Floats) -> Familiarity:
    """Return the familiarity of these textures (photos, d), with the lowest limit."""
    covariance = np.cov(references, rowvar=False) + np.diag((MIN_SPREAD * USUAL_SPREAD) ** 2)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Familiarity(references, whitening, limit=np.array(MIN_LIMIT))
