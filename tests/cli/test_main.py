"""What every command has in common: a light start, and errors as a message and an exit code."""

import subprocess
import sys
from pathlib import Path

import pytest


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "resight", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "verify" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "p.png", "p.png"], "no trained model"),
        (["verify", "p.png", "gone.png"], "'gone.png': was not found"),
        (["verify", "p.png", "one.csv"], "is not a photo"),
        (["promote", "herd", "1"], "no trained model"),
        (["train", "model.trees=5"], "model.n_estimators"),
        (["train", "+model.trees=5"], "model.trees"),
        (["train", "model.n_estimators=0"], "must be an int in the range [1, inf)"),
        (["train", "features=best"], "thesis"),
        (["train", "features.ratio_thresholds=[0.8"], "Bad setting"),
        (["train", "one.csv"], "1 animal"),
        (["train", "one.csv", "--name", "a/b"], "cannot name a model"),
        (["train", "box.csv"], "row 2, bbox '0 0 0 9': is an empty box"),
        (["train", "gone.csv"], "Cannot open gone.csv"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(cli, photo, arguments, cause):
    Path("one.csv").write_text("path,identity\np.png,x\n")
    Path("box.csv").write_text("path,bbox\np.png,0 0 0 9\n")

    done = cli(*arguments)

    assert done.code == 2
    assert done.out == ""
    assert cause in done.err
    assert {path.name for path in Path().iterdir()} == {photo.name, "one.csv", "box.csv"}


def test_a_failed_write_exits_1(cli, project):
    done = cli("export", "-o", "mlruns")
    assert done.code == 1
    assert "Cannot write mlruns" in done.err


def test_an_unknown_version_exits_2_and_names_the_known_ones(cli, project):
    done = cli("promote", "herd", "7")
    assert done.code == 2
    assert "herd:1" in done.err


def test_train_takes_a_tilde_that_the_shell_left_for_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    done = cli("train", "~/photos.csv")

    assert done.code == 2
    assert str(tmp_path / "home" / "photos.csv") in done.err
