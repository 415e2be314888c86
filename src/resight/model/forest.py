"""A random forest as flat arrays, which predict without scikit-learn and outlive its internals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.compiled import compiled
from resight.runtime.products import Whole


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
        return _walk(np.array(vectors, np.float32, order="C"), *vars(self).values()) / len(self.roots)


@compiled
def _walk(
    vectors: Floats,
    roots: Whole,
    feature: Whole,
    threshold: Floats,
    nan_goes_left: Mask,
    children: Whole,
    shares: Floats,
) -> Floats:
    """Tree by tree, so that one tree stays in the processor's cache."""
    totals = np.zeros((len(vectors), shares.shape[1]))
    for root in roots:
        for i in range(len(vectors)):
            node = root
            while feature[node] >= 0:
                value = vectors[i, feature[node]]
                node = children[node, 0 if value <= threshold[node] or (np.isnan(value) and nan_goes_left[node]) else 1]
            for k in range(shares.shape[1]):
                totals[i, k] += shares[node, k]
    return totals
