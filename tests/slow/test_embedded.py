"""resight inside other people's programs and folders, each time in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest
from helpers import SMALL, STORED, command, free_port, server

import resight
from resight.ops.exporting import save_pyfunc

pytestmark = pytest.mark.slow

#: A folder name with characters that mean something else in a URI.
ODD_NAME = "Field%20data #2, où?"
PAIR = [str(STORED / "a.jpg"), str(STORED / "b.jpg")]

#: Prints `p_positive` from the MLflow model that its first argument names, for the two photos that follow.
#: Any further argument is a folder to copy the model to first.
PREDICT = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1], dst_path=sys.argv[4] if sys.argv[4:] else None)
print(model.predict(pandas.DataFrame({"a": [sys.argv[2]], "b": [sys.argv[3]]}))["p_positive"][0])
"""

#: An application that has its own Hydra config and MLflow model, and must keep both while it trains.
APPLICATION = """
import hydra, mlflow
from hydra.core.hydra_config import HydraConfig

@hydra.main(".", "app", version_base="1.2")
def main(config):
    model = mlflow.pyfunc.load_model(config.model)
    import resight

    result = resight.train(config.table, pairs=config.pairs, overrides=config.overrides)
    assert resight.load("herd").version == "herd:1"
    assert hydra.compose("app") == config
    assert HydraConfig.get().job.name == "app"

main()
"""


def run_python(*arguments, **options):
    """Run Python in a new process, and return what it prints."""
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, **options)


def test_the_mlflow_model_scores_where_resight_is_not_installed(cascading):
    save_pyfunc(cascading, Path("batch"))
    # Without `site`, Python does not follow an editable install to the checkout.
    libraries = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    script = f"{PREDICT}import resight; print(resight.__file__)"
    printed = run_python("-S", "-c", script, "batch", *PAIR, env=libraries)
    p_positive, imported = printed.splitlines()
    assert float(p_positive) == cascading.verify(*PAIR).p_positive
    assert Path(imported).resolve().is_relative_to(Path("batch").resolve())


def test_a_hydra_application_in_an_oddly_named_folder_loads_an_mlflow_model_and_trains(
    cascading, herd, tmp_path, tmp_path_factory, monkeypatch
):
    folder = tmp_path / ODD_NAME
    folder.mkdir()
    monkeypatch.chdir(folder)
    save_pyfunc(cascading, Path("batch"))
    # MLflow's loader decodes %20 in a model's path, whoever wrote the model. So it is given models in plain folders.
    model = shutil.move("batch", tmp_path_factory.mktemp("exported") / "batch")
    settings = {"model": str(model), "table": str(herd.table), "pairs": str(herd.pairs), "overrides": SMALL}
    Path("app.py").write_text(APPLICATION)
    Path("app.yaml").write_text(json.dumps(settings))
    run_python("app.py")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlruns/mlflow.db")
    printed = run_python(
        "-c", PREDICT, "models:/herd-match-state@champion", *PAIR, tmp_path_factory.mktemp("downloaded")
    )
    assert float(printed) == resight.load("herd").verify(*PAIR).p_positive
    assert list(tmp_path.iterdir()) == [folder]


def test_ui_serve_and_bundle_work_in_an_oddly_named_folder(trained, tmp_path, monkeypatch):
    folder = tmp_path / ODD_NAME
    shutil.copytree(trained.folder / "mlruns", folder / "mlruns")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(folder / "mlruns"))
    monkeypatch.setenv("RESIGHT_CACHE", str(folder / "cache"))

    port = free_port()
    with server(command("resight", "ui", "--port", port), f"http://127.0.0.1:{port}/health"):
        wanted = {"run_id": trained.result.run_id, "path": "config.yaml"}
        assert "n_estimators" in httpx.get(f"http://127.0.0.1:{port}/get-artifact", params=wanted, trust_env=False).text

    port = free_port()
    serve = command("resight", "serve", "--port", port, "--workers", 1, "--log", "log.jsonl")
    with server(serve, f"http://127.0.0.1:{port}/readyz"):
        files = {side: Path(path).read_bytes() for side, path in zip("ab", PAIR, strict=True)}
        verdict = httpx.post(f"http://127.0.0.1:{port}/verify", files=files, trust_env=False, timeout=60).json()
    assert verdict["model_version"] == json.loads(Path("log.jsonl").read_text())["model_version"] == "herd:1"

    run_python("-m", "resight", "bundle", "-o", "herd.bento")
    assert Path("herd.bento").stat().st_size > 0
    assert list(tmp_path.iterdir()) == [folder]
