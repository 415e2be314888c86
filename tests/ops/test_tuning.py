"""The settings of the learners, the ranges of a search, and the honesty of its score."""

from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import pytest
import yaml
from helpers import STORED, standard_features

from resight import InputError, load
from resight.ops.composition import describe, grid, load_config, load_configs
from resight.ops.experiment import Experiment
from resight.ops.ranges import Interval, Options, search_space
from resight.ops.tuning import nested_estimate, search
from resight.runtime.cache import Cache
from resight.training.feature_sets import FeatureSets
from resight.vision.description import Extractor

FEATURES = standard_features(Extractor(), (0.8,))


def test_any_setting_of_a_learner_can_be_typed_swept_and_inherited():
    typed = ["model.max_depth=4,8", "+model.bootstrap=false", "model.class_weight={positive:3}"]
    configs = load_configs([*typed, "model.oob_score=false"], multirun=True)
    assert list(configs) == ["max_depth=4", "max_depth=8"]
    stored = configs["max_depth=8"]
    assert describe(stored) == "max_depth=8 bootstrap=False positive_weight=3 oob_score=False"
    assert list(load_configs([], like=stored.model_dump()).values()) == [stored]


def test_stored_settings_bring_their_learner_and_yield_to_another(cascading):
    boosting = load_config(["model=boosting", "model.learning_rate=0.2"])
    assert describe(boosting) == "model=boosting learning_rate=0.2"
    assert list(load_configs([], like=boosting.model_dump()).values()) == [boosting]
    assert list(load_configs(["model=forest"], like=boosting.model_dump()).values()) == [load_config()]
    user = {"model": {"kind": "boosting", "learning_rate": 0.2}}
    (config,) = load_configs([], like=cascading.card["config"], user=user).values()
    assert config.model == boosting.model


