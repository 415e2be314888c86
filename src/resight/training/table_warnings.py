"""Warnings about a table whose rows are each sound, but probably not what was meant when taken together.

The commands that use a table show them after reading it. They never stop a command.
"""

import logging
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import pairwise

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.faults import some
from resight.data.places import great_circle_km
from resight.data.sheets import squash
from resight.data.suspicions import lists_of_names, stray_dates
from resight.data.times import posix_seconds
from resight.runtime.cache import Cache
from resight.vision.preparation import suited_pose

#: Generous, so that a real journey is hardly ever questioned.
MAX_SPEED_KMH = 100
#: Two positions may be this far apart at one moment, to allow for poor fixes and rounded coordinates.
MAX_POSITION_ERROR_KM = 2
#: The proportions of cameras' frames. A crop seldom has one of them, to within the tolerance.
FRAME_PROPORTIONS = np.array([4 / 3, 3 / 2, 16 / 9])
FRAME_TOLERANCE = 0.02
#: In pixels, along the longer side. A smaller photo is likelier a crop than a camera's whole frame.
MIN_FRAME_LENGTH = 640
#: Enough to recognise a case by, while the warning stays short.
MAX_VALUES_PER_CASE = 4


def table_warnings(table: pd.DataFrame, annotations: Mapping[str, Annotation], cache: Cache) -> list[str]:
    """Return a sentence for each kind of problem that the table has, with its first few cases.

    `annotations` has the table's annotations by image id. It lacks the rows whose photos a catalogue has lost.
    """
    rows = _with_comparison_columns(table, annotations)
    named = rows[rows["identity"].notna()]
    cases_by_problem: dict[str, Collection[object]] = {
        "photo(s) are there under several file names, and count as one in training and in a catalogue": _clashes(
            rows, same=["_picture"], differing="path", shown="image_id"
        ),
        "animal(s) in a photo have several names": _clashes(
            named, same=["_picture", "_box"], differing="identity", shown="identity"
        ),
        "animal(s) are in two boxes of one photo": _clashes(
            named, same=["_picture", "identity"], differing="_box", shown="image_id"
        ),
        "name(s) are spelt in several ways, each of which counts as another animal": _clashes(
            named, same=["_plain_identity"], differing="identity", shown="identity"
        ),
        "name(s) seem to list several animals, but count as one more animal; give each animal a row of its own": list(
            lists_of_names(named["identity"])
        ),
        "photo(s) are dated in the future or years from the rest; check the camera's clock": list(stray_dates(table)),
        "animal(s) are of several species": _clashes(
            named, same=["identity"], differing="_plain_species", shown="identity"
        ),
        "animal(s) are in two distant places at once": _impossible_journeys(named),
        "time(s) have no zone, though others do, and count as UTC": _times_lacking_a_zone(rows),
        "photo(s) have no box and look like whole scenes; unless the animal fills them, give boxes (--boxes)": (
            _whole_scenes(annotations, cache)
        ),
    }
    return [f"{len(cases):,} {problem}: {some(list(cases))}." for problem, cases in cases_by_problem.items() if cases]


def log_table_warnings(table: pd.DataFrame, annotations: Mapping[str, Annotation], cache: Cache) -> list[str]:
    """Log the sentences of `table_warnings`, and return them."""
    warnings = table_warnings(table, annotations, cache)
    for warning in warnings:
        logging.getLogger("resight").warning("Warning: %s", warning)
    return warnings


def _with_comparison_columns(table: pd.DataFrame, annotations: Mapping[str, Annotation]) -> pd.DataFrame:
    """Return the table with each row's picture and box, and with its names free of case, spaces and punctuation."""
    return table.assign(
        _picture=table["image_id"].map({name: annotation.photo.picture for name, annotation in annotations.items()}),
        _box=table["image_id"].map({name: annotation.box for name, annotation in annotations.items()}.get),
        _plain_identity=table["identity"].map(squash, na_action="ignore"),
        _plain_species=table["species"].map(squash, na_action="ignore"),
    )


def _clashes(rows: pd.DataFrame, same: list[str], differing: str, shown: str) -> list[str]:
    """Return a case for each group of rows that agree in some columns and differ in another: its `shown` values."""
    clashing = rows[rows.groupby(same)[differing].transform("nunique") > 1]
    groups = clashing.groupby(same, sort=False)[shown]
    return [" / ".join(values.unique()[:MAX_VALUES_PER_CASE]) for _, values in groups]


def _impossible_journeys(named: pd.DataFrame) -> list[str]:
    """Return a case for each animal that would have had to move too fast between two of its photos."""
    located = named.dropna(subset=["time", "latitude"])
    located = located.assign(hours=[posix_seconds(time) / 3600 for time in located["time"]])
    columns = ["identity", "image_id", "time", "hours", "latitude", "longitude"]
    sightings = located.sort_values(["identity", "hours"])[columns].to_dict("records")
    cases = {}
    for earlier, later in pairwise(sightings):
        animal = earlier["identity"]
        if animal != later["identity"]:
            continue
        hours = later["hours"] - earlier["hours"]
        if _is_date_alone(earlier["time"]) or _is_date_alone(later["time"]):
            hours += 24
        km = great_circle_km((earlier["latitude"], earlier["longitude"]), (later["latitude"], later["longitude"]))
        if km > MAX_POSITION_ERROR_KM + MAX_SPEED_KMH * hours:
            cases[animal] = f"{animal}: {earlier['image_id']} / {later['image_id']}, {km:,.0f} km apart"
    return list(cases.values())


def _is_date_alone(time: datetime) -> bool:
    """Whether this is midnight, which is how a date with no time of day is read."""
    return time.hour == time.minute == 0


def _times_lacking_a_zone(rows: pd.DataFrame) -> list[str]:
    """Return the image ids whose times have no zone, if other times have one."""
    dated = rows[rows["time"].notna()]
    lacking = [name for name, time in zip(dated["image_id"], dated["time"], strict=True) if time.tzinfo is None]
    return lacking if len(lacking) < len(dated) else []


def _whole_scenes(annotations: Mapping[str, Annotation], cache: Cache) -> list[str]:
    """Return the image ids of the uncropped photos, if those are most of the photos with no box and need one.

    Crops come in all shapes, and an animal on a plain backdrop needs no box.
    """
    unboxed = {name: annotation for name, annotation in annotations.items() if not _is_outlined(annotation)}
    frames = {name: annotation for name, annotation in unboxed.items() if _is_camera_frame(annotation)}
    if 2 * len(frames) > len(unboxed) and suited_pose(list(frames.values()), cache) == "box":
        return list(frames)
    return []


def _is_outlined(annotation: Annotation) -> bool:
    return bool(annotation.bbox or annotation.mask or annotation.spine)


def _is_camera_frame(annotation: Annotation) -> bool:
    short, long = sorted(annotation.box[2:])
    return bool(long >= MIN_FRAME_LENGTH and abs(long / short / FRAME_PROPORTIONS - 1).min() < FRAME_TOLERANCE)
