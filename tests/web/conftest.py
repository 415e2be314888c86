import pytest
from fastapi.testclient import TestClient

from resight.web.service import create_app
from resight.web.settings import Settings


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "verdicts.jsonl"


@pytest.fixture(scope="module")
def client(stored, log):
    """The service of the stored model, with a real worker, small limits and a key that is not ASCII."""
    settings = Settings(workers=1, max_mb=1, max_megapixels=2, max_candidates=3, api_key="sécret", log=log)
    with TestClient(create_app(stored, settings), headers={b"X-API-Key": "sécret".encode()}) as running:
        yield running
