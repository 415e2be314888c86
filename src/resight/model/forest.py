"""Decision trees as flat arrays, which predict without scikit-learn: a random forest, or gradient-boosted trees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.compiled import compiled

Nodes = NDArray[np.int32]

LEAF = -1  # in place of a feature


@dataclass(frozen=True)
class Forest:
    """The nodes of all the trees, end to end. Each array but `roots` and `baseline` has one entry per node.

    The leaves of a random forest hold class probabilities, which are averaged. Those of boosted trees hold scores,
    which are added to the `baseline` and turned into probabilities by the softmax.
    """

    roots: Nodes  # the first node of each tree
    feature: Nodes  # the column of the feature vector that a node tests, or `LEAF`
    threshold: NDArray[np.float64]  # a value up to this goes left
    nan_goes_left: Mask
    children: Nodes  # (nodes, 2): left, right
    leaf_values: NDArray[np.float64]  # (nodes, classes): zero but at the leaves
    #: Each class's score before the first boosted tree, or -inf if it was never seen. A random forest has none.
    baseline: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))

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

    @classmethod
    def from_boosting(cls, fitted: Any, classes: int, columns: Indices) -> "Forest":
        """Flatten a `HistGradientBoostingClassifier` with no categorical features, as `from_sklearn` does a forest."""
        trees = boosted_nodes(fitted)
        sizes = [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        nodes = np.concatenate(trees)
        is_leaf = nodes["is_leaf"] > 0
        children = np.column_stack([nodes["left"], nodes["right"]])

        # A round has a tree for each class. Of just two classes only the second has one, and the first scores 0.
        scored = fitted.classes_[-fitted.n_trees_per_iteration_ :]
        class_of_node = np.repeat(np.tile(scored, fitted.n_iter_), sizes)
        leaf_values = np.zeros((len(nodes), classes))
        leaf_values[is_leaf, class_of_node[is_leaf]] = nodes["value"][is_leaf]
        baseline = np.full(classes, -np.inf)
        baseline[fitted.classes_] = 0
        baseline[scored] = fitted._baseline_prediction[0]
        return cls(
            roots=roots.astype(np.int32),
            feature=np.where(is_leaf, LEAF, columns[nodes["feature_idx"]]).astype(np.int32),
            threshold=nodes["num_threshold"].copy(),
            nan_goes_left=nodes["missing_go_to_left"].astype(bool),
            children=(children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            leaf_values=leaf_values,
            baseline=baseline,
        )

    def mixed_with(self, other: "Forest", weight: float) -> "Forest":
        """One random forest whose probabilities are `weight` times the `other`'s, and the rest this one's."""
        trees = len(self.roots) + len(other.roots)
        own_values = self.leaf_values * (1 - weight) * trees / len(self.roots)
        other_values = other.leaf_values * weight * trees / len(other.roots)
        offset = np.int32(len(self.feature))
        return Forest(
            roots=np.concatenate([self.roots, other.roots + offset]),
            feature=np.concatenate([self.feature, other.feature]),
            threshold=np.concatenate([self.threshold, other.threshold]),
            nan_goes_left=np.concatenate([self.nan_goes_left, other.nan_goes_left]),
            children=np.concatenate([self.children, other.children + offset]),
            leaf_values=np.concatenate([own_values, other_values]),
        )

    @property
    def is_boosted(self) -> bool:
        """Whether these are boosted trees, and not a random forest."""
        return len(self.baseline) > 0

    def predict(self, vectors: Floats) -> Floats:
        """Class probabilities, shape (n, classes), for feature vectors of shape (n, features)."""
        vectors = np.array(vectors, np.float32, order="C")
        totals = _sum_leaves(
            vectors, self.roots, self.feature, self.threshold, self.nan_goes_left, self.children, self.leaf_values
        )
        if self.is_boosted:
            return _softmax(self.baseline + totals)
        return totals / len(self.roots)


def boosted_nodes(fitted: Any) -> list[NDArray[Any]]:
    """The node records of each tree of a `HistGradientBoostingClassifier`, round by round and then class by class.

    scikit-learn has no public way to them. A test compares its predictions with ours, and so notices any change.
    """
    return [tree.nodes for trees_of_round in fitted._predictors for tree in trees_of_round]


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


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
