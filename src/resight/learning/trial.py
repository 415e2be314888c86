"""One choice of settings, cross-validated on a pair table, and the model that it leads to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from resight.learning.budget import Budget
from resight.learning.fitting import Examples, ForestSettings, match_state_examples, out_of_fold, photobomb_examples
from resight.learning.forest import Forest
from resight.learning.model import PROBABILITIES, Model, decide
from resight.learning.rules import Rules, set_rules
from resight.learning.split import FOLDS
from resight.matching.features import Features
from resight.runtime.arrays import Floats


@dataclass(frozen=True)
class Folded:
    """One classifier, cross-validated."""

    examples: Examples
    settings: ForestSettings
    seed: int
    forests: tuple[Forest, ...]  # the k-th did not see fold k
    importances: Floats
    shares: dict[str, Floats]  # out of fold, per view and row of the pair table

    @classmethod
    def of(
        cls, examples: Examples, settings: ForestSettings, seed: int, table: pd.DataFrame, names: list[str]
    ) -> "Folded":
        fits = [examples.fit(settings, seed, [k for k in range(FOLDS) if k != fold]) for fold in range(FOLDS)]
        forests, importances = zip(*fits, strict=True)
        return cls(examples, settings, seed, forests, np.mean(importances, axis=0), out_of_fold(forests, table, names))

    def final(self) -> Forest:
        return self.examples.fit(self.settings, self.seed, range(FOLDS))[0]


@dataclass(frozen=True)
class Trial:
    table: pd.DataFrame
    features: Features
    budget: Budget
    match_state: Folded
    photobomb: Folded

    def rules(self, without_fold: int | None = None) -> Rules:
        photobomb = {view: shares[:, 1] for view, shares in self.photobomb.shares.items()}
        return set_rules(
            self.table, self.match_state.shares, photobomb, self.budget, self.table["fold"].to_numpy() != without_fold
        )

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each row's verdict, from forests, calibration and thresholds that all left its fold out."""
        parts = []
        for fold in range(FOLDS):
            rows, rules = (self.table["fold"] == fold).to_numpy(), self.rules(fold)
            blank, photobomb = self.table["blank"].to_numpy()[rows] > 0, self.photobomb.shares["given"][rows, 1]
            states = rules.calibration.apply(self.match_state.shares["given"][rows])
            states[blank] = 0, 0, 1
            decision, _ = decide(rules.thresholds, states, photobomb, blank, states[:, 0])
            flagged = photobomb > (rules.thresholds.veto or np.inf)
            part = pd.DataFrame(states, self.table.index[rows], PROBABILITIES)
            parts.append(part.assign(p_photobomb=photobomb, flagged=flagged, decision=decision))
        return pd.concat(parts).sort_index()

    def model(self) -> Model:
        """Both forests fitted on every fold."""
        rules = self.rules()
        guards = () if rules.thresholds.reject is None else self.match_state.forests
        return Model(
            self.features, self.match_state.final(), self.photobomb.final(), rules.calibration, rules.thresholds, guards
        )


def run_trial(
    table: pd.DataFrame, features: Features, settings: ForestSettings, budget: Budget, encounter_gap: float, seed: int
) -> Trial:
    names = features.names
    tasks = match_state_examples(table, names, encounter_gap), photobomb_examples(table, names)
    return Trial(table, features, budget, *(Folded.of(examples, settings, seed, table, names) for examples in tasks))
