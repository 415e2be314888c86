"""A synthetic camera-trap study, as it comes off the memory cards, with the truth about every frame beside it.

Animals walk past fixed cameras, and each visit leaves a burst of frames. Every second station has two cameras that
face each other, and so sees both flanks. Wind sets the cameras off too, which leaves empty frames.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.herd.folder import write_drawn_files
from resight.data.herd.scene import Shot
from resight.data.herd.sightings import RESERVE_CENTRE
from resight.data.herd.trap_frame import Frame, Passage, take_frame
from resight.runtime.arrays import Arrays
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all

#: A part of each cached frame's key. Raise it whenever a `Frame` comes to give other pixels.
DRAWING_VERSION = 1
#: The animals are numbered from here, so that a model trained on the walking herd has seen none of them.
FIRST_ANIMAL = 1000

FIRST_DAY = datetime(2024, 3, 1)
SEASON_DAYS = 90
#: The stations stand on a grid with this many columns, this many degrees apart, which is about 2 km.
GRID_COLUMNS = 3
GRID_DEGREES = 0.02
MAX_FRAMES_PER_BURST = 3
SECONDS_BETWEEN_FRAMES = 4
#: How far an animal walks between two frames, in pixels.
STRIDE = 35

OTHER_SIDE = {"left": "right", "right": "left"}
CAMERA_NAMES = "AB"


@dataclass(frozen=True)
class CameraTraps:
    """The size and the seed of a synthetic camera-trap study, which decide every byte of it."""

    animals: int = 6
    visits: int = 3  # per animal, each to a station at random
    stations: int = 4
    empty_frames: int = 2  # per camera
    species: str = "spotted"  # or "striped"
    banner: bool = True
    seed: int = 0


class StudyFiles(NamedTuple):
    """Where a written study is."""

    photos: Path  # a folder for each station, with a folder for each of its cameras: ST01/A/IMG_0001.JPG
    annotations: Path  # the truth, as an annotation table of the frames that show an animal
    frames: Path  # the same columns for all frames. An empty one has no identity, encounter, viewpoint or box
    stations: Path  # the deployment sheet


def write_camera_traps(study: CameraTraps, folder: Path, cache: Cache) -> StudyFiles:
    """Write the study under `folder`, and return where its parts are.

    The two tables have the columns `path`, `identity`, `species`, `encounter` (one visit), `viewpoint`, `bbox`, `time`,
    `station`, `camera` and `light` (`day` or `infrared`). The photos themselves hold only their times, in EXIF.
    An earlier study is replaced. Any other file that is in the way raises `InputError`, and nothing is written.
    """
    frames = plan_frames(study)
    taken = run_all(partial(_cached_frame, cache), frames, "Drawing the camera traps")
    truth = _truth_table(frames, taken)

    files = {path: photo["jpeg"].tobytes() for path, photo in zip(truth["path"], taken, strict=True)}
    tables = {
        "annotations.csv": truth.dropna(subset="identity"),
        "frames.csv": truth,
        "stations.csv": _deployment_sheet(study),
    }
    for name, table in tables.items():
        files[name] = table.to_csv(index=False, lineterminator="\r\n").encode()
    write_drawn_files(files, folder, advice="Give the study a new folder.")
    return StudyFiles(folder / "photos", *(folder / name for name in tables))


def plan_frames(study: CameraTraps) -> list[Frame]:
    """Return all the study's frames, by station, camera and time. Nothing is drawn."""
    rng = np.random.default_rng([study.seed, FIRST_ANIMAL])
    frames: list[Frame] = []
    for animal in range(FIRST_ANIMAL, FIRST_ANIMAL + study.animals):
        for visit in range(study.visits):
            frames += _plan_visit(study, animal, visit, rng)
    for station in range(study.stations):
        for camera in _cameras_of(station):
            times = [_random_time(rng) for _ in range(study.empty_frames)]
            frames += [Frame(study.seed, station, camera, time, None, study.banner) for time in times]
    return sorted(frames, key=lambda frame: (frame.station, frame.camera, frame.time))


def _plan_visit(study: CameraTraps, animal: int, visit: int, rng: Generator) -> Iterator[Frame]:
    """The frames of one animal's walk past one station. A facing camera sees its other side, a second later."""
    station = int(rng.integers(study.stations))
    start = _random_time(rng)
    first_side = "left" if rng.random() < 0.5 else "right"
    for camera in _cameras_of(station):
        side = OTHER_SIDE[first_side] if camera else first_side
        heading = -1 if side == "left" else 1  # an animal that shows its left side walks to the left
        zoom = float(rng.uniform(0.6, 0.8))
        shift_y = float(rng.uniform(-15, 35))
        entry = float(rng.uniform(-60, -10))
        for number in range(rng.integers(1, MAX_FRAMES_PER_BURST + 1)):
            shot = Shot(study.seed, study.species, animal, side, visit, number)
            passage = Passage(shot, zoom, heading * (entry + STRIDE * number), shift_y)
            time = start + timedelta(seconds=camera + SECONDS_BETWEEN_FRAMES * number)
            yield Frame(study.seed, station, camera, time, passage, study.banner)


def _cameras_of(station: int) -> range:
    return range(2 if station % 2 else 1)


def _random_time(rng: Generator) -> datetime:
    return FIRST_DAY + timedelta(seconds=int(rng.integers(SEASON_DAYS * 24 * 3600)))


def _station_name(station: int) -> str:
    return f"ST{station + 1:02d}"


def _cached_frame(cache: Cache, frame: Frame) -> Arrays:
    return cache.fetch("herd photos", digest(DRAWING_VERSION, frame), lambda: take_frame(frame))


def _truth_table(frames: Sequence[Frame], taken: Sequence[Arrays]) -> pd.DataFrame:
    """One row per frame. Each camera numbers its files from 1, so file names recur, as they do in the field."""
    counters: Counter[str] = Counter()
    rows = []
    for frame, photo in zip(frames, taken, strict=True):
        station = _station_name(frame.station)
        camera = CAMERA_NAMES[frame.camera]
        card = f"photos/{station}/{camera}"
        counters[card] += 1
        row = {
            "path": f"{card}/IMG_{counters[card]:04d}.JPG",
            "time": str(frame.time),
            "station": station,
            "camera": camera,
            "light": "infrared" if frame.is_infrared else "day",
        }
        if frame.passage:
            shot = frame.passage.shot
            row["identity"] = f"{shot.species}-{shot.animal}"
            row["species"] = shot.species
            row["encounter"] = f"{shot.animal}-{shot.encounter}"
            row["viewpoint"] = shot.side
            row["bbox"] = str(photo["box"].tolist())
        rows.append(row)
    columns = ["path", "identity", "species", "encounter", "viewpoint", "bbox", "time", "station", "camera", "light"]
    return pd.DataFrame(rows, columns=columns)


def _deployment_sheet(study: CameraTraps) -> pd.DataFrame:
    """One deployment for each station, which lasts the whole season."""
    rows = []
    for station in range(study.stations):
        latitude, longitude = np.round(RESERVE_CENTRE + GRID_DEGREES * np.array(divmod(station, GRID_COLUMNS)), 5)
        last_day = FIRST_DAY + timedelta(days=SEASON_DAYS)
        rows.append((_station_name(station), latitude, longitude, FIRST_DAY.date(), last_day.date()))
    return pd.DataFrame(rows, columns=["station", "latitude", "longitude", "start", "end"])
