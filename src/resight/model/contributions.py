"""How far each feature group moved a pair's probabilities.

A pair is compared with a *reference pair*, in which each feature has the median of the values at which the trees first
split on it. The groups take their real values one after another, and a group's contribution is the change that its turn
makes, averaged over the orders. These are Shapley values, so they add up to the whole difference between the two pairs.
"""

import math
from itertools import permutations

import numpy as np
import pandas as pd

from resight.features.columns import of_metadata
from resight.model.calibration import PROBABILITIES
from resight.model.forest import LEAF, Forest
from resight.model.model import Model
from resight.runtime.arrays import Floats, Indices

#: The probabilities of a verdict.
EXPLAINED = (*PROBABILITIES, "p_photobomb")
#: All the orders of six groups. With more groups, a fixed sample of this many is taken, and the sum still holds.
MAX_ORDERS = 720


def group_contributions(model: Model, features: "pd.Series[float]") -> tuple["pd.Series[float]", pd.DataFrame]:
    """Return the `EXPLAINED` probabilities of the reference pair, and a row of contributions for each feature group.

    `features` are one pair's, by name. Each column's sum is the pair's probability less the reference pair's.
    """
    names = list(model.feature_names)
    label_of_feature = {name: group.label for group in model.features.groups for name in group.names}
    group_of_column, labels = pd.factorize(pd.Index([label_of_feature[name] for name in names]))
    real = features[names].to_numpy(np.float32)
    reference = reference_features(model)
    # What is unknown of a pair moves nothing, so a group that has no values lacks them in both pairs.
    groups_with_values = group_of_column[~np.isnan(real)]
    reference[~np.isin(group_of_column, groups_with_values)] = np.nan

    # `turns[order, group]` is when the group takes its real values, and step k is after k turns.
    turns = _orders(len(labels))
    is_real = turns[:, None, :] < np.arange(len(labels) + 1)[:, None]  # (orders, steps, groups)
    mixes, mix_of_step = np.unique(is_real.reshape(-1, len(labels)), axis=0, return_inverse=True)
    vectors = np.where(mixes[:, group_of_column], real, reference)
    by_step = _probabilities(model, vectors)[mix_of_step.reshape(is_real.shape[:2])]  # (orders, steps, probabilities)

    by_group = np.take_along_axis(np.diff(by_step, axis=1), turns[..., None], axis=1)
    contributions = pd.DataFrame(by_group.mean(axis=0), pd.Index(labels, name="group"), EXPLAINED)
    return pd.Series(by_step[0, 0], EXPLAINED), contributions


def reference_features(model: Model) -> Floats:
    """Return the reference pair, shape (features,). It has no metadata, and no feature that no tree splits on."""
    splits = _splits(model.match_state)
    # Splits near the roots part matches from the rest. Most deeper ones lie among pairs that are plainly no match.
    topmost = splits[splits["depth"] == splits.groupby("feature")["depth"].transform("min")]
    medians = topmost.groupby("feature")["threshold"].median()
    reference = medians.reindex(range(len(model.feature_names))).to_numpy(np.float32, copy=True)
    reference[np.isin(model.feature_names, of_metadata(model.feature_names))] = np.nan
    return reference


def _splits(trees: Forest) -> pd.DataFrame:
    """The `feature`, `threshold` and `depth` of each split, less those that only ask whether a value is missing."""
    is_split = trees.feature != LEAF
    depth = np.zeros(len(is_split), int)
    nodes = trees.roots
    while len(nodes):
        parents = nodes[is_split[nodes]]
        depth[trees.children[parents]] = depth[parents, None] + 1
        nodes = trees.children[parents].ravel()
    splits = pd.DataFrame({"feature": trees.feature, "threshold": trees.threshold, "depth": depth})
    return splits[is_split & np.isfinite(trees.threshold)]


def _orders(groups: int) -> Indices:
    """Permutations of the groups, shape (orders, groups)."""
    if math.factorial(groups) <= MAX_ORDERS:
        return np.array(list(permutations(range(groups))))
    return np.random.default_rng(0).permuted(np.tile(np.arange(groups), (MAX_ORDERS, 1)), axis=1)


def _probabilities(model: Model, vectors: Floats) -> Floats:
    """The `EXPLAINED` probabilities of feature vectors, shape (n, 4)."""
    predictions = model.predict(pd.DataFrame(vectors, columns=list(model.feature_names)).assign(blank=0))
    return np.column_stack([model.calibration.apply(predictions.match_state), predictions.photobomb])
