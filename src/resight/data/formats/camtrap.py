"""The reader of Camtrap DP, the exchange format for camera-trap data.

A package has three tables. A *deployment* is one camera at one place for a while. A *medium* is a photo, video or
sound that a deployment recorded. An *observation* says what is in one medium or in a whole event. The listing has a
row per animal observed in a photo, with the cells of its medium and its deployment. `camtrap_events` spreads events
over their photos, and `camtrap_paths` says where to find each photo.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from resight.data.cells import is_missing
from resight.data.faults import Faults, some
from resight.data.formats.camtrap_events import observations_per_medium
from resight.data.formats.camtrap_paths import local_path, put_paths
from resight.data.formats.deployment_sheet import stations_of_package
from resight.data.formats.json_files import validate
from resight.data.formats.listing import Format, Listing
from resight.data.formats.species import separate_species
from resight.data.sheets import Sheet, read_sheet, squash

#: The file that lists a package's tables.
DESCRIPTOR = "datapackage.json"
#: The header, in any of the three tables, that fills each of resight's columns as it is.
HEADER_OF_COLUMN = {
    "image_id": "observationID",
    "time": "timestamp",
    "latitude": "latitude",
    "longitude": "longitude",
    "group": "eventID",
    "species": "scientificName",
}
BOX_HEADERS = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
#: How many photos the note on wrong clocks names. More would bury the other notes.
MAX_PHOTOS_NAMED = 10


@dataclass(frozen=True)
class _Table:
    """One of a package's three tables, and those of its headers that the reader relies on."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...]  # read as empty where the table lacks them


_OBSERVATIONS = _Table(
    "observations",
    required=("observationID", "observationLevel", "observationType"),
    optional=(
        "deploymentID",
        "mediaID",
        "eventID",
        "eventStart",
        "eventEnd",
        "scientificName",
        "count",
        "individualID",
    ),
)
_MEDIA = _Table(
    "media",
    required=("mediaID", "deploymentID", "filePath"),
    optional=("timestamp", "fileName", "fileMediatype"),
)
_DEPLOYMENTS = _Table(
    "deployments",
    required=("deploymentID",),
    optional=("locationName", "locationID", "timestampIssues"),
)
_TABLES = (_OBSERVATIONS, _MEDIA, _DEPLOYMENTS)


class _Resource(BaseModel):
    name: str
    path: object = None


class _Descriptor(BaseModel):
    resources: list[_Resource]


def are_observation_headers(squashed_headers: Collection[str]) -> bool:
    """Return whether a table with these headers is Camtrap DP's table of observations."""
    return all(squash(header) in squashed_headers for header in _OBSERVATIONS.required)


def read_package(document: object, path: Path, faults: Faults) -> Listing:
    """Return the listing of a package. `document` is the parsed JSON of its descriptor, which is at `path`."""
    return _read_tables(_files_of(document, path), path.parent, faults)


def observations_file(document: object, path: Path) -> Path:
    """Return the path of a package's table of observations. The arguments are those of `read_package`."""
    return _files_of(document, path)[_OBSERVATIONS]


def _files_of(document: object, path: Path) -> dict[_Table, Path]:
    descriptor = validate(document or {}, _Descriptor, path, "a Camtrap DP package")
    listed = {resource.name: resource.path for resource in descriptor.resources}
    return {table: path.parent / str(listed.get(table.name) or f"{table.name}.csv") for table in _TABLES}


def read_observations(path: Path, faults: Faults) -> Listing:
    """Return the listing of the observations at `path`, which have `media.csv` and `deployments.csv` beside them."""
    files = {table: path.parent / f"{table.name}.csv" for table in _TABLES}
    files[_OBSERVATIONS] = path
    return _read_tables(files, path.parent, faults)


def _read_tables(files: Mapping[_Table, Path], folder: Path, faults: Faults) -> Listing:
    """Join the three tables into a row per animal and photo, and fill resight's columns."""
    sheets = _read_sheets(files, faults)
    notes = [note for sheet in sheets.values() for note in sheet.notes]
    observations = _with_optional_headers(sheets[_OBSERVATIONS], _OBSERVATIONS)
    media = _first_row_per("mediaID", _with_optional_headers(sheets[_MEDIA], _MEDIA), notes)
    deployments = _first_row_per("deploymentID", _with_optional_headers(sheets[_DEPLOYMENTS], _DEPLOYMENTS), notes)
    notes += _notes_on_unlisted_deployments(media, deployments)
    media = _join(media, deployments, on="deploymentID")

    animals, event_notes = observations_per_medium(observations, media)
    animals = _join(animals.drop(columns="deploymentID"), media, on="mediaID")
    is_recording = animals["fileMediatype"].str.match("video|audio")
    # The optional headers that were added above go again, but for `count`, which the events may have filled.
    kept_headers = {"count"}.union(*(sheet.cells.columns for sheet in sheets.values()))
    cells = animals.loc[~is_recording, [header for header in animals.columns if header in kept_headers]]

    listing = Listing(Format.CAMTRAP_DP, cells, folder, anywhere=True, notes=notes + event_notes)
    listing.note(is_recording.sum(), "{} observation(s) are of videos or sounds, and were left out.")
    for column, header in HEADER_OF_COLUMN.items():
        listing.take(column, header)
    put_paths(listing, media)
    _put_boxes(listing)
    _put_identities(listing)
    _put_stations(listing, sheets[_DEPLOYMENTS].cells.drop_duplicates("deploymentID"), files[_DEPLOYMENTS])
    separate_species(listing)
    _note_wrong_clocks(listing)
    return listing


