"""The fixtures that all tests share. Each test runs in an empty working folder of its own.

Drawing the `herd` and training on it are slow, so each happens once per run, however many processes share the tests.
A test that needs just any model should take `stored` or `cascading`, which cost nothing.
"""

import json
import os
import pickle
import shutil
from types import SimpleNamespace

import pytest
from filelock import FileLock
from helpers import EAGER, SMALL, STORED, save, survey, texture
from hypothesis import settings

import resight
from resight.cli.main import main
from resight.data.herd.survey import Herd, write_herd
from resight.runtime.cache import Cache
from resight.runtime.workers import ONE_THREAD

os.environ.update(ONE_THREAD)  # for the processes that run the tests, whose idle threads would spin against each other
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Put the quick tests that need the trained model first, file by file.

    Each process starts on its own stretch of the list. So one of them trains while the other runs tests that need no
    model, instead of waiting for it.
    """
    files_that_need_training = {item.path for item in items if "trained" in item.fixturenames}

    def can_wait(item):
        is_quick = item.get_closest_marker("slow") is None
        return is_quick and item.path not in files_that_need_training

    items.sort(key=can_wait)


def once(folder, make):
    """Return the result of `make`, which fills `folder`. Only the first process that asks calls it."""
    result_file = folder.with_suffix(".pickle")
    with FileLock(folder.with_suffix(".lock")):
        if not result_file.exists():
            result_file.write_bytes(pickle.dumps(make()))
        return pickle.loads(result_file.read_bytes())


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that all the processes of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory, common):
    """No test touches the user's cache, store, Bentos or trusted files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESIGHT_CACHE", os.environ.get("RESIGHT_TEST_CACHE") or str(common / "cache"))
        patch.setenv("BENTOML_HOME", str(tmp_path_factory.mktemp("bentoml")))
        patch.setenv("RESIGHT_TRUST_DIR", str(common / "trusted"))
        patch.delenv("RESIGHT_TRUST", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo(tmp_path):
    """The path of a small grey photo."""
    return save(tmp_path / "p.png", texture(0))


@pytest.fixture(scope="session")
def herd(common):
    """A small synthetic herd: its table, its pair file, two photos `a` and `b` of one animal, and `c` of another."""
    folder = common / "herd"
    table, pairs = once(folder, lambda: write_herd(Herd(animals=18, encounters=3), folder, Cache.default()))
    return SimpleNamespace(table=table, pairs=pairs, a=folder / "a.jpg", b=folder / "b.jpg", c=folder / "c.jpg")


@pytest.fixture(scope="session")
def trained(common, herd):
    """The `folder` in which `herd:1` was trained, the run's `result` and its `verifier`. To write, use `project`."""
    folder = common / "trained"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = once(folder, lambda: resight.train(herd.table, pairs=herd.pairs, overrides=SMALL))
        return SimpleNamespace(folder=folder, result=result, verifier=resight.load())


@pytest.fixture
def verifier(trained):
    """The verifier that today's code trained on the herd."""
    return trained.verifier


@pytest.fixture(scope="session")
def stored():
    """The path of a verifier file that is kept in git."""
    return STORED / "format-3.resight"


@pytest.fixture
def cascading(stored):
    """The stored verifier. Its cascade is fixed, whereas the stages that training keeps depend on timings."""
    return resight.load(stored)


@pytest.fixture(scope="session")
def linking(stored, tmp_path_factory):
    """The stored model's file, with thresholds for identification."""
    path = tmp_path_factory.mktemp("linking") / "linking.resight"
    model = resight.load(stored).model
    resight.Verifier(model.with_card(linking=EAGER)).save(path)
    return path


@pytest.fixture
def identify(cli, linking):
    """A function that writes a `survey` of these rows, and adds it to the catalogue `cat`."""

    def run(*rows, flags=(), model=linking, table="photos/t.csv", **columns):
        survey(table, *rows, **columns)
        return cli("identify", table, "--model", model, *flags, "--catalogue", "cat", "-o", "out.csv", "--workers", 1)

    return run


@pytest.fixture
def project(trained, tmp_path):
    """The working folder, with a copy of the store that holds `herd:1`."""
    shutil.copytree(trained.folder / "mlruns", tmp_path / "mlruns")
    return tmp_path


@pytest.fixture
def retrain(project, herd):
    """A function that trains on the herd again, in `project`. Each call takes seconds, so most such tests are slow."""

    def train(*overrides, pairs=herd.pairs, **options):
        return resight.train(herd.table, pairs=pairs, overrides=[*SMALL, *overrides], **options)

    return train


@pytest.fixture
def cli(capsys):
    """A function that runs a command in this process, and returns its exit `code`, `out`, `err` and parsed `json`."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments else None
        return SimpleNamespace(code=code, out=out, err=err, json=parsed)

    return run
