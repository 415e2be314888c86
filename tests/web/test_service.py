import io
import json
from dataclasses import asdict

import pytest
from helpers import STORED, declaring, save, texture
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from resight.runtime.errors import InputError
from resight.web.settings import Settings

A, B = STORED / "a.jpg", STORED / "b.jpg"
FILES = {"a": ("a.jpg", A.read_bytes()), "b": ("b.jpg", B.read_bytes())}


def refusal(response):
    assert response.json()["detail"].startswith(f"{response.json()['field']}: ")
    return response.status_code, response.json()["field"]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.mark.parametrize(
    "typed",
    [
        {"bbox": [20, 10, 90, 60], "viewpoint": "left", "time": "2024-05-31", "quality": 4},
        {"X": 20, "Y": 10, "w": "90", "h": 60.0, "Side": "L", "Date": "31/05/2024", "Quality": "good", "site": None},
    ],
)
def test_boxes_and_metadata_are_read_as_in_a_table(client, cascading, typed):
    clean = {"path": A, "bbox": [20, 10, 90, 60], "viewpoint": "left", "time": "2024-05-31", "quality": 4}
    answer = client.post("/verify", files=FILES, data={"meta_a": json.dumps(typed), "meta_b": '{"side": "right"}'})
    assert answer.json() == asdict(cascading.verify(clean, {"path": B, "viewpoint": "right"}))
    assert answer.json() != client.post("/verify", files=FILES).json() == asdict(cascading.verify(A, B))


@pytest.mark.parametrize("cascade", [False, True])
def test_rank_gives_each_pairs_own_verdict_best_first(client, cascading, photo, cascade):
    files = [("query", FILES["a"]), ("candidates", ("p.png", photo.read_bytes())), ("candidates", FILES["b"])]
    data = {"meta_candidates": '[null, {"Image ID": 7}]', "cascade": cascade}
    assert client.post("/rank", files=files, data=data).json()["candidates"] == [
        asdict(cascading.verify(A, B, cascade=cascade)) | {"id": "7", "index": 1},
        asdict(stranger := cascading.verify(A, photo, cascade=cascade)) | {"id": "p.png", "index": 0},
    ]
    assert (stranger.stage == "full") != cascade


def test_explain_draws_a_png(client):
    response = client.post("/explain", files=FILES)
    assert (response.headers["content-type"], Image.open(io.BytesIO(response.content)).width) == ("image/png", 1200)


def test_the_card_states_the_limits(client, cascading):
    card = client.get("/model").json()
    assert card["thresholds"] == cascading.card["thresholds"]
    assert card["limits"] == {"max_mb": 1, "max_megapixels": 2, "max_candidates": 3, "upload_seconds": 120}


@pytest.mark.parametrize(
    "meta",
    [
        *("{", "[]", "[" * 5000, '{"image_id": "\\ud800"}', '{"bbox": [0, 0, 0, 0]}', '{"time": {}}'),
        *('{"path": "p.png"}', '{"Mask": "p.png"}', '{"file name": "p.png"}', '{"theta": 1, "Theta": 2}'),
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
    files = [("query", FILES["a"]), ("candidates", FILES["b"]), ("candidates", ("c.jpg", content))]
    assert refusal(client.post("/rank", files=files)) == (status, "candidates[1]")


def test_a_bad_form_names_its_field(client):
    a, many = {"a": FILES["a"]}, [("query", FILES["a"]), *[("candidates", FILES["b"])] * 4]
    assert refusal(client.post("/verify", files=a)) == (422, "b")
    assert refusal(client.post("/verify", files=a, data={"b": str(B)})) == (422, "b")
    assert refusal(client.post("/verify", json={"a": str(A), "b": str(B)})) == (422, "a")
    assert refusal(client.post("/verify", files=[*FILES.items(), ("b", FILES["a"])])) == (422, "b")
    assert refusal(client.post("/verify", files=FILES, data={"meta": "{}"})) == (422, "meta")
    assert refusal(client.post("/rank", files=many)) == (413, "candidates")
    assert refusal(client.post("/rank", files=many[:3], data={"meta_candidates": "[{}]"})) == (422, "meta_candidates")
    broken = {"content": b"--x\r\nnon sense\r\n\r\n", "headers": {"content-type": "multipart/form-data; boundary=x"}}
    assert refusal(client.post("/verify", **broken)) == (400, "request")


def test_too_many_bytes_are_refused_whether_or_not_they_are_declared(client):
    request = client.build_request("POST", "/verify", files=FILES | {"b": ("b", bytes(1_000_000))})
    assert refusal(client.send(request)) == (413, "request")
    undeclared = client.post(
        "/verify", content=iter([request.read()]), headers={"content-type": request.headers["content-type"]}
    )
    assert refusal(undeclared) == (413, "request")
    assert samples(client)["resight_admitted",] == 0


@pytest.mark.parametrize("path", ["/", "/model", "/metrics", "/openapi.json", "/pages/try.js"])
def test_the_key_guards_all_but_the_health_routes(client, path):
    def status(path, headers=(), **options):
        request = client.build_request("GET", path, headers=dict(headers))
        del request.headers["x-api-key"]
        return client.send(request, **options).status_code

    assert status(path) == status(path, auth=("", "wrong")) == status(path, {"authorization": "Basic ="}) == 401
    assert status(path, auth=("anyone", "sécret")) == status("/readyz") == 200


def test_metrics_and_the_log_hold_verdicts_but_no_place(client, log):
    before, place = samples(client), {"latitude": -1.23456, "longitude": 36.54321, "time": "2024-05-31"}
    data = {"meta_a": json.dumps(place), "meta_b": json.dumps(place | {"latitude": -1.3})}
    verdict = client.post("/verify", files=FILES, data=data).json()
    after, line = samples(client), log.read_text().splitlines()[-1]
    counted = [("resight_decisions_total", verdict["decision"], "/verify")]
    counted += [("resight_stage_seconds_count", stage) for stage in ("upload", "queue", "describe", "compare")]
    assert [after[key] - before.get(key, 0) for key in counted] == [1] * 5
    assert json.loads(line).items() >= verdict.items()
    assert json.loads(line)["features"]["global(time_delta)"] == 0
    assert not any(word in line for word in ("gps", "speed", "1.23456", "36.54321", "a.jpg"))


def test_a_repeated_photo_is_not_described_again(client, tmp_path):
    def described():
        return set(client.app.state.cache.folder.rglob("*.descriptions"))

    files = {"a": FILES["a"], "b": ("new.png", save(tmp_path / "new.png", texture(77)).read_bytes())}
    client.post("/verify", files=FILES)
    before = described()
    client.post("/verify", files=files)
    client.post("/verify", files={"a": ("renamed.png", files["b"][1]), "b": FILES["b"]})
    assert len(described() - before) == 1


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("RESIGHT_MAX_MB", "lots")
    with pytest.raises(InputError, match="RESIGHT_MAX_MB is 'lots'"):
        Settings.from_environment()
