"""A data frame is read as its CSV file would be."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stand_ins
from PIL import Image

from resight import InputError, read_annotations
from resight.data.reading import read_data
from resight.training.labels import read_population
from resight.training.split import split_animals


@pytest.fixture
def frame():
    """A table as pandas holds one, with other headers than resight's and an index that repeats."""
    stand_ins("photos/a.jpg", "photos/b.jpg")
    columns = {
        "File Name": [Path("photos/a.jpg"), "photos/b.jpg", " photos/b.jpg"],
        "Animal": pd.Categorical(["007", None, "NA"]),
        "bbox": [[1, 2, 30, 40], np.nan, np.array([5, 6, 70, 80])],
        "Timestamp": pd.to_datetime(["2024-02-01 14:30:00.5", None, "2024-03-01 00:00:00.0"]).tz_localize("+03:00"),
        "quality": [4, np.nan, 2],
        "lat": np.array([-1.3, np.nan, 0.1], np.float32),
        "lon": pd.array([36.8, None, 37], "Float32"),
        "age": pd.array([3, None, 11], "Int64"),
    }
    return pd.DataFrame(columns, index=["x", "x", ("y", 1)])


def test_a_frame_gives_the_table_of_its_csv_file_and_is_not_changed(frame):
    before = frame.copy(deep=True)
    frame.to_csv("t.csv", index=False)
    table = read_annotations(frame)
    pd.testing.assert_frame_equal(table, read_annotations("t.csv"))
    pd.testing.assert_frame_equal(frame, before)
    assert list(table["image_id"]) == ["photos/a.jpg", "photos/b.jpg#3", "photos/b.jpg#4"]
    assert (table["identity"][0], table["latitude"][0], table["time"][0].day) == ("007", -1.3, 1)
    pd.testing.assert_frame_equal(read_annotations(table), table)


def test_a_named_index_is_a_column(frame):
    table = read_annotations(frame.set_index(["File Name", "Animal"]))
    pd.testing.assert_frame_equal(table, read_annotations(frame))
    assert len(read_annotations(frame.set_index("Animal", drop=False))) == 3


def test_the_reading_options_apply():
    stand_ins("photos/a.jpg", "photos/b.jpg")
    frame = pd.DataFrame({0: ["a.jpg", "b.jpg", "lost.jpg"], "who": [1.0, 2.0, np.nan], "site": ["n", "s", "n"]})
    options = {"columns": {"path": "0", "identity": "who"}, "images": "photos", "where": {"site": "n"}}
    table = read_annotations(frame, skip_bad=True, **options)
    assert table[["path", "identity"]].to_numpy().tolist() == [[str(Path("photos/a.jpg").absolute()), "1"]]


def test_faults_are_those_of_the_file_with_the_index_labels(frame):
    frame = frame.assign(quality=[4, 9, 2]).set_axis([10, 20, 30])
    frame.to_csv("t.csv", index=False)
    of_file, of_frame = (read_data(data).faults.report().splitlines() for data in ("t.csv", frame))
    assert of_frame == ["The data frame has 1 bad row:", f"{of_file[1]} (index 20)", of_file[2]]
    assert of_frame[1].startswith("  row 3, quality '9'")


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (pd.DataFrame({"who": ["a"]}), {}, r"needs a header row that names 'path'.* \['who'\]"),
        (pd.DataFrame(), {}, "needs a header row"),
        (pd.DataFrame({"path": []}), {}, "no usable photos"),
        (pd.DataFrame([["a", "b"]], columns=["path", "path"]), {}, "more than one column"),
        (pd.DataFrame({"image": [np.zeros((9, 9, 3))]}), {}, "holds pictures in its column 'image'"),
        (pd.DataFrame({"path": ["a.jpg"]}), {"format": "coco"}, "cannot be read from a data frame"),
        ({"path": ["a.jpg"]}, {}, "a path or a pandas data frame, but got a value of type dict"),
    ],
)
def test_what_is_no_table_of_photos_is_named(data, options, cause):
    with pytest.raises(InputError, match=cause):
        read_annotations(data, **options)


def test_pictures_beside_the_paths_are_passed_over(frame):
    thumbnails = pd.Series([Image.new("L", (4, 3))] * 3, frame.index, object)
    assert read_annotations(frame.assign(thumbnail=thumbnails))["thumbnail"][0] == "L image of 4 x 3 pixels"


def test_frames_of_the_herd_have_the_fingerprint_of_its_files(herd):
    def fingerprint(data, pairs):
        return split_animals(read_population(read_data(data, images=herd.table.parent), [pairs], 1)).fingerprint

    table = pd.read_csv(herd.table, parse_dates=["time"], dtype={"identity": "category"}).sample(frac=1, random_state=0)
    pairs = pd.read_csv(herd.pairs)
    assert fingerprint(table, pairs) == fingerprint(herd.table, herd.pairs)
    with pytest.raises(InputError, match=r"frame of pairs has 1 bad row:\n  row 2, a 'lost': is not an image_id"):
        fingerprint(table, pairs[:1].assign(a="lost"))
