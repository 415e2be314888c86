"""Fitting a forest on some folds of the pair table. Forests are cached, so none is ever fitted twice.

Here and in the rest of training, a forest is the trees of either of the `learners`.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import sklearn

from resight.data.pairs import STATES
from resight.features.columns import of_metadata
from resight.features.metadata import TIME_AND_PLACE, TIME_GAP
from resight.model.forest import Forest
from resight.model.ranking import rising_tree
from resight.runtime.arrays import Arrays, Floats, Indices
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.training.learners import LearnerSettings, fit_trees
from resight.training.pair_table import is_real, is_synthetic
from resight.training.split import Split

CACHE_VERSION = 3  # of the arrays that are cached for a forest
#: Each step of pruning removes this fraction of the features, and at least one.
PRUNING_STEP = 0.2
#: A forest cannot order the pairs for which no tree votes, nor matches that are fainter than any that it was shown. So
#: a part of its vote goes to this one feature, which needs no learning, with even odds at this value.
PRIOR_FEATURE = ("realigned(level0)", 1.0)
MIN_PRIOR_WEIGHT = 0.1
#: Provisional animals lack the faint matches. With them, that feature weighs as much as this many positive pairs.
PRIOR_POSITIVES = 100


@dataclass(frozen=True)
class Examples:
    """What one classifier learns from."""

    names: list[str]  # of the features
    vectors: Floats  # (n, features)
    labels: Indices  # (n,) places in `classes`
    fold: Indices  # (n,)
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Fitted:
    """A forest, and what it relies on."""

    forest: Forest
    importances: Floats  # each feature's share of what all the splits gained
    columns: Indices  # the features that it was allowed to use


@dataclass(frozen=True)
class Learner:
    """Fits one classifier on any folds. Forests stay in the cache and not here, so a search needs little memory."""

    examples: Examples
    settings: LearnerSettings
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
        settings = self.settings

        def compute() -> Arrays:
            importances = np.zeros(len(examples.names))
            forest, importances[columns] = fit_trees(settings, vectors, labels, examples.classes, columns, self.seed)
            return vars(forest) | {"importances": importances}

        content = hashlib.sha256(vectors.tobytes() + labels.tobytes()).hexdigest()
        shape = len(examples.names), columns.tolist(), examples.classes
        recipe = settings.kind, sorted(settings.parameters.items()), self.seed
        key = digest(CACHE_VERSION, content, shape, recipe, sklearn.__version__)
        arrays = self.cache.fetch("forests", key, compute)
        importances = arrays.pop("importances")
        return Fitted(self._with_prior(Forest(**arrays), columns), importances, columns)

    def _with_prior(self, forest: Forest, columns: Indices) -> Forest:
        name, even_at = PRIOR_FEATURE
        names = self.examples.names
        if forest.is_boosted or not self.settings.prior_weight or name not in (names[column] for column in columns):
            return forest
        return forest.mixed_with(rising_tree(names.index(name), even_at), self.settings.prior_weight)


def prior_weight(split: Split) -> float:
    """The share of the match-state forest's vote that goes to the `PRIOR_FEATURE`."""
    if not split.population.provisional:
        return MIN_PRIOR_WEIGHT
    positives = int((split.pairs["label"] == "positive").sum())
    return max(PRIOR_POSITIVES / (PRIOR_POSITIVES + positives), MIN_PRIOR_WEIGHT)


def both_learners(
    table: pd.DataFrame, names: list[str], settings: LearnerSettings, encounter_gap: float, seed: int, cache: Cache
) -> tuple[Learner, Learner]:
    """The learners of the match state and of photobombs, on those features of a pair table. Nothing is fitted yet."""
    match_state = Learner(match_state_examples(table, names, encounter_gap), settings, seed, cache)
    photobomb = Learner(
        photobomb_examples(table, names), replace(settings, dimensions=None, prior_weight=0), seed, cache
    )
    return match_state, photobomb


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
    return Examples(names, vectors.to_numpy(), labels, rows["fold"].to_numpy(), tuple(STATES))


def photobomb_examples(table: pd.DataFrame, names: list[str]) -> Examples:
    """The ranked sample and all the synthetic pairs, labelled 1 for a photobomb."""
    rows = table[table["ranked"] | ~is_real(table)]
    vectors = _with_some_metadata_hidden(rows, names)
    labels = rows["photobomb"].to_numpy(int)
    return Examples(names, vectors.to_numpy(), labels, rows["fold"].to_numpy(), ("no photobomb", "photobomb"))


def _fit_job(job: tuple[Learner, Sequence[int]]) -> None:
    learner, folds = job
    learner.fit(folds)


def _with_some_metadata_hidden(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    vectors = rows[names].copy()
    vectors.loc[rows["hidden"], of_metadata(names)] = np.nan
    return vectors
