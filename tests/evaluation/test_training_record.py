from pathlib import Path

import pandas as pd
import pytest
from helpers import save, texture
from PIL import ExifTags, Image

import resight
from resight.evaluation.training_record import recognise, recorded_verdicts, trained_on
from resight.runtime.cache import Cache
from resight.training.labels import gather


@pytest.fixture
def table(herd):
    return resight.read_annotations(herd.table)


@pytest.fixture
def record(verifier):
    return verifier.model.record


@pytest.fixture
def older_record(record):
    """Without the arrays per annotation, as earlier releases wrote it."""
    return {name: record[name] for name in ("seen", "pairs", "p_positive", "decision")}


def renamed(table):
    return table.assign(identity="new " + table["identity"])


def saved_again(table):
    """With other EXIF and compression, as a photo editor leaves them."""
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "someone"
    for path in table["path"]:
        Image.open(path).save(Path(path).name, exif=exif, quality=70)
    return table.assign(path=[Path(path).name for path in table["path"]])


def population(*tables, strangers=()):
    """The tables' animals, and one in a new photo for each name in `strangers`."""
    rows = [row for table in tables for row in table[["path", "identity", "bbox"]].to_dict("records")]
    rows += [{"path": save(f"stranger{k}.png", texture(k)), "identity": name} for k, name in enumerate(strangers)]
    pd.DataFrame(rows).to_csv("table.csv", index=False)
    return gather(resight.read_annotations("table.csv"), None, encounter_gap=1)


def new_names(animals, record):
    return set(animals.identities[~recognise(animals, record, Cache.default()).seen])


def test_edited_photos_of_renamed_animals_are_known_by_their_pixels(table, record, verifier):
    animals = population(renamed(saved_again(table)), strangers=["striped-00"])
    assert new_names(animals, record) == {"striped-00"}
    assert trained_on(verifier, animals.annotations) == len(table)
    index_of_key = recognise(animals, record, Cache.default()).index_of_key
    assert len(recorded_verdicts(record, index_of_key)) == len(record["pairs"])


def test_another_box_in_a_photo_with_edited_metadata_is_known(table, record):
    content = Path(table["path"].iloc[0]).read_bytes()
    Path("commented.jpg").write_bytes(content[:2] + b"\xff\xfe\x00\x04hi" + content[2:])
    edited = table[:1].assign(path="commented.jpg", identity="other", bbox="[0, 0, 100, 100]")
    assert new_names(population(edited), record) == set()


def test_a_name_counts_only_where_the_table_names_animals_as_in_training(table, record):
    others = table[table["identity"] != "striped-00"]
    assert new_names(population(others, strangers=["striped-00"]), record) == set()
    assert new_names(population(strangers=["striped-00"]), record) == {"striped-00"}
    swapped = others.assign(identity=others["identity"].to_numpy()[::-1])
    assert new_names(population(swapped, strangers=["striped-00"]), record) == {"striped-00"}


def test_an_older_record_goes_by_files_and_by_names_that_nothing_contradicts(table, older_record):
    assert new_names(population(saved_again(table[:9])), older_record) == set()
    assert new_names(population(renamed(table), strangers=["striped-00"]), older_record) == {"striped-00"}
