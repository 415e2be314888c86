"""`--stations`: which camera station took each photo.

A photo's station is its `station` cell. Where that is empty, it comes from the folders on the photo's path.
"""

import os
import re
from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import PurePosixPath

from resight.data.cells import is_missing
from resight.data.formats.folders import folder_header
from resight.data.formats.listing import Format, Listing

#: The value of `--stations` that makes each first-level folder a station.
FOLDERS = "folders"


def put_stations_from_folders(listing: Listing) -> None:
    """Fill the empty cells of `station` with each photo's first-level folder."""
    first_folders = [folders[0] if folders else "" for folders in _folders_of_rows(listing)]
    _fill_stations(listing, first_folders)


def _fill_stations(listing: Listing, stations: Sequence[str]) -> None:
    cells = zip(listing.our_cells("station"), stations, strict=True)
    listing.ours["station"] = [station if is_missing(cell) else cell for cell, station in cells]


def _folders_of_rows(listing: Listing) -> list[list[str]]:
    """The folders that each row's photo is in, from the first level inwards.

    A table or a catalogue that was made from a folder still has them, under `folder`, `folder2` and so on. Other tables
    may start their paths anywhere, so their first level is the first at which the photos' folders differ.
    """
    headers = list(takewhile(listing.header, map(folder_header, count(1))))
    if listing.format in (Format.FOLDER, Format.INDIVIDUALS) or (headers and listing.header("path")):
        columns = [listing.get(header) for header in headers]
        return [_split("/".join(column[row] for column in columns)) for row in range(len(listing.theirs))]

    folders = list(map(_folders_on_path, listing.ours["path"]))
    known = [path for path in folders if path]
    shared = len(os.path.commonprefix(known))  # noqa: RUF071 (these are lists of whole names)
    if all(len(path) == shared for path in known):  # they are all in one folder, which is then the station
        shared = max(shared - 1, 0)
    return [path[shared:] for path in folders]


def _folders_on_path(path: str) -> list[str]:
    """The folders in a photo's path. A catalogue's copy has no suffix, and its folders mean nothing."""
    return _split(path)[:-1] if PurePosixPath(path).suffix else []


def _split(path: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", path) if part not in ("", ".")]
