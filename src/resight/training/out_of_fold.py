"""One classifier's out-of-fold predictions: each row of the pair table, by a forest that never saw its fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from resight.features.columns import of_columns, of_metadata
from resight.features.metadata import GLOBAL_NAMES, TIME_AND_PLACE
from resight.model.forest import Forest
from resight.runtime.arrays import Floats
from resight.training.fitting import Learner
from resight.training.split import FOLDS, other_folds

#: The view of a pair with all the metadata that it has.
GIVEN = "given"
#: A model in use may get less metadata than it was trained with, and its budget must hold all the same. So every pair
#: is predicted in several views, each of which hides these features.
VIEWS: dict[str, Sequence[str]] = {GIVEN: (), "no_time_place": TIME_AND_PLACE, "no_metadata": GLOBAL_NAMES}

#: For each view of `views_of`, uncalibrated probabilities of shape (rows of the pair table, classes).
ByView = dict[str, Floats]


@dataclass(frozen=True)
class OutOfFold:
    """One classifier, cross-validated."""

    learner: Learner
    importances: Floats  # of each feature, as the mean over the folds' forests
    uncalibrated: ByView
    #: A model rejects a pair only if its fold forests agree, each of which lacks one of the model's folds. These stand
    #: for them out of fold: each row's probabilities from the forests that saw just one of the other folds.
    by_single_folds: tuple[Floats, ...] = ()
    #: Where `uncalibrated` is the nested estimate of a search, the predictions of the settings that won it.
    of_winner: ByView | None = None

    @classmethod
    def of(cls, learner: Learner, table: pd.DataFrame) -> "OutOfFold":
        """Fit a forest without each fold, and predict that fold with it."""
        fits = [learner.fit(other_folds(fold)) for fold in range(FOLDS)]
        importances = np.mean([fit.importances for fit in fits], axis=0)
        forests = [fit.forest for fit in fits]
        return cls(learner, importances, predict_out_of_fold(forests, table, learner.examples.names))

    @property
    def shipped(self) -> ByView:
        """The predictions that the shipped model's calibration and thresholds are set on."""
        return self.of_winner or self.uncalibrated

    def with_single_folds(self, table: pd.DataFrame) -> "OutOfFold":
        """A copy that has `by_single_folds`."""
        by_training_fold = predict_by_single_folds(self.learner, table)
        fold = table["fold"].to_numpy()[:, None]
        by_others = [np.choose((fold + step) % FOLDS, by_training_fold) for step in range(1, FOLDS)]
        return replace(self, by_single_folds=tuple(by_others))

    def fold_forests(self) -> tuple[Forest, ...]:
        """The forests that gave the predictions. The k-th did not see fold k."""
        return tuple(self.learner.fit(other_folds(fold)).forest for fold in range(FOLDS))


def views_of(names: Iterable[str]) -> dict[str, Sequence[str]]:
    """The `VIEWS` of a table with these features. The user's own columns may be absent alone, or with all metadata."""
    names = list(names)
    if not of_columns(names):
        return VIEWS
    return VIEWS | {"no_metadata": of_metadata(names), "no_columns": of_columns(names)}


def predict_out_of_fold(forests: Sequence[Forest], table: pd.DataFrame, names: list[str]) -> ByView:
    """Each row's probabilities in each view, by the forest at the place of its `fold`."""
    before = None
    probabilities = np.zeros((len(table), forests[0].leaf_values.shape[1]))
    by_view = {}
    for view, hidden in views_of(table.columns).items():
        vectors = np.where(np.isin(names, list(hidden)), np.nan, table[names].to_numpy())
        # Only the rows that lack other values than in the view before need predicting again.
        changed = np.ones(len(table), bool) if before is None else (np.isnan(vectors) != np.isnan(before)).any(axis=1)
        for fold, forest in enumerate(forests):
            rows = changed & (table["fold"] == fold).to_numpy()
            probabilities[rows] = forest.predict(vectors[rows])
        by_view[view] = probabilities.copy()
        before = vectors
    return by_view


def predict_by_single_folds(learner: Learner, table: pd.DataFrame) -> list[Floats]:
    """For each fold, every row's probabilities from a forest that was fitted on that fold alone."""
    vectors = table[learner.examples.names].to_numpy()
    return [learner.fit([fold]).forest.predict(vectors) for fold in range(FOLDS)]
