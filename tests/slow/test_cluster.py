import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from distributed import Client
from helpers import command, free_port

import resight
from resight.runtime.errors import WorkerDied
from resight.runtime.workers import computing, run_each

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster():
    """A scheduler and two workers, as processes of their own. A killed worker stays dead."""
    address, local = f"tcp://127.0.0.1:{(port := free_port())}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(command("dask", *arguments, *local)))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", port)
        workers = {name: start("worker", address, "--no-nanny", "--nthreads", 1, "--name", name) for name in "ab"}
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, 60)

        def tasks():
            """Per worker: how many it has finished, and how many it is running."""
            counts = client.run(
                lambda dask_worker: (
                    dask_worker.name,
                    dask_worker.state.executed_count,
                    dask_worker.state.executing_count,
                )
            )
            return {name: rest for name, *rest in counts.values()}

        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers, tasks=tasks)


def test_score_and_search_equal_a_local_run_though_a_worker_is_killed(cluster, cli, cascading, herd, tmp_path):
    cascading.save("m.resight")
    rows = pd.read_csv(herd.table, dtype=str).head(36)
    rows.assign(path=[herd.table.parent / path for path in rows["path"]]).to_csv("some.csv", index=False)
    score = ["score", "some.csv", "--model", "m.resight", "--cascade"]
    search = ["search", herd.a, "--in", "some.csv", "--model", "m.resight"]
    for k, arguments in enumerate([score, search]):
        remote = command("resight", *arguments, "-o", "remote.csv", "--scheduler", cluster.address)
        done = cluster.tasks()["b"][0]
        with subprocess.Popen(remote, env=os.environ | {"RESIGHT_CACHE": str(tmp_path / f"cache{k}")}) as run:
            while arguments is score and not all(cluster.tasks()["a"]):
                assert run.poll() is None, "the run ended before a worker could be killed midway"
                time.sleep(0.02)
            cluster.workers["a"].kill()
            assert run.wait(300) == 0
        assert cluster.tasks()["b"][0] > done
        assert cli(*arguments, "-o", "local.csv").code == 0
        assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()


def test_a_grid_search_on_a_cluster_equals_a_local_one(cluster, retrain, herd, monkeypatch, tmp_path):
    grid = "tuning=grid", "tuning.ratio_thresholds=[[1.0]]", "tuning.n_estimators=[4,8]", "tuning.min_samples_leaf=[5]"
    local = retrain(*grid)
    shutil.copytree(os.environ["RESIGHT_CACHE"], "cache", ignore=shutil.ignore_patterns("*.forests", "*.partial"))
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    remote = retrain(*grid, "compute=dask", f"compute.scheduler='{cluster.address}'")
    assert remote.metrics["computed/forests"] > 0
    assert remote.candidates == local.candidates
    assert sum(done for done, _ in cluster.tasks().values()) > 2 * 2 * 6  # candidates, models and forests
    verdicts = [resight.load(f"herd:{each.version}").verify(herd.a, herd.b) for each in (local, remote)]
    assert verdicts[0].p_positive == verdicts[1].p_positive


def test_a_cluster_is_started_on_request_and_a_silent_address_is_named(cli, herd):
    search = "search", herd.a, "--in", herd.table, "--matcher", "i3s", "-o", "found.csv", "--scheduler"
    assert cli(*search, "local", "--workers", 1).code == 0
    refused = cli(*search, address := f"tcp://127.0.0.1:{free_port()}")
    assert (refused.code, address in refused.err) == (2, True)


@pytest.mark.parametrize(("lost", "words"), [("workers", "Every worker"), ("scheduler", "stopped answering")])
def test_losing_the_whole_cluster_is_an_error_and_no_endless_wait(cluster, monkeypatch, lost, words):
    monkeypatch.setattr("resight.runtime.cluster.WORKER_SECONDS", 1)
    monkeypatch.setattr("resight.runtime.cluster.POLL_SECONDS", 0.2)
    with pytest.raises(WorkerDied, match=words), computing(scheduler=cluster.address):
        for _ in run_each(time.sleep, [0.1] * 100, "Sleeping", batch=1):
            for process in cluster.workers.values() if lost == "workers" else [cluster.scheduler]:
                process.kill()
