"""A random forest as flat arrays, which predict without scikit-learn and do not depend on its internals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.compiled import compiled

Nodes = NDArray[np.int32]

LEAF = -1  # in place of a feature


@dataclass(frozen=True)
class Forest:
    """The nodes of all the trees, end to end. Each array but `roots` has one entry per node."""

    roots: Nodes  # the first node of each tree
    feature: Nodes  # the column of the feature vector that a node tests, or `LEAF`
    threshold: NDArray[np.float64]  # a value up to this goes left
    nan_goes_left: Mask
    children: Nodes  # (nodes, 2): left, right
    leaf_values: NDArray[np.float64]  # (nodes, classes): class probabilities at the leaves, and zero elsewhere

    @classmethod
    def from_sklearn(cls, fitted: Any, classes: int, columns: Indices) -> "Forest":
        """Flatten a `RandomForestClassifier` that was fitted on those `columns` of the feature vector.

        Its labels must be whole numbers below `classes`. A class that it never saw gets probability 0.
        """
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def of_all_nodes(attribute: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, attribute) for tree in trees])

        children = np.column_stack([of_all_nodes("children_left"), of_all_nodes("children_right")])
        is_leaf = children[:, 0] < 0
        feature = np.where(is_leaf, LEAF, columns[np.maximum(of_all_nodes("feature"), 0)])
        leaf_values = np.zeros((sum(sizes), classes))
        leaf_values[:, fitted.classes_] = of_all_nodes("value")[:, 0] * is_leaf[:, None]
        return cls(
            roots=roots.astype(np.int32),
            feature=feature.astype(np.int32),
            threshold=of_all_nodes("threshold"),
            nan_goes_left=of_all_nodes("missing_go_to_left").astype(bool),
            children=(children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            leaf_values=leaf_values,
        )

    def predict(self, vectors: Floats) -> Floats:
        """Class probabilities, shape (n, classes), for feature vectors of shape (n, features)."""
        vectors = np.array(vectors, np.float32, order="C")
        totals = _sum_leaves(
            vectors, self.roots, self.feature, self.threshold, self.nan_goes_left, self.children, self.leaf_values
        )
        return totals / len(self.roots)


@compiled
def _sum_leaves(
    vectors: Floats,
    roots: Nodes,
    feature: Nodes,
    threshold: Floats,
    nan_goes_left: Mask,
    children: Nodes,
    leaf_values: Floats,
) -> Floats:
    """For each vector, the sum of the leaves that it reaches. It goes tree by tree, to keep one in the CPU's cache."""
    totals = np.zeros((len(vectors), leaf_values.shape[1]))
    for root in roots:
        for row in range(len(vectors)):
            node = root
            while feature[node] != LEAF:
                value = vectors[row, feature[node]]
                goes_left = value <= threshold[node] or (np.isnan(value) and nan_goes_left[node])
                node = children[node, 0 if goes_left else 1]
            for column in range(leaf_values.shape[1]):
                totals[row, column] += leaf_values[node, column]
    return totals
