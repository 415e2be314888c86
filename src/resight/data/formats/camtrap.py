"""Camtrap DP: observations, joined to their media and deployments."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
from pydantic import BaseModel

from resight.data.cells import is_missing, parse_name
from resight.data.faults import Faults, some
from resight.data.formats.camtrap_events import observations_per_medium
from resight.data.formats.listing import Listing, shaped
from resight.data.formats.species import separate_species
from resight.data.paths import pattern_below
from resight.data.sheets import Sheet, read_sheet, squash

DESCRIPTOR = "datapackage.json"
NEEDED = {
    "observations": ("observationID", "observationLevel", "observationType"),
    "media": ("mediaID", "deploymentID", "filePath"),
    "deployments": ("deploymentID",),
}
#: Read as empty, where a table lacks them.
OPTIONAL = {
    "observations": (
        *("deploymentID", "mediaID", "eventID", "eventStart", "eventEnd"),
        *("scientificName", "count", "individualID"),
    ),
    "media": ("timestamp", "fileName", "fileMediatype"),
    "deployments": ("locationName", "locationID", "timestampIssues"),
}
#: What a deployment's folder may be named after, in the order in which they are tried.
FOLDER_NAMES = ("deploymentID", "locationName", "locationID")
PHOTOS_NAMED = 10  # in a note
FIELDS = {
    "image_id": "observationID",
    "time": "timestamp",
    "latitude": "latitude",
    "longitude": "longitude",
    "group": "eventID",
    "species": "scientificName",
}
BOX = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")


class _Resource(BaseModel):
    name: str
    path: object = None


class _Package(BaseModel):
    resources: list[_Resource]


def read_camtrap(descriptor: object, path: Path, faults: Faults) -> Listing:
    """`path` is the descriptor or else, with None for that, the table of observations."""
    files = {name: path.parent / f"{name}.csv" for name in NEEDED} | {"observations": path}
    if descriptor is not None:
        given = {each.name: each.path for each in shaped(descriptor, _Package, path, "a Camtrap DP package").resources}
        files = {name: path.parent / str(given.get(name) or f"{name}.csv") for name in NEEDED}
    faults.source = str(files["observations"])
    sheets = {name: _table(files[name], name, faults) for name in NEEDED}
    notes = [note for sheet in sheets.values() for note in sheet.notes]
    observations, media, deployments = (_completed(sheets[name].cells, name) for name in NEEDED)
    media = _one_row_per(media, "mediaID", notes)
    deployments = _one_row_per(deployments, "deploymentID", notes)
    media = _joined(media, deployments, "deploymentID")

    cells, event_notes = observations_per_medium(observations, media)
    cells = _joined(cells.drop(columns="deploymentID"), media, "mediaID")
    films = cells["fileMediatype"].str.match("video|audio")
    given_headers = {"count"} | {header for sheet in sheets.values() for header in sheet.cells.columns}
    cells = cells.loc[~films, [header for header in cells.columns if header in given_headers]]

    listing = Listing("camtrap-dp", cells, path.parent, anywhere=True, notes=notes + event_notes)
    listing.note(films.sum(), "{} observation(s) are of videos or sounds, and were left out.")
    for column, header in FIELDS.items():
        listing.take(column, header)
    _put_paths(listing, media)
    _put_boxes(listing)
    several = [not is_missing(count) and count not in ("1", "1.0") for count in listing.get("count")]
    names = zip(listing.get("individualID"), several, strict=True)
    listing.put("identity", ("" if many else name for name, many in names), "individualID")
    listing.note(sum(several), "{} observation(s) count several animals, and so have no identity.")
    separate_species(listing)
    _note_wrong_clocks(listing)
    return listing


def _put_paths(listing: Listing, media: pd.DataFrame) -> None:
    """Cameras repeat their file names, so a medium with no path of its own is looked for in its deployment's folder."""
    paths = dict(zip(media["mediaID"], map(_local_path, media["filePath"], media["fileName"]), strict=True))
    path_uses = Counter(map(_comparable, paths.values()))
    file_names = {medium: re.split(r"[\\/]", path)[-1] for medium, path in paths.items()}
    name_uses = Counter(map(_comparable, file_names.values()))
    folder_uses = Counter(
        (_comparable(file_names[medium["mediaID"]]), header, _comparable(medium[header]))
        for medium in media[["mediaID", *FOLDER_NAMES]].to_dict("records")
        for header in FOLDER_NAMES
    )

    observed = media[media["mediaID"].isin(set(listing.get("mediaID")))]
    namesakes = []
    for medium in observed[["mediaID", *FOLDER_NAMES]].to_dict("records"):
        media_id = medium["mediaID"]
        file_name = file_names[media_id]
        has_own_path = paths[media_id] != file_name and path_uses[_comparable(paths[media_id])] == 1
        if is_missing(file_name) or has_own_path or name_uses[_comparable(file_name)] == 1:
            continue
        own_folders = [
            medium[header]
            for header in FOLDER_NAMES
            if not is_missing(medium[header])
            and folder_uses[_comparable(file_name), header, _comparable(medium[header])] == 1
        ]
        paths[media_id] = pattern_below(dict.fromkeys(own_folders or [media_id]), file_name)
        namesakes.append(file_name)

    listing.put("path", (paths.get(media_id, "") for media_id in listing.get("mediaID")), "filePath")
    listing.note(
        len(namesakes),
        "{} photo(s) share their file name with other media, so each is looked for below a folder named after its "
        f"deployment or location or, where those are shared too, its mediaID: {some(dict.fromkeys(namesakes))}.",
    )


