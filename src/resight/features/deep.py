"""The features that `features=deep` adds: similarities of a pretrained network's descriptions."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from resight.data.annotation import Annotation
from resight.features.pairs import Pair, each_pair
from resight.runtime.arrays import Arrays, Floats
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import computing
from resight.vision.backbone import Backbone, embed
from resight.vision.description import Extractor

DEEP_NAMES = [f"deep({name})" for name in ("whole", "body", "patch_min", "patch_max", "mutual", "coherent")]
COHERENT = 0.15  # of a chip's side: how far a patch's move may differ from the median move


def measure_deep(pairs: Sequence[Pair], extractor: Extractor, backbone: Backbone, cache: Cache) -> Floats:
    """In this process alone, since the network uses every core or the GPU, and is too large to send to workers."""

    @lru_cache(maxsize=1024)
    def described(annotation: Annotation) -> Arrays:
        key = digest(extractor.chip_size, extractor.pose, backbone, annotation.key)
        return cache.fetch("embeddings", key, lambda: embed(extractor.chip(annotation, cache), backbone))

    with computing(workers=1):
        return each_pair(lambda pair: deep_features(*map(described, pair)), pairs, "Running the backbone", 1)


def deep_features(a: Arrays, b: Arrays) -> Floats:
    """In the order of `DEEP_NAMES`."""
    patches = [each["patches"].astype(np.float32) for each in (a, b)]
    weights = [each["weights"] / each["weights"].sum() for each in (a, b)]
    bodies = [weight @ patch for weight, patch in zip(weights, patches, strict=True)]
    similar = patches[0] @ patches[1].T
    best = sorted([weights[0] @ similar.max(axis=1), weights[1] @ similar.max(axis=0)])

    i = np.flatnonzero(similar.argmax(axis=0)[similar.argmax(axis=1)] == np.arange(len(similar)))
    j, side = similar[i].argmax(axis=1), round(np.sqrt(len(similar)))
    moves, weight = np.subtract(np.divmod(j, side), np.divmod(i, side)) / side, np.sqrt(weights[0][i] * weights[1][j])
    coherent = np.linalg.norm(moves - np.median(moves, axis=1, keepdims=True), axis=0) < COHERENT
    body = bodies[0] @ bodies[1] / (np.linalg.norm(bodies, axis=1).prod() + 1e-9)
    return np.array([a["whole"].astype(float) @ b["whole"], body, *best, weight.sum(), weight @ coherent], np.float32)
