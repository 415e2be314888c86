"""Trying several configs in one command, each as a child run, and naming a winner.

A sweep (`train -m`) tries what the user lists, and reports the winner's own score. A grid search (`tuning=grid`) also
repeats the choice inside the training folds, so that its score owes nothing to the choosing.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from resight.evaluation.intervals import interval
from resight.evaluation.metrics import resampled_scores
from resight.ops.checks import ChecksFailed
from resight.ops.composition import grid
from resight.ops.config import Config
from resight.ops.experiment import Candidate, Experiment
from resight.ops.run_artifacts import log_and_enforce_checks, log_report
from resight.ops.tracking import Run
from resight.runtime.workers import computed
from resight.training import selection

log = logging.getLogger("resight")


@dataclass(frozen=True)
class _Child:
    """A candidate that has finished its own run."""

    candidate: Candidate
    run: Run
    metrics: dict[str, float]


@dataclass(frozen=True)
class Tuner:
    """Runs sweeps and searches on an experiment."""

    experiment: Experiment
    try_config: Callable[[Config, str, Run], Candidate]  # cross-validates one config, under a label, in a run

    def tune(self, config: Config, label: str, run: Run) -> Candidate:
        """The candidate of one config: the config itself, or the winner of the search that it asks for."""
        if config.tuning.kind == "none":
            return self.try_config(config, label, run)
        winner = self.sweep(grid(config), run, nested=True)
        return replace(winner, config=winner.config.model_copy(update={"tuning": config.tuning}))

    def sweep(self, configs: Mapping[str, Config], parent: Run, *, nested: bool = False) -> Candidate:
        """Try each config as a child run, and return the winner. One that fails its data checks is left out."""
        children = []
        notes = []
        for number, (label, config) in enumerate(configs.items(), 1):
            log.info("[%d/%d] %s", number, len(configs), label)
            try:
                children.append(self._run_child(config, label, parent))
            except ChecksFailed as error:
                if number == len(configs) and not children:
                    raise
                log.warning("Leaving out %s. %s", label, error)
                notes.append(f"{label} failed its data checks, and was left out.")
        return _crown(children, parent, notes, nested)

    def _run_child(self, config: Config, label: str, parent: Run) -> _Child:
        with parent.child(label) as run:
            computed_before = computed.copy()
            candidate = self.tune(config, label, run)
            findings = log_report(self.experiment, candidate, run, computed_before)
        return _Child(candidate, run, findings.metrics)


def _crown(children: Sequence[_Child], parent: Run, notes: list[str], nested: bool) -> Candidate:
    """The best match-state model, with the best photobomb model that has the same features."""
    results = [child.candidate.reported for child in children]
    best, partner = selection.choose(
        results,
        match_state=[child.metrics["average_precision"] for child in children],
        photobomb=[selection.photobomb_task(result).out_of_fold_score() for result in results],
    )
    rivals = _log_standings(children, best)
    winner = children[best].candidate
    cv = selection.combine(winner.cv, children[partner].candidate.cv)

    notes = [*winner.notes, *notes]
    if nested:
        log.info("Repeating the search inside the training folds")
        reported = selection.nested(results, cv)
        notes.append("In this grid search, each fold is scored with the settings that the other folds chose.")
    else:
        reported = replace(cv, match_state=winner.reported.match_state)
        notes.append(
            f"This is the best of {len(children)} settings on these pairs, so its scores are slightly optimistic."
        )
    if partner != best:
        notes.append(f"The photobomb model is that of {children[partner].candidate.label}.")

    log_and_enforce_checks(winner.pair_table, winner.checks, parent)
    parent.log(
        tags={"winner": winner.label, "winner_run": children[best].run.id, "photobomb_run": children[partner].run.id}
    )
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
