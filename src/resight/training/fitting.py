"""Fitting a forest on some folds of the pair table. Forests are cached, so none is ever fitted twice."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import sklearn
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier

from resight.data.pairs import STATES
from resight.features.metadata import GLOBAL_NAMES, TIME_AND_PLACE, TIME_GAP
from resight.model.forest import Forest
from resight.runtime.arrays import Arrays, Floats, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all, worker_count
from resight.training.pair_table import is_real, is_synthetic

CACHE_VERSION = 2  # of the arrays that are cached for a forest
#: Each step of pruning removes this fraction of the features, and at least one.
PRUNING_STEP = 0.2


@dataclass(frozen=True)
class ForestSettings:
    """The settings of scikit-learn's random forest, and how far to prune its features."""

    n_estimators: int
    min_samples_leaf: int
    criterion: str
    dimensions: int | None = None  # keep only so many features


@dataclass(frozen=True)
class Examples:
    """What one classifier learns from."""

    names: list[str]  # of the features
    vectors: Floats  # (n, features)
    labels: Indices  # (n,) below `classes`
    fold: Indices  # (n,)
    classes: int


@dataclass(frozen=True)
class Fitted:
    """A forest, and what it relies on."""

    forest: Forest
    importances: Floats  # each feature's mean decrease in impurity
    columns: Indices  # the features that it was allowed to use


@dataclass(frozen=True)
class Learner:
    """Fits one classifier on any folds. Forests stay in the cache and not here, so a search needs little memory."""

    examples: Examples
    settings: ForestSettings
    seed: int
    cache: Cache

    def fit(self, folds: Sequence[int]) -> Fitted:
        """The forest of those folds, pruned as far as the settings ask."""
        *_, last = self.prune(folds, self.settings.dimensions)
        return last

    def prune(self, folds: Sequence[int], dimensions: int | None) -> Iterator[Fitted]:
        """A forest on every feature, and then on ever fewer of the most important ones, down to `dimensions`."""
        fitted = self._fit_on(folds, np.arange(len(self.examples.names)))
        yield fitted
        while dimensions and len(fitted.columns) > dimensions:
            removed = max(int(PRUNING_STEP * len(fitted.columns)), 1)
            kept = max(len(fitted.columns) - removed, dimensions)
            best_first = fitted.columns[np.argsort(-fitted.importances[fitted.columns], kind="stable")]
            fitted = self._fit_on(folds, np.sort(best_first[:kept]))
            yield fitted

    def _fit_on(self, folds: Sequence[int], columns: Indices) -> Fitted:
        examples = self.examples
        rows = np.isin(examples.fold, folds)
        vectors = np.ascontiguousarray(examples.vectors[rows][:, columns])
        labels = examples.labels[rows]
        parameters = asdict(self.settings) | {"random_state": self.seed}
        del parameters["dimensions"]

        def compute() -> Arrays:
            classifier = RandomForestClassifier(**parameters, n_jobs=worker_count())
            with parallel_config("threading"):
                classifier.fit(vectors, labels)
            importances = np.zeros(len(examples.names))
            importances[columns] = classifier.set_params(n_jobs=1).feature_importances_
            return vars(Forest.from_sklearn(classifier, examples.classes, columns)) | {"importances": importances}

        content = hashlib.sha256(vectors.tobytes() + labels.tobytes()).hexdigest()
        shape = len(examples.names), columns.tolist(), examples.classes
        key = digest(CACHE_VERSION, content, shape, parameters, sklearn.__version__)
        arrays = self.cache.fetch("forests", key, compute)
        importances = arrays.pop("importances")
        return Fitted(Forest(**arrays), importances, columns)


def fit_ahead(jobs: Iterable[tuple[Learner, Sequence[int]]]) -> None:
    """Put each learner's forest of those folds in its cache, a forest to a worker, to use all cores or a cluster."""
    run_all(_fit_job, [job for job in jobs if job[0].cache.folder], "Fitting forests", batch=1)


def match_state_examples(table: pd.DataFrame, names: list[str], encounter_gap: float) -> Examples:
    """The ranked sample and the synthetic incomparable pairs, labelled by their place in `STATES`."""
    rows = table[table["ranked"] | is_synthetic(table, "incomparable")]
    vectors = _with_some_metadata_hidden(rows, names)
    # Positives are sampled across encounters only, so the forest would learn that a short gap means "negative".
    vectors.loc[vectors[TIME_GAP] <= encounter_gap, list(TIME_AND_PLACE)] = np.nan
    labels = pd.Index(STATES).get_indexer(pd.Index(rows["label"]))
    return Examples(names, vectors.to_numpy(), labels, rows["fold"].to_numpy(), len(STATES))


def photobomb_examples(table: pd.DataFrame, names: list[str]) -> Examples:
    """The ranked sample and all the synthetic pairs, labelled 1 for a photobomb."""
    rows = table[table["ranked"] | ~is_real(table)]
    vectors = _with_some_metadata_hidden(rows, names)
    return Examples(names, vectors.to_numpy(), rows["photobomb"].to_numpy(int), rows["fold"].to_numpy(), classes=2)


def _fit_job(job: tuple[Learner, Sequence[int]]) -> None:
    learner, folds = job
    learner.fit(folds)


def _with_some_metadata_hidden(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    vectors = rows[names].copy()
    vectors.loc[rows["hidden"], list(GLOBAL_NAMES)] = np.nan
    return vectors
