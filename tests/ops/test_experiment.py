"""Sweeps, grid searches and the costly parts of the report. Each test trains, so all are slow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, artifact, artifacts
from PIL import Image

import resight
from resight.data.reading import read_data
from resight.ops import registry
from resight.ops.store import Store
from resight.training import fitting
from resight.training.labels import read_population

pytestmark = pytest.mark.slow

FULL_REPORT = ["report.queries=10", "report.gallery=2"]
#: An image id that the report must show as text.
MARKUP = "<script>alert(1)</script>"


def child_runs(run_id):
    client = Store.locate().client
    experiment = client.get_run(run_id).info.experiment_id
    return client.search_runs([experiment], f"tags.mlflow.parentRunId = '{run_id}'")


def test_a_sweep_shares_its_work_and_nominates_one_winner(retrain):
    result = retrain("features.ratio_thresholds=[0.01],[0.95]", "model.n_estimators=1,16", *FULL_REPORT, multirun=True)
    runs = {run.info.run_name: run for run in child_runs(result.run_id)}
    assert {name: run.info.status for name, run in runs.items()} == {
        "ratios=[0.01] trees=1": "FAILED",  # so strict a ratio leaves no correspondences, and fails the data checks
        "ratios=[0.01] trees=16": "FAILED",
        "ratios=[0.95] trees=1": "FINISHED",
        "ratios=[0.95] trees=16": "FINISHED",
    }
    weak = runs["ratios=[0.95] trees=1"]
    strong = runs["ratios=[0.95] trees=16"]
    assert weak.data.tags["standing"] == ("worse" if weak.data.metrics["gap_low"] > 0 else "as good")
    assert weak.data.metrics["gap_high"] > 0
    assert strong.data.tags["standing"] == "best"
    assert len({run.data.tags["fingerprint"] for run in runs.values()}) == 1
    assert [weak.data.metrics[f"computed/{kind}"] for kind in ("descriptions", "matches")] == [0, 0]
    assert weak.data.metrics["computed/features"] > 0
    assert strong.data.metrics["computed/features"] == 0

    assert result.metrics["average_precision"] == strong.data.metrics["average_precision"]
    assert len(registry.list_versions()) == 2
    model = resight.load("herd:2").model
    assert (model.features.ratio_thresholds, len(model.match_state.roots)) == ((0.95,), 16 + 1)  # the rising tree
    assert "figures/cmc.png" in artifacts(result.run_id)
    assert {"report.html", "figures/roc.png"} <= artifacts(weak.info.run_id)
    assert "figures/cmc.png" not in artifacts(weak.info.run_id)


def test_a_grid_search_logs_each_candidate_and_fits_the_best(retrain):
    result = retrain(
        "features=thesis",  # which has no rising tree, so that a forest without splits is surely the worse
        "tuning=grid",
        "tuning.ratio_thresholds=[[1.0]]",
        "tuning.n_estimators=[8]",
        "tuning.min_samples_leaf=[3,10000]",
    )
    assert sorted(run.info.run_name for run in child_runs(result.run_id)) == ["leaf=10000", "leaf=3"]
    params = Store.locate().client.get_run(result.run_id).data.params
    assert (params["tuning.kind"], params["model.min_samples_leaf"]) == ("grid", "3")
    assert result.metrics["auc"] > 0.7


def test_optuna_tunes_boosting_in_child_runs_and_any_number_of_workers_agree(retrain, herd, monkeypatch, tmp_path):
    search = [
        "tuning=optuna",
        "tuning.n_trials=3",
        "tuning.n_startup_trials=2",
        "tuning.ratio_thresholds=[[1.0],[0.95]]",
    ]
    result = retrain("model=boosting", "model.dimensions=60", *search, "compute.workers=2")
    runs = {run.info.run_id: run for run in child_runs(result.run_id)}
    assert sorted(run.info.run_name[:8] for run in runs.values()) == ["trial 1:", "trial 2:", "trial 3:"]
    parent = Store.locate().client.get_run(result.run_id).data
    assert parent.params["tuning.kind"] == "optuna"
    assert parent.params["model.learning_rate"] == runs[parent.tags["winner_run"]].data.params["model.learning_rate"]
    assert result.metrics["auc"] > 0.7

    tuned = resight.load("herd:2")
    assert tuned.model.match_state.is_boosted
    assert tuned.verify(herd.a, herd.b).p_positive > tuned.verify(herd.a, herd.c).p_positive
    monkeypatch.setattr(fitting, "CACHE_VERSION", str(tmp_path))  # so that the trees are fitted again
    resight.train(herd.table, pairs=herd.pairs, like="herd:2", overrides=["compute.workers=1"])
    np.testing.assert_equal(vars(resight.load("herd:3").model.match_state), vars(tuned.model.match_state))


def test_a_pruned_model_scores_with_few_features_and_like_reuses_its_settings(retrain, project, herd):
    retrain("experiment=prune", "model.dimensions=6", "model.n_estimators=8")
    curve = pd.read_csv(artifact(project, "pruning.csv"))
    assert list(curve["dimensions"].iloc[[0, -2, -1]]) == [103, 2, 1]
    pruned = resight.load("herd:2")
    assert len(set(pruned.model.match_state.feature) - {-1}) == 6
    assert pruned.verify(herd.a, herd.b).p_positive > pruned.verify(herd.a, herd.c).p_positive
    resight.train(herd.table, pairs=herd.pairs, like="herd:2", overrides=["report.pruning_curve=false"])
    assert resight.load("herd:3").card["config"]["model"] == pruned.card["config"]["model"]


def write_table_with_a_wrong_name(herd, path):
    """Give one clear photo another animal's name, and `MARKUP` as its image id. Return its true name."""
    table = resight.read_annotations(herd.table)
    has_reviewed_pair = table["image_id"].isin(pd.read_csv(herd.pairs, dtype=str)["a"])
    clear = table[(table["viewpoint"] == "left") & ~has_reviewed_pair]
    encounters = clear.loc[clear["species"] == "spotted"].groupby("identity")["encounter"].nunique()
    true_name, wrong_name = encounters.nlargest(3).index[:2]
    misnamed = clear.index[clear["identity"] == true_name][0]
    table.loc[misnamed, "identity"] = wrong_name
    table.loc[misnamed, "image_id"] = MARKUP
    table.drop(columns="bbox").assign(bbox=table["bbox"].map(list)).to_csv(path, index=False)
    return true_name


