"""Other tools' real files. Where their photos are not at hand, plain ones stand in."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared, stand_ins

from resight import InputError, read_annotations
from resight.data.faults import Faults
from resight.data.photos import open_photo, read_pixels
from resight.data.reading import read_data
from resight.data.sheets import read_sheet
from resight.data.table import annotations_of
from resight.vision.chip import cut_chip

pytestmark = needs_shared
GZGC = SHARED / "formats" / "gzgc_sample"  # 19 photos of the Great Zebra and Giraffe Count, listed in three formats
TABLES = SHARED / "formats" / "tables"
EXIF = SHARED / "formats" / "exif"


def read_with_stand_ins(file, size=(3000, 2000)):
    """Return the file's annotation table, after putting a plain photo wherever it names one."""
    missing = set()
    for row_faults in read_data(TABLES / file).faults.rows.values():
        missing.update(Path("in", path) for _, path in row_faults)
    stand_ins("one.jpg", size=size)
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to("one.jpg")
    return read_annotations(TABLES / file, images="in")


@pytest.mark.parametrize(
    ("file", "image_id", "overhanging_id"),
    [("instances.json", "901", "2730"), ("metadata.csv", "900", "2729"), ("wildbook.xlsx", None, None)],
)
def test_the_zebra_sample_gives_the_same_animals_in_each_format(file, image_id, overhanging_id):
    table = read_annotations(GZGC / file)
    assert table["identity"].value_counts().to_dict() == {"IBEIS_PZ_0848": 11, "IBEIS_PZ_0291": 5, "IBEIS_PZ_0274": 3}
    assert table["path"].nunique() == 19
    assert table[["latitude", "theta", "viewpoint"]].isna().all(axis=None)
    (row,) = table[table["path"].str.endswith("000000000709.jpg")].itertuples()
    photo = open_photo(Path(row.path))
    assert (row.identity, photo.width, photo.height) == ("IBEIS_PZ_0848", 3000, 2000)
    if image_id:
        assert (row.image_id, row.bbox, row.time) == (image_id, (792, 101, 642, 410), datetime(2015, 3, 1, 14, 40, 48))
        boxes = table.set_index("image_id")["bbox"]
        assert boxes[overhanging_id][0] == -3  # a box may start outside its photo
    else:  # Wildbook's sheet has no ids, boxes or seconds
        assert (row.time, set(table["bbox"])) == (datetime(2015, 3, 1, 14, 40), {None})


def test_coco_and_csv_give_the_same_chips_and_scores(cascading):
    coco = read_annotations(GZGC / "instances.json")
    csv = read_annotations(GZGC / "metadata.csv")

    for a, b in zip(annotations_of(coco), annotations_of(csv), strict=True):
        np.testing.assert_array_equal(cut_chip(a, 100).pixels, cut_chip(b, 100).pixels)
    scores = cascading.score(coco)
    names = coco.set_index("image_id")["identity"]
    is_same_animal = scores["a"].map(names) == scores["b"].map(names)
    assert is_same_animal.value_counts().to_dict() == {True: 68, False: 103}
    pd.testing.assert_frame_equal(scores.iloc[:, 2:], cascading.score(csv).iloc[:, 2:])


def test_json_that_only_resembles_coco_is_refused():
    with pytest.raises(InputError, match="is not a COCO file"):
        read_annotations(GZGC / "reference_batch.json")