def _local_path(file_path: str, file_name: str) -> str:
    """Nothing is downloaded: a photo at a web address is looked for by its name."""
    if "://" not in file_path:
        return file_path
    if not is_missing(file_name):
        return file_name
    return unquote(file_path.partition("?")[0].rpartition("/")[2])


def _comparable(path: str) -> str:
    return parse_name(path).replace("\\", "/").casefold()


def _put_boxes(listing: Listing) -> None:
    boxes = []
    points = 0
    for x, y, width, height in zip(*map(listing.get, BOX), strict=True):
        if is_missing(width) and is_missing(height):
            boxes.append("")
            points += not is_missing(x)
        else:
            boxes.append(f"{x}; {y}; {width}; {height}")
    listing.put("bbox_fraction", boxes, *BOX)
    listing.note(points, "{} observation(s) mark only a point, and so have no box.")


def _note_wrong_clocks(listing: Listing) -> None:
    rows = zip(*map(listing.get, ("timestampIssues", "deploymentID", "filePath", "fileName")), strict=True)
    photos = dict.fromkeys(
        (deployment, _local_path(file_path, file_name))
        for flag, deployment, file_path, file_name in rows
        if flag.casefold() in ("true", "1")
    )
    deployments = dict.fromkeys(deployment for deployment, _ in photos)
    listing.note(
        len(photos),
        "{} photo(s) may have wrong times, and so fall into the wrong occasion, since timestampIssues is set for "
        f"the deployment(s) {some(deployments)}: {some((photo for _, photo in photos), PHOTOS_NAMED)}.",
    )


def _table(path: Path, name: str, faults: Faults) -> Sheet:
    """One of the three tables, with the headers that are read here in their standard spelling."""
    own = faults if name == "observations" else Faults(str(path))
    needed = set(map(squash, NEEDED[name]))
    sheet = read_sheet(path, needed.issubset, ", ".join(NEEDED[name]), own)
    if own is not faults:
        own.settle()
    spelling = {squash(header): header for header in (*NEEDED[name], *OPTIONAL[name])}
    return Sheet(sheet.cells.rename(columns=lambda header: spelling.get(squash(header), header)), sheet.notes)


def _completed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.assign(**{header: "" for header in OPTIONAL[name] if header not in table}).astype(object)


def _one_row_per(table: pd.DataFrame, key: str, notes: list[str]) -> pd.DataFrame:
    """The first row for each key. A note on any others is added to `notes`."""
    repeats = table.duplicated(key)
    if repeats.any():
        notes.append(f"{repeats.sum():,} row(s) repeat a {key}, and were left out: {some(table.loc[repeats, key])}.")
    return table[~repeats]


def _joined(table: pd.DataFrame, other: pd.DataFrame, key: str) -> pd.DataFrame:
    """`table`, with those columns of `other` that it lacks."""
    present = set(map(squash, table.columns))
    new = [header for header in other.columns if squash(header) not in present]
    return table.astype(object).join(other.set_index(key)[new], on=key).fillna("")
