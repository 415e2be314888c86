"""A random forest as flat arrays, which predict without scikit-learn and outlive its internals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Mask

BLOCK = 128


@dataclass(frozen=True)
class Forest:
    """One entry per node of every tree. A leaf's feature is -1."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    nan_goes_left: Mask
    children: NDArray[np.int32]  # (nodes, 2): left, right
    shares: NDArray[np.float64]  # (nodes, classes); zero but at the leaves

    @classmethod
    def from_sklearn(cls, fitted: Any, classes: int, columns: Indices) -> "Forest":
        """`fitted` saw those `columns` of the feature vector, and labels below `classes`. An unseen class gets 0."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *counts[:-1]])
        left, right, feature, threshold, nan_goes_left, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "missing_go_to_left", "value")
        )
        leaf, shares = left < 0, np.zeros((sum(counts), classes))
        shares[:, fitted.classes_] = value[:, 0] * leaf[:, None]
        children = np.column_stack([left, right]) + np.repeat(roots, counts)[:, None]
        feature = np.where(leaf, -1, columns[np.maximum(feature, 0)])
        return cls(
            roots.astype(np.int32),
            feature.astype(np.int32),
            threshold,
            nan_goes_left.astype(bool),
            children.astype(np.int32),
            shares,
        )

    def predict(self, vectors: Floats) -> Floats:
        """Class probabilities (n, classes) for feature vectors (n, features)."""
        vectors = np.asarray(vectors, np.float32)
        result = np.empty((len(vectors), self.shares.shape[1]))
        for start in range(0, len(vectors), BLOCK):
            result[start : start + BLOCK] = self.shares[self._leaves(vectors[start : start + BLOCK])].sum(axis=0)
        return result / len(self.roots)

    def _leaves(self, vectors: Floats) -> Indices:
        """The leaf that each tree gives each vector, (trees, n)."""
        nodes = np.repeat(self.roots, len(vectors)).astype(np.intp)
        offsets = np.tile(np.arange(len(vectors)) * vectors.shape[1], len(self.roots))
        values, children = vectors.ravel(), self.children.ravel()
        walking = np.flatnonzero(self.feature[nodes] >= 0)
        while len(walking):
            at = nodes[walking]
            value = values[offsets[walking] + self.feature[at]]
            left = (value <= self.threshold[at]) | (np.isnan(value) & self.nan_goes_left[at])
            nodes[walking] = children[2 * at + ~left]
            walking = walking[self.feature[nodes[walking]] >= 0]
        return nodes.reshape(len(self.roots), -1)
