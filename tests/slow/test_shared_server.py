"""A store that several people use: a real MLflow server, runs that race, and runs that are killed."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from helpers import SMALL, artifacts, command, free_port, server
from nominees import nominee

import resight
from resight.ops import registry
from resight.ops.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The address of an MLflow server that this module's tests share."""
    port = free_port()
    arguments = command(
        "mlflow", "server", "--backend-store-uri", "sqlite:///server.db", "--workers", 1, "--port", port
    )
    options = {
        "cwd": tmp_path_factory.mktemp("server"),
        "env": os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
    }
    with server(arguments, f"http://127.0.0.1:{port}/health", **options):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(params=["server", "new folder"])
def store(request, address, monkeypatch):
    """The server, and then a local store that does not exist yet."""
    if request.param == "server":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    return Store.locate()


def train_command(herd, name, *overrides):
    return command("resight", "train", herd.table, "--pairs", herd.pairs, "--name", name, *SMALL, *overrides)


def test_every_command_works_on_a_server(cli, address, herd, verifier, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    assert "--name" in cli("train", herd.table).err
    result = resight.train(
        herd.table, pairs=herd.pairs, name="shared", overrides=[*SMALL, "model.n_estimators=1,16"], multirun=True
    )
    assert {"report.html", "data_checks.html"} <= artifacts(result.run_id)
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("MLFLOW_TRACKING_URI")
        assert list(result.pair_table()["b"]) == list(result.predictions()["b"])
        with_password = replace(result, tracking_uri=address.replace("//", "//ann:secret@"))
        assert with_password.url() == result.url()
        assert re.fullmatch(rf"{address}/#/experiments/\d+/runs/{result.run_id}\?.*", result.url())
    verdict = cli("verify", herd.a, herd.b, "--model", "shared", "--json").json
    assert (verdict["model_version"], verdict["p_positive"]) == ("shared:1", verifier.verify(herd.a, herd.b).p_positive)
    for arguments in (["models"], ["promote", "shared", 1], ["export", "--model", "shared", "-o", "m.resight"]):
        assert cli(*arguments).code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m.resight"]


def test_two_runs_at_once_leave_the_better_as_champion(store, herd, trained):
    without_splits = ["model=boosting", "model.min_samples_leaf=10000"]
    runs = [subprocess.Popen(train_command(herd, "race", *settings)) for settings in (without_splits, [])]
    assert [run.wait(300) for run in runs] == [0, 0]
    versions = [entry for entry in registry.list_versions() if entry["model"].startswith("race:")]
    assert len(versions) == 2
    assert max(versions, key=lambda entry: entry["average_precision"])["aliases"] == ["champion"]

    # And with many writers in the same instant.
    skill_by_score = {0.2: 0.0, 0.99: 6.0, 0.3: 0.2, 0.6: 0.8, 0.4: 0.4, 0.5: 0.6}
    nominees = [nominee(store, trained.verifier, herd, score, skill) for score, skill in skill_by_score.items()]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda entrant: registry.register(store, "rush", entrant, may_promote=True), nominees))
    champion = store.client.get_model_version_by_alias("rush-match-state", "champion")
    assert champion.tags["average_precision"] == "0.99"
    photobomb = store.client.get_model_version_by_alias("rush-photobomb", "champion")
    assert str(photobomb.version) == champion.tags["photobomb_version"]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, "KILLED"), (signal.SIGKILL, "RUNNING")])
def test_a_killed_run_is_never_promoted(project, herd, stop, status):
    registry_before = registry.list_versions()
    train = train_command(herd, "herd", "model.n_estimators=32")
    with subprocess.Popen(train, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        assert any("Fitting on everything" in line for line in run.stderr)
        time.sleep(0.2)
        os.killpg(run.pid, stop)
    client = Store.locate().client
    assert client.search_runs([client.get_experiment_by_name("herd").experiment_id])[0].info.status == status
    assert registry.list_versions() == registry_before
    assert resight.load().version == "herd:1"
