"""Small files in other tools' formats, and helpers to write and read them, for the tests in data/formats."""

import json
from pathlib import Path

import pandas as pd

from resight import read_annotations
from resight.data.reading import read_data
from resight.data.table import write_annotations

#: As WBIA exports it. `____` is its name for an unknown animal, and -1, -1 its unknown place.
COCO = {
    "categories": [{"id": 0, "name": "giraffe"}, {"id": 1, "name": "zebra"}],
    "images": [
        {
            "id": 1,
            "file_name": "a.png",
            "width": 400,
            "height": 300,
            "date_captured": "2015-03-01 14:53:46",
            "gps_lat_captured": "-1.000000",
            "gps_lon_captured": "36.8",
        },
        {
            "id": 2,
            "file_name": "b.png",
            "date_captured": "NA",
            "gps_lat_captured": "-1.000000",
            "gps_lon_captured": "-1.000000",
        },
    ],
    "annotations": [
        {
            "id": 7,
            "image_id": 1,
            "category_id": 1,
            "bbox": [-3, 20.5, 100, 50],
            "theta": 0.5,
            "viewpoint": "upright",
            "name": "007",
            "individual_ids": [7],
            "review_ids": [[8, "positive"], [9, "unreviewed"], [99, "negative"]],
        },
        {
            "id": 8,
            "image_id": 2,
            "category_id": 1,
            "bbox": [0, 0, 90, 50],
            "theta": "none",
            "name": "____",
            "individual_ids": [8],
            "review_ids": [[7, "positive"], [9, "negative"]],
        },
        {"id": 9, "image_id": 2, "category_id": 0, "bbox": [200, 0, 90, 50], "name": "____", "individual_ids": [9]},
    ],
    "parts": [{"id": 1, "annot_id": 7, "bbox": [0, 0, 9, 9]}],
}

#: MegaDetector's output on Windows: one animal, two animals, an empty photo, a failure and a video.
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
            "detections": [
                {"category": "2", "conf": 0.6, "bbox": [0, 0, 0.5, 1]},
                {"category": "2", "conf": 0.6, "bbox": [0.5, 0, 0.5, 1]},
            ],
        },
        {"file": "road\\a.png", "detections": []},
        {"file": "road\\c.png", "failure": "cannot open", "detections": None},
        {"file": "road\\d.mp4", "frame_rate": 30, "detections": [{"category": "2", "conf": 1, "bbox": [0, 0, 1, 1]}]},
    ],
}

#: Four encounters: with two photos, with only a year, dated in milliseconds, and with no photo.
WILDBOOK = (
    "Encounter.MediaAsset0,Encounter.mediaAsset1,Encounter.mediaAsset1.keywords,Encounter.mediaAsset0.quality,"
    "MarkedIndividual.individualID,Encounter.year,Encounter.month,Encounter.day,Encounter.hour,Encounter.minutes,"
    "Encounter.dateInMilliseconds,Encounter.genus,Encounter.specificEpithet,Sighting.sightingID,Encounter.locationID\n"
    "a.png,b.png,scar_Left,0,12,2024,5,31,9,5,,Equus,grevyi,s1,north\n"
    "c.png,,,4,,2024,,,,,,,,s1,north\n"
    "d.png,,,,12,,,,,,1717165800000,,,,south\n"
    ",,,,13,2024,6,1,,,,,,,south\n"
)

#: The tables of a package, by name. It observes an event, one animal, two animals, a point, a person and a video.
CAMTRAP = {
    "deployments": "deploymentID,locationName,latitude,longitude\nd1,ford,50.5,4.25",
    "media": (
        "mediaID,deploymentID,timestamp,filePath,fileName,fileMediatype\n"
        "m1,d1,2021-04-11T00:30:00+01:00,https://example.org/1/file,a.png,image/png\n"
        "m2,d1,2021-04-11T00:31:00+01:00,media/b.png,,image/png\n"
        "m3,d1,2021-04-11T00:32:00+01:00,media/c.mp4,,video/mp4"
    ),
    "observations": (
        "observationID,mediaID,eventID,observationLevel,observationType,count,individualID,"
        "bboxX,bboxY,bboxWidth,bboxHeight\n"
        "o0,,e1,event,animal,1,fox1,,,,\n"
        "o1,m1,e1,media,animal,1,fox1,0.25,0.5,0.5,0.25\n"
        "o2,m2,e1,media,animal,2,fox1,0,0,1,1\n"
        "o3,m2,e1,media,animal,NA,NA,0.5,0.5,,\n"
        "o4,m2,e1,media,human,1,,,,,\n"
        "o5,m3,e1,media,animal,1,,,,,"
    ),
}


def write(path, content):
    """Write text as it is, or anything else as JSON, and return the path."""
    text = content if isinstance(content, str) else json.dumps(content)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")
    return path


def read_as(expected_format, data, **options):
    """Return the dataset, after checking its recognised format and that it survives a round trip."""
    dataset = read_data(data, **options).report_or_raise()
    assert dataset.format == expected_format
    assert_round_trip(dataset.table)
    return dataset


def assert_round_trip(table):
    """Check that the table reads back the same from the file that `check -o` would write."""
    write_annotations(table, Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), table)


def rows(dataset, *columns):
    """Return these columns of the dataset's table, as a tuple per row."""
    return [tuple(row) for row in dataset.table[list(columns)].to_numpy()]
