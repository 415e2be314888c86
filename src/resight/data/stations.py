"""`--stations`: which camera station took each photo, and what the station's deployments say about that photo.

A photo's station is its `station` cell. Where that is empty, it comes from the folders on the photo's path.
`put_stations` settles this before rows are selected. Once they are parsed, `apply_deployments` gives them places.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from resight.data.cells import is_missing, parse_name
from resight.data.deployments import Deployment, by_station
from resight.data.faults import Fault, Faults, some
from resight.data.formats.deployment_sheet import STATION_HEADERS, Stations, read_deployment_sheet
from resight.data.formats.folders import AS_NAMES, folder_header
from resight.data.formats.listing import Format, Listing
from resight.data.paths import Finder
from resight.data.rows import ParsedRow
from resight.runtime.errors import InputError

#: The value of `--stations` that makes each first-level folder a station.
FOLDERS = "folders"
#: A photo lies at most so many folders deep in its station's, as in `ST01/A/2024-05/DCIM/100RECNX`. A folder further
#: out is more likely to have a station's name by chance.
MAX_FOLDERS_IN_STATION = 5


def put_stations(
    listing: Listing, finder: Finder, option: str | os.PathLike[str] | None, dates: str | None
) -> dict[str, Fault]:
    """Fill the listing's `station`, and its deployments if the `--stations` option names a sheet.

    Returns the fault of each station that the sheet lacks, by its name. Faults of the sheet itself raise `InputError`,
    which names those stations too.
    """
    if not option:
        return {}
    if AS_NAMES in listing.notes:  # the user has said what the folders are
        listing.notes.remove(AS_NAMES)
    if option == FOLDERS:  # a `Path` never equals it, and so can name a sheet called `folders`
        _put_first_folders(listing, _folders_of_rows(listing))
        return {}

    path = Path(option)
    if path.is_dir():
        raise InputError(f"--stations {path} is a folder. Give a deployment sheet, or the word {FOLDERS}.")
    faults = Faults(str(path), skippable=False)
    stations = read_deployment_sheet(path, dates, faults)
    _put_listed_stations(listing, finder, stations)
    listing.deployments = stations.deployments
    listing.notes += stations.notes

    typed = dict.fromkeys(parse_name(cell) for cell in listing.ours["station"] if not is_missing(cell))
    unknown = [name for name in typed if name not in stations.by_name]
    if faults.rows:
        lacking = f"\nIt also lacks these stations of the photos: {some(unknown, 20)}." if unknown else ""
        raise InputError(faults.report() + lacking)
    listed = some(dict.fromkeys(stations.of_rows))
    problem = f"is not in {path.name}, whose column {stations.header!r} has {listed}"
    return {name: Fault("station", name, problem) for name in unknown}


def check_stations(unknown: Mapping[str, Fault], rows: Iterable[ParsedRow], faults: Faults) -> None:
    """Give the rows of the `unknown` stations their faults, which the file's `faults` will name once for each."""
    faults.named_once.update(fault.problem for fault in unknown.values())
    for row in rows:
        if row.station and row.station in unknown:
            row.faults.append(unknown[row.station])


def apply_deployments(deployments: Iterable[Deployment], rows: Iterable[ParsedRow]) -> None:
    """Give each row that has no place that of its station's deployment, or of the nearest one in time."""
    of_station = by_station(deployments)
    for row in rows:
        if row.latitude is None and row.station and row.station in of_station:
            deployment = min(of_station[row.station], key=lambda deployment: _gap(deployment, row))
            row.latitude = deployment.latitude
            row.longitude = deployment.longitude


def notes_on_stations(
    deployments: Iterable[Deployment], paths: Iterable[str], rows: Iterable[ParsedRow], expects_stations: bool
) -> list[str]:
    """Name the photos that no deployment of their station covers and, if one `expects_stations`, those with none."""
    of_station = by_station(deployments)
    homeless = {}
    untimely = {}
    for path, row in zip(paths, rows, strict=True):
        if row.station is None:
            homeless[path] = row
        elif row.station in of_station and all(_gap(deployment, row) for deployment in of_station[row.station]):
            untimely[path] = row

    notes = []
    if homeless and expects_stations:
        notes.append(f"{len(homeless):,} photo(s) have no station, in a column or as a folder: {some(homeless)}.")
    if untimely:
        stations = dict.fromkeys(row.station for row in untimely.values())
        photos = [f"{path} ({row.time})" for path, row in untimely.items()]
        notes.append(
            f"{len(untimely):,} photo(s) were taken outside every deployment of their station, at {some(stations, 8)}: "
            f"{some(photos)}. They keep their times. Check the cameras' clocks, and the deployments' dates."
        )
    return notes


def _gap(deployment: Deployment, row: ParsedRow) -> timedelta:
    return deployment.gap_to(row.time) if row.time else timedelta()


