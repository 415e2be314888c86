"""The detector, with the real facebook/detr-resnet-50 on synthetic camera-trap frames. It needs `make deep`."""

import json
import os
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from helpers import command, free_port, save, server, without_id
from PIL import Image
from playwright.sync_api import expect

import resight
from resight.data.herd.camera_traps import CameraTraps, write_camera_traps
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.vision.detection.boxes import intersection_over_union
from resight.vision.detection.source import locate_detector
from resight.vision.reading import read_dataset

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("torch"), reason="run `make deep` first")]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """The `folder` of one.jpg with its true `box`, of two.jpg with two such frames side by side, and of empty.jpg."""
    root = tmp_path_factory.mktemp("frames")
    study = CameraTraps(animals=1, visits=1, stations=1, empty_frames=0, species="striped", seed=4)  # by day
    truth = pd.read_csv(write_camera_traps(study, root / "study", Cache.default()).annotations).iloc[0]
    pixels = np.asarray(Image.open(root / "study" / truth["path"]))
    folder = root / "photos"
    for station in ("north", "south"):
        (folder / station).mkdir(parents=True)
    one = save(folder / "north/one.jpg", pixels, quality=95)
    two = save(folder / "south/two.jpg", np.hstack([pixels, pixels[:, ::-1]]), quality=95)
    empty = save(folder / "south/empty.jpg", np.full_like(pixels, 40))
    return SimpleNamespace(folder=folder, one=one, two=two, empty=empty, box=json.loads(truth["bbox"]))


def overlap(a, b):
    """The intersection over union of two boxes that are given as x, y, width and height."""
    corners = np.array([a, b], float)
    corners[:, 2:] += corners[:, :2]
    return intersection_over_union(corners[0], corners[1:])[0]


def test_detect_writes_the_boxes_that_reading_then_takes_from_the_cache(cli, frames):
    shutil.copytree(frames.folder, "photos")
    Path("photos/broken.jpg").write_text("text")

    done = cli("detect", "photos", "-o", "boxes.json", "--json")
    searched = computed["detections"]
    automatic = resight.read_annotations("photos", boxes="auto", skip_bad=True)

    assert [done.json[key] for key in ("photos", "animals", "failed")] == [3, 3, 1]
    assert done.json["set_aside"] == {"no animal found": 1}
    assert computed["detections"] == searched
    assert list(automatic["image_id"]) == ["north/one.jpg", "south/two.jpg#1", "south/two.jpg#2"]
    assert overlap(automatic["bbox"][0], frames.box) > 0.7
    assert set(automatic["bbox"]) == set(resight.read_annotations("boxes.json", images="photos")["bbox"])


def test_an_empty_frame_is_listed_and_can_be_restored_unless_it_has_a_name(cli, frames):
    assert cli("check", frames.folder, "--boxes", "auto", "-o", "table.csv").code == 0
    table = pd.read_csv("table.csv").set_index("image_id")
    assert table["set_aside"].dropna().to_dict() == {"south/empty.jpg": "no animal found"}

    table.assign(set_aside="no").to_csv("restored.csv")
    assert len(resight.read_annotations("restored.csv", boxes="auto")) == 4
    assert len(resight.read_annotations(frames.folder, boxes="auto", format="individuals")) == 4


def test_where_spares_the_photos_that_it_leaves_out(frames):
    dataset = read_dataset(frames.folder, boxes="auto", where={"folder": "north"})

    assert "The detector found 1 animal(s) in 1 photo(s)." in dataset.notes


def test_verify_score_and_search_use_the_same_boxes(cli, frames, stored):
    model = ("--model", stored, "--boxes", "auto")
    verified = cli("verify", frames.one, frames.two, *model, "--json")
    cli("score", frames.folder, "-o", "scores.csv", *model, "--workers", 1)
    searched = cli("search", frames.two, "--in", frames.one, "-o", "found.csv", *model, "--workers", 1, "--json")
    refused = cli("verify", frames.one, frames.empty, *model)

    assert verified.json["p_positive"] == pytest.approx(pd.read_csv("scores.csv")["p_positive"][0], abs=1e-6)
    assert "shows 2 animals" in verified.err
    assert searched.json["queries"] == 2
    assert refused.code == 2
    assert f"no animal in {frames.empty}" in refused.err


