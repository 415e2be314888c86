"""Training, serving, feedback and promotion against MLflow's server, on PostgreSQL and S3."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from deployment import COMPOSE_FILE, S3_KEY, mlflow_server, postgresql, program, s3
from helpers import SMALL, command, free_port, server

import resight
from resight.ops.store import Store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("production")]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with (
        postgresql() as database,
        s3(tmp_path_factory.mktemp("s3")) as artifacts,
        mlflow_server(database, artifacts, tmp_path_factory.mktemp("mlflow")) as tracking,
    ):
        yield SimpleNamespace(database=database, s3=artifacts, tracking=tracking)


@contextmanager
def steady_load(client, files):
    """Sends one request after another until the block ends. Gives the list of each one's model, or of its failure."""
    outcomes = []
    stop = Event()

    def send():
        while not stop.wait(0.25):
            try:
                outcomes.append(client.post("/verify", files=files).raise_for_status().json()["model_version"])
            except httpx.HTTPError as error:
                outcomes.append(repr(error))

    sender = Thread(target=send)
    sender.start()
    try:
        yield outcomes
    finally:
        stop.set()
        sender.join()


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_feedback_trains_a_model_that_the_service_follows_to_and_back_from(servers, herd, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", servers.tracking)
    training = {"data": herd.table, "name": "herd", "overrides": SMALL}
    resight.train(pairs=herd.pairs, **training)
    photos = resight.read_annotations(herd.table).drop_duplicates("path").sort_values("identity").head(13)
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    serve = command(
        "resight", "serve", "--follow", "--feedback", "kept", "--log", "log", "--workers", 1, "--port", port
    )
    settings = {"RESIGHT_FEEDBACK_SAMPLE": "1", "RESIGHT_FOLLOW_SECONDS": "0.5"}
    client = httpx.Client(base_url=address, trust_env=False, timeout=60)
    always = {"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}

    with server(serve, f"{address}/readyz", env=os.environ | settings), steady_load(client, always) as outcomes:
        for (_, a), (_, b) in zip(photos.iterrows(), photos[1:].iterrows(), strict=False):
            files = {"a": Path(a["path"]).read_bytes(), "b": Path(b["path"]).read_bytes()}
            boxes = {f"meta_{side}": json.dumps({"bbox_fraction": [0, 0, 0.95, 1]}) for side in "ab"}
            verdict = client.post("/verify", files=files, data=boxes).json()
            label = "positive" if a["identity"] == b["identity"] else "negative"
            assert client.post("/feedback", data={"id": verdict["id"], "label": label}).json() == {"kept": True}
        rates = cli("drift", "log", "--feedback", "kept", "--json").json["error_rates"]
        assert sum(rate["pairs"] for rate in rates) == 12

        result = resight.train(pairs=[herd.pairs, "kept"], promote=False, **training)
        assert result.pair_table()["a"].str.startswith("feedback").any()
        assert set(outcomes) == {"herd:1"}
        assert cli("promote", "herd", 2).code == 0
        wait_for(lambda: outcomes[-1] == "herd:2")
        assert client.get("/model").json()["run_id"] == result.run_id

        registry = Store.locate().client
        nothing = f"{registry.get_run(result.run_id).info.artifact_uri}/nothing"
        broken = registry.create_model_version("herd-match-state", nothing, result.run_id)
        registry.set_registered_model_alias("herd-match-state", "champion", broken.version)
        time.sleep(3)
        assert cli("promote", "herd", 1).code == 0
        wait_for(lambda: outcomes[-1] == "herd:1")

    assert [version for version, _ in groupby(outcomes)] == ["herd:1", "herd:2", "herd:1"]
    assert cli("bundle", "--model", "herd:2", "--json").json["tag"].startswith("resight-herd:")


@pytest.fixture
def direct(servers, monkeypatch, request):
    """The name of an experiment whose artifacts go straight to S3, with no MLflow server in between."""
    for name, value in (
        S3_KEY | {"MLFLOW_S3_ENDPOINT_URL": servers.s3, "MLFLOW_TRACKING_URI": servers.database}
    ).items():
        monkeypatch.setenv(name, value)
    name = os.urandom(4).hex()
    Store.locate().client.create_experiment(name, f"s3://{getattr(request, 'param', 'mlflow')}/{name}")
    return name


def test_a_client_may_use_the_database_and_s3_itself(direct, herd, verifier):
    result = resight.train(herd.table, pairs=herd.pairs, name=direct, overrides=SMALL)

    assert resight.load(direct).verify(herd.a, herd.b).p_positive == verifier.verify(herd.a, herd.b).p_positive
    assert isinstance(result.predictions(), pd.DataFrame)


@pytest.mark.parametrize(("library", "extra"), [("boto3", ".[s3]"), ("psycopg", ".[postgres]")])
def test_a_missing_driver_is_named_with_its_extra_before_any_data_is_read(direct, library, extra):
    script = f"import sys; sys.modules[{library!r}] = None; from resight.cli.main import main; sys.exit(main())"

    done = subprocess.run(
        [sys.executable, "-c", script, "train", "no.csv", "--name", direct], capture_output=True, text=True
    )

    assert done.returncode == 1
    assert extra in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("direct", "secret"), [("mlflow", "wrong"), ("no-such-bucket", "secret")], indirect=["direct"])
def test_a_wrong_key_or_bucket_shows_before_any_data_is_read(direct, secret, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    script = command("resight", "train", "no.csv", "--name", direct)

    done = subprocess.run(script, capture_output=True, text=True)

    assert done.returncode == 1
    assert "resight: The MLflow store at" in done.stderr


def test_the_compose_file_is_valid_and_confines_every_service():
    chosen = {"S3_SECRET": "a", "POSTGRES_PASSWORD": "b", "RESIGHT_API_KEY": "c", "MODEL": "zebras"}
    config = [program("docker-compose"), "-f", COMPOSE_FILE, "--profile", "tools", "config", "--format", "json"]

    services = json.loads(subprocess.check_output(config, env=os.environ | chosen))["services"]

    assert subprocess.run(config, capture_output=True).returncode != 0, "no secret may have a default"
    assert not services["service"]["environment"]["RESIGHT_FEEDBACK"]
    for name, service in services.items():
        assert service["user"] not in ("root", "0"), name
        assert service["deploy"]["resources"]["limits"].keys() == {"cpus", "memory"}, name
        assert "healthcheck" in service or service["restart"] != "unless-stopped", name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", [])), name
