"""Cross-validating one choice of settings on the pair table. Every figure in a run's report comes from the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from resight.features.feature_set import FeatureSet
from resight.features.pairs import Pair
from resight.model.decision import Predictions, decide, state_probabilities
from resight.runtime.arrays import Floats, Indices
from resight.runtime.cache import Cache
from resight.training.budget import Budget
from resight.training.decoys import Decoys, has_enough_for_decoys, mirror_pair_table
from resight.training.feature_sets import FeatureSets
from resight.training.fitting import both_learners, fit_ahead
from resight.training.learners import LearnerSettings
from resight.training.out_of_fold import GIVEN, OutOfFold, predict_out_of_fold
from resight.training.split import FOLDS, Split, other_folds
from resight.training.thresholds import DecisionRule, fit_decision_rule, stand_in_rule


@dataclass(frozen=True)
class CrossValidation:
    """Both classifiers' out-of-fold predictions, and the decision rule and verdicts that follow from them."""

    table: pd.DataFrame  # the rows of the pair table
    feature_sets: FeatureSets
    budget: Budget
    match_state: OutOfFold
    photobomb: OutOfFold
    decoys: Decoys | None = None  # if the labels cannot prove the budget of false matches

    @property
    def features(self) -> FeatureSet:
        """The feature set that the model ships with."""
        return self.feature_sets.final

    @property
    def cache(self) -> Cache:
        """Where its features and forests are kept."""
        return self.match_state.learner.cache

    @cached_property
    def rule(self) -> DecisionRule:
        """The calibration and thresholds that the model ships with."""
        return fit_decision_rule(self.table, self.match_state.shipped, self.photobomb.shipped, self.budget, self.decoys)

    @cached_property
    def fold_rules(self) -> list[DecisionRule]:
        """For each fold, a rule that stands for the shipped one, but was set on the other folds."""
        match_state = self.match_state.uncalibrated
        photobomb = self.photobomb.uncalibrated
        folds = self.table["fold"].to_numpy()
        return [stand_in_rule(self.rule, self.table, match_state, photobomb, folds != fold) for fold in range(FOLDS)]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each row's verdict, from forests and a rule that left its fold out.

        The extra column `flagged` says whether its photobomb score is beyond the veto.
        """
        parts = []
        for fold, rule in enumerate(self.fold_rules):
            rows = (self.table["fold"] == fold).to_numpy()
            predictions = Predictions(
                match_state=self.match_state.uncalibrated[GIVEN][rows],
                photobomb=self.photobomb.uncalibrated[GIVEN][rows, 1],
                blank=self.table["blank"].to_numpy()[rows] > 0,
                fold_forests=[predicted[rows].__getitem__ for predicted in self.match_state.by_single_folds],
            )
            part = decide(predictions, rule.calibration, rule.thresholds, rule.rests_on)
            part = part.set_axis(self.table.index[rows])
            parts.append(part.assign(flagged=rule.thresholds.vetoes(part["p_photobomb"].to_numpy())))
        return pd.concat(parts).sort_index()

    def probabilities(self, view: str) -> Floats:
        """The three probabilities that `verdicts` would have in that view, shape (rows, 3)."""
        uncalibrated = self.match_state.uncalibrated[view]
        blank = self.table["blank"].to_numpy() > 0
        by_rule = [state_probabilities(uncalibrated, blank, rule.calibration) for rule in self.fold_rules]
        return np.choose(self.table["fold"].to_numpy()[:, None], by_rule)

    def p_positive(self, pairs: Sequence[Pair], folds: Indices) -> Floats:
        """The probability of a match for pairs outside the table, each by the forest that did not see its fold."""
        features = self.feature_sets.compute_out_of_fold(pairs, folds, self.cache).assign(fold=folds)
        uncalibrated = predict_out_of_fold(self.match_state.fold_forests(), features, self.features.names)[GIVEN]
        return state_probabilities(uncalibrated, features["blank"].to_numpy() > 0, self.rule.calibration)[:, 0]


def cross_validate(
    table: pd.DataFrame,
    feature_sets: FeatureSets,
    settings: LearnerSettings,
    budget: Budget,
    *,
    encounter_gap: float,
    seed: int,
    cache: Cache,
) -> CrossValidation:
    """Fit both classifiers without each fold of the pair table, and predict that fold with them."""
    match_state, photobomb = both_learners(table, feature_sets.final.names, settings, encounter_gap, seed, cache)
    fit_ahead(
        [(match_state, other_folds(fold)) for fold in range(FOLDS)]
        + [(photobomb, other_folds(fold)) for fold in range(FOLDS)]
        + [(match_state, [fold]) for fold in range(FOLDS)]
    )
    return CrossValidation(
        table,
        feature_sets,
        budget,
        match_state=OutOfFold.of(match_state, table).with_single_folds(table),
        photobomb=OutOfFold.of(photobomb, table),
    )


def with_honest_budget(cv: CrossValidation, split: Split, may_use_decoys: bool) -> CrossValidation:
    """The cross-validation, with decoys if its labels cannot prove the budget of false matches and decoys can help.

    Provisional animals prove nothing. They also lack the matches that are hard to see, and no decoy can stand for
    those. So with them no pair is rejected, and without decoys none is accepted either.
    """
    is_provisional = split.population.provisional
    if is_provisional:
        cv = replace(cv, budget=replace(cv.budget, missed_match=0))
    elif cv.rule.thresholds.accept is not None:
        return cv
    if not (may_use_decoys and cv.budget.false_match and has_enough_for_decoys(split)):
        return replace(cv, budget=Budget(0, 0)) if is_provisional else cv

    mirrors = mirror_pair_table(split, cv.feature_sets, cv.cache)
    uncalibrated = predict_out_of_fold(cv.match_state.fold_forests(), mirrors, cv.features.names)
    estimated = replace(cv, decoys=Decoys(uncalibrated, split.population.animal_count))
    return estimated if is_provisional or estimated.rule.thresholds.accept is not None else cv
