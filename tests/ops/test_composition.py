"""From files and overrides to configs: which source wins, what a sweep expands to, and what is refused."""

from pathlib import Path

import hydra
import pytest
from helpers import ROOT
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

from resight import InputError
from resight.ops.composition import describe, grid, load_config, load_configs, read_settings


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/experiment/*.yaml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_every_bundled_experiment_composes_to_something_new(path):
    assert list(load_configs([f"experiment={path.stem}"]).values()) != [load_config()]


def test_a_sweep_is_every_combination_named_by_what_varies():
    overrides = ["features.ratio_thresholds=[0.8],[0.625,0.8]", "model.n_estimators=range(10,30,10)", "seed=4"]
    configs = load_configs(overrides, multirun=True)
    assert list(configs) == [
        "ratios=[0.8] trees=10",
        "ratios=[0.8] trees=20",
        "ratios=[0.625,0.8] trees=10",
        "ratios=[0.625,0.8] trees=20",
    ]
    assert {config.seed for config in configs.values()} == {4}
    assert describe(load_config(["model.n_estimators=8", "tuning=grid"])) == "trees=8 tuning=grid"


@pytest.mark.slow
def test_a_typed_value_pins_one_axis_of_an_experiments_sweep():
    assert len(load_configs(["experiment=sweep"])) == len(grid(load_config(["tuning=grid"]))) == 12
    pinned = load_configs(["experiment=sweep", "model.n_estimators=7"]).values()
    assert [config.model.n_estimators for config in pinned] == [7] * 6


def test_a_users_file_goes_over_the_bundled_one_of_the_same_name_and_under_typed_settings():
    Path("train.yaml").write_text("model:\n  n_estimators: 9\n  min_samples_leaf: 2\nbudget: {false_match: 1e-3}\n")
    (config,) = load_configs(["model.min_samples_leaf=3"], user=read_settings(Path("train.yaml"))).values()
    assert (config.model.n_estimators, config.model.min_samples_leaf, config.budget.false_match) == (9, 3, 0.001)
    assert load_config().model.n_estimators == 96


def test_a_logged_config_composes_to_itself_and_yields_to_a_typed_group():
    searched = load_config(["tuning=grid", "seed=3"])
    assert list(load_configs([], like=searched.model_dump()).values()) == [searched]
    assert list(load_configs(["tuning=none"], like=searched.model_dump()).values()) == [load_config(["seed=3"])]


def test_stored_settings_without_the_newer_check_get_its_default(cascading):
    stored = cascading.card["config"]
    assert "max_nan_metadata_gap" not in stored["checks"]
    (config,) = load_configs([], like=stored).values()
    assert config.checks.max_nan_metadata_gap == load_config().checks.max_nan_metadata_gap < 1


@pytest.mark.parametrize(
    ("overrides", "multirun", "cause"),
    [
        (["seed=1,2"], False, "Add -m"),
        (["data.encounter_gap=1,2"], True, "same pairs"),
        (["seed=range(1000000)"], True, "500 combinations"),
        (["seed=interval(0,1)"], True, "no list of values"),
        (["model.n_estimators=5,0"], True, "must be an int in the range"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(overrides, multirun, cause):
    with pytest.raises(InputError, match=cause):
        load_configs(overrides, multirun=multirun)


@pytest.mark.parametrize(
    ("text", "cause"), [("model: {trees: 3}", "model.trees"), ("a: [", "not valid YAML"), ("[3]", "must hold")]
)
def test_a_bad_file_names_its_fault(text, cause):
    Path("mine.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_configs([], user=read_settings(Path("mine.yaml")))


def test_an_experiment_goes_over_a_models_settings_and_a_file_may_name_a_group():
    like = load_config(["features.keypoints=99"]).model_dump()
    (config,) = load_configs(["experiment=prune", "features=full"], like=like, user={"tuning": "grid"}).values()
    assert (config.model.dimensions, config.features.keypoints, config.tuning.kind) == (25, 99, "grid")


def test_an_application_that_uses_hydra_neither_disturbs_nor_is_disturbed(tmp_path, monkeypatch):
    expected = load_config(["seed=3"])
    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    store.store("given", {"name": "Ann"}, group="user")
    store.store("resnet", {"depth": 50}, group="model")
    (tmp_path / "app.yaml").write_text("defaults: [{user: given}, _self_]\nrate: 2")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        theirs = GlobalHydra.instance().hydra
        assert load_config(["seed=3"]) == expected
        with pytest.raises(InputError, match="Could not find 'model/resnet'"):
            load_config(["model=resnet"])
        assert GlobalHydra.instance().hydra is theirs
        assert str(hydra.version.getbase()) == "1.2"
        assert hydra.compose("app") == {"user": {"name": "Ann"}, "rate": 2}


@pytest.mark.parametrize(
    ("overrides", "user"),
    [
        (["hydra/launcher=joblib"], {}),
        (["hydra.run.dir=out"], {}),
        (["hydra.mode=MULTIRUN"], {}),
        (["+hydra.launcher.n_jobs=4"], {}),
        (["hydra.sweeper.max_batch_size=null,2"], {}),
        ([], {"hydra": {"job": {"chdir": True}}}),
        ([], {"hydra": {"sweeper": {"params": {"hydra/launcher": "basic,joblib"}}}}),
    ],
    ids=str,
)
def test_a_setting_of_hydras_that_would_have_no_effect_is_refused(overrides, user):
    with pytest.raises(InputError, match=r"Bad setting: hydra.* would have no effect"):
        load_configs(overrides, multirun=True, user=user)


def test_hydras_sweep_and_search_path_are_honoured(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text("# @package _global_\nmodel: {n_estimators: 7}")
    overrides = [f"hydra.searchpath=['{tmp_path}']", "experiment=mine", "+hydra.sweeper.params={seed:'1,2'}"]
    configs = load_configs(overrides).values()
    assert [(config.seed, config.model.n_estimators) for config in configs] == [(1, 7), (2, 7)]


def test_a_sweep_over_experiments_does_not_drop_the_sweep_of_one():
    with pytest.raises(InputError, match="Train once for each"):
        load_configs(["experiment=quick,ratios"], multirun=True)
