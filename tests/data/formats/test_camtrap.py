"""Camtrap DP: packages, events, repeated file names and wrong clocks."""

from pathlib import Path

import pandas as pd
import pytest
from format_examples import CAMTRAP, read_as, rows, write
from helpers import SHARED, needs_shared, stand_ins
from hypothesis import given, settings
from hypothesis import strategies as st

from resight import InputError, read_annotations
from resight.data.paths import match_ends, pattern_below
from resight.data.reading import read_data

DEPLOYMENTS = "deploymentID,locationName,latitude,longitude,timestampIssues\nd1,ford,50,4,false\nd2,ridge,51,5,true"


def write_package(media, observations):
    """Write a package into `dp`, and return the path of its observations.

    A medium is a tuple of deployment, minute, path and file name. Media get the ids m1, m2 and so on, and
    observations o1, o2 and so on.
    """
    lines = ["mediaID,deploymentID,timestamp,filePath,fileName"]
    for number, (deployment, minute, path, name) in enumerate(media, 1):
        lines.append(f"m{number},{deployment},2024-05-31T12:{minute:02}:00+02:00,{path},{name}")
    Path("dp").mkdir(exist_ok=True)
    Path("dp/deployments.csv").write_text(DEPLOYMENTS)
    Path("dp/media.csv").write_text("\n".join(lines))
    table = pd.DataFrame(observations)
    table.insert(0, "observationID", [f"o{number + 1}" for number in table.index])
    table.to_csv("dp/observations.csv", index=False)
    return "dp/observations.csv"


def in_medium(medium, **fields):
    """An observation of an animal in one medium."""
    return {"mediaID": medium, "observationLevel": "media", "observationType": "animal"} | fields


def in_event(name, deployment, first_minute, last_minute, **fields):
    """An observation of an animal in an event. Its times are in UTC, whereas the media's are local."""
    times = {"eventStart": f"2024-05-31T10:{first_minute:02}:00Z", "eventEnd": f"2024-05-31T10:{last_minute:02}:00Z"}
    return in_medium("", observationLevel="event", eventID=name, deploymentID=deployment, **times) | fields


def photos_at(*places):
    """Media at these deployments and minutes, with their photos."""
    stand_ins(*(f"dp/media/{number}.png" for number in range(1, len(places) + 1)), size=(40, 30))
    return [(*place, f"media/{number}.png", "") for number, place in enumerate(places, 1)]


def read_package(media, observations):
    return read_data(write_package(media, observations)).report_or_raise()


def has_note(dataset, start):
    return any(note.startswith(start) for note in dataset.notes)


@pytest.mark.parametrize("data", ["dp", "dp/datapackage.json", "dp/observations.csv"])
def test_a_package_is_read_from_its_folder_its_descriptor_or_its_observations(data):
    stand_ins("dp/media/a.png", "dp/media/b.png")
    for name, text in CAMTRAP.items():
        write(f"dp/{name}.csv", text)
    write("dp/datapackage.json", {"resources": [{"name": name, "path": f"{name}.csv"} for name in CAMTRAP]})

    dataset = read_as("camtrap-dp", data, where={"locationName": "ford"})

    assert rows(dataset, "image_id", "identity", "bbox", "group", "encounter", "longitude") == [
        ("o1", "fox1", (100, 150, 200, 75), "e1", None, 4.25),
        ("o2", None, (0, 0, 400, 300), "e1", None, 4.25),
        ("o3", None, None, "e1", None, 4.25),
    ]
    assert dataset.table["time"][0].isoformat() == "2021-04-11T00:30:00+01:00"


