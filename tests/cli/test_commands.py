import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
from helpers import SMALL, newt_on_tray, save, stand_ins
from PIL import Image


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "resight", "--help"], capture_output=True, text=True
    )
    assert "verify" in done.stdout
    assert "numpy" not in done.stderr


def test_train_takes_options_and_settings_in_any_order(cli, project, herd):
    done = cli("train", herd.table, *SMALL[:3], "--pairs", herd.pairs, *SMALL[3:], "budget.false_match=0.0001")
    assert done.code == 0
    for said in ("herd:2 is the challenger", "another error budget", "promote herd 2", "No pair is accepted", "Next:"):
        assert said in done.out
    assert "matches accepted   0%" in done.out


def test_check_reports_and_writes_the_table(cli, herd):
    counts = cli("check", herd.table, "--where", "species=spotted", "-o", "clean.csv", "--json").json
    assert (counts["animals"], counts["trainable"]) == (8, True)
    assert len(pd.read_csv("clean.csv")) == counts["annotations"]
    assert "Too little to train on" in cli("check", herd.table, "--where", "identity=striped-00").out
    assert "start with no names" in cli("check", herd.table.parent / "photos").out


def test_check_shows_what_it_understood_beside_what_is_wrong(cli):
    stand_ins("in/a.png", "in/b.png")
    Path("t.csv").write_text("Bild;Tier;Date\nD:\\a.png;x;01/02/2024\nD:\\b.png;x;03/02/2024\nD:\\c.png;y;")
    arguments = (
        "check",
        "t.csv",
        "--column",
        "path=Bild",
        "--column",
        "identity=Tier",
        "--images",
        "in",
        "--dates",
        "dmy",
    )
    done = cli(*arguments, "-o", "clean.csv")
    assert (done.code, Path("clean.csv").exists()) == (2, False)
    for said in ("row 4, Bild", "identity (Tier)", "1 animals in 2 encounters", "from 2024-02-01 to 2024-02-03"):
        assert said in done.err
    assert cli(*arguments, "--skip-bad", "--json").json["annotations"] == 2
    assert "would be overwritten" in cli(*arguments, "--skip-bad", "-o", "./t.csv").err


def test_train_suggests_that_folders_may_be_individuals(cli):
    stand_ins("in/Al/a.png", "in/Bo/b.png")
    assert "identity to learn from. Subfolders" in cli("train", "in").err
    assert "2 animal(s)" in cli("train", "in", "--format", "individuals").err


def test_check_previews_the_prepared_photos(cli):
    for k in range(3):
        save(Path(f"{k}.png"), newt_on_tray(k, k, 1)[0])
    assert cli("check", ".", "--preview", "--json").json["pose"] == "straight"
    assert Image.open("preview.png").width > 1000


def test_verify_prints_a_flat_verdict_and_draws_it(cli, project, herd, verifier):
    assert cli("verify", herd.a, herd.b, "--plot", "e.png", "--json").json == asdict(verifier.verify(herd.a, herd.b))
    assert Image.open("e.png").width == 1200


def test_score_takes_listed_pairs_or_all(cli, project, herd):
    Path("pairs.csv").write_text("a,b\n0003,0001\n0001,0002\n")
    assert cli("score", herd.table, "pairs.csv", "-o", "s.csv").code == 0
    scores = pd.read_csv("s.csv", dtype=str)
    assert scores[["a", "b", "model_version"]].to_numpy().tolist() == [
        ["0003", "0001", "herd:1"],
        ["0001", "0002", "herd:1"],
    ]
    assert cli("score", herd.table, "pairs.csv", "--where", "image_id=0001", "-o", "s.csv", "--json").json["pairs"] == 0
    count = cli("check", herd.table, "--where", "identity=striped-00", "--json").json["annotations"]
    assert (
        cli("score", herd.table, "--where", "identity=striped-00", "-o", "s.csv", "--json").json["pairs"]
        == count * (count - 1) / 2
    )


def test_models_and_export(cli, project, herd):
    assert [(entry["model"], entry["aliases"]) for entry in cli("models", "--json").json["models"]] == [
        ("herd:1", ["champion"])
    ]
    assert cli("export", "--model", "herd@champion", "-o", "out/m.resight").code == 0
    assert cli("verify", herd.a, herd.b, "--model", "out/m.resight").out == cli("verify", herd.a, herd.b).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "p.png", "p.png"], "no trained model"),
        (["verify", "p.png", "gone.png"], "'gone.png': was not found"),
        (["verify", "p.png", "one.csv"], "is not a photo"),
        (["promote", "herd", "1"], "no trained model"),
        (["train", "model.trees=5"], "model.n_estimators"),
        (["train", "+model.trees=5"], "model.trees"),
        (["train", "model.n_estimators=0"], "greater than 0"),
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
    assert (done.code, done.out) == (2, "")
    assert cause in done.err
    assert len(list(Path().iterdir())) == 3


def test_a_failed_write_exits_1_and_an_unknown_version_2(cli, project):
    done = cli("export", "-o", "mlruns")
    assert (done.code, "Cannot write mlruns" in done.err) == (1, True)
    done = cli("promote", "herd", "7")
    assert (done.code, "herd:1" in done.err) == (2, True)
