import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from helpers import STORED

import resight
from resight import InputError, Verifier
from resight.features.metadata import GLOBAL_NAMES, MetadataFeatures
from resight.model.file_format import FORMAT_VERSION, describe_model
from resight.runtime.cache import Cache

PAIR = {"path": STORED / "a.jpg", "viewpoint": "left"}, {"path": STORED / "b.jpg", "viewpoint": "left"}
OLD_FILES = [STORED / f"format-{version}.resight" for version in (1, 2, 3)]


def rewrite(path, change):
    """Apply `change` to the JSON of a verifier file."""
    with zipfile.ZipFile(path) as archive:
        description = json.loads(archive.read("model.json"))
        arrays = archive.read("arrays.npz")
    change(description)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("arrays.npz", arrays)


@pytest.mark.parametrize("file", OLD_FILES, ids=lambda file: file.stem)
def test_an_old_file_saved_again_is_the_same_model(file):
    old = resight.load(file)
    old.save("new.resight")
    new = resight.load("new.resight")

    assert new.card["format_version"] == FORMAT_VERSION
    assert json.dumps(describe_model(new.model)) == json.dumps(describe_model(old.model))
    assert new.model.features == old.model.features
    assert new.model.record.keys() == old.model.record.keys()
    assert new.verify(*PAIR, cascade=True) == old.verify(*PAIR, cascade=True)


@pytest.mark.parametrize("file", OLD_FILES, ids=lambda file: file.stem)
def test_a_feature_that_a_group_gains_does_not_shift_a_stored_models_columns(file, monkeypatch):
    before = resight.load(file).verify(*PAIR)
    measure = MetadataFeatures.measure
    monkeypatch.setattr(MetadataFeatures, "names", ["inserted", *GLOBAL_NAMES])
    monkeypatch.setattr(MetadataFeatures, "measure", lambda *arguments: [1e6, *measure(*arguments)])

    assert Verifier.load(file, Cache.default()).verify(*PAIR) == before


def test_the_stored_names_and_not_the_groups_order_decide_the_columns():
    model = resight.load(OLD_FILES[1]).model
    reordered = replace(model.features, groups=model.features.groups[::-1])
    Verifier(replace(model, features=reordered)).save("reordered.resight")

    loaded = resight.load("reordered.resight")
    assert loaded.verify(*PAIR) == Verifier(model).verify(*PAIR)
    np.testing.assert_array_equal(loaded.model.feature_names, model.features.names)


@pytest.mark.parametrize(
    "change",
    [
        lambda description: description["features"]["names"].append("future(feature)"),
        lambda description: description["features"]["groups"].append({"kind": "future", "settings": {}}),
        lambda description: description["features"]["groups"][0]["settings"].update(future=1),
        lambda description: description["features"]["extractor"].update(version=99),
    ],
)
def test_a_file_that_needs_an_unknown_feature_asks_for_an_upgrade(change):
    resight.load(OLD_FILES[0]).save("future.resight")
    rewrite("future.resight", change)

    with pytest.raises(InputError, match="newer resight"):
        resight.load("future.resight")