def test_the_number_of_trees_is_boostings_number_of_rounds():
    both = load_configs(["model=forest,boosting", "model.n_estimators=7"], multirun=True)
    assert (both["model=forest"].model.n_estimators, both["model=boosting"].model.max_iter) == (7, 7)
    assert load_config(["model=boosting", "model.max_iter=9", "model.n_estimators=7"]).model.max_iter == 9
    searched = grid(load_config(["model=boosting", "tuning=grid", "tuning.n_estimators=[3,4]"]))
    assert {config.model.max_iter for config in searched.values()} == {3, 4}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("model.max_depth=deep", "The 'max_depth' parameter of RandomForestClassifier must be"),
        ("model.bootstrap=false model.max_samples=0.5", "cannot be set if `bootstrap=False`"),
        ("model.n_jobs=2", "compute.workers"),
        ("model.class_weight={0:2}", "positive, negative"),
        ("model.class_weight=[1,2]", "positive, negative"),
        ("tuning.n_trials=3", "tuning.n_trials=3: tuning=none has no such setting"),
        ("model=boosting model.criterion=gini", "no such setting.*model.learning_rate"),
        ("model=boosting model.early_stopping=true", "same animals"),
        ("tuning=optuna tuning.ranges.max_depth=interval(2,9)", r"(?s)'max_depth' parameter.*whole numbers"),
        ("tuning=optuna tuning.ranges.max_depth=[2,9]", "not a range"),
        ("tuning=optuna tuning.ranges.ccp_alpha=tag(log,interval(0,1))", "start above 0"),
        ("tuning=optuna tuning.ranges.bootstrap=true,false tuning.ranges.max_samples=0.5,0.9", "bootstrap=False"),
    ],
)
def test_a_bad_setting_or_range_is_refused_with_its_cause(overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_config(overrides.split())


def test_ranges_suit_the_learner_and_leave_out_what_was_typed():
    ranges = ["tuning.ranges.max_depth=range(2,9,3)", "tuning.ranges.class_weight=balanced,null"]
    left_out = ["model.min_samples_leaf=9", "features.ratio_thresholds=[1.0]", "tuning.ranges.max_features=null"]
    config = load_config(["model=boosting", "tuning=optuna", *ranges, *left_out])
    space = search_space(config.tuning)
    assert space["model.max_depth"] == Interval(2, 8, step=3)
    assert space["model.class_weight"] == Options(("balanced", None))
    assert space["model.learning_rate"].log
    assert not {"model.min_samples_leaf", "features.ratio_thresholds", "model.max_features"} & set(space)
    assert list(load_configs([], user=config.model_dump()).values()) == [config]


def test_a_search_is_seeded_adapts_after_its_startup_and_is_silent(caplog, monkeypatch):
    monkeypatch.setattr(optuna.logging.get_logger("optuna"), "propagate", True)
    config = load_config(["tuning=optuna", "tuning.n_trials=24", "tuning.n_startup_trials=6"])

    def leaves(sign, seed=0):
        tried = []

        def objective(label, trial):
            tried.append(trial.model.min_samples_leaf)
            return sign * tried[-1]

        search(config.model_copy(update={"seed": seed}), objective)
        return tried

    large = leaves(+1)
    small = leaves(-1)
    assert large == leaves(+1) != leaves(+1, seed=1)
    assert large[:6] == small[:6]
    assert np.median(large[6:]) > 2 * np.median(small[6:])
    assert not caplog.records


def test_a_search_first_tries_each_set_of_ratio_thresholds():
    config = load_config(["tuning=optuna", "tuning.n_trials=4", "tuning.ratio_thresholds=[[0.7],[0.8],[0.9],[1.0]]"])
    tried = []

    def objective(label, trial):
        tried.append(trial.features.ratio_thresholds)
        return 0.0

    search(config, objective)
    assert tried == config.tuning.ratio_thresholds


class OnOneTable(Experiment):
    """An experiment that is handed its pair table, and notes the configs that it is asked to score."""

    def __init__(self, rows):
        labelled = SimpleNamespace(population=SimpleNamespace(provisional=False))
        super().__init__("table", labelled, Cache(), [])
        self.table = SimpleNamespace(rows=rows, feature_sets=FeatureSets(FEATURES, (FEATURES,) * 3))
        self.scored = []

    def fit_features(self, config):
        return SimpleNamespace(sets=self.table.feature_sets)

    def build_pair_table(self, config, feature_sets):
        return self.table

    def check(self, config, pair_table):
        return []

    def learners(self, config, pair_table):
        self.scored.append(config)
        return super().learners(config, pair_table)


@pytest.mark.slow
def test_a_folds_labels_steer_neither_the_search_that_it_scores_nor_its_predictions():
    rng = np.random.default_rng(0)
    positive = rng.random(150) < 0.5
    rows = pd.DataFrame(rng.random((150, len(FEATURES.names))), columns=FEATURES.names)
    rows.iloc[:, 9:40] += 0.3 * np.c_[positive]
    rows = rows.assign(fold=np.arange(150) % 3, made="", ranked=True, evaluation=True, hidden=False, photobomb=False)
    rows = rows.assign(animal_a=np.arange(150), animal_b=np.arange(150) + 150 * ~positive, recapture=positive)
    rows = rows.assign(blank=0.0, scenery=0.0)
    first_fold = (rows["fold"] == 0).to_numpy()
    small_search = ["tuning=optuna", "tuning.n_trials=5", "tuning.n_startup_trials=3", "model.n_estimators=2"]
    config = load_config([*small_search, "budget.decoys=false"])

    def searched(positive):
        experiment = OnOneTable(rows.assign(label=np.where(positive, "positive", "negative")))
        nested = nested_estimate(experiment, config, experiment.cross_validate(config, experiment.table), tried=[])
        return experiment.scored, nested.match_state.uncalibrated["given"][first_fold]

    trials, predictions = searched(positive)
    trials_if_flipped, predictions_if_flipped = searched(positive ^ first_fold)
    assert trials[:5] == trials_if_flipped[:5]
    assert trials[5:] != trials_if_flipped[5:]  # the searches that may see the fold do change course
    np.testing.assert_array_equal(predictions, predictions_if_flipped)


def test_cfg_job_prints_the_settings_without_data_and_writes_nothing(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 5\nmodel: {min_samples_leaf: '${seed}'}")
    before = set(tmp_path.rglob("*"))
    like = STORED / "b1d552b" / "model.resight"
    sources = ["--like", like, "--config", "mine.yaml", "model.max_depth=8"]
    shown = yaml.safe_load(cli("train", "gone.csv", "--cfg", "job", "--resolve", *sources).out)
    assert (shown["model"]["min_samples_leaf"], shown["model"]["max_depth"]) == (5, 8)
    assert shown["model"]["n_estimators"] == load(like).card["config"]["model"]["n_estimators"]
    assert shown["model"]["n_estimators"] != load_config().model.n_estimators
    swept = yaml.safe_load_all(cli("train", "--cfg", "job", "-m", "seed=1,2").out)
    assert [config["seed"] for config in swept] == [1, 2]
    assert set(tmp_path.rglob("*")) == before
