"""The two files that the R package secr reads for spatial capture-recapture, as its manual describes them.

`captures.txt` has a line for each detection, and `traps.txt` one for each station, whether or not it caught anything.
Fields are separated by white space, and a header is a comment.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import utm

from resight.data.faults import some
from resight.data.places import great_circle_km
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.survey.effort import Effort, days_by_station, station_days_per_occasion
from resight.survey.histories import Histories, encounters_of
from resight.survey.history_formats import as_r_words
from resight.survey.stations import Place, station_places

SESSION = 1
FILES = ("captures.txt", "traps.txt")
#: secr splits fields at white space, drops what follows a `#`, and reads covariates after a `/`. R has its own quotes
#: and missing values, and an animal called NONE stands for a session with no detection.
UNSAFE_IN_ANIMAL = re.compile(r"""[^!-~]|["'#\\/,]|^(?=(NONE|NA)$|[=+@-])""")
#: A detector's name may have no underscore either.
UNSAFE_IN_DETECTOR = re.compile(UNSAFE_IN_ANIMAL.pattern + "|_")
#: Stations further apart than this have probably been mistyped, and no one zone projects them well.
MAX_WIDTH_KM = 1000


@dataclass(frozen=True)
class SpatialFiles:
    """The content of both files, and what a user needs to know of them."""

    captures: str
    traps: str
    command: str  # that reads them in R
    projection: str
    warnings: list[str]

    def write(self, folder: Path) -> None:
        """Write both files in the folder."""
        for name, text in zip(FILES, (self.captures, self.traps), strict=True):
            write_whole(folder / name, text.encode())


def spatial_files(histories: Histories, effort: Effort, day_start: timedelta) -> SpatialFiles:
    """Return the files for these histories. Raises `InputError` unless every detection has a station with a place."""
    detections = _detections(histories.photos)
    usage, warnings = _usage(histories, days_by_station(effort, day_start), detections, effort)
    places = station_places(effort, histories)
    if unplaced := [station for station in usage.index if station not in places]:
        raise InputError(
            f"secr needs every station's place, and {some(unplaced)} have none. "
            "Give --stations a sheet with their 'latitude' and 'longitude' in degrees."
        )
    xy, projection = project({station: places[station] for station in usage.index})

    stations = list(usage.index)
    detector_of = dict(zip(stations, as_r_words(stations, UNSAFE_IN_DETECTOR, "."), strict=True))
    is_binary = bool((usage <= 1).all(axis=None))
    traps = [f"# Detector x y Usage; {projection}, in metres"]
    for station, (x, y) in xy.items():
        used = ("" if is_binary else " ").join(map(str, usage.loc[station]))
        traps.append(f"{detector_of[station]} {x:.0f} {y:.0f} {used}")

    covariates = as_r_words(list(histories.groups.columns), UNSAFE_IN_ANIMAL)
    arguments = ['"captures.txt"', '"traps.txt"', 'detector = "count"', f"noccasions = {len(histories.occasions)}"]
    if not is_binary:
        arguments.append("binary.usage = FALSE")
    if covariates:
        arguments.append("covnames = c({})".format(", ".join(f'"{name}"' for name in covariates)))
    captures = [" ".join(["# Session Animal Occasion Detector", *covariates])]
    captures += _capture_lines(histories, detections, detector_of)
    command = f"secr::read.capthist({', '.join(arguments)})"
    return SpatialFiles("\n".join([*captures, ""]), "\n".join([*traps, ""]), command, projection, warnings)


def project(places: Mapping[str, Place]) -> tuple[dict[str, tuple[float, float]], str]:
    """Return each place's easting and northing in metres, all in the middle one's UTM zone, and that zone's name."""
    latitude, longitude = sorted(places.values(), key=lambda place: place[1])[len(places) // 2]
    far = [name for name, place in places.items() if great_circle_km(place, (latitude, longitude)) > MAX_WIDTH_KM]
    if far:
        raise InputError(f"The stations {some(far)} are over {MAX_WIDTH_KM:,} km from the others. Check their places.")
    try:
        zone = utm.latlon_to_zone_number(latitude, longitude)
        is_north = latitude >= 0
        xy = {
            name: utm.from_latlon(*place, force_zone_number=zone, force_northern=is_north)
            for name, place in places.items()
        }
    except utm.OutOfRangeError as error:
        raise InputError("UTM has no zone for stations so near a pole.") from error
    name = f"UTM zone {zone}{'N' if is_north else 'S'} on WGS 84 (EPSG:{(32600 if is_north else 32700) + zone})"
    return {station: (float(x), float(y)) for station, (x, y, *_) in xy.items()}, name


def _detections(photos: pd.DataFrame) -> pd.DataFrame:
    """The `identity`, `occasion` and `station` of each encounter at each station. So a burst is one detection."""
    if lacking := list(photos.loc[photos["station"].isna(), "image_id"]):
        raise InputError(
            f"secr needs each photo's station, and {len(lacking):,} have none: {some(lacking)}. "
            "Give --stations, or a column 'station'."
        )
    encounter = encounters_of(photos)
    own_code = -1 - np.arange(len(photos))
    rows = photos[["identity", "station"]].assign(encounter=np.where(encounter >= 0, encounter, own_code))
    return rows.reset_index(names="occasion").drop_duplicates().drop(columns="encounter")


def _usage(
    histories: Histories, days: Mapping[str, Sequence[datetime]], detections: pd.DataFrame, effort: Effort
) -> tuple[pd.DataFrame, list[str]]:
    """The days that each station worked on each occasion, shape (stations, occasions), and warnings."""
    stations = sorted(
        {*days, *detections["station"]} if days else {*effort.photos["station"].dropna(), *detections["station"]}
    )
    if not days or not all(occasion.start for occasion in histories.occasions):
        everywhere = pd.DataFrame(1, stations, range(len(histories.occasions)))
        return everywhere, [
            "Nothing says when each station worked, so all count as working on every occasion. "
            "Give --stations a sheet with their dates."
        ]

    usage = pd.DataFrame(
        [station_days_per_occasion(days.get(each, []), histories.occasions) for each in stations], stations
    )
    idle = {
        (station, occasion)
        for station, occasion in detections[["station", "occasion"]].to_numpy()
        if not usage.at[station, occasion]
    }
    for station, occasion in idle:  # secr refuses a detection at a station that was not in use
        usage.at[station, occasion] = 1
    named = [f"{station} on {histories.occasions[occasion].name}" for station, occasion in sorted(idle)]
    warning = (
        f"No deployment covers the detections at {some(named)}, so each counts as one day's work. "
        "Check the cameras' clocks."
    )
    return usage, [warning] if idle else []


def _capture_lines(histories: Histories, detections: pd.DataFrame, detector_of: Mapping[str, str]) -> list[str]:
    individuals = list(histories.seen.index)
    fields = pd.DataFrame({"animal": as_r_words(individuals, UNSAFE_IN_ANIMAL)}, individuals)
    for number, (_, values) in enumerate(histories.groups.items()):
        fields[number] = as_r_words(list(values), UNSAFE_IN_ANIMAL)
    lines = []
    for occasion, individual, station in sorted(detections.itertuples(index=False)):
        animal, *covariates = fields.loc[individual]
        lines.append(" ".join([str(SESSION), animal, str(occasion + 1), detector_of[station], *covariates]))
    return lines