class _Names:
    """Finds a sheet's station by a name as a person or a spreadsheet may have changed it, such as `st 1` for `ST01`."""

    def __init__(self, stations_by_name: Mapping[str, str]) -> None:
        self._exact = {name.casefold(): station for name, station in stations_by_name.items()}
        self._loose = defaultdict[tuple[str, ...], set[str]](set)
        for name, station in stations_by_name.items():
            self._loose[self._words(name)].add(station)

    def station(self, name: str) -> str:
        """Return the station that a name means, or "" if it fits none or several."""
        loose = self._loose.get(self._words(name), set())
        only_fit = min(loose) if len(loose) == 1 else ""
        return self._exact.get(parse_name(name).casefold(), only_fit)

    def stations(self, names: Iterable[str]) -> list[str]:
        """Return the different stations that any of the names mean, in their order."""
        return list(dict.fromkeys(filter(None, map(self.station, names))))

    @staticmethod
    def _words(name: str) -> tuple[str, ...]:
        """A name's runs of letters and of digits, without case, leading zeros, and the decimals of `12.0`."""
        plain = re.sub(r"^(\d+)[.,]0+$", r"\1", parse_name(name).casefold())
        return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", plain))


def _put_listed_stations(listing: Listing, finder: Finder, stations: Stations) -> None:
    """Fill `station` with the sheet's spelling of each row's cell, or else of a folder that its photo is in.

    A cell that the sheet lacks stays as it is. A photo in no station's folder gets its first-level folder, to be
    reported as unknown. That is not so in a table with a column for the station, which may list hand-held photos too.
    """
    names = _Names(stations.by_name)
    if "station" not in listing.ours:
        _take_column_of_stations(listing, names)
    has_column = "station" in listing.ours
    folders_of_rows = _folders_of_rows(listing)
    by_folder = _stations_by_folder(listing, folders_of_rows, finder.folder, names)

    cells = []
    ambiguous = {}
    for cell, fitting, path in zip(listing.our_cells("station"), by_folder, listing.ours["path"], strict=True):
        if not is_missing(cell):
            cells.append(names.station(cell) or cell)
            continue
        cells.append(fitting[0] if fitting else "")
        if len(fitting) > 1:
            ambiguous[path] = fitting
    listing.ours["station"] = cells
    listing.note(
        len(ambiguous),
        f"{{}} photo(s) are in the folders of several stations, and got the outermost: {some(ambiguous)}.",
    )
    if not has_column:
        listing.notes += _notes_on_deep_stations(folders_of_rows, names)
        _put_first_folders(listing, folders_of_rows)


def _notes_on_deep_stations(folders_of_rows: Iterable[Sequence[str]], names: _Names) -> list[str]:
    """Name the folders that were taken for stations, although they lie deeper than other stations' folders.

    In `7/1/`, the `1` may be a camera of a station that the sheet lacks, and not the sheet's station 1.
    """
    depths = {}
    for folders in dict.fromkeys(map(tuple, folders_of_rows)):
        for depth, folder in enumerate(folders, 1):
            if names.station(folder):
                depths["/".join(folders[:depth])] = depth
                break
    usual_depth = min(depths.values(), default=0)
    deep = [path for path, depth in depths.items() if depth > usual_depth]
    if not deep:
        return []
    return [
        f"{len(deep):,} folder(s) were taken for stations, although they lie deeper than the others: {some(deep)}. "
        "If they are cameras, add the stations around them to the sheet."
    ]


def _take_column_of_stations(listing: Listing, names: _Names) -> None:
    """Fill `station` from a header such as `site` or `trap id`, if any of its cells is a station of the sheet."""
    for header in STATION_HEADERS:
        if names.stations(set(listing.get(header)) - {""}):
            listing.take("station", header)
            return


def _stations_by_folder(
    listing: Listing, folders_of_rows: Sequence[Sequence[str]], start: Path, names: _Names
) -> list[list[str]]:
    """For each row, the stations that its photo's folders are named after, the outermost first.

    If no photo has any, they may all be from one station, whose folder is then `start` or one around it.
    """
    stations = [names.stations(folders) for folders in folders_of_rows]
    if any(stations):
        return stations
    around = start.resolve().parts
    whole_paths = [[*around, *_folders_on_path(path)] for path in listing.ours["path"]]
    return [names.stations(reversed(folders[-MAX_FOLDERS_IN_STATION:]))[:1] for folders in whole_paths]


def _put_first_folders(listing: Listing, folders_of_rows: Sequence[Sequence[str]]) -> None:
    """Fill the empty cells of `station` with each photo's first-level folder."""
    rows = zip(listing.our_cells("station"), folders_of_rows, strict=True)
    listing.ours["station"] = [folders[0] if folders and is_missing(cell) else cell for cell, folders in rows]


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
