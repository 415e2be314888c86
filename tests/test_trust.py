"""A model's feature file runs only if its very content is trusted, whichever way the model is loaded."""

import hashlib
import json
import pickle
import uuid
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import EAGER, survey
from own_files import BRIGHTNESS, PAIR, group_of, save_model_with

import resight
from resight import InputError
from resight.features.feature_file import FileFeatures
from resight.features.source import Source
from resight.ops.exporting import save_pyfunc
from resight.runtime.trust import trust_folder
from resight.web.service import create_app
from resight.web.settings import Settings

RAN = Path("ran")


@pytest.fixture(autouse=True)
def nothing_trusted(monkeypatch, tmp_path):
    monkeypatch.setenv("RESIGHT_TRUST_DIR", str(tmp_path / "trusted"))


def foreign_model(text, **card):
    """Write `m.resight`, which needs a file that this process has never run, and lay that file beside it."""
    content = f"{text}# {uuid.uuid4()}\n".encode()
    Path("own.py").write_bytes(content)
    path = save_model_with(FileFeatures("own.py", ("gap",), ((None, None),), Source.of(content)), "m.resight", **card)
    return SimpleNamespace(path=path, sha256=hashlib.sha256(content).hexdigest())


@pytest.fixture
def foreign():
    return foreign_model(BRIGHTNESS, linking=EAGER)


@pytest.mark.parametrize(
    "words",
    [
        ["verify", *PAIR],
        ["score", "t.csv", "-o", "out"],
        ["identify", "t.csv", "--catalogue", "out"],
        ["export", "--pyfunc", "-o", "out"],
        ["bundle", "-o", "out"],
        ["serve"],
    ],
    ids=lambda words: words[0],
)
def test_a_command_refuses_an_untrusted_file_and_says_how_to_read_it(cli, foreign, words):
    survey("t.csv", "1a", "1b")

    result = cli(*words, "--model", foreign.path)

    assert result.code == 2
    assert all(part in result.err for part in ("own.py", foreign.sha256, "resight trust --model m.resight"))
    assert not RAN.exists()
    assert not Path("out").exists()


def test_an_untrusted_model_can_be_inspected_and_copied_but_not_used(cli, foreign):
    assert cli("export", "--model", foreign.path, "-o", "copy.resight").code == 0
    verifier = resight.load("copy.resight")

    assert verifier.card["feature_files"] == [{"name": "own.py", "sha256": foreign.sha256}]
    for use in (
        lambda: verifier.verify(*PAIR),
        lambda: verifier.trusting("0" * 64).verify(*PAIR),
        lambda: save_pyfunc(verifier, Path("pyfunc")),
        lambda: create_app(foreign.path, Settings()),
        lambda: pickle.loads(pickle.dumps(verifier.model.features.files[0].source)).module("own.py"),
    ):
        with pytest.raises(InputError, match="have not trusted"):
            use()
    assert not RAN.exists()


def test_trust_is_given_by_hash_after_reading_and_can_be_withdrawn(cli, foreign):
    shown = cli("trust", "--model", foreign.path).out
    assert "   6      return pixels.mean()" in shown
    assert f"trust {foreign.sha256} --model m.resight" in shown
    assert cli("trust", "0" * 64, "--model", foreign.path).code == 2
    assert cli("verify", *PAIR, "--model", foreign.path).code == 2

    assert cli("trust", foreign.sha256, "--model", foreign.path, "--json").json["files"][0]["trusted"]
    assert not RAN.exists()
    assert cli("verify", *PAIR, "--model", foreign.path).code == 0
    assert RAN.exists()

    (trust_folder() / f"{foreign.sha256}.py").unlink()
    assert cli("verify", *PAIR, "--model", foreign.path).code == 2


def test_trust_by_variable_or_argument_is_not_recorded_but_reaches_a_worker(foreign, monkeypatch):
    by_argument = resight.load(foreign.path).trusting(foreign.sha256).verify(*PAIR)
    with monkeypatch.context() as patch:
        patch.setenv("RESIGHT_TRUST", f"{'0' * 64},{foreign.sha256}")
        assert resight.load(foreign.path).verify(*PAIR) == by_argument
        sent = pickle.dumps(resight.load(foreign.path).model.features)

    assert pickle.loads(sent).files[0].source.is_trusted
    with pytest.raises(InputError, match="have not trusted"):
        resight.load(foreign.path).verify(*PAIR)


def test_trust_covers_one_content_and_not_a_name(cli, foreign):
    cli("trust", foreign.sha256, "--model", foreign.path)
    edited = foreign_model(BRIGHTNESS)
    assert cli("verify", *PAIR, "--model", edited.path).code == 2


def test_a_model_cannot_declare_itself_trusted():
    path = save_model_with(group_of(BRIGHTNESS), "m.resight")  # saved by someone who did trust it
    assert not resight.load(path).model.features.files[0].source.is_trusted

    with zipfile.ZipFile(path) as archive, zipfile.ZipFile("bad.resight", "w") as changed:
        description = json.loads(archive.read("model.json"))
        description["features"]["groups"][-1]["settings"]["file"] = "../own.py"
        changed.writestr("model.json", json.dumps(description))
        changed.writestr("arrays.npz", archive.read("arrays.npz"))
    with pytest.raises(InputError, match="damaged"):
        resight.load("bad.resight")


def test_the_listing_shows_what_a_terminal_would_hide(cli):
    model = foreign_model("# a comment\rimport os  # \x1b[2K\N{RIGHT-TO-LEFT OVERRIDE}\n")
    assert "   2  import os  # \\x1b[2K\\u202e\n" in cli("trust", "--model", model.path).out


def test_like_follows_no_path_in_a_models_settings(cli, cascading):
    config = cascading.card["config"]
    config["features"]["files"] = ["own.py"]
    config["hydra"] = {"sweeper": {"params": {"features.files": "[own.py]"}}}
    model = foreign_model(BRIGHTNESS, config=config)

    with pytest.raises(InputError, match="have not trusted"):
        resight.train("absent.csv", like=model.path)
    assert not RAN.exists()

    cli("trust", model.sha256, "--model", model.path)
    Path("own.py").write_text("raise ValueError('the file in the working folder was run')")
    with pytest.raises(InputError, match=r"absent\.csv"):
        resight.train("absent.csv", like=model.path)
    assert RAN.exists()


def test_someone_elses_catalogue_can_be_checked_but_searches_only_once_trusted(cli, identify, foreign, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RESIGHT_TRUST", foreign.sha256)
        identify("1a", model=foreign.path)
    later = ["identify", survey("later/t.csv", "1b"), "--catalogue", "cat"]

    assert cli("check", "cat").code == 0
    assert "resight trust --catalogue " in cli(*later).err
    cli("trust", foreign.sha256, "--catalogue", "cat")
    assert cli(*later).code == 0
