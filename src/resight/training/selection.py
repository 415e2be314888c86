"""Choosing among trials on the same folds, and scoring that choice on folds that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from sklearn.metrics import average_precision_score

from resight.runtime.arrays import Floats, Mask
from resight.runtime.workers import run_all
from resight.training.cross_validation import CrossValidation, OutOfFold, others
from resight.training.fitting import Learner
from resight.training.split import FOLDS
from resight.training.thresholds import photobomb_rows


@dataclass(frozen=True)
class Task:
    """How a classifier is scored: the average precision of one class, on some rows of the pair table."""

    folded: OutOfFold
    column: int
    truth: Mask
    rows: Mask

    def score(self, shares: Floats, rows: Mask) -> float:
        rows = rows & self.rows
        return (
            float(average_precision_score(self.truth[rows], shares[rows, self.column]))
            if self.truth[rows].any()
            else 0.0
        )


def match_state_task(trial: CrossValidation) -> Task:
    return Task(
        trial.match_state, 0, (trial.table["label"] == "positive").to_numpy(), trial.table["evaluation"].to_numpy()
    )


def photobomb_task(trial: CrossValidation) -> Task:
    return Task(trial.photobomb, 1, trial.table["photobomb"].to_numpy(), photobomb_rows(trial.table))


def choose(
    trials: Sequence[CrossValidation], match_state: Sequence[float], photobomb: Sequence[float]
) -> tuple[int, int]:
    """By those scores: the best match-state model, and the best photobomb model with the same features."""
    best = int(np.argmax(match_state))
    alike = [best, *(k for k, trial in enumerate(trials) if trial.features == trials[best].features)]
    return best, max(alike, key=lambda k: photobomb[k])


def outer_score(task: Task) -> float:
    return task.score(task.folded.shares["given"], task.rows)


def combine(match_state: CrossValidation, photobomb: CrossValidation) -> CrossValidation:
    """The first trial, with the photobomb model of the second."""
    return replace(
        match_state, photobomb=OutOfFold.of(photobomb.photobomb.learner, match_state.table, match_state.features.names)
    )


def fit_ahead(learners: Sequence[Learner]) -> None:
    """Fill the cache with every forest that `nested` and its trials need, a forest to a worker."""
    folds = [each for fold in range(FOLDS) for each in (others(fold), [fold])]
    run_all(_fit, list(product(learners, folds)), "Fitting the grid", batch=1)


def _fit(job: tuple[Learner, list[int]]) -> None:
    job[0].fit(job[1])


def nested(trials: Sequence[CrossValidation], winner: CrossValidation) -> CrossValidation:
    """`winner`, with each fold predicted by the trials that a search of the other two folds would choose.

    The trials' pair tables must have the same rows.
    """
    scores = [np.array([_inner_scores(trial, task) for trial in trials]) for task in (match_state_task, photobomb_task)]
    chosen = [choose(trials, *(score[:, fold].tolist() for score in scores)) for fold in range(FOLDS)]
    fold = winner.table["fold"].to_numpy()

    def stitch(into: OutOfFold, sources: list[OutOfFold]) -> OutOfFold:
        shares = {view: np.choose(fold[:, None], [each.shares[view] for each in sources]) for view in into.shares}
        guards = [np.choose(fold[:, None], each) for each in zip(*(source.guards for source in sources), strict=True)]
        return replace(into, shares=shares, guards=tuple(guards), winner_shares=into.shipped_shares)

    return replace(
        winner,
        match_state=stitch(winner.match_state, [trials[k].match_state for k, _ in chosen]),
        photobomb=stitch(winner.photobomb, [trials[k].photobomb for _, k in chosen]),
    )


def _inner_scores(trial: CrossValidation, task_of: Callable[[CrossValidation], Task]) -> list[float]:
    """For each fold, the score from training on one of the other two and testing on the other, both ways."""
    task, fold, vectors = task_of(trial), trial.table["fold"].to_numpy(), trial.table[trial.features.names].to_numpy()
    shares = [task.folded.learner.fit([k]).forest.predict(vectors) for k in range(FOLDS)]
    scores = []
    for outer in range(FOLDS):
        first, second = others(outer)
        scores.append(task.score(np.where((fold == first)[:, None], shares[second], shares[first]), fold != outer))
    return scores
