import json
from dataclasses import asdict

import pytest
from fastapi.testclient import TestClient

from resight.web.service import create_app


@pytest.fixture
def client(verifier):
    return TestClient(create_app(verifier, max_bytes=1_000_000))


@pytest.fixture
def files(herd):
    return {"a": ("a.jpg", herd.a.read_bytes()), "b": ("b.jpg", herd.b.read_bytes())}


def test_verify_equals_the_library_with_boxes_and_metadata(client, files, verifier, herd):
    meta = {"bbox": [20, 10, 300, 260], "viewpoint": "Left", "time": "2024-05-31", "quality": 4}
    answer = client.post("/verify", files=files, data={"meta_a": json.dumps(meta)}).json()
    assert (
        answer
        == asdict(verifier.verify({"path": herd.a, **meta}, herd.b))
        != client.post("/verify", files=files).json()
    )


def test_the_cascade_is_used_on_request(herd, photo, cascading):
    client, files = TestClient(create_app(cascading)), {"a": herd.a.read_bytes(), "b": photo.read_bytes()}
    lazy = client.post("/verify", files=files, data={"cascade": "true"}).json()
    assert lazy == asdict(cascading.verify(herd.a, photo, cascade=True))
    assert lazy["stage"] != client.post("/verify", files=files).json()["stage"] == "full"


def test_the_model_card(client):
    card = client.get("/model").json()
    assert card["model_version"] == "herd:1"
    assert set(card["thresholds"]) == {"accept", "reject", "veto"}


@pytest.mark.parametrize(
    "meta", ["{", "[]", '{"path": "p.png"}', '{"mask": "p.png"}', '{"bbox": [0, 0, 0, 0]}', '{"time": {}}']
)
def test_bad_metadata_names_its_field(client, files, meta):
    response = client.post("/verify", files=files, data={"meta_b": meta})
    assert (response.status_code, response.json()["detail"][:7]) == (422, "meta_b:")


def test_bad_files_are_refused(client, files, photo):
    only_a = {"a": files["a"]}
    for request in (
        {"files": only_a},
        {"files": files | {"b": ("b", b"text")}},
        {"files": only_a, "data": {"b": str(photo)}},
    ):
        response = client.post("/verify", **request)
        assert (response.status_code, response.json()["detail"][:2]) == (422, "b:")
    assert client.post("/verify", files=files | {"b": ("b", bytes(1_000_000))}).status_code == 413
