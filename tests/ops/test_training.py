"""A whole training run. The quick tests read the one shared run, and those that train again are mostly slow."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import SMALL, artifact, artifacts

import resight
from resight import InputError
from resight.ops import registry
from resight.ops.composition import load_config
from resight.ops.store import Store
from resight.training.fitting import match_state_examples


def aliases(kind):
    return Store.locate().client.get_registered_model(f"herd-{kind}").aliases


def evaluation_pairs(table):
    return table.loc[table["evaluation"], ["a", "b", "fold", "label"]].to_numpy()


def test_the_run_logs_what_is_needed_to_compare_it(trained, project):
    run = Store.locate().client.get_run(trained.result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["model.n_estimators"] == "16"
    assert run.data.tags["fingerprint"] == trained.verifier.card["fingerprint"]
    assert run.data.metrics["auc"] > 0.8
    # So small a herd cannot rank the two. The demo's test holds the model to beating the baseline.
    assert run.data.metrics["auc_high"] > run.data.metrics["lnbnn_auc"]
    assert {"mcc", "no_time_place/auc", "no_metadata/incomparable/auc", "photobomb_made/mcc"} <= set(run.data.metrics)
    assert yaml.safe_load(artifact(project, "config.yaml").read_text()) == load_config(SMALL).model_dump()
    assert "http" not in artifact(project, "data_checks.html").read_text()
    assert aliases("match-state") == aliases("photobomb") == {"champion": 1}


@pytest.mark.parametrize(
    "name", ["confusion", "roc", "histograms", "importances", "reliability", "budget", "photobomb_threshold"]
)
def test_every_run_has_the_basic_figures(trained, monkeypatch, name):
    monkeypatch.chdir(trained.folder)
    assert f"figures/{name}.png" in artifacts(trained.result.run_id)


@pytest.mark.slow
def test_bad_data_is_refused_before_the_slow_imports():
    Path("t.csv").write_text("path,identity\nmissing.jpg,F1\n")
    script = "import sys; from resight.cli.main import main; print(main(['train', 't.csv']), *sys.modules)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    code, *modules = ended.stdout.split()
    assert code == "2"
    assert "missing.jpg" in ended.stderr
    assert {"mlflow", "great_expectations", "matplotlib"}.isdisjoint(modules)


def test_the_report_opens_with_what_to_do_next(trained):
    page = artifact(trained.folder, "report.html").read_text()
    opening = page[: page.index("On animals that it had never seen")]
    assert "What to do next" in opening
    assert "<code>" in opening


def test_synthetic_pairs_are_in_every_fold_but_never_evaluated(pair_table):
    synthetic = pair_table[pair_table["made"] != ""]
    assert set(synthetic["fold"]) == {0, 1, 2}
    assert set(synthetic["photobomb"]) == {True, False}
    assert not synthetic["evaluation"].any()


def test_metadata_is_hidden_on_half_of_the_training_pairs(pair_table, verifier):
    examples = match_state_examples(pair_table, verifier.model.features.names, 1)
    metadata = examples.vectors[:, :9]
    assert 0.4 < np.isnan(metadata).all(axis=1).mean() < 0.6


@pytest.mark.slow
def test_the_same_seed_gives_the_same_model_which_does_not_replace_the_champion(
    retrain, trained, monkeypatch, tmp_path
):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "empty"))
    result = retrain()
    assert (result.version, result.alias) == (2, "challenger")
    first = trained.verifier.model
    again = resight.load("herd@challenger").model
    assert (again.thresholds, again.calibration) == (first.thresholds, first.calibration)
    for name in ("match_state", "photobomb"):
        np.testing.assert_equal(vars(getattr(again, name)), vars(getattr(first, name)))


@pytest.mark.slow
def test_a_better_model_takes_over_without_recomputing_and_can_be_rolled_back(retrain):
    weak = retrain("model=boosting", "model.min_samples_leaf=10000")  # whose trees have no splits
    assert [weak.metrics[f"computed/{kind}"] for kind in ("descriptions", "matches", "features")] == [0, 0, 0]
    assert weak.alias == "challenger"
    registry.promote("herd", 2)
    assert aliases("match-state") == aliases("photobomb") == {"champion": 2}
    assert retrain().alias == "champion"
    assert resight.load().version == "herd:3"


@pytest.mark.slow
def test_evaluation_pairs_do_not_depend_on_settings_and_no_promote_holds(retrain, pair_table, project):
    result = retrain("seed=1", "features.ratio_thresholds=[0.9]", name="other", promote=False)
    other_table = pd.read_parquet(artifact(project, "pair_table.parquet"))
    np.testing.assert_array_equal(evaluation_pairs(other_table), evaluation_pairs(pair_table))
    assert (result.alias, result.champion) == ("challenger", None)


@pytest.mark.slow
def test_a_failed_check_stops_the_run_with_its_report_and_registers_nothing(retrain, project):
    with pytest.raises(InputError, match="Too many pairs lack viewpoint, quality, time, place"):
        retrain("checks.max_nan_metadata=0.01")
    client = Store.locate().client
    run = client.search_runs([client.get_experiment_by_name("herd").experiment_id])[0]
    assert run.info.status == "FAILED"
    assert "data_checks.html" in artifacts(run.info.run_id)
    assert len(registry.list_versions()) == 1
