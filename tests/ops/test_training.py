import hashlib
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import SMALL, artifact, artifacts

import resight
from resight import InputError
from resight.ops import registry, registry_lock
from resight.ops.checks import check_pair_table, enforce
from resight.ops.composition import load_config, load_configs
from resight.ops.store import Store
from resight.ops.tracking import start_run
from resight.runtime.errors import stopping
from resight.training.fitting import match_state_examples


def aliases(kind):
    return Store.locate().client.get_registered_model(f"herd-{kind}").aliases


@pytest.fixture
def pair_table(trained):
    return pd.read_parquet(artifact(trained.folder, "pair_table.parquet"))


def test_the_run_logs_what_is_needed_to_compare_it(trained, project):
    run = Store.locate().client.get_run(trained.result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["model.n_estimators"] == "16"
    assert run.data.tags["fingerprint"] == trained.verifier.card["fingerprint"]
    assert run.data.metrics["auc"] > max(0.8, run.data.metrics["lnbnn_auc"])
    assert {"mcc", "no_time_place/auc", "no_metadata/incomparable/auc", "photobomb_made/mcc"} <= set(run.data.metrics)
    assert yaml.safe_load(artifact(project, "config.yaml").read_text()) == load_config(SMALL).model_dump()
    assert "http" not in artifact(project, "data_checks.html").read_text()
    assert aliases("match-state") == aliases("photobomb") == {"champion": 1}


def test_both_models_load_in_mlflow_with_signatures_and_no_pickle(trained, herd):
    verdict = trained.verifier.verify(herd.a, herd.b)
    outputs = {}
    for path in trained.folder.glob("mlruns/**/MLmodel"):
        model = mlflow.pyfunc.load_model(str(path.parent))
        predicted = model.predict(pd.DataFrame({"a": [str(herd.a)], "b": [str(herd.b)]}))
        assert list(predicted) == model.metadata.signature.outputs.input_names()
        outputs[predicted.columns[0]] = predicted.iloc[0, 0]
    assert outputs == {"p_positive": verdict.p_positive, "p_photobomb": verdict.p_photobomb}
    assert not list(trained.folder.rglob("*.pkl"))


def test_an_exported_pyfunc_gives_whole_verdicts_with_metadata(cli, stored, cascading, herd):
    assert cli("export", "--pyfunc", "-o", "batch", "--model", stored).code == 0
    rows = pd.DataFrame({"a": [str(herd.a)] * 2, "b": [str(herd.b)] * 2, "meta_a": [None, '{"bbox": [0, 0, 99, 80]}']})
    expected = [cascading.verify(a, herd.b) for a in (herd.a, {"path": herd.a, "bbox": [0, 0, 99, 80]})]
    assert mlflow.pyfunc.load_model("batch").predict(rows).to_dict("records") == list(map(vars, expected))


def test_made_examples_stay_out_of_the_evaluation_and_metadata_is_hidden_on_half(pair_table, verifier):
    made = pair_table[pair_table["made"] != ""]
    assert set(made["fold"]) == {0, 1, 2}
    assert set(made["photobomb"]) == {True, False}
    assert not made["evaluation"].any()
    examples = match_state_examples(pair_table, verifier.model.features.names, 1)
    assert 0.4 < np.isnan(examples.vectors[:, :9]).all(axis=1).mean() < 0.6


@pytest.mark.slow
def test_the_same_seed_gives_the_same_model_which_does_not_replace_the_champion(
    retrain, trained, monkeypatch, tmp_path
):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "empty"))
    result = retrain()
    assert (result.version, result.alias) == (2, "challenger")
    again, first = resight.load("herd@challenger").model, trained.verifier.model
    assert (again.thresholds, again.calibration) == (first.thresholds, first.calibration)
    for name in ("match_state", "photobomb"):
        np.testing.assert_equal(vars(getattr(again, name)), vars(getattr(first, name)))


def test_a_better_forest_takes_over_without_recomputing_and_can_be_rolled_back(retrain):
    weak = retrain("model.n_estimators=1")
    assert [weak.metrics[f"computed/{kind}"] for kind in ("descriptions", "matches", "features")] == [0, 0, 0]
    assert weak.alias == "challenger"
    registry.promote("herd", 2)
    assert aliases("match-state") == aliases("photobomb") == {"champion": 2}
    assert retrain().alias == "champion"
    assert resight.load().version == "herd:3"


def test_evaluation_pairs_do_not_depend_on_settings_and_no_promote_holds(retrain, pair_table, project):
    result = retrain("seed=1", "features.ratio_thresholds=[0.9]", name="other", promote=False)
    other = pd.read_parquet(artifact(project, "pair_table.parquet"))
    first, second = (
        table.loc[table["evaluation"], ["a", "b", "fold", "label"]].to_numpy() for table in (pair_table, other)
    )
    np.testing.assert_array_equal(first, second)
    assert (result.alias, result.champion) == ("challenger", None)
    with pytest.raises(InputError, match="several models"):
        resight.load()
    with pytest.raises(InputError, match="other@challenger"):
        resight.load("other")