def test_media_belong_to_an_event_by_deployment_and_time():
    media = photos_at(("d1", 0), ("d1", 2), ("d1", 3), ("d2", 1), ("d1", 10))
    events = [
        in_event("e1", "d1", 0, 2, individualID="fox1", count="1"),
        in_event("e2", "d2", 0, 2),
        in_event("e3", "d1", 10, 10, observationType="human"),
        in_event("e4", "d1", 20, 30),
    ]

    dataset = read_package(media, events)

    assert rows(dataset, "image_id", "identity", "group", "latitude") == [
        ("o1#m1", "fox1", "e1", 50),
        ("o1#m2", "fox1", "e1", 50),
        ("o2#m4", None, "e2", 51),
    ]
    assert dataset.table["time"][1].isoformat() == "2024-05-31T12:02:00+02:00"
    assert has_note(dataset, "1 observation(s) are not of animals")
    assert has_note(dataset, "1 observation(s) are for events with no photo")
    assert has_note(dataset, "3 photo(s) have an animal only through their event")


def test_an_event_with_two_animals_of_one_species_names_neither():
    animals = [("fox", "fox1"), ("fox", "fox2"), ("badger", "b1")]
    events = [in_event("e1", "d1", 0, 0, scientificName=species, individualID=name) for species, name in animals]

    dataset = read_package(photos_at(("d1", 0)), events)

    assert rows(dataset, "species", "identity") == [("fox", None), ("badger", "b1")]
    assert has_note(dataset, "1 observation(s) count several animals")


def test_an_event_is_used_only_where_its_media_have_no_animals_of_their_own():
    media = photos_at(("d1", 0), ("d1", 1), ("d1", 10), ("d1", 11))
    observations = [
        in_event("e1", "d1", 0, 1),
        in_medium("m1"),
        in_event("e2", "d1", 10, 11),
        in_medium("m4", observationType="blank"),
    ]

    dataset = read_package(media, observations)

    assert rows(dataset, "image_id", "group") == [("o2", "e1"), ("o3#m3", "e2")]


@needs_shared
def test_the_sample_packages_events_hold_the_media_that_its_own_observations_say():
    sample = SHARED / "formats" / "tables" / "camtrap_dp"
    for name in ("media.csv", "deployments.csv"):
        Path(name).write_bytes((sample / name).read_bytes())
    observations = pd.read_csv(sample / "observations.csv", dtype=str)
    is_event = observations["observationLevel"] == "event"
    observations[is_event].to_csv("observations.csv", index=False)
    event_observation = observations[is_event].set_index("eventID")["observationID"]
    expected = {f"{event_observation[row.eventID]}#{row.mediaID}" for row in observations[~is_event].itertuples()}
    assert read_data("observations.csv").listed == expected


def test_a_name_in_two_species_is_two_animals():
    observations = [
        in_medium("m1", individualID="F01", scientificName="A a"),
        in_medium("m2", individualID="F01", scientificName="B b"),
    ]

    dataset = read_package(photos_at(("d1", 0), ("d1", 1)), observations)

    assert rows(dataset, "identity") == [("F01 (A a)",), ("F01 (B b)",)]


def test_the_photos_of_a_deployment_with_timestamp_issues_are_named():
    dataset = read_package(photos_at(("d1", 0), ("d2", 0)), [in_medium("m1"), in_medium("m2")])

    (note,) = dataset.notes
    assert note.startswith("1 photo(s) may have wrong times")
    assert note.endswith("timestampIssues is set for the deployment(s) 'd2': 'media/2.png'.")


def write_namesakes(file_path, deployments=("d1", "d2"), observed=("m1", "m2")):
    """Write a package whose media are all named IMG0001.JPG. A `{}` in `file_path` is each one's position."""
    media = [(deployment, 0, file_path.format(index), "IMG0001.JPG") for index, deployment in enumerate(deployments)]
    return write_package(media, list(map(in_medium, observed)))


