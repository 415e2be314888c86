import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import SHARED, command, free_port, server

pytestmark = pytest.mark.slow


def test_an_exported_bento_serves_elsewhere_and_agrees_with_score(cli, project, herd, tmp_path_factory):
    real = sorted(SHARED.glob("data/zebra/images/*.jpg"))[:2]
    a, b = real or (herd.a, herd.b)
    Path("two.csv").write_text(f"path\n{a}\n{b}\n")
    assert cli("score", "two.csv", "-o", "scores.csv").code == 0
    expected = pd.read_csv("scores.csv").iloc[0, 2:].to_dict()
    away = tmp_path_factory.mktemp("away")
    built = subprocess.check_output(command("resight", "bundle", "-o", away / "herd.bento", "--json"))
    shutil.rmtree(project / "mlruns")

    # An environment that holds the Bento's own requirements, and so neither resight nor MLflow.
    options = {"cwd": away, "env": os.environ | {"BENTOML_HOME": str(away / "home"), "BENTOML_DO_NOT_TRACK": "true"}}
    subprocess.run(command("bentoml", "import", away / "herd.bento"), check=True, **options)
    (requirements,) = away.glob("home/bentos/*/*/env/python/requirements.txt")
    pinned = {line.split("==")[0] for line in requirements.read_text().split()}
    assert {"numba", "starlette"} <= pinned
    assert not pinned & {"mlflow", "scikit-learn", "hydra-core", "great-expectations"}
    subprocess.run(command("uv", "venv", "-q", "env"), check=True, **options)
    subprocess.run(command("uv", "pip", "install", "-q", "-p", "env", "-r", requirements), check=True, **options)
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    serve = [away / "env/bin/bentoml", "serve", json.loads(built)["tag"], "--host", "127.0.0.1", "--port", str(port)]
    photos = "-F", f"a=@{a}", "-F", f"b=@{b}"
    with server(serve, f"{address}/readyz", **options):
        answer = subprocess.check_output(["curl", "-sSf", *photos, f"{address}/verify"])
        assert json.loads(answer) == pytest.approx(expected, abs=1e-6)
        assert httpx.get(f"{address}/model", trust_env=False).json()["model_version"] == "herd:1"
        assert subprocess.check_output(["curl", "-sSf", *photos, f"{address}/explain"]).startswith(b"\x89PNG")
