"""Finding the store, whatever its folder is called and wherever it has been moved."""

import shutil
from urllib.parse import quote

import pytest
from helpers import artifacts
from sqlalchemy import make_url

import resight
from resight.ops.store import Store

SPELLINGS = {
    "unset": lambda folder: "",
    "path": lambda folder: f"{folder}/mlruns",
    "file": lambda folder: (folder / "mlruns").as_uri(),
    "file, unescaped": lambda folder: f"file://{folder}/mlruns",
    "sqlite": lambda folder: f"sqlite:///{quote(str(folder))}/mlruns/mlflow.db",
    "sqlite, unescaped": lambda folder: f"sqlite:///{folder}/mlruns/mlflow.db",
    "sqlite, relative": lambda folder: "sqlite:///mlruns/mlflow.db",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ["Field%20data", "100%", "who?", "a?b=c", "site #2", "Étosha 虎"])
def test_the_database_is_in_the_folder_that_was_meant(name, spelling, tmp_path, monkeypatch):
    folder = tmp_path / name
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", SPELLINGS[spelling](folder))
    store = Store.locate()
    url = make_url(store.uri)
    assert store.database == folder / "mlruns/mlflow.db"
    assert (url.database, url.query) == (store.database.as_posix(), {})


def test_the_options_of_a_sqlite_uri_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///runs.db?timeout=30")
    store = Store.locate()
    assert (store.database, make_url(store.uri).query) == (tmp_path / "runs.db", {"timeout": "30"})


def file_contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_moved_store_is_read_without_writing_and_repaired_on_writing(store, project, trained, herd, monkeypatch):
    # Preparing `store` pointed its locations at `project`, so after this move they lead nowhere.
    new_home = project / "new home é"
    shutil.move(project / "mlruns", new_home / "mlruns")
    monkeypatch.chdir(new_home)
    before = file_contents(new_home)

    assert resight.load("herd:1").verify(herd.a, herd.b).model_version == "herd:1"
    assert file_contents(new_home) == before
    assert artifacts(trained.result.run_id) == set()

    Store.locate().prepare()
    assert "config.yaml" in artifacts(trained.result.run_id)


def test_a_new_database_that_comes_from_the_cache_points_to_its_own_folder(tmp_path):
    for name in ("first", "second"):
        store = Store(tmp_path / name / "mlflow.db")
        store.prepare()
        (default,) = store.client.search_experiments()
        assert default.artifact_location == f"{store.artifact_root}/0"
        store.experiment(name)
