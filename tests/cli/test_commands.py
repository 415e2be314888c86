"""What each command prints and writes. The catalogue's and the search's commands are tested with their packages."""

from dataclasses import asdict
from math import comb
from pathlib import Path

import pandas as pd
import pytest
from helpers import SMALL, newt_on_tray, save, stand_ins
from PIL import Image


@pytest.fixture
def check_foreign_table(cli):
    """Runs `check` on a table with German headers and Windows paths, whose last row names a missing photo."""
    stand_ins("in/a.png", "in/b.png")
    Path("t.csv").write_text("Bild;Tier;Date\nD:\\a.png;x;01/02/2024\nD:\\b.png;x;03/02/2024\nD:\\c.png;y;")
    reading = ["--column", "path=Bild", "--column", "identity=Tier", "--images", "in", "--dates", "dmy"]
    return lambda *flags: cli("check", "t.csv", *reading, *flags)


@pytest.fixture
def pair_file():
    path = Path("pairs.csv")
    path.write_text("a,b\n0003,0001\n0001,0002\n")
    return path


@pytest.mark.slow
def test_train_takes_options_and_settings_in_any_order(cli, project, herd):
    done = cli("train", herd.table, *SMALL[:3], "--pairs", herd.pairs, *SMALL[3:], "budget.false_match=0.0001")

    assert done.code == 0
    assert "herd:2 is the challenger" in done.out
    assert "another error budget" in done.out
    assert "No pair is accepted" in done.out
    assert "matches accepted   0%" in done.out
    assert "promote herd 2" in done.out
    assert "Next:" in done.out


def test_train_suggests_that_folders_may_be_individuals(cli):
    stand_ins("in/Al/a.png", "in/Bo/b.png")
    assert "needs no model. Subfolders" in cli("train", "in").err
    assert "2 animal(s)" in cli("train", "in", "--format", "individuals").err


def test_check_summarises_the_selected_rows_and_writes_them(cli, herd):
    summary = cli("check", herd.table, "--where", "species=spotted", "-o", "clean.csv", "--json").json

    assert summary["animals"] == 8
    assert summary["trainable"] is True
    assert len(pd.read_csv("clean.csv")) == summary["annotations"]


def test_check_says_when_there_is_too_little_to_train_on(cli, herd):
    assert "Too little to train on" in cli("check", herd.table, "--where", "identity=striped-00").out


def test_check_suggests_a_catalogue_for_photos_with_no_names(cli, herd):
    assert "start with no names" in cli("check", herd.table.parent / "photos").out


def test_check_shows_what_it_understood_beside_what_is_wrong(check_foreign_table):
    done = check_foreign_table("-o", "clean.csv")

    assert done.code == 2
    assert not Path("clean.csv").exists()
    assert "row 4, Bild" in done.err
    assert "identity (Tier)" in done.err
    assert "1 animals in 2 encounters" in done.err
    assert "from 2024-02-01 to 2024-02-03" in done.err


def test_check_skips_bad_rows_if_asked_but_keeps_its_input(check_foreign_table):
    assert check_foreign_table("--skip-bad", "--json").json["annotations"] == 2
    assert "would be overwritten" in check_foreign_table("--skip-bad", "-o", "./t.csv").err


def test_check_previews_the_prepared_photos(cli):
    for seed in range(3):
        pixels, _ = newt_on_tray(seed, heading=seed, curl=1)
        save(Path(f"{seed}.png"), pixels)

    summary = cli("check", ".", "--preview", "--json").json

    assert summary["pose"] == "straight"
    assert Image.open("preview.png").width > 1000


def test_verify_prints_a_flat_verdict_and_draws_it(cli, project, herd, verifier):
    printed = cli("verify", herd.a, herd.b, "--plot", "evidence.png", "--json").json

    assert printed == asdict(verifier.verify(herd.a, herd.b))
    assert Image.open("evidence.png").width == 1200


def test_score_writes_the_listed_pairs_in_their_order(cli, project, herd, pair_file):
    assert cli("score", herd.table, pair_file, "-o", "scores.csv").code == 0

    scores = pd.read_csv("scores.csv", dtype=str)
    rows = scores[["a", "b", "model_version"]].to_numpy().tolist()
    assert rows == [["0003", "0001", "herd:1"], ["0001", "0002", "herd:1"]]


def test_score_leaves_out_pairs_with_a_row_that_was_not_selected(cli, project, herd, pair_file):
    summary = cli("score", herd.table, pair_file, "--where", "image_id=0001", "-o", "scores.csv", "--json").json
    assert summary["pairs"] == 0


def test_score_takes_all_pairs_if_none_are_listed(cli, project, herd):
    one_animal = [herd.table, "--where", "identity=striped-00"]
    annotations = cli("check", *one_animal, "--json").json["annotations"]

    summary = cli("score", *one_animal, "-o", "scores.csv", "--json").json

    assert summary["pairs"] == comb(annotations, 2)


def test_models_lists_each_version_with_its_aliases(cli, project):
    (version,) = cli("models", "--json").json["models"]
    assert version["model"] == "herd:1"
    assert version["aliases"] == ["champion"]


def test_an_exported_model_gives_the_same_verdict(cli, project, herd):
    assert cli("export", "--model", "herd@champion", "-o", "out/m.resight").code == 0
    assert cli("verify", herd.a, herd.b, "--model", "out/m.resight").out == cli("verify", herd.a, herd.b).out
