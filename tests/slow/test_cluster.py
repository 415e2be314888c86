"""Work on a Dask cluster equals work on this machine, and losing the cluster is an error."""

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
    """A scheduler and the workers `a` and `b`, as processes of their own. A killed worker stays dead."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback_only = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(command("dask", *arguments, *loopback_only)))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", port)
        workers = {name: start("worker", address, "--no-nanny", "--nthreads", 1, "--name", name) for name in "ab"}
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, 60)

        def tasks():
            """Return, for each worker by name, how many tasks it has `finished` and how many it is `running`."""

            def count(dask_worker):  # nested, since the workers cannot import this module
                return dask_worker.name, dask_worker.state.executed_count, dask_worker.state.executing_count

            counts = client.run(count).values()
            return {name: SimpleNamespace(finished=finished, running=running) for name, finished, running in counts}

        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers, tasks=tasks)


def kill_worker_midway(cluster, name, run):
    """Kill a worker once it has finished one of the run's tasks and is running another."""
    while True:
        tasks = cluster.tasks()[name]
        if tasks.finished and tasks.running:
            cluster.workers[name].kill()
            return
        assert run.poll() is None, "the run ended before a worker could be killed midway"
        time.sleep(0.02)


def test_score_and_search_equal_a_local_run_though_a_worker_is_killed(cluster, cli, cascading, herd, tmp_path):
    cascading.save("m.resight")
    rows = pd.read_csv(herd.table, dtype=str).head(36)
    rows.assign(path=[herd.table.parent / path for path in rows["path"]]).to_csv("some.csv", index=False)
    commands = {
        "score": ["some.csv", "--model", "m.resight", "--cascade"],
        "search": [herd.a, "--in", "some.csv", "--model", "m.resight"],
    }
    for name, arguments in commands.items():
        remote = command("resight", name, *arguments, "-o", "remote.csv", "--scheduler", cluster.address)
        empty_cache = os.environ | {"RESIGHT_CACHE": str(tmp_path / f"{name}-cache")}
        finished_before = cluster.tasks()["b"].finished
        with subprocess.Popen(remote, env=empty_cache) as run:
            if name == "score":
                kill_worker_midway(cluster, "a", run)
            assert run.wait(300) == 0
        assert cluster.tasks()["b"].finished > finished_before

        assert cli(name, *arguments, "-o", "local.csv").code == 0
        assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()


def test_a_grid_search_on_a_cluster_equals_a_local_one(cluster, retrain, herd, monkeypatch, tmp_path):
    grid = "tuning=grid", "tuning.ratio_thresholds=[[1.0]]", "tuning.n_estimators=[4,8]", "tuning.min_samples_leaf=[5]"
    local = retrain(*grid)
    shutil.copytree(os.environ["RESIGHT_CACHE"], "cache", ignore=shutil.ignore_patterns("*.forests", "*.partial"))
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    remote = retrain(*grid, "compute=dask", f"compute.scheduler='{cluster.address}'")
    assert remote.metrics["computed/forests"] > 0
    assert remote.candidates == local.candidates
    finished = sum(tasks.finished for tasks in cluster.tasks().values())
    assert finished > 2 * 2 * 6  # candidates, models and forests
    verdicts = [resight.load(f"herd:{run.version}").verify(herd.a, herd.b) for run in (local, remote)]
    assert verdicts[0].p_positive == verdicts[1].p_positive


def test_a_cluster_is_started_on_request_and_a_silent_address_is_named(cli, herd):
    search = "search", herd.a, "--in", herd.table, "--matcher", "i3s", "-o", "found.csv", "--scheduler"
    assert cli(*search, "local", "--workers", 1).code == 0

    silent_address = f"tcp://127.0.0.1:{free_port()}"
    refused = cli(*search, silent_address)
    assert refused.code == 2
    assert silent_address in refused.err


@pytest.mark.parametrize(("lost", "words"), [("workers", "Every worker"), ("scheduler", "stopped answering")])
def test_losing_the_whole_cluster_is_an_error_and_no_endless_wait(cluster, monkeypatch, lost, words):
    monkeypatch.setattr("resight.runtime.cluster.WORKER_SECONDS", 1)
    monkeypatch.setattr("resight.runtime.cluster.POLL_SECONDS", 0.2)
    victims = cluster.workers.values() if lost == "workers" else [cluster.scheduler]
    with pytest.raises(WorkerDied, match=words), computing(scheduler=cluster.address):
        for _ in run_each(time.sleep, [0.1] * 100, "Sleeping", batch=1):
            for process in victims:
                process.kill()