@pytest.mark.parametrize(
    ("file", "rows_and_animals", "empty_cells", "first_path", "first_row"),
    [
        (
            "wildlife_datasets/GiraffeZebraID.csv",
            (30, 14),
            {"time": 5},
            "gzgc.coco/images/train2020/000000000001_0.jpg",
            {"identity": "IBEIS_PZ_1561", "time": datetime(2015, 3, 1, 14, 53, 46)},
        ),
        (
            "wildlife_datasets/LeopardID2022.csv",
            (30, 2),
            {"identity": 5},
            "leopard.coco/images/train2022/000000000001_0.jpg",
            {"identity": "9ec659d2-2183-4f55-8882-1fe87e13d5f4"},
        ),
        (
            "wildlife_datasets/turtles.csv",
            (2, 2),
            {},
            "images/t281/ILXxnZwvNh.JPG",
            {
                "identity": "t281",
                "bbox": (769, 593, 135, 145),
                "viewpoint": "upleft",
                "time": datetime(2016, 7, 11, 16, 53, 31),
            },
        ),
        (
            "wildme_coco/gzgc_first5.json",
            (5, 3),
            {},
            "000000000001.jpg",
            {
                "image_id": "1",
                "identity": "IBEIS_PZ_1561",
                "bbox": (895.5, 437, 1221, 690),
                "theta": 0,
                "viewpoint": "left",
                "species": "zebra_plains",
                "time": datetime(2015, 3, 1, 14, 53, 46),
                "latitude": -1.351341,
                "longitude": 36.800374,
            },
        ),
        (
            "miewid/beluga.csv",
            (8, 6),
            {},
            "000000000001.jpg",
            {"identity": "411", "bbox": (0, 0, 70, 440), "theta": 0, "viewpoint": "right", "species": "beluga_whale"},
        ),
        (
            "wildbook/encounter_export.csv",
            (3, 2),
            {"time": 1},
            "image-ok-0.jpg",
            {
                "identity": "Individual_1",
                "bbox": (500, 0, 500, 500),
                "viewpoint": "right",
                "species": "lynx pardinus",
                "time": datetime(2025, 5, 3),
                "latitude": pytest.approx(37.154144),
                "longitude": pytest.approx(-6.73074),
            },
        ),
    ],
)
def test_another_tools_table_is_read(file, rows_and_animals, empty_cells, first_path, first_row):
    table = read_with_stand_ins(file)
    assert (len(table), table["identity"].nunique()) == rows_and_animals
    assert {column: table[column].isna().sum() for column in empty_cells} == empty_cells
    assert table["path"][0] == str(Path("in", first_path).absolute())
    assert {column: table[column][0] for column in first_row} == first_row


@pytest.mark.parametrize(
    ("file", "columns"),
    [("WildbookStandardFormat", 27), ("sighting_import", 17), ("individual_catalog_import", 12), ("minimum_import", 8)],
)
def test_wildbooks_empty_templates_are_recognised_and_refused(file, columns):
    path = TABLES / "wildbook" / f"{file}.xlsx"
    assert read_sheet(path, lambda row: "encountergenus" in row, "", Faults("")).cells.shape == (0, columns)
    assert read_data(path).format == "wildbook"
    with pytest.raises(InputError, match="no usable photos"):
        read_annotations(path)


def test_the_camtrap_dp_example_gives_the_one_observation_whose_photo_is_at_hand():
    (row,) = read_annotations(TABLES / "camtrap_dp", skip_bad=True).itertuples()
    assert (row.image_id, row.identity, row.species, row.group) == ("7ab33b3a_1", None, "Ardea", "7245a2aa")
    assert (row.time, row.latitude, row.longitude) == (datetime(2021, 4, 11, 19, 43, 9, tzinfo=UTC), 50.699, 4.013)
    assert row.path.endswith("media/20210531082538-RCNX0031.JPG")
    assert tuple(map(round, row.bbox)) == (736, 884, 675, 450)
    assert len(read_data(TABLES / "camtrap_dp").listed) == 20


def test_times_and_places_come_from_exif():
    table = read_annotations(EXIF / "gps")
    assert list(map(str, table["time"])) == [f"2008-10-22 {clock}" for clock in ("16:28:39", "16:38:20", "17:00:07")]
    places = [[43.467448, 11.885127], [43.467082, 11.884538], [43.464455, 11.881478]]
    np.testing.assert_allclose(table[["latitude", "longitude"]].astype(float), places, atol=1e-6, rtol=0)


def test_all_eight_exif_orientations_give_the_same_upright_picture():
    photos = [annotation.photo for annotation in annotations_of(read_annotations(EXIF / "orientation"))]
    assert [photo.orientation for photo in photos] == list(range(1, 9))
    assert {(photo.width, photo.height) for photo in photos} == {(1200, 1800)}
    first, *others = (read_pixels(photo, 1 / 8).astype(int) for photo in photos)
    assert max(np.abs(pixels - first).mean() for pixels in others) < 5
