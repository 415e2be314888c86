import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from helpers import stand_ins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from resight import InputError, read_annotations
from resight.cli.reading import FORMATS
from resight.data import formats
from resight.data.reading import read_data
from resight.data.table import write_annotations
from resight.training.labels import read_population

COCO = {
    "categories": [{"id": 0, "name": "giraffe"}, {"id": 1, "name": "zebra"}],
    "images": [
        {"id": 1, "file_name": "a.png", "width": 400, "height": 300, "date_captured": "2015-03-01 14:53:46"}
        | {"gps_lat_captured": "-1.000000", "gps_lon_captured": "36.8"},
        {"id": 2, "file_name": "b.png", "date_captured": "NA"}
        | {"gps_lat_captured": "-1.000000", "gps_lon_captured": "-1.000000"},
    ],
    "annotations": [
        {"id": 7, "image_id": 1, "category_id": 1, "bbox": [-3, 20.5, 100, 50], "theta": 0.5, "viewpoint": "upright"}
        | {"name": "007", "individual_ids": [7], "review_ids": [[8, "positive"], [9, "unreviewed"], [99, "negative"]]},
        {"id": 8, "image_id": 2, "category_id": 1, "bbox": [0, 0, 90, 50], "theta": "none", "name": "____"}
        | {"individual_ids": [8], "review_ids": [[7, "positive"], [9, "negative"]]},
        {"id": 9, "image_id": 2, "category_id": 0, "bbox": [200, 0, 90, 50], "name": "____", "individual_ids": [9]},
    ],
    "parts": [{"id": 1, "annot_id": 7, "bbox": [0, 0, 9, 9]}],
}
DETECTIONS = {
    "detection_categories": {"1": "person", "2": "animal"},
    "info": {"detector_metadata": {"typical_detection_threshold": 0.5}},
    "images": [
        {
            "file": "pond\\a.png",
            "detections": [
                {"category": "2", "conf": 0.9, "bbox": [0.25, 0.5, 0.5, 0.25]},
                {"category": "2", "conf": 0.3, "bbox": [0, 0, 0.1, 0.1]},
                {"category": "1", "conf": 0.9, "bbox": [0, 0, 0.2, 0.2]},
            ],
        },
        {
            "file": "pond\\b.png",
            "detections": [{"category": "2", "conf": 0.6, "bbox": [x, 0, 0.5, 1]} for x in (0, 0.5)],
        },
        {"file": "road\\a.png", "detections": []},
        {"file": "road\\c.png", "failure": "cannot open", "detections": None},
        {"file": "road\\d.mp4", "frame_rate": 30, "detections": [{"category": "2", "conf": 1, "bbox": [0, 0, 1, 1]}]},
    ],
}
WILDBOOK = """Encounter.MediaAsset0,Encounter.mediaAsset1,Encounter.mediaAsset1.keywords,Encounter.mediaAsset0.quality,\
MarkedIndividual.individualID,Encounter.year,Encounter.month,Encounter.day,Encounter.hour,Encounter.minutes,\
Encounter.dateInMilliseconds,Encounter.genus,Encounter.specificEpithet,Sighting.sightingID,Encounter.locationID
a.png,b.png,scar_Left,0,12,2024,5,31,9,5,,Equus,grevyi,s1,north
c.png,,,4,,2024,,,,,,,,s1,north
d.png,,,,12,,,,,,1717165800000,,,,south
,,,,13,2024,6,1,,,,,,,south
"""
CAMTRAP = {
    "deployments": "deploymentID,locationName,latitude,longitude\nd1,ford,50.5,4.25",
    "media": "mediaID,deploymentID,timestamp,filePath,fileName,fileMediatype\n"
    "m1,d1,2021-04-11T00:30:00+01:00,https://example.org/1/file,a.png,image/png\n"
    "m2,d1,2021-04-11T00:31:00+01:00,media/b.png,,image/png\nm3,d1,2021-04-11T00:32:00+01:00,media/c.mp4,,video/mp4",
    "observations": "observationID,mediaID,eventID,observationLevel,observationType,count,individualID,"
    "bboxX,bboxY,bboxWidth,bboxHeight\no0,,e1,event,animal,1,fox1,,,,\no1,m1,e1,media,animal,1,fox1,0.25,0.5,0.5,0.25\n"
    "o2,m2,e1,media,animal,2,fox1,0,0,1,1\no3,m2,e1,media,animal,NA,NA,0.5,0.5,,\no4,m2,e1,media,human,1,,,,,\n"
    "o5,m3,e1,media,animal,1,,,,,",
}


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def read(data, format_found, **options):
    """Which also checks that the clean table reads back the same."""
    dataset = read_data(data, **options).settled()
    write_annotations(dataset.table, Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), dataset.table)
    assert dataset.format == format_found
    return dataset


