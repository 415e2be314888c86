"""Camtrap DP: observations, joined to their media and deployments."""

from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from resight.data.cells import is_missing
from resight.data.faults import Faults
from resight.data.formats.listing import Listing, shaped
from resight.data.sheets import read_sheet, squash
from resight.runtime.errors import InputError

DESCRIPTOR = "datapackage.json"
NEEDED = {
    "observations": ("observationID", "mediaID", "observationLevel", "observationType"),
    "media": ("mediaID", "deploymentID", "filePath"),
    "deployments": ("deploymentID",),
}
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
    everything, media, deployments = (_table(files[name], name, faults) for name in NEEDED)
    animals = everything[everything["observationType"].str.casefold() == "animal"]
    cells = animals[animals["observationLevel"].str.casefold() == "media"]
    if len(animals) and cells.empty:
        raise InputError(f"{faults.source} has animals for whole events only, and does not say which photos show them.")
    for table, key in ((media, "mediaID"), (deployments, "deploymentID")):
        new = [name for name in table.columns if squash(name) not in map(squash, cells.columns)]
        cells = cells.join(table.drop_duplicates(key).set_index(key)[new], on=key).fillna("")
    films = cells.reindex(columns=["fileMediatype"], fill_value="")["fileMediatype"].str.match("video|audio")

    listing = Listing("camtrap-dp", cells[~films], path.parent, anywhere=True)
    listing.note(films.sum(), "{} observation(s) are of videos or sounds, and were left out.")
    for column, header in FIELDS.items():
        listing.take(column, header)
    # Nothing is downloaded: a photo at a web address is looked for by its name.
    files_named = zip(listing.get("filePath"), listing.get("fileName"), strict=True)
    listing.put("path", (name if "://" in file and name else file for file, name in files_named), "filePath")
    boxes = zip(*map(listing.get, BOX), strict=True)  # without a size, it is only a point
    listing.put("bbox_fraction", ("" if all(map(is_missing, box[2:])) else "; ".join(box) for box in boxes), *BOX)
    several = [not is_missing(count) and count not in ("1", "1.0") for count in listing.get("count")]
    names = zip(listing.get("individualID"), several, strict=True)
    listing.put("identity", ("" if many else name for name, many in names), "individualID")
    listing.note(sum(several), "{} observation(s) count several animals, and so have no identity.")
    named = animals.drop(index=cells.index).rename(columns=squash).get("individualid", ())
    listing.note(sum(not is_missing(name) for name in named), "{} name(s) are for whole events, and were not used.")
    return listing


def _table(path: Path, name: str, faults: Faults) -> pd.DataFrame:
    own = faults if name == "observations" else Faults(str(path))
    spelling = {squash(header): header for header in NEEDED[name]}
    cells = read_sheet(path, lambda headers: spelling.keys() <= set(headers), ", ".join(NEEDED[name]), own).cells
    if own is not faults:
        own.settle()
    return cells.rename(columns=lambda header: spelling.get(squash(header), header))
