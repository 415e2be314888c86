"""Finding a version in a local store without MLflow, which must agree with MLflow whatever is done to the registry."""

import sqlite3
import subprocess
import sys

import pytest

import resight
from resight import InputError, ResightError
from resight.ops import references
from resight.ops.references import resolve

ENTRY = "herd-match-state"
REFERENCES = [None, "herd", "herd:1", "herd:2", "herd@challenger", "herd@mine", ENTRY, "other", "foreign"]


def answers(store):
    """Return the version or the error message for each of the references."""
    found = {}
    for reference in REFERENCES:
        try:
            found[reference] = resolve(store, reference)
        except InputError as error:
            found[reference] = str(error)
    return found


def unreadable(database):
    raise sqlite3.OperationalError("no such column")


def test_every_change_in_mlflow_is_seen_at_once_and_as_mlflow_sees_it(store, monkeypatch):
    client = store.client
    location = resolve(store, "herd").location
    client.create_registered_model("foreign-match-state")
    client.create_model_version("foreign-match-state", location)
    changes = [
        lambda: client.create_model_version(ENTRY, location),
        lambda: client.set_registered_model_alias(ENTRY, "champion", "2"),
        lambda: client.set_registered_model_alias(ENTRY, "mine", "2"),
        lambda: client.delete_model_version(ENTRY, "2"),
        lambda: client.rename_registered_model(ENTRY, "other-match-state"),
        lambda: client.delete_model_version("other-match-state", "1"),
    ]
    for change in changes:
        before = answers(store)
        change()
        after = answers(store)
        assert after != before
        with monkeypatch.context() as patch:
            patch.setattr(references, "_read_database", unreadable)
            assert answers(store) == after
    assert after[None].startswith("There is no trained model")


def test_loading_from_a_local_store_imports_no_training_library(project):
    script = "import resight, sys; print(resight.load().version, *sys.modules)"
    version, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert version == "herd:1"
    assert {"mlflow", "sqlalchemy", "sklearn", "hydra", "matplotlib"}.isdisjoint(modules)


def test_a_damaged_database_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("mlflow.store.db.utils.MAX_RETRY_COUNT", 1)
    (tmp_path / "mlruns").mkdir()
    (tmp_path / "mlruns/mlflow.db").write_text("not a database " * 100)
    with pytest.raises(ResightError, match=r"The MLflow store at .*mlflow\.db failed: .*not a database"):
        resight.load("herd")
