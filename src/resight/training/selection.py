"""Choosing among settings that were cross-validated on one split, and scoring that choice honestly.

The best of many scores is too good by luck. For one that is not, the choice is repeated without each fold, by
`inner_scores`, and `nested` scores it on the fold that took no part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from resight.features.feature_set import FeatureSet
from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import Learner, fit_ahead
from resight.training.out_of_fold import GIVEN, OutOfFold
from resight.training.split import other_folds
from resight.training.thresholds import photobomb_rows


@dataclass(frozen=True)
class Task:
    """How a classifier is scored: by its average precision for one class, on some rows of the pair table."""

    column: int  # of the class among its probabilities
    truth: Mask  # whether each row is of that class
    rows: Mask

    def score(self, probabilities: Floats, rows: Mask) -> float:
        """The average precision of these probabilities, on the task's rows among `rows`. 0 if none is of the class."""
        scored = rows & self.rows
        if not self.truth[scored].any():
            return 0.0
        return float(average_precision_score(self.truth[scored], probabilities[scored, self.column]))

    def out_of_fold_score(self, classifier: OutOfFold) -> float:
        """The score of the classifier's own out-of-fold predictions."""
        return self.score(classifier.uncalibrated[GIVEN], self.rows)

    def inner_score(self, learner: Learner, table: pd.DataFrame, held_out: int) -> float:
        """The score of training on one of the other two folds and testing on the other, both ways."""
        folds = table["fold"].to_numpy()
        vectors = table[learner.examples.names].to_numpy()
        probabilities = np.zeros((len(table), len(learner.examples.classes)))
        for trained, tested in permutations(other_folds(held_out)):
            probabilities[folds == tested] = learner.fit([trained]).forest.predict(vectors[folds == tested])
        return self.score(probabilities, folds != held_out)


def match_state_task(table: pd.DataFrame) -> Task:
    """Finding the positives among the evaluation pairs."""
    return Task(0, (table["label"] == "positive").to_numpy(), table["evaluation"].to_numpy())


def photobomb_task(table: pd.DataFrame) -> Task:
    """Finding the photobombs among the evaluation pairs and the synthetic examples."""
    return Task(1, table["photobomb"].to_numpy(), photobomb_rows(table))


def choose(features: Sequence[FeatureSet], match_state: Sequence[float], photobomb: Sequence[float]) -> tuple[int, int]:
    """By those scores, the places of the best match-state model and of the best photobomb model with its features."""
    best = int(np.argmax(match_state))
    alike = [place for place, feature_set in enumerate(features) if feature_set == features[best]]
    return best, max([best, *alike], key=lambda place: photobomb[place])  # in a tie, `best` keeps its own


def combine(match_state: CrossValidation, photobomb: CrossValidation) -> CrossValidation:
    """The first cross-validation, with the photobomb model of the second."""
    return replace(match_state, photobomb=OutOfFold.of(photobomb.photobomb.learner, match_state.table))


def inner_scores(match_state: Learner, photobomb: Learner, table: pd.DataFrame, held_out: int) -> tuple[float, float]:
    """The scores of the two learners on a pair table without one fold. See `Task.inner_score`."""
    fit_ahead((learner, [fold]) for learner in (match_state, photobomb) for fold in other_folds(held_out))
    return (
        match_state_task(table).inner_score(match_state, table, held_out),
        photobomb_task(table).inner_score(photobomb, table, held_out),
    )


def nested(winner: CrossValidation, chosen: Sequence[tuple[CrossValidation, CrossValidation]]) -> CrossValidation:
    """The `winner`, with each fold predicted by the match-state and photobomb models that were `chosen` without it.

    All their pair tables must have the same rows.
    """
    folds = winner.table["fold"].to_numpy()
    return replace(
        winner,
        match_state=_stitch(winner.match_state, [best.match_state for best, _ in chosen], folds),
        photobomb=_stitch(winner.photobomb, [partner.photobomb for _, partner in chosen], folds),
    )


def _stitch(winner: OutOfFold, chosen: Sequence[OutOfFold], folds: Indices) -> OutOfFold:
    """The winner, with each row's predictions taken from the classifier that was chosen for its fold."""

    def by_fold(options: Sequence[Floats]) -> Floats:
        return np.choose(folds[:, None], options)

    uncalibrated = {view: by_fold([option.uncalibrated[view] for option in chosen]) for view in winner.uncalibrated}
    single_folds = zip(*(option.by_single_folds for option in chosen), strict=True)
    return replace(
        winner, uncalibrated=uncalibrated, by_single_folds=tuple(map(by_fold, single_folds)), of_winner=winner.shipped
    )
