"""Choosing among settings that were cross-validated on one split, and scoring that choice honestly.

The best of many scores is too good by luck. `nested` gives one that is not: it repeats the choice without each fold,
and scores it on the fold that took no part.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import average_precision_score

from resight.runtime.arrays import Floats, Indices, Mask
from resight.training.cross_validation import CrossValidation
from resight.training.fitting import fit_ahead
from resight.training.out_of_fold import GIVEN, OutOfFold, predict_by_single_folds
from resight.training.split import FOLDS, other_folds
from resight.training.thresholds import photobomb_rows


@dataclass(frozen=True)
class Task:
    """How a classifier is scored: by its average precision for one class, on some rows of the pair table."""

    classifier: OutOfFold
    column: int  # of the class among its probabilities
    truth: Mask  # whether each row is of that class
    rows: Mask

    def score(self, probabilities: Floats, rows: Mask) -> float:
        """The average precision of these probabilities, on the task's rows among `rows`. 0 if none is of the class."""
        scored = rows & self.rows
        if not self.truth[scored].any():
            return 0.0
        return float(average_precision_score(self.truth[scored], probabilities[scored, self.column]))

    def out_of_fold_score(self) -> float:
        """The score of the classifier's own out-of-fold predictions."""
        return self.score(self.classifier.uncalibrated[GIVEN], self.rows)


def match_state_task(cv: CrossValidation) -> Task:
    """Finding the positives among the evaluation pairs."""
    return Task(cv.match_state, 0, (cv.table["label"] == "positive").to_numpy(), cv.table["evaluation"].to_numpy())


def photobomb_task(cv: CrossValidation) -> Task:
    """Finding the photobombs among the evaluation pairs and the synthetic examples."""
    return Task(cv.photobomb, 1, cv.table["photobomb"].to_numpy(), photobomb_rows(cv.table))


def choose(
    candidates: Sequence[CrossValidation], match_state: Sequence[float], photobomb: Sequence[float]
) -> tuple[int, int]:
    """By those scores, the places of the best match-state model and of the best photobomb model with its features."""
    best = int(np.argmax(match_state))
    alike = [place for place, cv in enumerate(candidates) if cv.features == candidates[best].features]
    return best, max([best, *alike], key=lambda place: photobomb[place])  # in a tie, `best` keeps its own


def combine(match_state: CrossValidation, photobomb: CrossValidation) -> CrossValidation:
    """The first cross-validation, with the photobomb model of the second."""
    return replace(match_state, photobomb=OutOfFold.of(photobomb.photobomb.learner, match_state.table))


def nested(candidates: Sequence[CrossValidation], winner: CrossValidation) -> CrossValidation:
    """The `winner`, with each fold predicted by the candidates that a search of the other folds would have chosen.

    The candidates' pair tables must have the same rows.
    """
    fit_ahead((cv.photobomb.learner, [fold]) for cv in candidates for fold in range(FOLDS))
    match_state_scores = np.array([_inner_scores(cv, match_state_task) for cv in candidates])
    photobomb_scores = np.array([_inner_scores(cv, photobomb_task) for cv in candidates])
    match_state = []
    photobomb = []
    for fold in range(FOLDS):
        best, partner = choose(candidates, match_state_scores[:, fold].tolist(), photobomb_scores[:, fold].tolist())
        match_state.append(candidates[best].match_state)
        photobomb.append(candidates[partner].photobomb)
    folds = winner.table["fold"].to_numpy()
    return replace(
        winner,
        match_state=_stitch(winner.match_state, match_state, folds),
        photobomb=_stitch(winner.photobomb, photobomb, folds),
    )


def _inner_scores(cv: CrossValidation, task_of: Callable[[CrossValidation], Task]) -> list[float]:
    """For each held-out fold, the score of training on one of the other two and testing on the other, both ways."""
    task = task_of(cv)
    folds = cv.table["fold"].to_numpy()
    by_training_fold = predict_by_single_folds(task.classifier.learner, cv.table)
    scores = []
    for held_out in range(FOLDS):
        first, second = other_folds(held_out)
        crossed = np.where((folds == first)[:, None], by_training_fold[second], by_training_fold[first])
        scores.append(task.score(crossed, folds != held_out))
    return scores


def _stitch(winner: OutOfFold, chosen: Sequence[OutOfFold], folds: Indices) -> OutOfFold:
    """The winner, with each row's predictions taken from the classifier that was chosen for its fold."""

    def by_fold(options: Sequence[Floats]) -> Floats:
        return np.choose(folds[:, None], options)

    uncalibrated = {view: by_fold([option.uncalibrated[view] for option in chosen]) for view in winner.uncalibrated}
    single_folds = zip(*(option.by_single_folds for option in chosen), strict=True)
    return replace(
        winner, uncalibrated=uncalibrated, by_single_folds=tuple(map(by_fold, single_folds)), of_winner=winner.shipped
    )
