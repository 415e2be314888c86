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
from prometheus_client.parser import text_string_to_metric_families

from resight.catalogue.statuses import standings
from resight.catalogue.store import CatalogueStore
from resight.features.alignment import AlignmentFeatures
from resight.features.feature_set import FeatureSet
from resight.features.keypoints import KeypointFeatures
from resight.features.metadata import MetadataFeatures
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
    """Return a grey picture of blotches that are unique to the seed. `size` is its height and width."""
    noise = np.random.RandomState(seed).standard_normal(size).astype(np.float32)
    field = cv2.GaussianBlur(noise, (0, 0), 3)
    return np.clip(128 + 55 * field / field.std(), 0, 255).astype(np.uint8)


def bend(pixels, reach=10):
    """Return the picture under a smooth wave of up to `reach` pixels, which no rigid map undoes."""
    y, x = np.indices(pixels.shape[:2], np.float32)
    from_x = x + reach * np.sin(y / 60)
    from_y = y + reach * np.sin(x / 70)
    return cv2.remap(pixels, from_x, from_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def survey(table, *rows, **columns):
    """Write a table and its photos, and return its path. The row "3b" is animal 3's second photo, and its image id."""
    Path(table).parent.mkdir(parents=True, exist_ok=True)
    for row in rows:
        coat = texture(seed=int(row[:-1]), size=(200, 300))
        left = 6 * (ord(row[-1]) - ord("a"))  # each photo of an animal is cropped a little further right
        save(Path(table).with_name(f"{row}.png"), coat[:, left : left + 250])
    pd.DataFrame({"image_id": rows, "path": [f"{row}.png" for row in rows], **columns}).to_csv(table, index=False)
    return table


def individuals(folder):
    """Return a catalogue's image ids by individual, joined with spaces. Those in review are under the name ""."""
    state = CatalogueStore(Path(folder)).state()
    found = {}
    for k, (name, status) in standings(state).items():
        if status != "excluded":
            found.setdefault(name, []).append(state.entries[k].cells["image_id"])
    return {name: " ".join(ids) for name, ids in found.items()}


def newt_on_tray(seed, heading, curl):
    """Return a picture of a spotted newt beside a ruler, and [x, y] points along its spine, from the head.

    `heading` and `curl` are in radians. Points are complex numbers here, so that turning is multiplying.
    """
    rng = np.random.default_rng(seed)
    image = np.full((700, 900, 3), (205, 215, 220), np.uint8)
    cv2.rectangle(image, (40, 590), (860, 670), (235, 200, 90), -1)
    for x in range(50, 860, 10):
        cv2.line(image, (x, 590), (x, 625), (20, 20, 20), 2)

    along = np.linspace(0, 1, 200)
    ahead = np.exp(1j * (heading + curl * (along - 0.5)))
    spine = np.cumsum(ahead) * 2.1
    spine += 450 + 300j - spine.mean()
    for point, radius in zip(spine, np.interp(along, [0, 0.3, 0.55, 1], [34, 40, 34, 5]), strict=True):
        cv2.circle(image, (round(point.real), round(point.imag)), round(radius), (200, 130, 30), -1, cv2.LINE_AA)

    for k, across, radius in rng.integers([0, -26, 3], [115, 27, 7], (45, 3)):
        spot = spine[k] + 1j * ahead[k] * across
        cv2.circle(image, (round(spot.real), round(spot.imag)), radius, (30, 25, 20), -1, cv2.LINE_AA)
    return image, [[round(point.real), round(point.imag)] for point in spine[::33]]


def save(path, pixels, **options):
    """Write an array as a photo, and return its path."""
    Image.fromarray(pixels).save(path, **options)
    return path


def declaring(width, height):
    """Return the bytes of a tiny PNG whose header claims this size."""
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "PNG")
    png = file.getvalue()
    header = b"IHDR" + width.to_bytes(4) + height.to_bytes(4) + png[24:29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]


def stand_ins(*paths, size=(400, 300)):
    """Write a plain photo at each path, each of another colour."""
    for k, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (k % 16 * 16, k // 16 * 16, 99)).save(path)


def artifact(folder, name):
    """Return the newest file of that name in the folder's MLflow store."""
    return max(folder.glob(f"mlruns/**/{name}"), key=lambda path: path.stat().st_mtime)


def artifacts(run_id):
    """Return the names of a run's files and figures, as MLflow lists them."""
    client = Store.locate().client
    entries = [*client.list_artifacts(run_id), *client.list_artifacts(run_id, "figures")]
    return {entry.path for entry in entries}


def free_port():
    """Return a port of this machine that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def command(*arguments):
    """Return the command line `python -m ARGUMENTS`."""
    return [sys.executable, "-m", *map(str, arguments)]


@contextmanager
def server(arguments, ready, **options):
    """Start a server, yield its process once the address `ready` answers, and stop it when the block ends."""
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


def metric_values(client):
    """The value of each Prometheus sample, by its name followed by the values of its labels."""
    values = {}
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for sample in family.samples:
            values[sample.name, *sample.labels.values()] = sample.value
    return values


def without_id(verdict):
    """Return the service's verdict as the library gives it."""
    return {field: value for field, value in verdict.items() if field != "id"}


def answers(address):
    """Return whether a GET of the address succeeds."""
    try:
        return httpx.get(address, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


def standard_features(extractor, ratio_thresholds, pattern_model=None):
    """The feature set of `features=thesis` or, with a pattern model, of `features=full`."""
    groups = [MetadataFeatures(), KeypointFeatures(tuple(ratio_thresholds))]
    if pattern_model:
        groups.append(AlignmentFeatures(pattern_model))
    return FeatureSet(extractor, tuple(groups))
