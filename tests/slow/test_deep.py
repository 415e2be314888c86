"""`features=deep`, with real networks from Hugging Face. `make deep` installs what it needs."""

import os
import shutil
import subprocess
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from helpers import artifact, bend, command, free_port, server, texture, without_id
from sklearn.metrics import roc_auc_score

import resight
from resight import InputError
from resight.features.deep import DEEP_NAMES, deep_features
from resight.vision.backbone import embed, fetch_backbone
from resight.vision.chip import Chip

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("torch"), reason="run `make deep` first")]
TIMM = "timm/resnet18.a1_in1k"


def embed_grey(picture, backbone):
    return embed(Chip(np.dstack([picture] * 3), None), backbone)


@pytest.mark.parametrize(("source", "patches"), [("facebook/dinov2-small", (256, 384)), (TIMM, (49, 512))])
def test_a_backbone_finds_a_bent_copy_more_alike_than_a_stranger(source, patches):
    backbone = fetch_backbone(source)
    picture = texture(0, (90, 90))
    a = embed_grey(picture, backbone)
    copy = embed_grey(bend(picture, 1), backbone)
    stranger = embed_grey(texture(1, (90, 90)), backbone)

    assert a["patches"].shape == patches
    np.testing.assert_allclose(deep_features(a, a), 1, atol=0.01)
    assert (deep_features(a, copy) > deep_features(a, stranger)).all()


def test_a_folder_that_is_no_network_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load the backbone"):
        fetch_backbone(str(tmp_path))


def test_a_backbone_from_a_folder_trains_and_travels_in_the_bento(retrain, project, herd):
    from huggingface_hub import snapshot_download

    snapshot_download(TIMM, local_dir="network", allow_patterns=["config.json", "model.safetensors"])
    result = retrain("features=deep", "features.backbone=network", name="deep")
    assert result.metrics["computed/features"] == 0  # the other features are cached from the run with `features=full`
    table = pd.read_parquet(artifact(project, "pair_table.parquet")).query("evaluation")
    assert roc_auc_score(table["label"] == "positive", table[DEEP_NAMES].sum(axis=1)) > 0.55
    expected = asdict(resight.load("deep").verify(herd.a, herd.b))

    subprocess.run(command("resight", "bundle", "--model", "deep"), check=True)
    for folder in ("network", "mlruns"):
        shutil.rmtree(folder)
    (requirements,) = Path(os.environ["BENTOML_HOME"]).glob("bentos/resight-deep/*/env/python/requirements.txt")
    assert "torch==" in requirements.read_text()

    port = free_port()
    serve = command("bentoml", "serve", "resight-deep:latest", "--host", "127.0.0.1", "--port", port)
    offline = os.environ | {"HF_HOME": str(project / "empty"), "HF_HUB_OFFLINE": "1", "BENTOML_DO_NOT_TRACK": "true"}
    with server(serve, f"http://127.0.0.1:{port}/readyz", env=offline):
        files = {"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}
        answer = httpx.post(f"http://127.0.0.1:{port}/verify", files=files, timeout=120, trust_env=False)
    assert without_id(answer.json()) == pytest.approx(expected, abs=1e-6)
