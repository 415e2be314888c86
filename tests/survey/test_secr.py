"""`resight histories --secr`. R is not run: `read_as_secr` holds the files to the rules of secr's manual."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import stand_ins
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight import InputError
from resight.data.places import great_circle_km
from resight.survey.history_formats import as_r_words
from resight.survey.secr import UNSAFE_IN_ANIMAL, UNSAFE_IN_DETECTOR, project

#: Ada's first three frames are a burst, and she comes back in the evening. Nothing passes `far ridge`.
PHOTOS = """path,identity,time,station,sex
0.png,Ada,2024-05-02 06:00:00,ford_1,F
1.png,Ada,2024-05-02 06:00:04,ford_1,F
2.png,Ada,2024-05-02 06:00:09,ford_1,F
3.png,Ada,2024-05-02 19:00:00,ford_1,F
4.png,Bo #2,2024-05-03 12:00:00,pass,M
5.png,Bo #3,2024-05-03 15:00:00,ford_1,M
"""
SHEET = """station,latitude,longitude,start,end
ford_1,45.00,9.00,2024-05-01,2024-05-05
pass,45.01,9.00,2024-05-03,2024-05-04
far ridge,45.00,9.02,2024-05-01,2024-05-02
"""


def read_as_secr(folder, command):
    """The detections and the detectors, as `read.capthist` would take them with this command's arguments."""

    def rows(name):
        lines = Path(folder, name).read_text("ascii").splitlines()
        return [fields for line in lines if (fields := line.partition("#")[0].split())]

    occasions = int(re.search(r"noccasions = (\d+)", command)[1])
    covariates = len(re.findall(r'"[^"]+"', command.partition("covnames")[2]))
    detectors = {}
    for name, x, y, *usage in rows("traps.txt"):
        assert "_" not in name
        assert name not in detectors
        if "binary.usage = FALSE" not in command:
            (usage,) = usage
            assert set(usage) <= {"0", "1"}
        assert len(usage) == occasions
        detectors[name] = SimpleNamespace(xy=(float(x), float(y)), usage=list(map(float, usage)))

    detections = []
    for _, animal, occasion, detector, *values in rows("captures.txt"):
        assert animal != "NONE"
        assert 1 <= int(occasion) <= occasions
        assert detectors[detector].usage[int(occasion) - 1] > 0
        assert len(values) == covariates
        detections.append((animal, int(occasion), detector, *values))
    return SimpleNamespace(detections=detections, detectors=detectors)


@pytest.fixture
def secr(cli):
    """Writes the files from `t.csv`, and returns what secr would read, with the command's `result`."""
    stand_ins(*(f"{number}.png" for number in range(6)), size=(40, 30))
    Path("t.csv").write_text(PHOTOS)
    Path("s.csv").write_text(SHEET)

    def run(*flags, occasion="day"):
        done = cli(
            "histories", "t.csv", "--stations", "s.csv", "--occasion", occasion, "--secr", "out", "--json", *flags
        )
        assert done.code == 0, done.err
        return SimpleNamespace(**vars(read_as_secr("out", done.json["secr"]["command"])), result=done.json)

    return run


def test_a_burst_is_one_detection_and_a_second_visit_is_another(secr):
    assert [detection for detection in secr().detections if detection[0] == "Ada"] == [("Ada", 2, "ford.1")] * 2


def test_the_stations_and_the_days_that_caught_nothing_are_there(secr):
    usage = {name: detector.usage for name, detector in secr().detectors.items()}

    assert usage == {"far.ridge": [1, 1, 0, 0, 0], "ford.1": [1, 1, 1, 1, 1], "pass": [0, 0, 1, 1, 0]}


def test_choosing_one_sex_keeps_all_the_effort(secr):
    assert secr("--where", "sex=F").detectors == secr().detectors


def test_a_station_that_was_moved_has_a_place_where_a_camera_stood(secr):
    moved = "ford_1,45.000,9.008,2024-05-01,2024-05-02\nford_1,45.006,9.000,2024-05-03,2024-05-05"
    Path("s.csv").write_text(SHEET.replace("ford_1,45.00,9.00,2024-05-01,2024-05-05", moved))

    x, y = secr().detectors["ford.1"].xy

    assert (x > 500_100) != (y > 4_983_000)


def test_longer_occasions_have_their_effort_in_days(secr):
    usage = {name: detector.usage for name, detector in secr(occasion="month").detectors.items()}

    assert usage == {"far.ridge": [2], "ford.1": [5], "pass": [2]}


def test_the_places_are_metres_in_the_utm_zone(secr):
    read = secr()

    # 9° east is the central meridian of zone 32. The meridian's arc to 45° is 4,984,944 m, at a scale of 0.9996.
    assert read.detectors["ford.1"].xy == (500_000, 4_982_950)
    assert "EPSG:32632" in read.result["secr"]["projection"]


def test_names_that_secr_would_misread_stay_apart_and_groups_are_covariates(secr):
    detections = secr("--group", "sex").detections

    assert len({animal for animal, *_ in detections}) == 3
    assert [sex for *_, sex in detections] == ["F", "F", "M", "M"]


def test_a_detection_outside_every_deployment_is_kept_and_warned_of(secr):
    Path("t.csv").write_text(PHOTOS.replace("2024-05-03 12", "2024-05-01 12"))

    read = secr()

    assert read.detectors["pass"].usage == [1, 0, 1, 1, 0]
    assert any("pass on 2024-05-01" in warning for warning in read.result["warnings"])


def test_a_station_with_no_place_is_named_and_nothing_is_written(secr, cli):
    Path("s.csv").write_text(SHEET.replace("45.00,9.02", ","))

    done = cli("histories", "t.csv", "--stations", "s.csv", "--occasion", "day", "--secr", "out", "-o", "h.inp")

    assert done.code != 0
    assert "far ridge" in done.err
    assert not Path("out").exists()
    assert not Path("h.inp").exists()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(-70, 70), st.floats(-180, 180), st.floats(-0.3, 0.3), st.floats(0.01, 0.3))
def test_distances_hold_across_zones_the_equator_and_the_date_line(latitude, longitude, north, east):
    places = {"a": (latitude, longitude), "b": (latitude + north, (longitude + east + 180) % 360 - 180)}

    xy, _ = project(places)

    assert math.dist(*xy.values()) / 1000 == pytest.approx(great_circle_km(*places.values()), rel=0.01)


def test_a_station_whose_latitude_lacks_its_sign_is_refused():
    with pytest.raises(InputError, match="'c' are over 1,000 km"):
        project({"a": (-20.0, 30.0), "b": (-20.1, 30.1), "c": (20.0, 30.2)})


@given(st.lists(st.text(min_size=1, max_size=6), unique=True, max_size=6))
def test_any_names_become_distinct_single_fields(names):
    animals = as_r_words(names, UNSAFE_IN_ANIMAL)
    detectors = as_r_words(names, UNSAFE_IN_DETECTOR, ".")

    assert len(set(animals)) == len(set(detectors)) == len(names)
    assert all(re.fullmatch(r"[!-~]+", word) and not set(word) & set("#/\"'") for word in animals + detectors)
    assert "_" not in "".join(detectors)
    assert as_r_words(["NONE"], UNSAFE_IN_ANIMAL) != ["NONE"]
