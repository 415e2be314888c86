"""A user's feature file as a feature group: its values, its cache, its learning and its mistakes."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, save, texture
from own_files import BRIGHTNESS, PAIR, group_of, save_model_with

import resight
from resight import InputError
from resight.data.rows import read_row
from resight.features.deep import DEEP_NAMES
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.file_reading import RESERVED_TITLES, read_source
from resight.features.keypoints import KeypointFeatures
from resight.ops.packaging import pinned_requirements
from resight.runtime.cache import Cache
from resight.runtime.workers import computed
from resight.vision.description import Extractor

EXTRACTOR = Extractor(chip_size=64, keypoints=20)
LEARNING = """\
import numpy as np
NAMES = ["gap", "animals"]
def describe(pixels, foreground):
    return {"mean": pixels.mean()}
def learn(descriptions, animals):
    return {"spread": np.ptp([each["mean"] for each in descriptions]), "animals": len(set(animals))}
def measure(a, b, learned):
    return [abs(a["mean"] - b["mean"]) / learned["spread"], learned["animals"]]
"""


@pytest.fixture
def greys():
    """Annotations of three plain photos, whose pixels are 10, 40 and 130."""
    return [read_row({"path": save(Path(f"{grey}.png"), np.full((40, 40), grey, np.uint8))}) for grey in (10, 40, 130)]


def features_of(pairs, *groups, cache=Cache()):  # noqa: B008 - it is frozen
    feature_set = FeatureSet(EXTRACTOR, groups)
    return compute_features(pairs, feature_set, cache)[feature_set.names]


def test_features_are_named_after_their_file_and_the_same_in_either_order(greys):
    a, b, _ = greys
    signed = group_of(BRIGHTNESS.replace("abs(a - b)", "a - b").replace('"gap"', '"label"'))

    features = features_of([(a, b), (b, a)], signed)

    assert features.to_dict("list") in ({"own(label)": [30, 30]}, {"own(label)": [-30, -30]})


def test_an_edit_recomputes_that_group_alone(greys, tmp_path):
    cache = Cache(tmp_path / "cache")
    others = [KeypointFeatures((1.0,)), group_of(BRIGHTNESS + "# another\n", "other.py")]
    features_of([greys[:2]], *others, group_of(BRIGHTNESS), cache=cache)
    before = computed.copy()

    edited = features_of([greys[:2]], *others, group_of(BRIGHTNESS.replace("abs(", "2 * abs(")), cache=cache)

    assert edited["own(gap)"].item() == 60
    assert computed - before == {"own descriptions": 2, "features": 1}


def test_what_a_file_learns_is_stored_with_its_model(greys):
    photos = SimpleNamespace(annotations=greys, animal=np.array([7, 7, 9]), extractor=EXTRACTOR, cache=Cache())
    group = group_of(LEARNING).learn(photos)

    stored = resight.load(save_model_with(group, "m.resight")).trusting(group.source.sha256)

    assert features_of([greys[:2]], *stored.model.features.files).to_numpy().tolist() == [[30 / 120, 2]]


def test_an_explanation_credits_a_file_by_its_name():
    group = group_of(BRIGHTNESS)
    verifier = resight.load(save_model_with(group, "m.resight", threshold=0)).trusting(group.source.sha256)
    assert "own.py" in verifier.verify(*PAIR).explain().contributions.index


def test_a_file_that_changes_its_arguments_affects_no_other_pair_or_group(greys):
    a, b, _ = greys
    vandal = BRIGHTNESS.replace("return pixels.mean()", "pixels += 1; return pixels[0, 0] * 1.0")
    vandal = vandal.replace("return [abs(a - b)]", "a += 5; return [a[0] + b[0]]")

    features = features_of([(a, b), (a, a)], group_of(vandal, "vandal.py"), group_of(BRIGHTNESS))

    assert features.to_numpy().tolist() == [[11 + 41 + 5, 30], [11 + 11 + 5, 0]]


def test_what_a_file_prints_stays_out_of_a_commands_result(capsys):
    group_of(BRIGHTNESS + "print('hello')\n")
    assert tuple(capsys.readouterr()) == ("", "hello\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def measure", "def compare", "own.py: the file must define a function measure(a, b)"),
        ("(pixels, foreground)", "(pixels)", "line 5: the file must define a function describe(pixels, foreground)"),
        (
            "def measure",
            "def learn(x, y): pass\ndef measure",
            "must define a function measure(a, b, learned)",
        ),
        ('["gap"]', '"gap"', "line 3: NAMES must list"),
        ('["gap"]', '["gap", "gap"]', "line 3: NAMES has 'gap' twice"),
        ('["gap"]', '["gap"]\nRANGES = {"gaps": (0, 1)}', "line 4: RANGES has 'gaps', which is not in NAMES"),
        ('["gap"]', '["gap"]\nRANGES = {"gap": (1, 0)}', "line 4: RANGES must give a low and a high end"),
        ("measure(a, b):", "measure(a, b)", "line 8: SyntaxError: expected ':'"),
        ("import pathlib", "import pathlib\nfrom . import near", "line 2: . cannot be imported"),
        ("import pathlib", "import pathlib; raise SystemExit(3)", "line 1: SystemExit: 3 (while loading the file)"),
        ("pixels.mean()", "pixels.reshape(7)", "line 6: ValueError: cannot reshape"),
        ("pixels.mean()", "pixels.maen()", "(while running describe on 10.png)"),
        ("pixels.mean()", "'dark'", "line 5: describe must return an array of numbers"),
        ("pixels.mean()", "__import__('random').random()", "line 5: describe gave two results"),
        ("abs(a - b)", "__import__('random').random()", "line 8: measure gave two results"),
        ("abs(a - b)", "a, b", "line 8: measure returned 2 number(s), but NAMES has 1"),
        ("abs(a - b)", "float('inf')", "line 8: measure returned an infinite or huge 'gap'"),
        ("abs(a - b)", "-1e300", "(running measure on 10.png and 40.png)"),
        ("return [abs(a - b)]", "abs(a - b)", "line 8: measure returned None, but must return a list of numbers"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(greys, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        group_of(BRIGHTNESS.replace(old, new)).rehearse(greys[:2], EXTRACTOR, Cache())
    assert str(caught.value).startswith("own.py")


def test_no_file_can_take_the_names_of_the_built_in_features(cascading):
    built_in = [*cascading.model.features.names, *DEEP_NAMES]
    assert {name.partition("(")[0] for name in built_in} <= set(RESERVED_TITLES)
    with pytest.raises(InputError, match="would clash"):
        group_of(BRIGHTNESS, "look.py")


def test_a_files_libraries_are_pinned_and_a_file_beside_it_is_not_imported(monkeypatch, cascading):
    Path("near.py").write_text("open('near ran', 'w')")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(InputError, match="line 1: near cannot be imported"):
        group_of("import near\n" + BRIGHTNESS)
    assert not Path("near ran").exists()

    needing = resight.load(save_model_with(group_of("import yaml\n" + BRIGHTNESS), "m.resight"))
    added = set(pinned_requirements(needing)) - set(pinned_requirements(cascading))
    assert [pin.split("==")[0] for pin in added] == ["pyyaml"]


def test_a_file_from_windows_has_the_same_content():
    Path("own.py").write_bytes(BRIGHTNESS.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_source(Path("own.py")) == BRIGHTNESS.encode()


def test_the_example_is_short_finds_a_shifted_copy_and_copes_with_a_blank(greys):
    text = (ROOT / "examples/corners.py").read_text()
    group = group_of(text, "corners.py")
    crops = {"a": texture(0)[:, :360], "shifted": texture(0)[:, 20:380], "other": texture(1)}
    a, shifted, other = (read_row({"path": save(Path(f"{name}.png"), crop)}) for name, crop in crops.items())

    def agreeing(*pair):
        described = (group.describe(annotation, Extractor(), Cache()) for annotation in pair)
        return group.measure(*described, SimpleNamespace(pair=pair))[0]

    assert len(text.splitlines()) < 30
    assert text in (ROOT / "docs/own-features.md").read_text()
    assert agreeing(a, shifted) > 40 > 15 > agreeing(a, other) > agreeing(a, greys[0]) == 0
