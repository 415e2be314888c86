"""The service's routes, called in this process with a real worker behind them."""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, STORED, declaring, metric_values, save, texture, without_id
from PIL import ExifTags, Image

from resight import Verdict
from resight.data.photos import open_photo, read_pixels

A = STORED / "a.jpg"
B = STORED / "b.jpg"
FILES = {"a": ("a.jpg", A.read_bytes()), "b": ("b.jpg", B.read_bytes())}


def refusal(response):
    """The status of a refusal and the field that it blames, which its detail must start with."""
    problem = response.json()
    assert problem["detail"].startswith(f"{problem['field']}: ")
    return response.status_code, problem["field"]


def rank_files(*candidates):
    """The files of a request to /rank whose query is photo A."""
    return [("query", FILES["a"]), *(("candidates", candidate) for candidate in candidates)]


def status_without_key(client, path, headers=None, auth=None):
    request = client.build_request("GET", path, headers=headers)
    del request.headers["x-api-key"]
    return client.send(request, auth=auth).status_code


@pytest.mark.parametrize(
    "typed",
    [
        {"bbox": [20, 10, 90, 60], "viewpoint": "left", "time": "2024-05-31", "quality": 4},
        {"X": 20, "Y": 10, "w": "90", "h": 60.0, "Side": "L", "Date": "31/05/2024", "Quality": "good", "site": None},
    ],
)
def test_boxes_and_metadata_are_read_as_in_a_table(client, cascading, typed):
    clean = {"path": A, "bbox": [20, 10, 90, 60], "viewpoint": "left", "time": "2024-05-31", "quality": 4}
    metadata = {"meta_a": json.dumps(typed), "meta_b": '{"side": "right"}'}

    with_metadata = client.post("/verify", files=FILES, data=metadata).json()
    without_metadata = client.post("/verify", files=FILES).json()

    assert without_id(with_metadata) == asdict(cascading.verify(clean, {"path": B, "viewpoint": "right"}))
    assert without_id(without_metadata) == asdict(cascading.verify(A, B))
    assert with_metadata != without_metadata


@pytest.mark.parametrize("cascade", [False, True])
def test_rank_gives_each_pairs_own_verdict_best_first(client, cascading, photo, cascade):
    files = rank_files(("p.png", photo.read_bytes()), FILES["b"])
    data = {"meta_candidates": '[null, {"Image ID": 7}]', "cascade": cascade}

    ranking = client.post("/rank", files=files, data=data).json()

    match = cascading.verify(A, B, cascade=cascade)
    stranger = cascading.verify(A, photo, cascade=cascade)
    assert len({candidate.pop("verdict_id") for candidate in ranking["candidates"]}) == 2
    assert ranking["candidates"] == [
        asdict(match) | {"id": "7", "index": 1},
        asdict(stranger) | {"id": "p.png", "index": 0},
    ]
    stopped_early = stranger.stage != "full"
    assert stopped_early == cascade


def test_a_misspelt_key_is_warned_of_and_any_other_is_not(client):
    others = json.dumps({"site": "ford", "sex": "F", "observer": "Jo", "length": 3, "camera": 1, "notes": ""})

    verdict = client.post("/verify", files=FILES, data={"meta_a": '{"bbox_fractoin": [0, 0, 1, 1]}', "meta_b": others})
    ranking = client.post("/rank", files=rank_files(FILES["b"]), data={"meta_candidates": '[{"veiwpoint": "left"}]'})

    assert verdict.json()["warnings"] == ["meta_a: 'bbox_fractoin' is not read. Did you mean 'bbox_fraction'?"]
    assert "'viewpoint'" in ranking.json()["warnings"][0]


@pytest.mark.parametrize("suffix", ["heic", "webp", "tif"])
def test_the_preview_is_upright_as_a_box_is_read(client, suffix):
    path = ROOT / "tests" / "data" / "six_squares.heic"  # which is stored on its side, with a rotation
    if suffix != "heic":
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        path = save(Path(f"p.{suffix}"), np.rot90(read_pixels(open_photo(path))), exif=exif)

    preview = Image.open(io.BytesIO(client.post("/preview", files={"photo": path.read_bytes()}).content))

    top_squares = np.asarray(preview.resize((96, 64)))[16, 16::32]
    assert (preview.format, preview.width * 2) == ("JPEG", pytest.approx(preview.height * 3, abs=3))
    assert top_squares.argmax(axis=1).tolist() == [0, 1, 2]


def test_the_schema_describes_every_field_of_the_librarys_verdict(client):
    fields = client.get("/openapi.json").json()["components"]["schemas"]["Verdict"]["properties"]

    assert fields.keys() == {*Verdict.__dataclass_fields__, "id", "warnings"}
    assert all(field["description"] for field in fields.values())


def test_explain_draws_a_png(client):
    response = client.post("/explain", files=FILES)
    assert response.headers["content-type"] == "image/png"
    assert Image.open(io.BytesIO(response.content)).width == 1200


def test_the_card_states_the_limits(client, cascading):
    card = client.get("/model").json()
    assert card["thresholds"] == cascading.card["thresholds"]
    assert card["limits"] == {"max_mb": 1, "max_megapixels": 2, "max_candidates": 3, "upload_seconds": 120}


