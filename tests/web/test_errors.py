import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from resight.web.errors import explain_errors


def test_a_bug_is_answered_in_json_and_only_the_server_sees_its_cause():
    app = FastAPI()
    explain_errors(app)

    @app.get("/")
    def fail():
        raise RuntimeError("a traceback")

    response = TestClient(app, raise_server_exceptions=False).get("/")

    assert (response.status_code, response.json()["field"]) == (500, "request")
    assert "a traceback" not in response.text
    with pytest.raises(RuntimeError, match="a traceback"):
        TestClient(app).get("/")
