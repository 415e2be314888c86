"""The README's first commands, pasted into a shell in a fresh copy of the project."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import ROOT, SMALL, answers

import resight

pytestmark = pytest.mark.slow


def run_first_screen(tmp_path, *settings):
    """Run the commands in a copy of the project, check what each did, and return the copy's folder.

    The settings go to `make train`.
    """
    ignore = shutil.ignore_patterns(".*", "build", "demo", "mlruns", "__pycache__")
    clone = Path(shutil.copytree(ROOT, tmp_path / "clone", ignore=ignore))
    with (clone / "Makefile").open("a") as makefile:
        print("train: ARGS =", *settings, file=makefile)
    script = re.search(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "ARGS", "DATA"))}
    with (tmp_path / "log").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=clone, env=environment, stdout=log, start_new_session=True
        )
    try:
        assert shell.wait(1800) == 0
        assert answers("http://127.0.0.1:5000/")
        assert answers("http://127.0.0.1:3000/readyz")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)

    printed = (tmp_path / "log").read_text()
    assert "demo:1 is the champion" in printed
    assert "positive: the markings match" in printed
    served_verdict = json.loads(re.search(r'\{"p_positive.*?\}', printed)[0])
    assert served_verdict["decision"] == "positive"
    assert "Built resight-demo:" in printed
    assert (clone / "evidence.png").exists()
    return clone


def test_the_readmes_first_screen_runs_with_a_small_herd(tmp_path):
    run_first_screen(tmp_path, "data.herd.animals=18", "data.herd.encounters=3", *SMALL)


@pytest.mark.demo
def test_the_readmes_first_screen_runs_as_it_stands(tmp_path):
    clone = run_first_screen(tmp_path)
    subprocess.run([clone / ".venv/bin/resight", "export", "-o", "demo.resight"], cwd=clone, check=True)
    metrics = resight.load(clone / "demo.resight").card["metrics"]
    assert metrics["photobomb/mcc"] >= 0.5
    assert metrics["lnbnn_auc"] < metrics["auc"] < 1
