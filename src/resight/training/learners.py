"""The two learners, scikit-learn's random forest and its gradient boosting: their settings, and fitting either.

Whichever is chosen, the result is a `Forest` of flat arrays, so the rest of training need not know which it was.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits

from resight.data.pairs import STATES
from resight.model.forest import Forest, boosted_nodes
from resight.runtime.arrays import Floats, Indices
from resight.runtime.errors import InputError
from resight.runtime.workers import worker_count

LearnerKind = Literal["forest", "boosting"]

#: The classes that `class_weight` may name. The two models number their classes differently, so numbers would not do.
WEIGHTED_CLASSES = (*STATES, "photobomb")

_ESTIMATORS = {"forest": RandomForestClassifier, "boosting": HistGradientBoostingClassifier}
_NO_EARLY_STOPPING = (
    "Early stopping would split the pairs at random, with the same animals on both sides. "
    "Set model.max_iter, or let a sweep or a search choose it."
)
#: The settings of scikit-learn that cannot be given, each with the reason or with what to use instead.
_REFUSED = {
    "n_jobs": "Use compute.workers.",
    "random_state": "Use seed.",
    "warm_start": "Every fit starts afresh, and the cache keeps those that are done. See RESIGHT_CACHE.",
    "verbose": "resight shows the progress itself, through the `resight` logger.",
    "monotonic_cst": "scikit-learn has it for two classes only, and there are three match states.",
    "categorical_features": "Every feature of a pair is a number.",
    "early_stopping": _NO_EARLY_STOPPING,
    "n_iter_no_change": _NO_EARLY_STOPPING,
    "scoring": _NO_EARLY_STOPPING,
    "tol": _NO_EARLY_STOPPING,
    "validation_fraction": _NO_EARLY_STOPPING,
}


@dataclass(frozen=True)
class LearnerSettings:
    """Which learner to fit and how, and how far to prune its features."""

    kind: LearnerKind
    parameters: Mapping[str, Any]  # of scikit-learn's estimator. A `class_weight` dict has `WEIGHTED_CLASSES` as keys
    dimensions: int | None = None  # keep only so many features
    prior_weight: float = 0  # the share of a random forest's vote that goes to `fitting.PRIOR_FEATURE` alone


def fit_trees(
    settings: LearnerSettings, vectors: Floats, labels: Indices, classes: Sequence[str], columns: Indices, seed: int
) -> tuple[Forest, Floats]:
    """The fitted trees, and the importance of each of the `columns`. Importances add up to 1, if any tree splits.

    `vectors` holds just those `columns` of the feature vector, and `labels` are places in `classes`.
    """
    parameters = {**settings.parameters, "random_state": seed}
    weights = None
    if isinstance(parameters.get("class_weight"), dict):
        weight_of = parameters.pop("class_weight")
        weights = np.array([weight_of.get(name, 1) for name in classes], float)[labels]
    vectors = np.asarray(vectors, np.float32)  # as `Forest.predict` will see them

    if settings.kind == "boosting":
        boosting = _fit_boosting(parameters, vectors, labels, weights)
        return Forest.from_boosting(boosting, len(classes), columns), _gain_importances(boosting)
    forest = RandomForestClassifier(**parameters, n_jobs=worker_count())
    with parallel_config("threading"):
        forest.fit(vectors, labels, weights)
    return Forest.from_sklearn(forest, len(classes), columns), forest.set_params(n_jobs=1).feature_importances_


def check_settings(settings: LearnerSettings) -> None:
    """Raise an `InputError` if these settings could not be fitted, in scikit-learn's words where it has any."""
    for name, value in settings.parameters.items():
        if fault := _fault_of(settings.kind, name, value):
            raise InputError(f"Bad setting: model.{name}={value!r}: {fault}")

    # scikit-learn looks at its settings only when it fits, so it is given one tree to fit on a few rows.
    parameters = dict(settings.parameters)
    for count in ("n_estimators", "max_iter"):
        if isinstance(parameters.get(count), int):
            parameters[count] = min(parameters[count], 1)
    labels = np.arange(12) % len(STATES)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as that so few rows give no out-of-bag score
            fit_trees(LearnerSettings(settings.kind, parameters), np.c_[labels], labels, STATES, np.arange(1), seed=0)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"Bad setting of model={settings.kind}: {error}") from error


def _fault_of(kind: LearnerKind, name: str, value: Any) -> str | None:
    """What is wrong with a setting that scikit-learn itself would accept or not explain, if anything is."""
    known = _ESTIMATORS[kind]().get_params()
    if name not in known:
        allowed = ", ".join(f"model.{key}" for key in known if key not in _REFUSED)
        return f"model={kind} has no such setting. It has {allowed} and model.dimensions."
    if name in _REFUSED:
        return f"This one cannot be set. {_REFUSED[name]}"
    if name == "interaction_cst" and isinstance(value, list):
        return "Give pairwise or no_interactions. The features' places are not fixed, so they cannot be listed."
    if name == "class_weight" and isinstance(value, dict | list) and not _are_named_weights(value):
        return f"Give weights above 0 to any of {', '.join(WEIGHTED_CLASSES)}, as in {{positive:3}}."
    return None


def _are_named_weights(weights: Any) -> bool:
    if not isinstance(weights, dict) or not set(weights) <= set(WEIGHTED_CLASSES):
        return False
    return all(isinstance(weight, int | float) and 0 < weight < math.inf for weight in weights.values())


def _fit_boosting(
    parameters: Mapping[str, Any], vectors: Floats, labels: Indices, weights: Floats | None
) -> HistGradientBoostingClassifier:
    # scikit-learn cannot bin a column with no values. No tree splits on a constant either, so that stands in for it.
    vectors = np.where(np.isnan(vectors).all(axis=0), 0, vectors)
    boosting = HistGradientBoostingClassifier(**parameters, early_stopping=False)
    with threadpool_limits(1, "openmp"):  # so that no sum depends on the number of cores
        return boosting.fit(vectors, labels, weights)


def _gain_importances(boosting: HistGradientBoostingClassifier) -> Floats:
    """Each feature's share of the gain of all the splits."""
    nodes = np.concatenate(boosted_nodes(boosting))
    splits = nodes[nodes["is_leaf"] == 0]
    gains = np.bincount(splits["feature_idx"], splits["gain"], minlength=boosting.n_features_in_)
    return gains / (gains.sum() or 1)
