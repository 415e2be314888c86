"""Release b1d552b, taken from git, writes an MLflow store, a pyfunc folder and a Bento. All must work today.

The script that MLflow stores with a model imports inner modules. It finds the release's own copy of them if the model
is loaded first, and today's if `resight` was imported first, so both orders are tested.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from helpers import ROOT, SMALL, STORED, command, free_port, server, without_id

import resight

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("release")]

COMMIT = "b1d552b"
KEPT = STORED / COMMIT
PREDICT = """
import json, sys
{first}
import mlflow, pandas
pairs = pandas.DataFrame({{"a": [sys.argv[1]], "b": [sys.argv[2]], "meta_a": [json.dumps({{"Side": "L"}})]}})
verdicts = [mlflow.pyfunc.load_model(uri).predict(pairs).to_dict("records")[0] for uri in sys.argv[3:]]
import resight
print(json.dumps(verdicts))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory, herd):
    """A folder in which the release has trained `herd:1` and exported it, and a way to run the release there."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    code = tmp_path_factory.mktemp("release")
    folder = tmp_path_factory.mktemp("project")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code, filter="data")
    # With a cache of its own, it shares no computed feature with today's code.
    environment = os.environ | {"PYTHONPATH": str(code / "src"), "RESIGHT_CACHE": str(code / "cache")}

    def run(*arguments):
        return subprocess.check_output(command("resight", *arguments), cwd=folder, env=environment)

    run("train", herd.table, "--pairs", herd.pairs, "--where", "species=striped", "--name", "herd", *SMALL)
    run("export", "--pyfunc", "-o", "pyfunc")
    assert (folder / "pyfunc/code/resight/learning").is_dir()
    return SimpleNamespace(folder=folder, run=run)


@pytest.mark.parametrize("first", ["", "import resight"])
def test_its_mlflow_models_load_before_and_after_resight_is_imported(release, herd, monkeypatch, first):
    monkeypatch.chdir(release.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{release.folder}/mlruns/mlflow.db")
    models = ["pyfunc", "models:/herd-match-state@champion", "models:/herd-photobomb@champion"]
    predict = [sys.executable, "-c", PREDICT.format(first=first), herd.a, herd.b, *models]
    exported, registered, photobomb = json.loads(subprocess.check_output(predict))

    verdict = resight.load("herd").verify({"path": herd.a, "viewpoint": "left"}, herd.b)
    for loaded in (exported, registered):
        assert loaded["p_positive"] == pytest.approx(verdict.p_positive, abs=1e-6)
        assert loaded["decision"] == verdict.decision
    assert photobomb == pytest.approx({"p_photobomb": verdict.p_photobomb}, abs=1e-6)


@pytest.fixture(scope="module")
def bento_source(release):
    """The source folder of a Bento that the release has built: its service script, verifier file and package."""
    name, version = json.loads(release.run("bundle", "--json"))["tag"].split(":")
    return Path(os.environ["BENTOML_HOME"], "bentos", name, version, "src")


@pytest.mark.parametrize("package", ["the release's", "today's"])
def test_its_bento_serves_the_same_verdict_with_either_package(bento_source, herd, package):
    served = Path(shutil.copytree(bento_source, "served")).absolute()
    if package == "today's":
        shutil.rmtree(served / "resight")
    port = free_port()
    serve = command("bentoml", "serve", "service:Resight", "--host", "127.0.0.1", "--port", port)

    with server(serve, f"http://127.0.0.1:{port}/readyz", cwd=served, env=os.environ | {"RESIGHT_WORKERS": "1"}):
        files = {"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}
        answer = httpx.post(f"http://127.0.0.1:{port}/verify", files=files, timeout=120, trust_env=False)

    verdict = resight.load(served / "verifier.resight").verify(herd.a, herd.b)
    assert without_id(answer.json()) == pytest.approx(asdict(verdict), abs=1e-6)


def test_its_store_lists_and_evaluates_its_versions(release, herd, cli, monkeypatch):
    monkeypatch.chdir(release.folder)
    (listed_then,) = json.loads(release.run("models", "--json"))["models"]
    assert cli("models", "--json").json == {"models": [listed_then | {"feature_files": []}]}

    # One model alone is never scored on its own animals, but two are compared by their out-of-fold verdicts.
    training_data = [herd.table, "--pairs", herd.pairs, "--where", "species=striped"]
    evaluated = cli("evaluate", *training_data, "--model", "herd", "--model", "herd:1", "--json").json
    assert evaluated["models"][0]["out_of_fold"]


@pytest.mark.parametrize("flags", [[], ["--cascade"]])
def test_its_model_of_the_default_features_gives_exactly_its_verdicts(release, cli, flags):
    arguments = ["score", KEPT / "annotations.csv", "--model", KEPT / "model.resight", "--workers", 1, *flags]
    release.run(*arguments, "-o", "theirs.csv")
    assert cli(*arguments, "-o", "ours.csv").code == 0
    theirs = pd.read_csv(release.folder / "theirs.csv")
    pd.testing.assert_frame_equal(pd.read_csv("ours.csv"), theirs, rtol=0, atol=1e-6)
