"""The calls that a notebook makes, on stored models. tests/slow/test_notebook.py runs them in a kernel."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, STORED, save, survey
from PIL import Image

import resight
from resight import InputError

A, B = STORED / "a.jpg", STORED / "b.jpg"


def test_dir_lists_the_documented_names_and_imports_none_of_them():
    script = "import sys, resight; dir(resight); assert not {'numpy', 'pandas', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert dir(resight) == sorted([*resight.__all__, "__version__"])
    for name in resight.__all__:
        assert getattr(resight, name).__doc__
        assert f"`{name}" in reference


def test_pictures_get_the_verdict_of_their_files(cascading):
    a, b = (np.asarray(Image.open(path)) for path in (A, B))
    assert cascading.verify(a, b / 255) == cascading.verify(save("b.png", b), save("a.png", a))
    assert cascading.verify(Image.open(A), Image.open(B)) == cascading.verify(A, B)
    with pytest.raises(InputError, match="holds pictures in its column 'path'"):
        cascading.score(pd.DataFrame({"path": [a, b]}))


def test_a_pairs_features_are_those_behind_its_verdict(cascading):
    features = cascading.features({"path": A, "quality": 2}, {"path": B, "quality": 5})
    assert tuple(features.index) == cascading.model.feature_names
    assert features["global(qual_delta)"] == 3
    pd.testing.assert_series_equal(cascading.features(A, B), cascading.features(B, A))
    predictions = cascading.model.predict(cascading.features(A, B).to_frame().T.assign(blank=0))
    assert predictions.photobomb[0] == cascading.verify(A, B).p_photobomb


@pytest.mark.slow
def test_the_evidence_figure_is_the_commands_plot(cli, stored, cascading):
    cli("verify", A, B, "--model", stored, "--plot", "command.png")
    figure = resight.plot_evidence(A, Image.open(B), model=cascading)
    assert figure._repr_png_() == Path("command.png").read_bytes()
    figure.savefig("figure.pdf")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def known():
    return pd.read_csv(survey("t.csv", "1a", "1b", "2a", "2b", "3a", identity=list("11223"), site=list("nsnnn")))


@pytest.mark.parametrize("with_model", [False, True])
def test_search_ranks_frames_as_the_command_ranks_files(cli, known, stored, with_model):
    flags = ["--model", stored] if with_model else ["--matcher", "lnbnn"]
    cli("search", "t.csv", "--in", "t.csv", "-o", "out.csv", "--top", 2, "--pose", "box", *flags)
    found = resight.search(known[:4], known, model=stored if with_model else None, top=2, pose="box")
    pd.testing.assert_frame_equal(found, pd.read_csv("out.csv", dtype={"identity": str})[:8], check_dtype=False)
    assert list(found.query("rank == 1")["image_id"]) == ["1b", "1a", "2b", "2a"]


def test_a_query_may_be_a_picture_or_a_row(known):
    def best(query, **options):
        return resight.search(query, known, pose="box", **options).iloc[0][["query", "image_id"]].tolist()

    picture = np.asarray(Image.open("1a.png"))
    assert best(picture) == ["query", "1b"]  # and not its own photo
    assert best(known.iloc[2]) == best(next(known[2:].itertuples())) == ["2a", "2b"]
    assert best({"path": picture, "site": "n"}, same="site")[1] != "1b"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"matcher": "sift"}, "The matchers are verifier, lnbnn"),
        ({"matcher": "lnbnn", "model": "zebras"}, "uses no model"),
        ({"pose": "flat"}, "is not a pose"),
        ({"top": 0}, "above 0"),
    ],
)
def test_a_bad_choice_is_named_before_anything_is_read(options, cause):
    with pytest.raises(InputError, match=cause):
        resight.search("lost.jpg", "lost.csv", **options)