def rows(dataset, *columns):
    return [tuple(row) for row in dataset.table[list(columns)].to_numpy()]


def test_the_command_offers_every_format():
    assert FORMATS == formats.FORMATS


def test_a_folder_gives_its_levels_as_columns_and_names_only_when_asked():
    stand_ins("in/007/Left/1.png", "in/007/right/1.png", "in/Bo/2.JPG", "in/unknown/3.png", "in/4.png")
    for stray in ("._4.png", ".DS_Store", "Thumbs.db", "__MACOSX/Bo/2.JPG", "Bo/@eaDir/2.JPG/small.jpg", "Bo/5.cr2"):
        write(f"in/{stray}", "x")
    plain = read("in", "folder")
    assert rows(plain, "image_id", "identity", "folder", "folder2")[:3] == [
        ("007/Left/1.png", None, "007", "Left"),
        ("007/right/1.png", None, "007", "right"),
        ("4.png", None, "", ""),
    ]
    assert "--format individuals" in plain.notes[0]
    assert plain.notes[1].endswith("not read: 1 .cr2.")
    assert len(read_annotations("in", where={"folder": "bo"})) == 1
    assert rows(read("in", "individuals", format="individuals"), "identity", "viewpoint") == [
        *(("007", "left"), ("007", "right"), (None, None), ("Bo", None), (None, None))
    ]
    stand_ins("dated/Bo/1/a.png", "dated/Bo/2024-05/b.png")
    assert set(read_annotations("dated", format="individuals")["viewpoint"]) == {None}


def test_wildlife_datasets():
    stand_ins("images/a.png")
    text = ',image_id,identity,path,bbox,date,position\n0,0,t1,images/a.png,"[1, 2, 30, 40]",2016-07-11,topleft\n'
    found = read(write("m.csv", f"{text}1,1,unknown,images/a.png,,,"), "wildlife-datasets")
    assert rows(found, "image_id", "identity", "bbox", "time", "viewpoint") == [
        ("0", "t1", (1, 2, 30, 40), datetime(2016, 7, 11), "upleft"),
        ("1", None, None, None, None),
    ]


def test_miewid_names_belong_to_their_species():
    stand_ins("images/a.png")
    lines = [f"none,{each},a.png,/their/disk/a.png,0,0,70,40" for each in ("1,beluga", "1,orca", "2,orca")]
    write("m.csv", "\n".join(["theta,name,species,file_name,file_path,x,y,w,h", *lines]))
    found = read("m.csv", "miewid")
    assert list(found.table["identity"]) == ["1 (beluga)", "1 (orca)", "2"]
    assert set(rows(found, "bbox", "theta")) == {((0, 0, 70, 40), None)}


def test_a_placeholder_in_two_species_is_no_name():
    stand_ins("a.png")
    write("m.csv", "name,species,file_name,theta,x,y,w,h\nnew,beluga,a.png,0,0,0,9,9\nnew,orca,a.png,0,20,0,9,9")
    assert list(read("m.csv", "miewid").table["identity"]) == [None, None]


@pytest.mark.parametrize("file", ["w.csv", "w.xlsx"])
def test_a_wildbook_row_is_one_encounter(file):
    stand_ins(*(f"photos/{name}.png" for name in "abcd"))
    write("w.csv", WILDBOOK)
    book = Workbook()
    book.active.append(["Info"])
    sheet = book.create_sheet("Data")
    for line in WILDBOOK.splitlines():
        sheet.append([int(cell) if cell.isdigit() else cell or None for cell in line.split(",")])
    book.save("w.xlsx")
    found = read(file, "wildbook")
    assert rows(found, "image_id", "identity", "viewpoint", "quality", "time", "species", "group") == [
        ("a.png", "12", None, 1, datetime(2024, 5, 31, 9, 5), "Equus grevyi", "s1"),
        ("b.png", "12", "left", None, datetime(2024, 5, 31, 9, 5), "Equus grevyi", "s1"),
        ("c.png", None, None, 5, None, None, "s1"),
        ("d.png", "12", None, None, datetime(2024, 5, 31, 14, 30, tzinfo=UTC), None, None),
    ]
    assert list(pd.factorize(found.table["encounter"])[0]) == [0, 0, 1, 2]
    assert found.notes == [
        "1 row(s) name no photo, and were left out.",
        "1 row(s) give only a part of their date, such as the year, which counts as no date.",
    ]
    assert len(read_annotations(file, where={"Encounter.locationID": "south"})) == 1
    Path("photos/b.png").unlink()
    assert list(read_annotations(file, skip_bad=True)["image_id"]) == ["a.png", "c.png", "d.png"]


