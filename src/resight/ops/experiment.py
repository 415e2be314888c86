"""The steps of training that depend on settings, as `ops.training` calls them for each config that it tries.

Here a `Config` is turned into the plain arguments that the `training` package takes. The costly steps are remembered,
so configs that differ only in their forests share one pair table.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from resight.features.alignment import AlignmentFeatures
from resight.features.deep import DeepFeatures
from resight.features.group import FeatureGroup
from resight.features.keypoints import KeypointFeatures
from resight.features.metadata import MetadataFeatures
from resight.ops.checks import check_feature_files, check_pair_table
from resight.ops.composition import learner_settings
from resight.ops.config import Config, FeaturesConfig
from resight.ops.own_features import own_groups
from resight.ops.stages import Stage
from resight.ops.validation import Check
from resight.runtime.cache import Cache
from resight.runtime.progress import Progress
from resight.training.budget import Budget
from resight.training.cross_validation import CrossValidation, cross_validate, with_honest_budget
from resight.training.feature_sets import FeatureSets, fit_feature_sets
from resight.training.fitting import Learner, both_learners, prior_weight
from resight.training.learners import LearnerSettings
from resight.training.pair_table import PairTable, build_pair_table
from resight.training.pose import choose_extractor
from resight.training.sampling import Sampling
from resight.training.split import Split
from resight.vision.backbone import fetch_backbone

CLOSE_CHOICE = "The choice of pose and orientation was close, so the scores are slightly optimistic."


@dataclass(frozen=True)
class FittedFeatures:
    """The feature sets of one `features` config."""

    sets: FeatureSets
    notes: list[str]  # for the report


@dataclass(frozen=True)
class Candidate:
    """One config, cross-validated, or the winner among several."""

    label: str
    config: Config
    pair_table: PairTable
    checks: list[Check]  # of the pair table
    cv: CrossValidation  # that the model is made from
    reported: CrossValidation  # that its figures come from: the same, or after a search its nested estimate
    notes: list[str]  # for the report
    rivals: pd.DataFrame | None = None  # the candidates that it was chosen from


@dataclass
class Experiment:
    """One data set in one split, on which any number of configs are tried.

    Its runs go into the MLflow experiment of the same name. It has nothing to do with Hydra's `experiment=` files.
    """

    name: str  # of the model, and of its MLflow experiment
    split: Split
    cache: Cache
    warnings: list[str]  # about the user's table
    progress: Progress = field(default_factory=Progress)
    is_demo: bool = False  # the data is the synthetic herd
    _features: dict[str, FittedFeatures] = field(default_factory=dict)
    _pair_tables: dict[str, PairTable] = field(default_factory=dict)
    _checks: dict[str, list[Check]] = field(default_factory=dict)

    def fit_features(self, config: Config) -> FittedFeatures:
        """Choose the pose and the orientation, and let each feature group learn. That fits the pattern model."""
        key = _key(config, "features")
        if key not in self._features:
            asked = config.features
            # The user's groups go first, so that a mistake in one shows before the pattern model is fitted.
            groups = [*own_groups(asked, self.split.population, self.cache), *feature_groups(asked)]
            self.progress.start(Stage.POSE)
            extractor, stable = choose_extractor(self.split, asked.extractor(), self.cache)
            self.progress.start(Stage.FEATURES, f"pose: {extractor.pose}, orientation: {extractor.orientation}")
            sets = fit_feature_sets(self.split, extractor, groups, self.cache)
            self._features[key] = FittedFeatures(sets, notes=[] if stable else [CLOSE_CHOICE])
        return self._features[key]

    def build_pair_table(self, config: Config, feature_sets: FeatureSets) -> PairTable:
        """Sample the pairs, and compute their features."""
        key = _key(config, "features", "sampling", "seed")
        if key not in self._pair_tables:
            self.progress.start(Stage.PAIRS)
            asked = config.sampling
            sampling = Sampling(
                positive=asked.positive,
                negative=asked.negative,
                incomparable=asked.incomparable,
                reuse=asked.reuse,
                enough_labels=asked.enough_labels,
                synthetic_per_fold=asked.made_per_fold,
            )
            self._pair_tables[key] = build_pair_table(self.split, feature_sets, sampling, config.seed, self.cache)
        return self._pair_tables[key]

    def check(self, config: Config, pair_table: PairTable) -> list[Check]:
        """The outcome of every expectation in data_checks/, and of those on the user's feature files."""
        key = _key(config, "features", "sampling", "seed", "checks")
        if key not in self._checks:
            self.progress.start(Stage.CHECKS, f"{len(pair_table.rows):,}")
            features = pair_table.feature_sets.final
            self._checks[key] = [
                *check_pair_table(pair_table.rows, features.names, config.checks, self.cache),
                *check_feature_files(pair_table.rows, features.files, self.cache),
            ]
        return self._checks[key]

    def learners(self, config: Config, pair_table: PairTable) -> tuple[Learner, Learner]:
        """The match-state and photobomb learners that `cross_validate` would fit."""
        names = pair_table.feature_sets.final.names
        settings = self._learner_settings(config)
        return both_learners(pair_table.rows, names, settings, config.data.encounter_gap, config.seed, self.cache)

    def cross_validate(self, config: Config, pair_table: PairTable) -> CrossValidation:
        """Predict each fold with forests from the others. The result has the thresholds that keep the budget."""
        self.progress.start(Stage.CROSS_VALIDATION)
        cv = cross_validate(
            pair_table.rows,
            pair_table.feature_sets,
            self._learner_settings(config),
            Budget(config.budget.false_match, config.budget.missed_match),
            encounter_gap=config.data.encounter_gap,
            seed=config.seed,
            cache=self.cache,
        )
        return with_honest_budget(cv, self.split, config.budget.decoys)

    def _learner_settings(self, config: Config) -> LearnerSettings:
        return replace(learner_settings(config.model), prior_weight=prior_weight(self.split))


def feature_groups(config: FeaturesConfig) -> list[FeatureGroup[Any]]:
    """The built-in feature groups that a config asks for, before they have learned anything."""
    groups: list[FeatureGroup[Any]] = [MetadataFeatures(), KeypointFeatures(tuple(config.ratio_thresholds))]
    if config.kind in ("full", "deep"):
        groups.append(AlignmentFeatures(second_look=True))
    if config.kind == "deep":
        groups.append(DeepFeatures(fetch_backbone(config.backbone)))
    return groups


def _key(config: Config, *sections: str) -> str:
    return config.model_dump_json(include=set(sections))