def test_our_detr_computes_what_transformers_does_and_nearly_so_on_integers(frames):
    from resight.vision.detection.network import Network, open_network

    files = locate_detector(None)
    unlike_detr = replace(files, config=files.config | {"model_type": "other"})  # which is left to `transformers`
    pixels = np.asarray(Image.open(frames.one))
    boxes, confidences = Network(unlike_detr).propose(pixels, 320)
    float_boxes, float_confidences = Network(files, integers=False).propose(pixels, 320)
    fast_boxes, fast_confidences = open_network(files).propose(pixels, 320)

    np.testing.assert_allclose(float_boxes, boxes, atol=0.005)
    np.testing.assert_allclose(float_confidences, confidences, atol=0.005)
    best = confidences.argmax()  # several queries may be nearly sure, so their order can change
    np.testing.assert_allclose(fast_boxes[best], boxes[best], atol=0.03)
    assert fast_confidences[best] == pytest.approx(confidences[best], abs=0.2)


def test_a_folder_may_hold_another_kind_of_detector_and_a_damaged_one_is_named(cli, frames):
    from transformers import YolosConfig, YolosForObjectDetection

    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = YolosForObjectDetection(YolosConfig(**size, num_detection_tokens=1, id2label={0: "person", 1: "lynx"}))
    for head, answer in ((model.class_labels_classifier, [0, 9, 0]), (model.bbox_predictor, [0, 0, 0, 0])):
        head.layers[-1].weight.data.zero_()
        head.layers[-1].bias.data[:] = head.layers[-1].bias.new_tensor(answer)  # a lynx in the middle of any photo
    model.save_pretrained("lynxes")
    detect = ("detect", frames.one, "-o", "boxes.json", "--detector", "lynxes")

    assert cli(*detect).code == 0
    (image,) = json.loads(Path("boxes.json").read_text())["images"]
    assert image["detections"] == [{"category": "1", "conf": 1.0, "bbox": [0.25, 0.25, 0.5, 0.5]}]

    Path("lynxes/model.safetensors").write_bytes(b"half a download")
    assert "Cannot load the detector 'lynxes'" in cli(*detect).err
    Path("lynxes/model.safetensors").unlink()
    assert "has no model.safetensors" in cli(*detect).err


def test_a_bento_carries_the_weights_and_its_routes_and_page_detect(cli, frames, stored, page, tmp_path):
    expected = cli("verify", frames.one, frames.two, "--model", stored, "--boxes", "auto", "--json").json
    tag = cli("bundle", "--model", stored, "--boxes", "auto", "--json").json["tag"]
    requirements = Path(os.environ["BENTOML_HOME"], "bentos", *tag.split(":"), "env/python/requirements.txt")
    assert "torch==" in requirements.read_text()
    assert "transformers" not in requirements.read_text()

    port = free_port()
    address = f"http://127.0.0.1:{port}"
    offline = {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1", "BENTOML_DO_NOT_TRACK": "true"}
    serve = command("bentoml", "serve", tag, "--host", "127.0.0.1", "--port", port)

    def post(route, data=None, **photos):
        files = {field: path.read_bytes() for field, path in photos.items()}
        return httpx.post(f"{address}/{route}", data=data, files=files, timeout=120, trust_env=False)

    with server(serve, f"{address}/readyz", env=os.environ | offline | {"RESIGHT_WORKERS": "1"}):
        (animal,) = post("detect", photo=frames.one).json()["animals"]
        assert overlap(animal["bbox"], frames.box) > 0.7
        assert without_id(post("verify", a=frames.one, b=frames.two).json()) == pytest.approx(expected, abs=1e-6)
        assert post("verify", a=frames.one, b=frames.empty).json()["field"] == "b"
        assert post("verify", {"meta_b": '{"bbox": [0, 0, 99, 99]}'}, a=frames.one, b=frames.empty).status_code == 200

        page.goto(address)
        page.set_input_files("#a input", frames.one)
        page.set_input_files("#b input", frames.two)
        expect(page.locator("#b .found")).to_contain_text("2 animals were found", timeout=60_000)
        first_box = page.locator("#b .box").bounding_box()
        page.click("#b .animal button:text('2')")
        assert abs(page.locator("#b .box").bounding_box()["x"] - first_box["x"]) > first_box["width"]
