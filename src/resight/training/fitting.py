"""Fitting the two forests on the pair table, fold by fold and on everything."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import sklearn
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from resight.data.pairs import STATES
from resight.features.metadata import GLOBAL_NAMES, TIME_AND_PLACE
from resight.model.forest import Forest
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import worker_count

#: What each view of a pair hides. A model in use may meet any of them.
VIEWS: dict[str, Sequence[str]] = {"given": (), "no_time_place": TIME_AND_PLACE, "no_metadata": GLOBAL_NAMES}
PRUNING_STEP = 0.2  # the share of dimensions that one step removes, and at least one


@dataclass(frozen=True)
class ForestSettings:
    n_estimators: int
    min_samples_leaf: int
    criterion: str
    dimensions: int | None = None  # prune to so many features


@dataclass(frozen=True)
class Examples:
    """What one forest learns from."""

    vectors: Floats
    labels: Indices
    fold: Indices
    classes: int


@dataclass(frozen=True)
class Fitted:
    forest: Forest
    importances: Floats  # each feature's mean decrease in impurity
    columns: Indices  # the features that it was given


@dataclass(frozen=True)
class Learner:
    """Fits forests through the cache, so that a search need not keep them in memory."""

    examples: Examples
    settings: ForestSettings
    seed: int
    cache: Cache

    def fit(self, folds: Sequence[int]) -> Fitted:
        return deque(self.prune(folds, self.settings.dimensions), maxlen=1)[0]

    def prune(self, folds: Sequence[int], dimensions: int | None) -> Iterator[Fitted]:
        """A forest on every feature, then on ever fewer of the most important, down to `dimensions`."""
        fitted = self._fit(folds, np.arange(self.examples.vectors.shape[1]))
        yield fitted
        while dimensions and (count := len(fitted.columns)) > dimensions:
            best_first = fitted.columns[np.argsort(-fitted.importances[fitted.columns], kind="stable")]
            fitted = self._fit(folds, np.sort(best_first[: max(count - max(int(PRUNING_STEP * count), 1), dimensions)]))
            yield fitted

    def _fit(self, folds: Sequence[int], columns: Indices) -> Fitted:
        rows = np.isin(self.examples.fold, folds)
        vectors, labels = np.ascontiguousarray(self.examples.vectors[rows][:, columns]), self.examples.labels[rows]
        parameters = asdict(self.settings) | {"random_state": self.seed}
        del parameters["dimensions"]

        def compute() -> Arrays:
            forest = RandomForestClassifier(**parameters, n_jobs=worker_count())
            with parallel_config("threading"):
                forest.fit(vectors, labels)
            importances = np.zeros(self.examples.vectors.shape[1])
            importances[columns] = forest.set_params(n_jobs=1).feature_importances_
            return vars(Forest.from_sklearn(forest, self.examples.classes, columns)) | {"importances": importances}

        content = hashlib.sha256(vectors.tobytes() + labels.tobytes()).hexdigest()
        key = digest(
            content,
            self.examples.vectors.shape[1],
            columns.tolist(),
            self.examples.classes,
            parameters,
            sklearn.__version__,
        )
        arrays = self.cache.fetch("forests", key, compute)
        importances = arrays.pop("importances")
        return Fitted(Forest(**arrays), importances, columns)


def match_state_examples(table: pd.DataFrame, names: list[str], encounter_gap: float) -> Examples:
    rows = table[table["ranked"] | (table["made"] == "incomparable")]
    vectors = _partly_hidden(rows, names)
    # Positives are sampled across encounters, so a short gap would teach "negative". It says no such thing.
    vectors.loc[vectors["global(time_delta)"] <= encounter_gap, list(TIME_AND_PLACE)] = np.nan
    return Examples(
        vectors.to_numpy(), pd.Index(STATES).get_indexer(pd.Index(rows["label"])), rows["fold"].to_numpy(), len(STATES)
    )


def photobomb_examples(table: pd.DataFrame, names: list[str]) -> Examples:
    rows = table[table["ranked"] | (table["made"] != "")]
    return Examples(_partly_hidden(rows, names).to_numpy(), rows["photobomb"].to_numpy(int), rows["fold"].to_numpy(), 2)


def out_of_fold(forests: Sequence[Forest], table: pd.DataFrame, names: list[str]) -> dict[str, Floats]:
    """In each of the `VIEWS`, every row's class shares from the forest that did not see its fold."""
    shares: dict[str, Floats] = {}
    current = np.zeros((len(table), forests[0].shares.shape[1]))
    vectors = table[names].copy()
    for view, hidden in VIEWS.items():
        changed: Mask = vectors[list(hidden)].notna().to_numpy().any(axis=1) | (not hidden)
        vectors[list(hidden)] = np.nan
        for fold, forest in enumerate(forests):
            rows = changed & (table["fold"] == fold).to_numpy()
            current[rows] = forest.predict(vectors[rows].to_numpy())
        shares[view] = current.copy()
    return shares


def _partly_hidden(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    vectors = rows[names].copy()
    vectors.loc[rows["hidden"], list(GLOBAL_NAMES)] = np.nan
    return vectors
