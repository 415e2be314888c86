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


def once(folder, make):
    """What `make` returned to the first process that asked."""
    with FileLock(folder.with_suffix(".lock")):
        if not (saved := folder.with_suffix(".pickle")).exists():
            saved.write_bytes(pickle.dumps(make()))
        return pickle.loads(saved.read_bytes())


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that all the processes of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory, common):
    """No test touches the user's cache, store or Bentos."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RESIGHT_CACHE", os.environ.get("RESIGHT_TEST_CACHE") or str(common / "cache"))
        patch.setenv("BENTOML_HOME", str(tmp_path_factory.mktemp("bentoml")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo(tmp_path):
    return save(tmp_path / "p.png", texture(0))


@pytest.fixture(scope="session")
def herd(common):
    folder = common / "herd"
    table, pairs = once(folder, lambda: write_herd(Herd(animals=18, encounters=3), folder, Cache.default()))
    return SimpleNamespace(table=table, pairs=pairs, a=folder / "a.jpg", b=folder / "b.jpg", c=folder / "c.jpg")


@pytest.fixture(scope="session")
def trained(common, herd):
    """A project folder in which `herd:1` was trained."""
    (folder := common / "trained").mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = once(folder, lambda: resight.train(herd.table, pairs=herd.pairs, overrides=SMALL))
        return SimpleNamespace(folder=folder, result=result, verifier=resight.load())


@pytest.fixture
def verifier(trained):
    return trained.verifier


@pytest.fixture(scope="session")
def stored():
    return STORED / "format-3.resight"


@pytest.fixture
def cascading(stored):
    """A stored model, since the stages that training keeps depend on the machine's timings."""
    return resight.load(stored)


@pytest.fixture(scope="session")
def linking(stored, tmp_path_factory):
    """The stored model's file, with thresholds for identification."""
    model, path = resight.load(stored).model, tmp_path_factory.mktemp("linking") / "linking.resight"
    resight.Verifier(model.with_card(linking=EAGER)).save(path)
    return path


@pytest.fixture
def identify(cli, linking):
    """Adds a `survey` to the catalogue `cat`."""

    def run(*rows, flags=(), model=linking, table="photos/t.csv", **columns):
        arguments = survey(table, *rows, **columns), "--model", model, *flags
        return cli("identify", *arguments, "--catalogue", "cat", "-o", "out.csv", "--workers", 1)

    return run


@pytest.fixture
def project(trained, tmp_path):
    """The working folder holds a copy of the trained store."""
    shutil.copytree(trained.folder / "mlruns", tmp_path / "mlruns")
    return tmp_path


@pytest.fixture
def retrain(project, herd):
    return lambda *overrides, **options: resight.train(
        herd.table, **{"pairs": herd.pairs, **options}, overrides=[*SMALL, *overrides]
    )


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        code = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=json.loads(out) if "--json" in arguments else None)

    return run
