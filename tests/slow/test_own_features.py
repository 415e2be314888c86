"""docs/own-features.md from end to end: train with the example, see what helps, and ask its Bento."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SMALL, artifact, command, free_port, server, without_id

import resight
from resight.ops.store import Store

pytestmark = pytest.mark.slow

#: A second file, which learns, and whose feature tells which animals it learned from.
COUNTING = """\
NAMES = ["animals"]
def describe(pixels, foreground):
    return 0
def learn(descriptions, animals):
    return len(set(animals))
def measure(a, b, learned):
    return [learned]
"""
META = {"a": {"Length": "181,5"}, "b": {"length": 183}}


def write_table_with_lengths(herd):
    """Write `herd.csv`, in which each photo has its animal's length, with an error of measurement."""
    table = resight.read_annotations(herd.table)
    rng = np.random.default_rng(0)
    animal, names = pd.factorize(table["identity"])
    table["length"] = rng.uniform(150, 250, len(names))[animal] + rng.normal(0, 1, len(table))
    table.to_csv("herd.csv", index=False)


def test_a_feature_file_goes_from_training_to_the_verdict_of_a_bento(cli, herd, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("RESIGHT_TRUST_DIR", str(Path("trusted").absolute()))
    shutil.copy(ROOT / "examples/corners.py", ".")
    Path("counting.py").write_text(COUNTING)
    write_table_with_lengths(herd)
    own = ["features.files=[corners.py,counting.py]", "features.columns=[length]"]
    weak = ["features=thesis", "features.keypoints=30"]  # so that there is room to help

    result = resight.train(
        "herd.csv", pairs=herd.pairs, name="own", overrides=[*SMALL, *weak, *own, "compute.workers=2"]
    )

    metrics = Store.locate().client.get_run(result.run_id).data.metrics
    assert metrics["own/column length/gain"] > max(metrics["own/column length/gain_low"], 0)
    assert metrics["own/corners.py/importance"] > metrics["own/counting.py/importance"] == 0
    assert "Your counting.py made no difference beyond chance" in " ".join(result.notes)
    assert "corners(agreeing)" in artifact(Path(), "pair_table.parquet").with_name("report.html").read_text()
    assert "corners.py" in artifact(Path(), "data_checks.html").read_text()
    assert "thesis + corners.py + counting.py" in cli("models").out
    for _, rows in pd.read_parquet(artifact(Path(), "pair_table.parquet")).groupby("fold"):
        in_fold = len({*rows["animal_a"], *rows["animal_b"]})
        assert set(rows["counting(animals)"]) == {metrics["data/animals"] - in_fold}

    # The model carries its files, and training has trusted them.
    Path("corners.py").unlink()
    Path("two.csv").write_text(f"path,length\n{herd.a},181.5\n{herd.b},183\n")
    assert cli("score", "two.csv", "-o", "scores.csv").code == 0
    expected = pd.read_csv("scores.csv").drop(columns=["a", "b"]).iloc[0].to_dict()
    assert cli("export", "--pyfunc", "-o", "pyfunc").code == 0
    tag = json.loads(subprocess.check_output(command("resight", "bundle", "--json")))["tag"]

    # For a user who trusts nothing, the registered model does not run, but the two programs do.
    shutil.rmtree("trusted")
    assert cli("score", "two.csv", "-o", "scores.csv").code == 2
    meta = {f"meta_{side}": json.dumps(cells) for side, cells in META.items()}
    rows = pd.DataFrame([{"a": str(herd.a), "b": str(herd.b), **meta}])
    assert mlflow.pyfunc.load_model("pyfunc").predict(rows).iloc[0].to_dict() == pytest.approx(expected, abs=1e-6)

    port = free_port()
    address = f"http://127.0.0.1:{port}"
    serve = command("bentoml", "serve", tag, "--host", "127.0.0.1", "--port", port)
    environment = os.environ | {"BENTOML_DO_NOT_TRACK": "true", "RESIGHT_WORKERS": "1"}
    with server(serve, f"{address}/readyz", cwd=tmp_path_factory.mktemp("elsewhere"), env=environment):
        photos = {"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}

        def verify(fields):
            return httpx.post(f"{address}/verify", files=photos, data=fields, trust_env=False, timeout=60).json()

        assert without_id(verify(meta)) == pytest.approx(expected, abs=1e-6)
        assert verify({"meta_b": '{"length": "long"}'})["detail"] == "meta_b: length 'long': is not a number"