def test_a_workbooks_own_dates_and_numbers(photo):
    book = Workbook()
    for sheet in (book.active, book.create_sheet("2025")):
        for row in (["Survey"], [], ["Photo", "Individual", "Date", "Time", "Lat", "Lon"]):
            sheet.append(row)
        sheet.append(["p.png", 7.0, datetime(2024, 2, 1), datetime(1, 1, 1, 14, 30).time(), -1.25, 36])
        sheet["B4"].number_format, sheet["E4"].number_format = "000", "0.0"
    book.save("t.xlsx")
    found = read("t.xlsx", "table")
    assert rows(found, "identity", "time", "latitude") == [("007", datetime(2024, 2, 1, 14, 30), -1.25)]
    assert "not '2025'" in found.notes[0]


def test_wbias_coco_and_its_reviews(cli):
    stand_ins("set/images/train2020/a.png", "set/images/train2020/b.png", "set/images/test2020/a.png")
    file = write("set/annotations/instances_train2020.json", COCO)
    found = read(file, "coco")
    assert rows(found, "image_id", "identity", "bbox", "theta", "viewpoint", "species", "latitude", "time") == [
        ("7", "007", (-3, 20.5, 100, 50), 0.5, "upright", "zebra", -1, datetime(2015, 3, 1, 14, 53, 46)),
        ("8", None, (0, 0, 90, 50), None, None, "zebra", None, None),
        ("9", None, (200, 0, 90, 50), None, None, "giraffe", None, None),
    ]
    assert found.reviews.to_numpy().tolist() == [["7", "8", "positive", None], ["8", "9", "negative", None]]
    population = read_population(read("set", "coco"), [], 1)
    animal = dict(zip(population.ids, population.animal, strict=True))
    assert animal["7"] == animal["8"] != animal["9"]
    assert cli("check", file, "-o", "out.csv", "--json").json["written"] == ["out.csv", "out.pairs.csv"]
    assert read_data("out.csv").pairs(Path("out.pairs.csv"), labelled=True).equals(found.reviews)
    stand_ins("set/images/train2020/a.png", size=(200, 150))
    assert any("not of the size" in note for note in read(file, "coco").notes)


def test_wildbooks_coco_numbers_its_individuals():
    stand_ins("coco/images/a.png")
    said = [("Bo", [0]), ("Bo", [0]), ("Bo", [1]), ("Al", [2]), (None, [])]
    document = {
        "info": {"individual_id_mapping": {}},
        "images": [{"id": 1, "file_name": "a.png", "date_captured": "2024-05-31T10:00:00Z", "gps_lat_captured": None}],
        "annotations": [
            {"id": k, "image_id": 1, "name": name, "individual_ids": number, "encounter_id": f"e{k}"}
            for k, (name, number) in enumerate(said)
        ],
    }
    found = read(write("coco/annotations/instances.json", document), "coco")
    assert list(found.table["identity"]) == ["Bo (0)", "Bo (0)", "Bo (1)", "Al", None]
    assert rows(found, "encounter", "time")[0] == ("e0", datetime(2024, 5, 31, 10, tzinfo=UTC))


@pytest.mark.parametrize("data", ["dp", "dp/datapackage.json", "dp/observations.csv"])
def test_camtrap_dp(data):
    stand_ins("dp/media/a.png", "dp/media/b.png")
    resources = [{"name": name, "path": Path(write(f"dp/{name}.csv", text)).name} for name, text in CAMTRAP.items()]
    write("dp/datapackage.json", {"resources": resources})
    found = read(data, "camtrap-dp", where={"locationName": "ford"})
    assert rows(found, "image_id", "identity", "bbox", "group", "encounter", "longitude") == [
        ("o1", "fox1", (100, 150, 200, 75), "e1", None, 4.25),
        ("o2", None, (0, 0, 400, 300), "e1", None, 4.25),
        ("o3", None, None, "e1", None, 4.25),
    ]
    assert found.table["time"][0].isoformat() == "2021-04-11T00:30:00+01:00"


def test_megadetector_alone():
    stand_ins("in/pond/a.png", "in/pond/b.png")
    found = read(write("md.json", DETECTIONS), "megadetector", images="in")
    assert rows(found, "bbox", "folder") == [
        *(((100, 150, 200, 75), "pond"), ((0, 0, 200, 300), "pond"), ((200, 0, 200, 300), "pond"))
    ]
    assert [note.replace(" in md.json", "").partition(",")[0] for note in found.notes] == [
        "2 file(s) are videos",
        "1 detection(s) are not of animals",
        "1 detection(s) have a confidence below 0.5",
        "1 photo(s) have no confident animal",
    ]
    assert len(read_annotations("md.json", images="in", confidence=0.2)) == 4


