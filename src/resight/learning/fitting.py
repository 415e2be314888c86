"""Fitting the two forests on the pair table, fold by fold and on everything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from resight.data.pairs import STATES
from resight.learning.forest import Forest
from resight.matching.metadata import GLOBAL_NAMES, TIME_AND_PLACE
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.workers import worker_count

#: What each view of a pair hides. A model in use may meet any of them.
VIEWS: dict[str, Sequence[str]] = {"given": (), "no_time_place": TIME_AND_PLACE, "no_metadata": GLOBAL_NAMES}


@dataclass(frozen=True)
class ForestSettings:
    n_estimators: int
    min_samples_leaf: int
    criterion: str


@dataclass(frozen=True)
class Examples:
    """What one forest learns from."""

    vectors: Floats
    labels: Indices
    fold: Indices
    classes: int

    def fit(
        self, settings: ForestSettings, seed: int, folds: Sequence[int], columns: Indices | None = None
    ) -> tuple[Forest, Floats]:
        """A forest on those folds and feature `columns`, and each feature's mean decrease in impurity."""
        rows, importances = np.isin(self.fold, folds), np.zeros(self.vectors.shape[1])
        columns = np.arange(len(importances)) if columns is None else columns
        forest = RandomForestClassifier(**asdict(settings), random_state=seed, n_jobs=worker_count())
        with parallel_config("threading"):
            forest.fit(self.vectors[rows][:, columns], self.labels[rows])
        importances[columns] = forest.set_params(n_jobs=1).feature_importances_
        return Forest.from_sklearn(forest, self.classes, columns), importances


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
