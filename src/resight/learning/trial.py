"""One choice of settings, cross-validated on a pair table, and the model that it leads to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from resight.learning.budget import Budget
from resight.learning.calibration import PROBABILITIES
from resight.learning.fitting import ForestSettings, Learner, match_state_examples, out_of_fold, photobomb_examples
from resight.learning.forest import Forest
from resight.learning.linking import Linking, fit_linking
from resight.learning.model import Model, decide
from resight.learning.pair_table import FoldedFeatures
from resight.learning.rules import Rules, set_rules
from resight.learning.split import FOLDS, Split
from resight.matching.features import Features
from resight.matching.pairs import Pair
from resight.runtime.arrays import Floats, Indices, agree
from resight.runtime.cache import Cache


def others(fold: int) -> list[int]:
    return [k for k in range(FOLDS) if k != fold]


@dataclass(frozen=True)
class Folded:
    """One classifier, cross-validated."""

    learner: Learner
    importances: Floats
    shares: dict[str, Floats]  # out of fold, per view and row of the pair table

    @classmethod
    def of(cls, learner: Learner, table: pd.DataFrame, names: list[str]) -> "Folded":
        fits = [learner.fit(others(fold)) for fold in range(FOLDS)]
        importances = np.mean([fit.importances for fit in fits], axis=0)
        return cls(learner, importances, out_of_fold([fit.forest for fit in fits], table, names))

    def forests(self) -> tuple[Forest, ...]:
        """The k-th did not see fold k."""
        return tuple(self.learner.fit(others(fold)).forest for fold in range(FOLDS))


@dataclass(frozen=True)
class Trial:
    table: pd.DataFrame
    folded_features: FoldedFeatures
    budget: Budget
    match_state: Folded
    photobomb: Folded

    @property
    def features(self) -> Features:
        return self.folded_features.final

    def rules(self, without_fold: int | None = None) -> Rules:
        photobomb = {view: shares[:, 1] for view, shares in self.photobomb.shares.items()}
        return set_rules(
            self.table, self.match_state.shares, photobomb, self.budget, self.table["fold"].to_numpy() != without_fold
        )

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each row's verdict, from forests, calibration and thresholds that all left its fold out.

        A decision that is off in the final model is off here too.
        """
        parts, off = [], {name: None for name, value in vars(self.rules().thresholds).items() if value is None}
        for fold in range(FOLDS):
            rows, rules = (self.table["fold"] == fold).to_numpy(), self.rules(fold)
            thresholds = replace(rules.thresholds, **off)
            blank, photobomb = self.table["blank"].to_numpy()[rows] > 0, self.photobomb.shares["given"][rows, 1]
            states = rules.calibration.apply(self.match_state.shares["given"][rows])
            states[blank] = 0, 0, 1
            decision, _ = decide(thresholds, states, photobomb, blank, states[:, 0])
            flagged = photobomb > (thresholds.veto or np.inf)
            part = pd.DataFrame(states, self.table.index[rows], PROBABILITIES)
            parts.append(part.assign(p_photobomb=photobomb, flagged=flagged, decision=decision))
        return pd.concat(parts).sort_index()

    def p_positive(self, pairs: Sequence[Pair], folds: Indices) -> Floats:
        """For pairs outside the table, each by the forest that did not see the given fold."""
        measured = self.folded_features.measure(pairs, folds, self.match_state.learner.cache).assign(fold=folds)
        shares = out_of_fold(self.match_state.forests(), measured, self.features.names)["given"]
        return self.rules().calibration.apply(shares)[:, 0]

    def linking(self, split: Split, false_link: float, missed_link: float) -> Linking:
        population, p = split.population, self.rules().calibration.apply(self.match_state.shares["given"])[:, 0]
        real = self.table.assign(p=p)[self.table["made"] == ""]
        i, j = (pd.Index(population.ids).get_indexer(real[side]) for side in "ab")
        sighting = np.where(population.encounter < 0, -1 - population.photo, population.encounter)
        pairs = real[["label", "p"]].assign(i=i, j=j)
        kinds, kind, counts = np.unique(
            np.column_stack([split.fold, population.view, population.species]),
            axis=0,
            return_inverse=True,
            return_counts=True,
        )
        fold, view, species = kinds.T
        meet = (fold[:, None] == fold) & population.comparable[view[:, None], view] & agree(species[:, None], species)
        return fit_linking(pairs, population.animal, sighting, (meet @ counts)[kind], false_link, missed_link)

    def model(self) -> Model:
        """Both forests fitted on every fold."""
        rules = self.rules()
        match_state, photobomb = (each.learner.fit(range(FOLDS)).forest for each in (self.match_state, self.photobomb))
        guards = () if rules.thresholds.reject is None else self.match_state.forests()
        return Model(self.features, match_state, photobomb, rules.calibration, rules.thresholds, guards)


def run_trial(table: pd.DataFrame, features: FoldedFeatures, learners: Sequence[Learner], budget: Budget) -> Trial:
    return Trial(table, features, budget, *(Folded.of(each, table, features.final.names) for each in learners))


def both_learners(
    table: pd.DataFrame, names: list[str], settings: ForestSettings, encounter_gap: float, seed: int, cache: Cache
) -> list[Learner]:
    """Of the match state, and of photobombs."""
    return [
        Learner(match_state_examples(table, names, encounter_gap), settings, seed, cache),
        Learner(photobomb_examples(table, names), replace(settings, dimensions=None), seed, cache),
    ]