def test_a_name_goes_to_a_photos_only_box():
    stand_ins("in/pond/a.png", "in/pond/b.png", "in/road/a.png")
    boxes = write("md.json", DETECTIONS)
    write("in/t.csv", "path,identity,encounter\npond/a.png,Al,1\npond/b.png,Bo,2\nroad/a.png,Cy,3")
    found = read("in/t.csv", "table", boxes=boxes)
    assert rows(found, "image_id", "identity", "encounter", "bbox", "identity_in_photo") == [
        ("pond/a.png", "Al", "1", (100, 150, 200, 75), ""),
        ("pond/b.png#1", None, None, (0, 0, 200, 300), "Bo"),
        ("pond/b.png#2", None, None, (200, 0, 200, 300), "Bo"),
        ("road/a.png", "Cy", "3", None, ""),
    ]
    write("in/pond/t.csv", "path,identity,bbox\na.png,Al,\na.png,Di,\nb.png,Bo,1 2 30 40")
    assert rows(read("in/pond/t.csv", "table", boxes=boxes), "identity", "bbox") == [
        (None, (100, 150, 200, 75)),
        ("Bo", (1, 2, 30, 40)),
    ]


def test_boxes_come_from_the_photos_own_folder_on_any_computer():
    stand_ins("pond/a.png", "lake/a.png")
    assert list(
        read_annotations("lake", boxes=write("md.json", {**DETECTIONS, "images": DETECTIONS["images"][:1]}))["bbox"]
    ) == [None]
    write("md.json", json.dumps(DETECTIONS).replace('"file": "', '"file": "D:/survey/'))
    assert list(read_annotations(".", boxes="md.json")["bbox"]) == [None, (100, 150, 200, 75)]


ODD = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 10**20) | st.floats() | st.sampled_from(["", "a.png", "=1", "\0", "/"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "file", "x"]), inner, max_size=2)
    ),
    max_leaves=5,
)
in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)


def damaged(value, draw):
    """With one part, at any depth, removed or replaced."""
    if not isinstance(value, dict | list) or not value or not draw(st.integers(0, 7)):
        return draw(ODD)
    copy, key = value.copy(), draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    copy[key] = damaged(value[key], draw)
    if not draw(st.integers(0, 7)):
        del copy[key]
    return copy


def table_or_error(data, **options):
    try:
        dataset = read_data(data, skip_bad=True, **options).settled()
    except InputError:
        return
    read(data, dataset.format, skip_bad=True, **options)


@in_a_folder
@given(st.sampled_from([COCO, DETECTIONS]), st.data())
def test_damaged_json_gives_a_table_or_our_error(document, data):
    stand_ins("a.png", "b.png", "pond/a.png", "pond/b.png", size=(40, 30))
    table_or_error(write("x.json", damaged(document, data.draw)))
    table_or_error("pond", boxes="x.json")


@in_a_folder
@given(st.sampled_from(["w", "t", *CAMTRAP]), st.data())
def test_a_damaged_sheet_gives_a_table_or_our_error(name, data):
    stand_ins("a.png", "b.png", "media/b.png", size=(40, 30))
    files = CAMTRAP | {"w": WILDBOOK, "t": "file,name,date,time,x,y,w,h,side\na.png,1,1/13/24,9:05,1,2,9,9,L\nb.png"}
    start = data.draw(st.integers(0, len(files[name])))
    end, new = start + data.draw(st.integers(0, 25)), data.draw(st.text(',;"\n\r\0 019-./é', max_size=4))
    for each, text in files.items():
        write(f"{each}.csv", text[:start] + new + text[end:] if each == name else text)
    table_or_error("observations.csv" if name in CAMTRAP else f"{name}.csv")


@in_a_folder
@given(
    st.lists(
        st.tuples(
            st.from_regex(r"[=+@0é虎][a-c0-9,;\"'.]{1,5}", fullmatch=True),
            st.datetimes(datetime(1990, 1, 1), datetime(2025, 1, 1)).map(lambda time: time.replace(microsecond=0)),
            st.integers(200, 8999).map(lambda hundredths: hundredths / 100),
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S"]),
    st.sampled_from(["", "Survey, 2024\n\n"]),
)
def test_however_a_table_is_saved_it_is_read_rightly_or_refused(photo, truth, gap, encoding, spelling, title):
    table = pd.DataFrame(truth, columns=["Individual", "Date", "Lat"]).assign(Lon=9.5, File="p.png")
    text = table.to_csv(sep=gap, decimal=",", date_format=spelling, index=False)
    Path("t.csv").write_text(title + text, encoding)
    found = read_data("t.csv")
    assert all("--dates" in problem for faults in found.faults.rows.values() for problem in faults.values())
    assert set(rows(found, "identity", "time", "latitude")) <= set(truth)
    order = {"%Y": None, "%d": "dmy", "%m": "mdy"}[spelling[:2]]
    assert rows(read("t.csv", "table", dates=order), "identity", "time", "latitude") == truth