@pytest.mark.parametrize(
    ("file_path", "folders", "images"),
    [
        ("https://example.org/{}/file", ["dp/media/d1", "dp/media/d2"], None),
        ("IMG0001.JPG", ["dp/d1/DCIM/100", "dp/d2/DCIM/100"], None),
        ("media/IMG0001.JPG", ["cards/Ford", "cards/2024/Ridge"], "cards"),
    ],
)
def test_a_repeated_file_name_is_found_by_deployment(file_path, folders, images):
    files = [Path(folder, "IMG0001.JPG").absolute() for folder in folders]
    stand_ins(*files, size=(40, 30))

    table = read_annotations(write_namesakes(file_path), images=images)

    assert list(table["path"]) == list(map(str, files))


@pytest.mark.parametrize(
    ("folder", "options", "readable_ids"),
    [
        ("dp/media", {}, []),
        ("dp/media/d2", {}, ["o2"]),
        ("dp/media/d2", {"observed": ["m1"]}, []),
        ("dp/media/d1", {"deployments": ["d1", "d1"]}, []),
    ],
)
def test_two_media_never_share_a_file(folder, options, readable_ids):
    stand_ins(f"{folder}/IMG0001.JPG", size=(40, 30))

    dataset = read_data(write_namesakes("https://example.org/{}/file", **options))

    assert list(dataset.table["image_id"]) == readable_ids
    with pytest.raises(InputError, match=r"IMG0001\.JPG': was not found"):
        dataset.report_or_raise()


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(["d1", "d2", "media"]), max_size=3), max_size=4))
def test_patterns_find_only_their_own_folders_files_and_never_the_same_one(folders):
    known = {"/".join([*parts, "a.jpg"]) for parts in folders}
    patterns = {name: pattern_below([name], "a.jpg") for name in ("d1", "d2")}

    matches = match_ends(patterns.values(), known)

    candidates = {name: matches.get(pattern, []) for name, pattern in patterns.items()}
    found = {name: paths[0] for name, paths in candidates.items() if len(paths) == 1}
    assert all(name in path.split("/") for name, path in found.items())
    assert len(set(found.values())) == len(found)


@pytest.mark.parametrize(
    ("count", "identity"), [("1", "fox1"), ("1.00", "fox1"), ("1,0", "fox1"), ("10", None), ("1,000", None)]
)
def test_a_count_of_one_keeps_its_name_however_a_spreadsheet_spells_it(count, identity):
    dataset = read_package(photos_at(("d1", 0)), [in_medium("m1", individualID="fox1", count=count)])

    assert rows(dataset, "identity") == [(identity,)]


def test_a_deployment_that_is_not_listed_is_named():
    dataset = read_package(photos_at(("d1", 0), ("d9", 0)), [in_medium("m1"), in_medium("m2")])

    assert rows(dataset, "latitude") == [(50,), (None,)]
    (note,) = dataset.notes
    assert note.startswith("1 media row(s) name a deployment that the package does not list")
    assert note.endswith("'d9'.")


@pytest.mark.parametrize("spelling", ["2024-05-31 10:00", "31/05/2024 10:00"])
def test_an_event_whose_time_lost_its_zone_gets_no_photos_and_the_time_is_named(spelling):
    media = photos_at(("d1", 0), ("d1", 10))
    events = [in_event("e1", "d1", 0, 2, eventStart=spelling), in_event("e2", "d1", 10, 12)]

    dataset = read_package(media, events)

    assert rows(dataset, "image_id") == [("o2#m2",)]
    assert dataset.notes[-1].startswith("1 time(s) were not used to find the photos of events")
    assert dataset.notes[-1].endswith(f"{spelling!r}.")


def test_events_find_their_photos_if_no_time_has_a_zone():
    event = in_event("e1", "d1", 0, 0, eventStart="2024-05-31T12:00:00", eventEnd="2024-05-31T12:02:00")
    observations = write_package(photos_at(("d1", 0), ("d1", 10)), [event])
    write("dp/media.csv", Path("dp/media.csv").read_text().replace("+02:00", ""))

    assert list(read_annotations(observations)["image_id"]) == ["o1#m1"]