def _read_sheets(files: Mapping[_Table, Path], faults: Faults) -> dict[_Table, Sheet]:
    """The three tables. A malformed observation joins `faults`, and can be skipped. Any other malformed row raises."""
    faults.source = str(files[_OBSERVATIONS])
    sheets = {_OBSERVATIONS: _read_sheet(files[_OBSERVATIONS], _OBSERVATIONS, faults)}
    for table in (_MEDIA, _DEPLOYMENTS):
        table_faults = Faults(str(files[table]), skippable=False)
        sheets[table] = _read_sheet(files[table], table, table_faults)
        table_faults.settle()
    return sheets


def _read_sheet(path: Path, table: _Table, faults: Faults) -> Sheet:
    """One table, in which the headers that the reader relies on have the standard's spelling."""
    required = set(map(squash, table.required))
    sheet = read_sheet(path, required.issubset, ", ".join(table.required), faults)
    standard = {squash(header): header for header in (*table.required, *table.optional)}
    cells = sheet.cells.rename(columns=lambda header: standard.get(squash(header), header))
    return Sheet(cells, sheet.notes)


def _with_optional_headers(sheet: Sheet, table: _Table) -> pd.DataFrame:
    """The sheet's cells, and empty ones under each optional header that it lacks."""
    lacking = {header: "" for header in table.optional if header not in sheet.cells}
    return sheet.cells.assign(**lacking).astype(object)


def _first_row_per(key: str, cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The first row for each value under the header `key`. A note on any other rows is added to `notes`."""
    is_repeat = cells.duplicated(key)
    if is_repeat.any():
        repeated = cells.loc[is_repeat, key]
        notes.append(f"{len(repeated):,} row(s) repeat a {key}, and were left out: {some(repeated)}.")
    return cells[~is_repeat]


def _notes_on_unlisted_deployments(media: pd.DataFrame, deployments: pd.DataFrame) -> list[str]:
    """A note on the media whose deployment has no row, or no note if there are none."""
    unlisted = media.loc[~media["deploymentID"].isin(deployments["deploymentID"]), "deploymentID"]
    if unlisted.empty:
        return []
    return [
        f"{len(unlisted):,} media row(s) name a deployment that the package does not list, "
        f"and so get no place from it: {some(unlisted.unique())}."
    ]


def _join(left: pd.DataFrame, right: pd.DataFrame, on: str) -> pd.DataFrame:
    """`left`, with those headers of `right` that it lacks. Their cells are empty where `right` has no such row."""
    present = set(map(squash, left.columns))
    new_headers = [header for header in right.columns if squash(header) not in present]
    return left.astype(object).join(right.set_index(on)[new_headers], on=on).fillna("")


def _put_boxes(listing: Listing) -> None:
    """Fill `bbox_fraction`. An observation with a position and no size marks a point, which is no box."""
    boxes = []
    points = 0
    for x, y, width, height in zip(*map(listing.get, BOX_HEADERS), strict=True):
        if is_missing(width) and is_missing(height):
            boxes.append("")
            if not is_missing(x):
                points += 1
        else:
            boxes.append(f"{x}; {y}; {width}; {height}")
    listing.put("bbox_fraction", boxes, *BOX_HEADERS)
    listing.note(points, "{} observation(s) mark only a point, and so have no box.")


def _put_identities(listing: Listing) -> None:
    """Fill `identity`, but not for an observation of several animals, whose name may be any one's."""
    names = listing.get("individualID")
    several = [row for row, count in enumerate(listing.get("count")) if not is_one_animal(count)]
    for row in several:
        names[row] = ""
    listing.put("identity", names, "individualID")
    listing.note(len(several), "{} observation(s) count several animals, and so have no identity.")


def _put_stations(listing: Listing, deployments: pd.DataFrame, path: Path) -> None:
    """Fill `station` with the location of each row's deployment, and list all the deployments."""
    stations = stations_of_package(deployments, path)
    station_of = dict(zip(deployments["deploymentID"], stations.of_rows, strict=True))
    cells = [station_of.get(deployment, "") for deployment in listing.get("deploymentID")]
    listing.put("station", cells, stations.header)
    listing.deployments = stations.deployments
    listing.notes += stations.notes


def is_one_animal(count: str) -> bool:
    """Whether a count is 1, with any decimals that a spreadsheet gave it, or is not stated."""
    return is_missing(count) or bool(re.fullmatch(r"1([.,]0{1,2}|\.0+)?", count))  # 1,000 may be a thousand


def _note_wrong_clocks(listing: Listing) -> None:
    """Name the photos of the deployments that have `timestampIssues`. Their times are still used."""
    rows = zip(*map(listing.get, ("timestampIssues", "deploymentID", "filePath", "fileName")), strict=True)
    affected = dict.fromkeys(
        (deployment, local_path(file_path, file_name))
        for has_issues, deployment, file_path, file_name in rows
        if has_issues.casefold() in ("true", "1")
    )
    deployments = dict.fromkeys(deployment for deployment, _ in affected)
    photos = [photo for _, photo in affected]
    listing.note(
        len(photos),
        "{} photo(s) may have wrong times, and so fall into the wrong occasion, since timestampIssues is set for "
        f"the deployment(s) {some(deployments)}: {some(photos, MAX_PHOTOS_NAMED)}.",
    )
