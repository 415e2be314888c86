"""What a run leaves in MLflow."""

import json

import pytest

from resight.ops.tracking import start_run
from resight.runtime.errors import stopping

HEADLINE_METRICS = {"match-state": "average_precision", "photobomb": "photobomb_made/average_precision"}


def test_each_model_has_its_own_figures_and_links(store, trained):
    run_id = trained.result.run_id
    outputs = store.client.get_run(run_id).outputs.model_outputs
    logged = [store.client.get_logged_model(output.model_id) for output in outputs]
    assert sorted(model.name for model in logged) == ["match-state", "photobomb"]

    for model in logged:
        headline = HEADLINE_METRICS[model.name]
        expected = trained.result.metrics[headline]
        own_metrics = {metric.key: metric.value for metric in model.metrics}
        assert own_metrics.keys() & set(HEADLINE_METRICS.values()) == {headline}
        assert model.params["model.n_estimators"] == "16"
        assert [point.value for point in store.client.get_metric_history(run_id, headline)] == [expected]

        (link,) = json.loads(model.tags["mlflow.modelVersions"])
        assert link == {"name": f"herd-{model.name}", "version": 1}
        version = store.client.get_model_version(link["name"], "1")
        assert float(version.tags["average_precision"]) == own_metrics[headline] == expected
        assert model.model_id in version.description


def test_a_stop_that_was_swallowed_still_kills_the_run(store, request):
    request.addfinalizer(stopping.clear)
    with pytest.raises(KeyboardInterrupt), start_run(store, store.experiment("herd"), "stopped", {}) as run:
        stopping.set()
    assert store.client.get_run(run.id).info.status == "KILLED"
