"""The feature group that `features=deep` adds: similarities between a pretrained network's embeddings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from resight.data.annotation import Annotation
from resight.features.group import FeatureGroup, KeypointMatching
from resight.runtime.arrays import Arrays, Floats, Learned
from resight.runtime.cache import Cache, digest
from resight.vision.backbone import Backbone, embed
from resight.vision.description import Extractor

DEEP_NAMES = [f"deep({name})" for name in ("whole", "body", "patch_min", "patch_max", "mutual", "coherent")]
#: A matched patch is coherent if its move is within this fraction of a chip's side of the median move.
COHERENT_DISTANCE = 0.15


@dataclass(frozen=True)
class DeepFeatures(FeatureGroup[Arrays]):
    """Compares the two chips as a whole, and patch by patch, as `backbone` sees them."""

    kind = "deep"
    learned_types: ClassVar[dict[str, type[Learned]]] = {"backbone": Backbone}
    runs_in_workers = False  # the network is too large to send, and uses every core or the GPU by itself

    backbone: Backbone

    @property
    def names(self) -> list[str]:
        """The `DEEP_NAMES`."""
        return DEEP_NAMES

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Arrays:
        """The chip's embeddings, as `embed` gives them."""
        key = digest(extractor.chip_size, extractor.pose, self.backbone, extractor.chip_key(annotation))
        return cache.fetch("embeddings", key, lambda: embed(extractor.chip(annotation, cache), self.backbone))

    def measure(self, a: Arrays, b: Arrays, keypoints: KeypointMatching) -> Floats:
        """The `deep_features` of the pair."""
        return deep_features(a, b)


def deep_features(a: Arrays, b: Arrays) -> Floats:
    """The values of `DEEP_NAMES`, from two results of `embed`. Patches count by how much of them is animal."""
    patches_a = a["patches"].astype(np.float32)
    patches_b = b["patches"].astype(np.float32)
    weights_a = a["weights"] / a["weights"].sum()
    weights_b = b["weights"] / b["weights"].sum()

    whole = a["whole"].astype(float) @ b["whole"]
    bodies = [weights_a @ patches_a, weights_b @ patches_b]
    body = bodies[0] @ bodies[1] / (np.linalg.norm(bodies, axis=1).prod() + 1e-9)
    similarity = patches_a @ patches_b.T
    best_patches = sorted([weights_a @ similarity.max(axis=1), weights_b @ similarity.max(axis=0)])

    nearest_in_b = similarity.argmax(axis=1)
    nearest_in_a = similarity.argmax(axis=0)
    i = np.flatnonzero(nearest_in_a[nearest_in_b] == np.arange(len(similarity)))
    j = nearest_in_b[i]
    mutual = np.sqrt(weights_a[i] * weights_b[j])
    side = round(np.sqrt(len(similarity)))  # of the square grid of patches
    moves = np.subtract(np.divmod(j, side), np.divmod(i, side)) / side
    coherent = np.linalg.norm(moves - np.median(moves, axis=1, keepdims=True), axis=0) < COHERENT_DISTANCE
    return np.array([whole, body, *best_patches, mutual.sum(), mutual @ coherent], np.float32)
