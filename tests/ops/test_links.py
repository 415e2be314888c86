"""The addresses of MLflow's pages."""

from pathlib import Path

from resight.ops.links import latest_experiment, link
from resight.ops.store import Store
from resight.ops.tracking import start_run


def test_a_link_names_the_page_and_leaves_out_a_servers_password():
    server = Store(None, server="https://ann:secret@mlflow.example/team/")
    local = Store(Path("mlflow.db"))
    query = "?workflowType=machine_learning"
    assert link(server, "3", "abc") == f"https://mlflow.example/team/#/experiments/3/runs/abc{query}"
    assert link(local, "3") == f"http://127.0.0.1:5000/#/experiments/3/runs{query}"
    assert link(local, ui="http://localhost:7000") == f"http://localhost:7000/#/experiments{query}"


def test_the_latest_experiment_is_that_of_the_newest_run(tmp_path):
    store = Store(tmp_path / "mlflow.db")
    store.prepare()
    first, second = map(store.experiment, ["first", "second"])
    assert latest_experiment(store) is None
    for experiment in (second, first):
        with start_run(store, experiment, "run", {}):
            assert latest_experiment(store) == experiment
