import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from resight import read_annotations
from resight.data.herd.camera_traps import CameraTraps, plan_frames, write_camera_traps
from resight.runtime.cache import Cache


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tiny = CameraTraps(animals=1, visits=2, stations=2, empty_frames=1)
    return write_camera_traps(tiny, tmp_path_factory.mktemp("traps"), Cache.default())


def fine_detail(path):
    """The frame above its banner, less its smooth changes of light."""
    grey = Image.open(path).convert("L")
    smooth = grey.resize((35, 25), Image.Resampling.BOX).resize(grey.size, Image.Resampling.BILINEAR)
    return (np.asarray(grey, float) - np.asarray(smooth, float))[:370]


def test_the_photos_alone_tell_their_times(study):
    truth = pd.read_csv(study.frames, parse_dates=["time"])

    assert list(read_annotations(study.photos)["time"]) == list(truth["time"])
    assert truth["identity"].isna().sum() == 3
    assert len(read_annotations(study.annotations)) == len(truth) - 3


def test_a_camera_keeps_its_scenery_outside_the_true_box(study):
    truth = pd.read_csv(study.frames).set_index(["station", "camera"])
    empty = truth[truth["identity"].isna()]["path"]
    camera, visit = next(truth.dropna().iterrows())
    x, y, width, height = json.loads(visit["bbox"])
    frame = fine_detail(study.frames.parent / visit["path"])
    outside = np.ones(frame.shape, bool)
    outside[y : y + height, x : x + width] = False

    for other_camera, path in empty.items():
        likeness = np.corrcoef(frame[outside], fine_detail(study.frames.parent / path)[outside])[0, 1]
        assert likeness > 0.7 if other_camera == camera else likeness < 0.2


def test_the_command_draws_a_study_that_reads_back_and_replaces_no_edited_file(cli):
    simulate = ["simulate", "-o", "traps", "--animals", "1", "--visits", "1", "--station-count", "1", "--seed", "0"]
    drawn = cli(*simulate, "--json").json
    checked = cli("check", drawn["photos"], "--stations", drawn["stations"], "--json").json

    assert checked["stations"] == {"ST01": {"photos": drawn["frame_count"], "days": 91}}

    Path(drawn["stations"]).write_text("edited")
    refused = cli(*simulate)
    assert refused.code == 2
    assert "stations.csv. Nothing was written.\nGive the study a new folder." in refused.err
    assert Path(drawn["stations"]).read_text() == "edited"


def test_facing_cameras_see_both_flanks_by_day_and_by_night():
    frames = [frame for frame in plan_frames(CameraTraps()) if frame.passage]
    sides = {}
    for frame in frames:
        shot = frame.passage.shot
        sides.setdefault((frame.station, shot.animal, shot.encounter), set()).add(shot.side)

    assert all(len(seen) == 1 + station % 2 for (station, _, _), seen in sides.items())
    assert {frame.is_infrared for frame in frames} == {True, False}
