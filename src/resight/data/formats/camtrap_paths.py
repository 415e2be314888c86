"""Where on this computer to find the photos of a Camtrap DP package.

A package often gives only a web address or a bare file name, and cameras repeat their file names. Taking another
camera's `IMG0001.JPG` would go unnoticed, so such a photo is sought only below a folder that is its own.
"""

import re
from collections import Counter
from urllib.parse import unquote

import pandas as pd

from resight.data.cells import is_missing, parse_name
from resight.data.faults import some
from resight.data.formats.listing import Listing
from resight.data.paths import pattern_below

#: What a deployment's folder may be named after, in the order in which they are tried.
FOLDER_HEADERS = ("deploymentID", "locationName", "locationID")

Medium = dict[str, str]  # a row of the table of media, with the cells of its deployment


def put_paths(listing: Listing, media: pd.DataFrame) -> None:
    """Fill `path` with each observed medium's path or, where that is ambiguous, a pattern that finds only its file.

    `media` has a row per medium, observed or not, with the cells of its deployment.
    """
    all_media = media[["mediaID", "filePath", "fileName", *FOLDER_HEADERS]].to_dict("records")
    names = _NameCounts(all_media)
    observed = set(listing.get("mediaID"))
    paths = {}
    ambiguous_names = []
    for medium in all_media:
        media_id = medium["mediaID"]
        if media_id not in observed:
            continue
        if names.is_ambiguous(medium):
            folders = names.own_folders(medium) or [media_id]
            paths[media_id] = pattern_below(dict.fromkeys(folders), _file_name(medium))
            ambiguous_names.append(_file_name(medium))
        else:
            paths[media_id] = _path(medium)

    listing.put("path", (paths.get(media_id, "") for media_id in listing.get("mediaID")), "filePath")
    listing.note(
        len(ambiguous_names),
        "{} photo(s) share their file name with other media, so each is looked for below a folder named after its "
        "deployment or location or, where those are shared too, its mediaID: "
        f"{some(dict.fromkeys(ambiguous_names))}.",
    )


def local_path(file_path: str, file_name: str) -> str:
    """Return a medium's `filePath` or, if that is a web address, just its file's name. Nothing is ever downloaded."""
    if "://" not in file_path:
        return file_path
    if not is_missing(file_name):
        return file_name
    address, _, _query = file_path.partition("?")
    return unquote(address.rpartition("/")[2])


class _NameCounts:
    """How many of a package's media have each path, each file name, and each file name within a possible folder."""

    def __init__(self, media: list[Medium]) -> None:
        self._paths = Counter[str]()
        self._names = Counter[str]()
        self._names_in_folder = Counter[tuple[str, str, str]]()
        for medium in media:
            name = _comparable(_file_name(medium))
            self._paths[_comparable(_path(medium))] += 1
            self._names[name] += 1
            for header in FOLDER_HEADERS:
                self._names_in_folder[name, header, _comparable(medium[header])] += 1

    def is_ambiguous(self, medium: Medium) -> bool:
        """Whether another medium has the same file name, and no folder in this one's path tells them apart."""
        path = _path(medium)
        name = _file_name(medium)
        has_own_path = path != name and self._paths[_comparable(path)] == 1
        has_own_name = self._names[_comparable(name)] == 1
        return not (is_missing(name) or has_own_path or has_own_name)

    def own_folders(self, medium: Medium) -> list[str]:
        """Those names of the medium's deployment and location under which no other medium has its file name."""
        name = _comparable(_file_name(medium))
        folders = []
        for header in FOLDER_HEADERS:
            folder = medium[header]
            if not is_missing(folder) and self._names_in_folder[name, header, _comparable(folder)] == 1:
                folders.append(folder)
        return folders


def _path(medium: Medium) -> str:
    return local_path(medium["filePath"], medium["fileName"])


def _file_name(medium: Medium) -> str:
    return re.split(r"[\\/]", _path(medium))[-1]


def _comparable(path: str) -> str:
    """The path without the differences that some file systems ignore."""
    return parse_name(path).replace("\\", "/").casefold()
