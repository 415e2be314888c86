"""The servers of serving/compose.yaml, as processes on this machine: PostgreSQL, SeaweedFS and MLflow."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from helpers import ROOT, free_port, server

COMPOSE_FILE = ROOT / "serving" / "compose.yaml"
S3_KEY = {"AWS_ACCESS_KEY_ID": "resight", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true"}


def program(name):
    """The path of a program, which for PostgreSQL's may be where Debian puts them. The test is skipped without it."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if not found:
        pytest.skip(f"{name} is not on the PATH")
    return str(found)


def in_compose(service, setting="command"):
    return yaml.safe_load(COMPOSE_FILE.read_text())["services"][service][setting]


@contextmanager
def postgresql():
    """Runs a new database until the block ends, and gives its address."""
    initdb, pg_ctl = program("initdb"), program("pg_ctl")
    port = free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            subprocess.run([*arguments, "-D", "data"], check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        run(initdb, "--username", "mlflow", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        run(pg_ctl, "start", "--log", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql+psycopg://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run(pg_ctl, "stop", "--mode", "immediate")


@contextmanager
def s3(folder):
    """Runs SeaweedFS with the bucket `mlflow` until the block ends, and gives its address."""
    parts = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {part: free_port() for part in parts}
    address = f"http://127.0.0.1:{ports['s3.port']}"
    arguments = [program("weed"), *in_compose("s3"), f"-dir={folder}", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    arguments += [f"-{part}={port}" for part, port in ports.items()]
    options = {"env": os.environ | S3_KEY, "cwd": folder, "stderr": subprocess.DEVNULL}
    with server(arguments, f"{address}/healthz", **options) as process:
        script = in_compose("bucket")[-1].replace("http://s3:8333", address)
        for _ in range(2):  # Compose runs it at every start
            subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | S3_KEY)
        try:
            yield address
        finally:
            process.kill()  # it would otherwise wait for its clients


@contextmanager
def mlflow_server(database, s3_address, folder):
    """Runs MLflow's server until the block ends, and gives its address."""
    port = free_port()
    arguments = [sys.executable, "-m", *in_compose("mlflow")]
    arguments += [f"--backend-store-uri={database}", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    environment = os.environ | in_compose("mlflow", "environment") | S3_KEY | {"MLFLOW_S3_ENDPOINT_URL": s3_address}
    with server(arguments, f"http://127.0.0.1:{port}/health", env=environment, cwd=folder):
        yield f"http://127.0.0.1:{port}"
