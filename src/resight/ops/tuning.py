"""Trying several configs in one command, each as a child run, and naming a winner.

A sweep (`train -m`) tries what the user lists, and reports the winner's own score. A search (`tuning=grid` or
`tuning=optuna`) is also repeated without each fold, so that its score owes nothing to the choosing.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from resight.evaluation.intervals import interval
from resight.evaluation.metrics import resampled_scores
from resight.features.feature_set import FeatureSet
from resight.ops.checks import ChecksFailed
from resight.ops.composition import grid, short_label, untuned
from resight.ops.config import Config, OptunaTuning
from resight.ops.experiment import Candidate, Experiment
from resight.ops.run_artifacts import log_and_enforce_checks, log_report
from resight.ops.tracking import Run
from resight.runtime.workers import computed
from resight.training import selection
from resight.training.cross_validation import CrossValidation
from resight.training.pair_table import PairTable
from resight.training.split import FOLDS

log = logging.getLogger("resight")

#: Scores a config, given its label. A higher score is better.
Objective = Callable[[str, Config], float]

#: The score of a config that fails its data checks. No average precision is lower, so a sampler learns to avoid it.
FAILED = 0.0
NESTED = "In this search, each fold is scored with the settings that a search of the other folds chose."


@dataclass(frozen=True)
class _Child:
    """A candidate that has finished its own run."""

    candidate: Candidate
    run: Run
    metrics: dict[str, float]


@dataclass(frozen=True)
class _InnerTrial:
    """A config, as a search without one fold scored it."""

    config: Config
    features: FeatureSet
    match_state: float
    photobomb: float


@dataclass(frozen=True)
class Tuner:
    """Runs sweeps and searches on an experiment."""

    experiment: Experiment
    try_config: Callable[[Config, str, Run], Candidate]  # cross-validates one config, under a label, in a run

    def tune(self, config: Config, label: str, run: Run) -> Candidate:
        """The candidate of one config: the config itself, or the winner of the search that it asks for."""
        if config.tuning.kind == "none":
            return self.try_config(config, label, run)
        count = config.tuning.n_trials if isinstance(config.tuning, OptunaTuning) else len(grid(config))
        contest = _Contest(self, run, count)
        search(config, contest.enter)
        winner = contest.crown()
        return replace(
            winner,
            config=winner.config.model_copy(update={"tuning": config.tuning}),
            reported=nested_estimate(
                self.experiment, config, winner.cv, [child.candidate for child in contest.children]
            ),
            notes=[*winner.notes, NESTED],
        )

    def sweep(self, configs: Mapping[str, Config], parent: Run) -> Candidate:
        """Try each config as a child run, and return the winner. One that fails its data checks is left out."""
        contest = _Contest(self, parent, len(configs))
        for label, config in configs.items():
            contest.enter(label, config)
        winner = contest.crown()
        count = len(contest.children)
        note = f"This is the best of {count} settings on these pairs, so its scores are slightly optimistic."
        return replace(winner, notes=[*winner.notes, note])


def search(config: Config, objective: Objective) -> None:
    """Call the `objective` on each candidate of a config's search. Optuna's later ones depend on what it returns."""
    if not isinstance(config.tuning, OptunaTuning):
        for label, candidate in grid(config).items():
            objective(label, candidate)
        return
    from resight.ops.optuna_study import run_study  # no other run needs Optuna

    def score_trial(number: int, settings: Mapping[str, Any]) -> float:
        return objective(f"trial {number}: {short_label(settings)}", untuned(config, settings))

    run_study(config.tuning, config.seed, score_trial)


def nested_estimate(
    experiment: Experiment, config: Config, winner: CrossValidation, tried: Sequence[Candidate]
) -> CrossValidation:
    """The `winner`, with each fold predicted by the settings that the config's search chooses without that fold.

    Each search starts afresh. It could not just choose among the candidates that were `tried` as child runs, since
    Optuna proposed some of those after seeing scores on every fold. They only save cross-validating a config again.
    """

    def cross_validated(trial: _InnerTrial) -> CrossValidation:
        for candidate in tried:
            if candidate.config == trial.config:
                return candidate.cv
        return experiment.cross_validate(trial.config, _pair_table(experiment, trial.config))

    chosen = []
    for held_out in range(FOLDS):
        log.info("Repeating the search without fold %d of %d", held_out + 1, FOLDS)
        trials: list[_InnerTrial] = []
        search(config, partial(_score_without_fold, experiment, held_out, trials))
        best, partner = selection.choose(
            [trial.features for trial in trials],
            match_state=[trial.match_state for trial in trials],
            photobomb=[trial.photobomb for trial in trials],
        )
        of_best = cross_validated(trials[best])
        of_partner = of_best if partner == best else cross_validated(trials[partner])
        chosen.append((of_best, of_partner))
    return selection.nested(winner, chosen)


def _score_without_fold(
    experiment: Experiment, held_out: int, trials: list[_InnerTrial], _label: str, config: Config
) -> float:
    """The config's match-state score within the other folds. It joins the `trials`, unless it fails its data checks."""
    pair_table = _pair_table(experiment, config)
    if not all(check.passed for check in experiment.check(config, pair_table)):
        return FAILED
    learners = experiment.learners(config, pair_table)
    match_state, photobomb = selection.inner_scores(*learners, pair_table.rows, held_out)
    trials.append(_InnerTrial(config, pair_table.feature_sets.final, match_state, photobomb))
    return match_state


