"""A service that changes models while it runs. tests/slow/test_production_loop.py does that with a registry."""

import shutil
import time
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from helpers import STORED, metric_values

import resight
from resight.runtime.files import write_whole
from resight.web.service import create_app
from resight.web.settings import Settings

FILES = {"a": (STORED / "a.jpg").read_bytes(), "b": (STORED / "b.jpg").read_bytes()}


@pytest.mark.slow
def test_a_model_that_does_not_load_leaves_the_old_one_and_the_next_that_does_takes_over(stored):
    model = Path(shutil.copy(stored, "served.resight")).absolute()
    with TestClient(create_app(model, Settings(workers=1, follow=True))) as client:

        def versions_until(condition):
            deadline = time.monotonic() + 120
            versions = []
            while not (versions and condition(versions)):
                assert time.monotonic() < deadline
                versions.append(client.post("/verify", files=FILES).raise_for_status().json()["model_version"])
                time.sleep(0.1)
            return set(versions)

        write_whole(model, b"no model")
        assert versions_until(lambda _: metric_values(client)[("resight_failed_loads_total",)]) == {"stored:1"}
        resight.Verifier(resight.load(stored).model.with_card(model_version="stored:2")).save(model)
        versions_until(lambda versions: versions[-1] == "stored:2")

        assert client.get("/model").json()["model_version"] == "stored:2"
        assert ("resight_model_info", "stored:2") in metric_values(client)


@pytest.mark.parametrize("model", ["herd:1", "m.resight"])
def test_only_an_alias_can_be_followed(cli, model):
    assert "never changes" in cli("serve", "--follow", "--model", model).err
