"""Small inputs with known answers, and ways to drive the product."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import cv2
import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from resight.catalogue.statuses import standings
from resight.catalogue.store import Catalogue
from resight.model.linking import Linking
from resight.ops.store import Store

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "tests" / "stored"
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
#: Links from a `p_positive` of about 0.65, and marks new below 0.5.
EAGER = Linking(false_link=0.4, searches=100, gallery=100, start=0.5, scale=0.02, new=0.5, recaptured=30)


def texture(seed, size=(300, 400)):
    """Grey blotches that are unique to the seed."""
    noise = np.random.RandomState(seed).standard_normal(size).astype(np.float32)
    field = cv2.GaussianBlur(noise, (0, 0), 3)
    return np.clip(128 + 55 * field / field.std(), 0, 255).astype(np.uint8)


def bend(pixels, reach=10):
    """The picture under a smooth wave, which no rigid map undoes."""
    y, x = np.indices(pixels.shape[:2], np.float32)
    return cv2.remap(pixels, x + reach * np.sin(y / 60), y + reach * np.sin(x / 70), cv2.INTER_LINEAR, None, 2)


def survey(table, *rows, **columns):
    """Writes a table and its photos. A row "3b" is the second photo of animal 3, and also its image id."""
    Path(table).parent.mkdir(parents=True, exist_ok=True)
    for row in rows:
        left = 6 * (ord(row[-1]) - ord("a"))
        save(Path(table).with_name(f"{row}.png"), texture(int(row[:-1]), (200, 300))[:, left : left + 250])
    pd.DataFrame({"image_id": rows, "path": [f"{row}.png" for row in rows], **columns}).to_csv(table, index=False)
    return table


def individuals(folder):
    """A catalogue's image ids, by name. Those in review are under ""."""
    state, found = Catalogue(Path(folder)).state(), {}
    for k, (name, status) in standings(state).items():
        if status != "excluded":
            found.setdefault(name, []).append(state.entries[k].cells["image_id"])
    return {name: " ".join(ids) for name, ids in found.items()}


def newt_on_tray(seed, heading, curl):
    """A spotted body with a blunt head and a tapering tail, beside a ruler; and points along it, from the head."""
    rng, image = np.random.default_rng(seed), np.full((700, 900, 3), (205, 215, 220), np.uint8)
    cv2.rectangle(image, (40, 590), (860, 670), (235, 200, 90), -1)
    for x in range(50, 860, 10):
        cv2.line(image, (x, 590), (x, 625), (20, 20, 20), 2)
    along = np.linspace(0, 1, 200)
    ahead = np.exp(1j * (heading + curl * (along - 0.5)))
    spine = np.cumsum(ahead) * 2.1
    spine += 450 + 300j - spine.mean()
    for point, radius in zip(spine, np.interp(along, [0, 0.3, 0.55, 1], [34, 40, 34, 5]), strict=True):
        cv2.circle(image, (round(point.real), round(point.imag)), round(radius), (200, 130, 30), -1, cv2.LINE_AA)
    for k, across, radius in zip(*rng.integers([0, -26, 3], [115, 27, 7], (45, 3)).T, strict=True):
        spot = spine[k] + 1j * ahead[k] * across
        cv2.circle(image, (round(spot.real), round(spot.imag)), radius, (30, 25, 20), -1, cv2.LINE_AA)
    return image, [[round(point.real), round(point.imag)] for point in spine[::33]]


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def declaring(width, height):
    """A small PNG whose header says that it is so large."""
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "PNG")
    png = file.getvalue()
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + png[24:29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]


def stand_ins(*paths, size=(400, 300)):
    """Plain photos, each of another colour."""
    for k, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (k % 16 * 16, k // 16 * 16, 99)).save(path)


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


def drag(page, selector, *points):
    """Drag the mouse between two points, given in fractions of an element."""
    page.locator(selector).scroll_into_view_if_needed()
    box = page.locator(selector).bounding_box()
    for (x, y), button in zip(points, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        button()


def answers(address):
    try:
        return httpx.get(address, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False
