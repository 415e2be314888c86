"""One choice of settings, cross-validated on a pair table, and the model that it leads to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet
from resight.features.pairs import Pair
from resight.model.forest import Forest
from resight.model.linking import Linking, fit_linking
from resight.model.model import Model, Predictions, state_probabilities, to_verdicts
from resight.runtime.arrays import Floats, Indices, agree
from resight.runtime.cache import Cache
from resight.training.budget import Budget
from resight.training.fitting import ForestSettings, Learner, match_state_examples, out_of_fold, photobomb_examples
from resight.training.pair_table import FoldedFeatures
from resight.training.split import FOLDS, Split
from resight.training.thresholds import Rules, Shares, set_rules, stand_in_rules


def others(fold: int) -> list[int]:
    return [k for k in range(FOLDS) if k != fold]


@dataclass(frozen=True)
class OutOfFold:
    """One classifier, cross-validated."""

    learner: Learner
    importances: Floats
    shares: Shares
    #: What stands for a model's guards: each row's class shares from forests that saw just one of the other folds.
    guards: tuple[Floats, ...] = ()
    #: Where `shares` are a grid search's nested estimate, those of the settings that won it.
    winner_shares: Shares | None = None

    @property
    def shipped_shares(self) -> Shares:
        """Those that the model's rules are set on."""
        return self.winner_shares or self.shares

    @classmethod
    def of(cls, learner: Learner, table: pd.DataFrame, names: list[str]) -> "OutOfFold":
        fits = [learner.fit(others(fold)) for fold in range(FOLDS)]
        importances = np.mean([fit.importances for fit in fits], axis=0)
        return cls(learner, importances, out_of_fold([fit.forest for fit in fits], table, names))

    def with_guards(self, table: pd.DataFrame, names: list[str]) -> "OutOfFold":
        """A model's guards each lack one of its folds, and so do those of a model that holds a fold out."""
        vectors = table[names].to_numpy()
        fold = table["fold"].to_numpy()
        by_one_fold = [self.learner.fit([k]).forest.predict(vectors) for k in range(FOLDS)]
        guards = [np.choose((fold[:, None] + step) % FOLDS, by_one_fold) for step in range(1, FOLDS)]
        return replace(self, guards=tuple(guards))

    def forests(self) -> tuple[Forest, ...]:
        """The k-th did not see fold k."""
        return tuple(self.learner.fit(others(fold)).forest for fold in range(FOLDS))


@dataclass(frozen=True)
class CrossValidation:
    table: pd.DataFrame
    folded_features: FoldedFeatures
    budget: Budget
    match_state: OutOfFold
    photobomb: OutOfFold

    @property
    def features(self) -> FeatureSet:
        return self.folded_features.final

    def rules(self) -> Rules:
        """The calibration and thresholds that the model ships with."""
        return set_rules(self.table, self.match_state.shipped_shares, self.photobomb.shipped_shares, self.budget)

    @cached_property
    def fold_rules(self) -> list[Rules]:
        """The k-th stands for the shipped rules on fold k, and was set on the other folds."""
        shipped = self.rules()
        fold = self.table["fold"].to_numpy()
        return [
            stand_in_rules(shipped, self.table, self.match_state.shares, self.photobomb.shares, fold != k)
            for k in range(FOLDS)
        ]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each row's verdict by the model's decision rule, from forests and rules that left its fold out.

        `flagged` says whether its photobomb score is beyond the veto.
        """
        parts = []
        for fold, rules in enumerate(self.fold_rules):
            rows = (self.table["fold"] == fold).to_numpy()
            predictions = Predictions(
                match_state=self.match_state.shares["given"][rows],
                photobomb=self.photobomb.shares["given"][rows, 1],
                blank=self.table["blank"].to_numpy()[rows] > 0,
                guards=[guard[rows].__getitem__ for guard in self.match_state.guards],
            )
            part = to_verdicts(predictions, rules.calibration, rules.thresholds).set_axis(self.table.index[rows])
            parts.append(part.assign(flagged=rules.thresholds.vetoes(part["p_photobomb"].to_numpy())))
        return pd.concat(parts).sort_index()

    def probabilities(self, view: str) -> Floats:
        """The three probabilities that `verdicts` would have in this view, (rows, 3)."""
        shares = self.match_state.shares[view]
        blank = self.table["blank"].to_numpy() > 0
        by_rules = [state_probabilities(shares, blank, rules.calibration) for rules in self.fold_rules]
        return np.choose(self.table["fold"].to_numpy()[:, None], by_rules)

    def p_positive(self, pairs: Sequence[Pair], folds: Indices) -> Floats:
        """For pairs outside the table, each by the forest that did not see the given fold."""
        measured = self.folded_features.measure(pairs, folds, self.match_state.learner.cache).assign(fold=folds)
        shares = out_of_fold(self.match_state.forests(), measured, self.features.names)["given"]
        return state_probabilities(shares, measured["blank"].to_numpy() > 0, self.rules().calibration)[:, 0]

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


def run_trial(
    table: pd.DataFrame, features: FoldedFeatures, learners: Sequence[Learner], budget: Budget
) -> CrossValidation:
    names = features.final.names
    match_state, photobomb = (OutOfFold.of(each, table, names) for each in learners)
    return CrossValidation(table, features, budget, match_state.with_guards(table, names), photobomb)


def both_learners(
    table: pd.DataFrame, names: list[str], settings: ForestSettings, encounter_gap: float, seed: int, cache: Cache
) -> list[Learner]:
    """Of the match state, and of photobombs."""
    return [
        Learner(match_state_examples(table, names, encounter_gap), settings, seed, cache),
        Learner(photobomb_examples(table, names), replace(settings, dimensions=None), seed, cache),
    ]