def test_planted_label_errors_are_found_shown_as_text_and_can_be_passed_back(project, herd):
    true_name = write_table_with_a_wrong_name(herd, "wrong.csv")

    settings = ["features=thesis", *SMALL, *FULL_REPORT]
    resight.train("wrong.csv", name="wrong", overrides=[*settings, "model.n_estimators=4"])
    again = resight.train("wrong.csv", name="wrong", overrides=settings)
    assert again.metrics["computed/features"] == 0  # the analyses' own pairs do not depend on the forest either
    suspects = pd.read_csv(artifact(project, "suspects.csv"), dtype=str)
    found = suspects[:3].query(f"a == {MARKUP!r}")
    assert found[["kind", "a_looks_like"]].to_numpy().tolist() == [["two animals under one name", true_name]]
    report = max(project.glob("mlruns/*/*/*/artifacts/report.html"), key=lambda path: path.stat().st_mtime).read_text()
    assert "&lt;script&gt;" in report
    assert "<script" not in report
    assert "://" not in report
    for figure in project.glob("mlruns/**/figures/*.png"):
        Image.open(figure).verify()

    suspects.loc[found.index, "label"] = "negative"
    suspects.to_csv("edited.csv", index=False)
    population = read_population(read_data("wrong.csv"), [Path("edited.csv")], 1)
    (index,) = (population.ids == MARKUP).nonzero()[0]
    assert (population.animal == population.animal[index]).sum() == 1
