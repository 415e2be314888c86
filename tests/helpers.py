"""Small inputs with known answers, and ways to drive the product."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from PIL import Image

from resight.ops.store import Store

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("RESIGHT_SHARED") or ROOT.parent / "shared")
needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the real photos are not on this machine")

#: Settings that make a run take seconds.
SMALL = [
    "features.keypoints=250",
    "features.ratio_thresholds=[1.0]",
    "features.chip_size=260",
    "features.orientation=upright",
    "model.n_estimators=16",
    "sampling.made_per_fold=4",
    "sampling.enough_labels=1000",
    "report.queries=0",
    "report.gallery=0",
    "budget.false_match=0.05",
    "budget.missed_match=0.2",
]


def texture(seed, size=(300, 400)):
    """Grey blotches that are unique to the seed."""
    noise = np.random.RandomState(seed).standard_normal(size).astype(np.float32)
    field = cv2.GaussianBlur(noise, (0, 0), 3)
    return np.clip(128 + 55 * field / field.std(), 0, 255).astype(np.uint8)


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def artifact(folder, name):
    """The newest file of that name in the folder's store."""
    return max(folder.glob(f"mlruns/**/{name}"), key=lambda path: path.stat().st_mtime)


def artifacts(run_id):
    """The names of a run's files, as MLflow lists them."""
    client = Store.locate().client
    return {entry.path for folder in (None, "figures") for entry in client.list_artifacts(run_id, folder)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


@contextmanager
def server(arguments, ready, **options):
    """Runs a server until the block ends, once the address `ready` answers."""
    with subprocess.Popen(arguments, start_new_session=True, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not answers(ready):
                assert process.poll() is None, "the server ended"
                assert time.monotonic() < deadline, "the server never became ready"
                time.sleep(0.3)
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def answers(address):
    try:
        return httpx.get(address, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False