def test_the_next_write_repairs_the_mirror_and_outlasts_a_dead_lock(project, monkeypatch):
    client = Store.locate().client
    client.delete_registered_model_alias("herd-photobomb", "champion")
    client.create_registered_model("herd-resight-lock")
    monkeypatch.setattr(registry_lock, "LOCK_SECONDS", 0.3)
    registry.promote("herd", 1)
    assert aliases("photobomb") == {"champion": 1}
    assert len(client.search_registered_models()) == 2


def test_a_moved_store_is_read_without_writing_and_repaired_on_writing(retrain, project, herd, monkeypatch):
    def snapshot():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path().rglob("*") if path.is_file()}

    run_id, moved = retrain().run_id, project / "new home é"
    shutil.move(project / "mlruns", moved / "mlruns")
    monkeypatch.chdir(moved)
    before = snapshot()
    assert resight.load("herd:2").verify(herd.a, herd.b).model_version == "herd:2"
    assert snapshot() == before
    Store.locate().prepare()
    assert "config.yaml" in artifacts(run_id)


def test_a_failed_check_stops_the_run_with_its_report_and_registers_nothing(retrain, project):
    with pytest.raises(InputError, match="Too many pairs lack viewpoint, quality, time or place"):
        retrain("checks.max_nan_metadata=0.01")
    client = Store.locate().client
    run = client.search_runs([client.get_experiment_by_name("herd").experiment_id])[0]
    assert run.info.status == "FAILED"
    assert "data_checks.html" in artifacts(run.info.run_id)
    assert len(registry.list_versions()) == 1


def test_a_table_without_metadata_or_incomparable_pairs_passes(pair_table, verifier, tmp_path):
    plain = pair_table[pair_table["label"] != "incomparable"].copy()
    plain[list(plain.filter(like="global("))] = np.nan
    enforce(check_pair_table(plain, verifier.model.features.names, load_config([]).checks), 1, tmp_path / "report.html")
    assert "Succeeded" in (tmp_path / "report.html").read_text()


def test_metadata_that_gives_away_the_label_fails_by_default(pair_table, verifier, tmp_path):
    leaky = pair_table.copy()
    leaky.loc[leaky["label"] == "negative", "global(time_delta)"] = np.nan
    checks = check_pair_table(leaky, verifier.model.features.names, load_config([]).checks)
    with pytest.raises(InputError, match=r"max_nan_metadata_gap. \(global\(time_delta\)"):
        enforce(checks, len(leaky), tmp_path / "report.html")
    assert not [check for check in checks if check.expected.endswith("non null values to be between, min 0")]


def test_stored_settings_without_the_newer_check_get_its_default(cascading):
    stored = cascading.card["config"]
    assert "max_nan_metadata_gap" not in stored["checks"]
    (config,) = load_configs([], like=stored).values()
    assert config.checks.max_nan_metadata_gap == load_config([]).checks.max_nan_metadata_gap < 1


def test_each_way_of_breaking_the_table_is_explained(pair_table, verifier, tmp_path):
    real = pair_table[(pair_table["label"] == "negative") | (pair_table["made"] != "")]
    swapped = real[:1].rename(columns={"a": "b", "b": "a"})
    broken = pd.concat([real, swapped.assign(fold=(swapped["fold"] + 1) % 3, label="maybe")], ignore_index=True)
    broken = broken.drop(columns="global(qual_min)").copy()
    broken.loc[0, ["global(speed)", "sum(scale1[ratio<1.0])", "mean(fgweight[ratio<1.0])"]] = np.inf
    broken["med(scale1[ratio<1.0])"] = broken["len(matches[ratio<1.0])"] = np.nan
    with pytest.raises(InputError) as caught:
        enforce(
            check_pair_table(broken, verifier.model.features.names, load_config([]).checks), 1, tmp_path / "report.html"
        )
    causes = [
        "columns are not",
        "A label is not",
        "speed is impossible",
        "or infinite",
        "outside 0 to 1",
        "Almost no pair",
    ]
    for cause in [*causes, "Counts and sums", "Too few pairs are positive", "twice", "two folds"]:
        assert cause in str(caught.value)
    assert "Failed" in (tmp_path / "report.html").read_text()


def test_a_stop_that_was_swallowed_still_kills_the_run(project, request):
    request.addfinalizer(stopping.clear)
    store = Store.locate()
    with pytest.raises(KeyboardInterrupt), start_run(store, store.experiment("herd"), "stopped", {}) as run:
        stopping.set()
    assert store.client.get_run(run.id).info.status == "KILLED"