def _pair_table(experiment: Experiment, config: Config) -> PairTable:
    return experiment.build_pair_table(config, experiment.fit_features(config).sets)


@dataclass
class _Contest:
    """The child runs of one sweep or search."""

    tuner: Tuner
    parent: Run
    count: int  # of the configs that will enter
    children: list[_Child] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # the labels of those that failed their data checks

    def enter(self, label: str, config: Config) -> float:
        """Try a config as a child run, and return its average precision. Raises `ChecksFailed` once all have failed."""
        log.info("[%d/%d] %s", len(self.children) + len(self.left_out) + 1, self.count, label)
        try:
            with self.parent.child(label) as run:
                computed_before = computed.copy()
                candidate = self.tuner.tune(config, label, run)
                findings = log_report(self.tuner.experiment, candidate, run, computed_before)
        except ChecksFailed as error:
            self.left_out.append(label)
            if len(self.left_out) == self.count:
                raise
            log.warning("Leaving out %s. %s", label, error)
            return FAILED
        self.children.append(_Child(candidate, run, findings.metrics))
        return findings.metrics["average_precision"]

    def crown(self) -> Candidate:
        """The best match-state model, with the best photobomb model that has the same features."""
        children = self.children
        results = [child.candidate.reported for child in children]
        best, partner = selection.choose(
            [result.features for result in results],
            match_state=[child.metrics["average_precision"] for child in children],
            photobomb=[selection.photobomb_task(cv.table).out_of_fold_score(cv.photobomb) for cv in results],
        )
        rivals = _log_standings(children, best)
        winner = children[best].candidate
        cv = selection.combine(winner.cv, children[partner].candidate.cv)

        notes = [*winner.notes, *(f"{label} failed its data checks, and was left out." for label in self.left_out)]
        if partner != best:
            notes.append(f"The photobomb model is that of {children[partner].candidate.label}.")

        log_and_enforce_checks(winner.pair_table, winner.checks, self.parent)
        tags = {"winner": winner.label, "winner_run": children[best].run.id, "photobomb_run": children[partner].run.id}
        self.parent.log(tags=tags)
        reported = replace(cv, match_state=winner.reported.match_state)
        return replace(winner, cv=cv, reported=reported, notes=notes, rivals=rivals)


def _log_standings(children: Sequence[_Child], best: int) -> pd.DataFrame:
    """Log in each child how far it is behind the best, and return a row for each, best first."""
    resampled = [resampled_scores(child.candidate.reported)["average_precision"] for child in children]
    rows = []
    for place, child in enumerate(children):
        gap_low, gap_high = interval(resampled[best] - resampled[place])
        standing = "worse" if gap_low > 0 else "as good"
        if place == best:
            standing = "best"
        child.run.log(metrics={"gap_low": gap_low, "gap_high": gap_high}, tags={"standing": standing})
        rows.append(
            {
                "settings": child.candidate.label,
                "average_precision": child.metrics["average_precision"],
                "gap_low": gap_low,
                "gap_high": gap_high,
                "positives_accepted": child.metrics["decisions/positives_accepted"],
                "standing": standing,
            }
        )
    return pd.DataFrame(rows).sort_values("average_precision", ascending=False, kind="stable")
