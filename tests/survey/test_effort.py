from pathlib import Path

import pandas as pd
import pytest
from helpers import stand_ins

PHOTOS = """path,identity,species,time,station,area,set_aside
0.png,Ada,lynx,2024-01-20 10:00,S1,north,
1.png,Ada,lynx,2024-04-02 10:00,S1,north,
2.png,,,2024-02-10 10:00,S1,north,no animal
3.png,Bo,puma,2024-06-03 10:00,S2,south,
"""
#: S1 has two cameras for a while, and S2's is still out.
SHEET = """station,start,end
S1,2023-12-30,2024-04-10
S1,2024-04-01,2024-04-15
S2,2024-06-01,
"""


@pytest.fixture
def histories(cli):
    """Runs `resight histories` by month, and returns Ada's history, the station-days, and what was printed."""
    stand_ins(*(f"{number}.png" for number in range(4)), size=(40, 30))
    Path("t.csv").write_text(PHOTOS)
    Path("s.csv").write_text(SHEET)

    def run(*flags, source="t.csv"):
        done = cli("histories", source, "--occasion", "month", "-o", "h.csv", *flags)
        assert done.code == 0, done.err
        history = pd.read_csv("h.csv", dtype=str).set_index("individual")["ch"]["Ada"]
        return history, list(pd.read_csv("h.occasions.csv").get("station_days", [])), done.out

    return run


def test_a_month_of_empty_frames_is_an_occasion(histories):
    history, station_days, printed = histories("--sightings", "sightings.csv")

    assert (history, station_days) == ("1010", [])
    assert "Effort: 1 frame(s) or box(es) that were set aside. No individual was seen on 1 occasion(s)." in printed
    assert list(pd.read_csv("sightings.csv")["station"]) == ["S1", "S1", "S2"]
    assert histories("--where", "species=lynx")[0] == "101"


@pytest.mark.parametrize(
    ("flags", "history", "station_days"),
    [
        ([], "010010", [2, 31, 29, 31, 15, 3]),
        (["--day-starts", "12:00"], "010010", [2, 31, 29, 31, 15, 2]),
        (["--where", "year=2024"], "10010", [31, 29, 31, 15, 3]),
        (["--where", "station=S1"], "01001", [2, 31, 29, 31, 15]),
        (["--where", "area=north"], "1001", [12, 29, 31, 2]),
        (["--where", "species=lynx"], "010010", [2, 31, 29, 31, 15, 3]),
    ],
)
def test_each_month_of_a_deployment_is_an_occasion(histories, flags, history, station_days):
    assert histories("--stations", "s.csv", *flags)[:2] == (history, station_days)


def test_a_camera_with_no_end_did_not_work_until_the_next_season(histories):
    Path("s.csv").write_text("station,start,end\nS1,2024-01-11,\nS1,2024-04-01,2024-04-05\nS2,2024-06-01,2999-01-01")

    assert histories("--stations", "s.csv")[:2] == ("1010", [21, 10, 5, 3])


def test_an_empty_frame_with_a_wrong_clock_is_warned_of(histories):
    Path("t.csv").write_text(PHOTOS.replace("2024-02-10", "2000-01-01"))

    assert "No deployment covers the occasion(s) '2000-01'." in histories("--stations", "s.csv")[2]


@pytest.mark.slow
def test_a_catalogue_keeps_its_effort(histories, identify):
    times = ["2024-01-20", "2024-04-02", "2024-07-10"]
    columns = {"identity": ["Ada", "Ada", ""], "time": times, "station": "S1", "set_aside": ["", "", "blurred"]}
    assert identify("1a", "1b", "2a", flags=["--stations", "s.csv"], **columns).code == 0

    assert histories(source="cat")[:2] == ("010010", [2, 31, 29, 31, 15, 0])
    assert histories("--where", "identity=Ada", source="cat")[0] == "010010"