@pytest.mark.parametrize(
    "meta",
    [
        "{",
        "[]",
        "[" * 5000,
        '{"image_id": "\\ud800"}',
        '{"bbox": [0, 0, 0, 0]}',
        '{"time": {}}',
        '{"path": "p.png"}',
        '{"Mask": "p.png"}',
        '{"file name": "p.png"}',
        '{"theta": 1, "Theta": 2}',
    ],
    ids=lambda meta: meta[:24],
)
def test_bad_metadata_names_its_field(client, meta):
    assert refusal(client.post("/verify", files=FILES, data={"meta_b": meta})) == (422, "meta_b")


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        (b"text", 422, "not a photo"),
        (b"", 422, "empty"),
        (B.read_bytes()[:5000], 422, "damaged"),
        (declaring(2000, 1001), 413, "2 megapixels"),
        (declaring(40_000, 40_000), 413, "2 megapixels"),
    ],
    ids=["text", "empty", "truncated", "large", "gigapixel"],
)
def test_a_bad_photo_names_its_field(client, content, status, words):
    response = client.post("/verify", files=FILES | {"b": ("b.jpg", content)})
    assert refusal(response) == (status, "b")
    assert words in response.json()["detail"]

    response = client.post("/rank", files=rank_files(FILES["b"], ("c.jpg", content)))
    assert refusal(response) == (status, "candidates[1]")


@pytest.mark.parametrize(
    ("route", "body", "status", "field"),
    [
        pytest.param("/verify", {"files": {"a": FILES["a"]}}, 422, "b", id="missing photo"),
        pytest.param("/verify", {"files": {"a": FILES["a"]}, "data": {"b": str(B)}}, 422, "b", id="path for a photo"),
        pytest.param("/verify", {"json": {"a": str(A), "b": str(B)}}, 422, "a", id="JSON for a form"),
        pytest.param("/verify", {"files": [*FILES.items(), ("b", FILES["a"])]}, 422, "b", id="repeated photo"),
        pytest.param("/verify", {"files": FILES, "data": {"meta": "{}"}}, 422, "meta", id="unknown field"),
        pytest.param("/rank", {"files": rank_files(*[FILES["b"]] * 4)}, 413, "candidates", id="too many candidates"),
        pytest.param(
            "/rank",
            {"files": rank_files(FILES["b"], FILES["b"]), "data": {"meta_candidates": "[{}]"}},
            422,
            "meta_candidates",
            id="too little metadata",
        ),
        pytest.param(
            "/verify",
            {"content": b"--x\r\nnon sense\r\n\r\n", "headers": {"content-type": "multipart/form-data; boundary=x"}},
            400,
            "request",
            id="broken form",
        ),
    ],
)
def test_a_bad_form_names_its_field(client, route, body, status, field):
    assert refusal(client.post(route, **body)) == (status, field)


def test_too_many_bytes_are_refused_whether_or_not_they_are_declared(client):
    request = client.build_request("POST", "/verify", files=FILES | {"b": ("b", bytes(1_000_000))})

    declared = client.send(request)
    chunks = iter([request.read()])  # an iterator is sent with no Content-Length
    undeclared = client.post("/verify", content=chunks, headers={"content-type": request.headers["content-type"]})

    assert refusal(declared) == (413, "request")
    assert refusal(undeclared) == (413, "request")
    assert metric_values(client)[("resight_admitted",)] == 0


@pytest.mark.parametrize("path", ["/", "/model", "/metrics", "/openapi.json", "/docs", "/pages/try.js"])
def test_the_key_guards_all_but_the_health_routes(client, path):
    assert status_without_key(client, path) == 401
    assert status_without_key(client, path, auth=("", "wrong")) == 401
    assert status_without_key(client, path, headers={"authorization": "Basic ="}) == 401
    assert status_without_key(client, path, auth=("anyone", "sécret")) == 200
    assert status_without_key(client, "/readyz") == 200


def test_metrics_count_a_verdict_and_its_stages(client):
    before = metric_values(client)
    verdict = client.post("/verify", files=FILES).json()
    after = metric_values(client)

    counters = [("resight_decisions_total", verdict["decision"], "/verify")]
    counters += [("resight_stage_seconds_count", stage) for stage in ("upload", "queue", "describe", "compare")]
    for counter in counters:
        assert after[counter] == before.get(counter, 0) + 1, counter


def test_the_log_holds_verdicts_and_features_but_no_place(client, log):
    sighting = {"latitude": -1.23456, "longitude": 36.54321, "time": "2024-05-31"}
    metadata = {"meta_a": json.dumps(sighting), "meta_b": json.dumps(sighting | {"latitude": -1.3})}

    verdict = client.post("/verify", files=FILES, data=metadata).json()

    line = log.read_text().splitlines()[-1]
    entry = json.loads(line)
    assert entry.items() >= verdict.items()
    assert entry["features"]["global(time_delta)"] == 0
    for private in ("gps", "speed", "1.23456", "36.54321", "a.jpg"):
        assert private not in line


def test_a_repeated_photo_is_not_described_again(client, tmp_path):
    cache = client.app.state.cache
    new_photo = save(tmp_path / "new.png", texture(77)).read_bytes()
    client.post("/verify", files=FILES)
    before = set(cache.folder.rglob("*.descriptions"))

    client.post("/verify", files={"a": FILES["a"], "b": ("new.png", new_photo)})
    client.post("/verify", files={"a": ("renamed.png", new_photo), "b": FILES["b"]})

    after = set(cache.folder.rglob("*.descriptions"))
    assert len(after - before) == 1
