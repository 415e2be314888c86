"""A Bento, exported and then served from an environment that has nothing but its own requirements."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import SHARED, command, free_port, server, without_id

pytestmark = pytest.mark.slow


def verdict_from_score(cli, a, b):
    """The fields of the verdict that `resight score` writes for two photos."""
    Path("two.csv").write_text(f"path\n{a}\n{b}\n")
    assert cli("score", "two.csv", "-o", "scores.csv").code == 0
    return pd.read_csv("scores.csv").drop(columns=["a", "b"]).iloc[0].to_dict()


def curl(address, a, b):
    return subprocess.check_output(["curl", "-sSf", "-F", f"a=@{a}", "-F", f"b=@{b}", address])


def test_an_exported_bento_serves_elsewhere_and_agrees_with_score(cli, project, herd, tmp_path_factory):
    real_photos = sorted(SHARED.glob("data/zebra/images/*.jpg"))[:2]
    a, b = real_photos or (herd.a, herd.b)
    expected = verdict_from_score(cli, a, b)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    bento = elsewhere / "herd.bento"
    built = json.loads(subprocess.check_output(command("resight", "bundle", "-o", bento, "--json")))
    shutil.rmtree(project / "mlruns")

    environment = os.environ | {"BENTOML_HOME": str(elsewhere / "home"), "BENTOML_DO_NOT_TRACK": "true"}
    environment.pop("PYTHONPATH", None)  # the Bento must run on its own copy of resight
    options = {"cwd": elsewhere, "env": environment}
    subprocess.run(command("bentoml", "import", bento), check=True, **options)
    (requirements,) = elsewhere.glob("home/bentos/*/*/env/python/requirements.txt")
    pinned = {line.split("==")[0] for line in requirements.read_text().split()}
    assert {"numba", "starlette"} <= pinned
    assert not pinned & {"mlflow", "scikit-learn", "hydra-core", "great-expectations"}

    subprocess.run(command("uv", "venv", "-q", "env"), check=True, **options)
    subprocess.run(command("uv", "pip", "install", "-q", "-p", "env", "-r", requirements), check=True, **options)
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    serve = [elsewhere / "env/bin/bentoml", "serve", built["tag"], "--host", "127.0.0.1", "--port", str(port)]
    with server(serve, f"{address}/readyz", **options):
        assert without_id(json.loads(curl(f"{address}/verify", a, b))) == pytest.approx(expected, abs=1e-6)
        assert httpx.get(f"{address}/model", trust_env=False).json()["model_version"] == "herd:1"
        assert curl(f"{address}/explain", a, b).startswith(b"\x89PNG")
