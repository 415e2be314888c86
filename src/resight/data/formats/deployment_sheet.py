"""The reader of deployment sheets: people's own, and those of camtrapR, Wildlife Insights and Camtrap DP.

A row says that a camera stood at a station from a start to an end. A station may have many rows, for its cameras and
its seasons. Only the station's name is required.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, takewhile
from pathlib import Path
from typing import TypeVar

import pandas as pd

from resight.data.cells import is_missing, parse_latitude, parse_longitude, parse_name
from resight.data.deployments import Deployment, is_before
from resight.data.faults import Faults, some
from resight.data.formats.listing import Format, Listing
from resight.data.formats.tables import SYNONYMS, add_hemispheres
from resight.data.places import great_circle_km
from resight.data.rows import NO_FIX
from resight.data.sheets import Sheet, read_sheet, squash
from resight.data.times import date_orders, has_time_of_day, join_date_and_time, parse_time
from resight.runtime.errors import InputError

#: The headers that may name the station. If a sheet has several, the first in this order is taken. A site may hold
#: many stations, and a station several cameras, so those come last.
STATION_HEADERS = (
    *("station", "station id", "station name", "station code", "station no", "station number", "camera station"),
    *("trap station", "location name", "location id", "place name", "trap", "trap id", "trap name", "point"),
    *("point id", "site id", "site name", "site code", "site", "location", "camera location", "camera id"),
    *("camera name", "camera", "deployment id"),
)
#: The headers that may fill each of the other columns, likewise.
HEADERS = {
    "latitude": (*SYNONYMS["latitude"], "lat dd", "latitude dd"),
    "longitude": (*SYNONYMS["longitude"], "lon dd", "long dd", "longitude dd"),
    "start": (
        *("start", "start date", "date start", "start date time", "deployment start", "deployment start date"),
        *("setup", "setup date", "date set up", "date set", "set date", "deployed", "date deployed", "deploy date"),
        *("deployment date", "installed", "date installed", "install date", "installation date", "begin", "from"),
        *("date from", "set", "set on", "date placed", "date of deployment", "started", "active from", "first day"),
    ),
    "end": (
        *("end", "end date", "date end", "end date time", "deployment end", "deployment end date", "retrieval"),
        *("retrieval date", "retrieved", "date retrieved", "pickup", "pickup date", "removed", "date removed"),
        *("removal date", "collected", "date collected", "collection date", "stop", "stop date", "until", "to"),
        *("date to", "taken down", "date taken down", "picked up", "date picked up", "date of retrieval", "ended"),
        *("active until", "last day"),
    ),
    "start time": (
        *("start time", "time start", "setup time", "time set", "set time", "time set up", "time deployed"),
        *("deployment time", "time installed"),
    ),
    "end time": (
        *("end time", "time end", "retrieval time", "time retrieved", "pickup time", "stop time", "time removed"),
        "time collected",
    ),
}
#: Camtrap DP's names for a deployment's station, the most readable first. A folder may be named after any of them.
CAMTRAP_HEADERS = ("locationName", "locationID", "deploymentID")
#: What people write in place of an end, for a camera that is still out.
OPEN_ENDS = ("open", "ongoing", "active", "running", "current", "present", "now", "still out", "still active", "tbd")
#: What people write in place of a station, on a row that sums up the others.
TOTALS = ("total", "totals", "subtotal", "grand total", "sum", "mean", "average")
#: Cameras that face each other, or that were moved along a trail, stand much closer together than this.
MAX_STATION_WIDTH_KM = 1.0

SECOND = timedelta(seconds=1)
LAST_SECOND_OF_DAY = timedelta(days=1) - SECOND

Value = TypeVar("Value")


@dataclass(frozen=True)
class Stations:
    """What a deployment sheet says."""

    deployments: list[Deployment]  # of the rows that have no fault
    of_rows: list[str]  # the station of each of the sheet's rows, which is empty where it names none
    by_name: Mapping[str, str]  # the station that each name stands for: its own, or an id of Camtrap DP's
    header: str  # of the column that names the stations
    notes: list[str]


def read_deployment_sheet(path: Path, dates: str | None, faults: Faults) -> Stations:
    """Return the stations in a CSV file or a workbook. The faults of its rows are added to `faults`.

    `dates` is the order of day, month and year, or None to infer it.
    """
    station_headers = set(map(squash, STATION_HEADERS))
    known = station_headers | {squash(header) for headers in HEADERS.values() for header in headers}

    def count_known_headers(cells: Collection[str]) -> int:
        return 0 if station_headers.isdisjoint(cells) else len(known.intersection(cells))

    sheet = read_sheet(path, count_known_headers, "'station'", faults)
    listing = _listing_of(_without_other_rows(sheet, path), path)
    if listing.theirs.empty:
        raise InputError(f"{path} lists no station.")
    listing.notes += _notes_on_absent_columns(listing, path)
    stations = _parse_rows(listing, path, dates, faults)
    stations.notes.extend(_notes_on_absent_dates(stations.deployments, listing, path))
    return stations


def stations_of_package(cells: pd.DataFrame, path: Path) -> Stations:
    """Return the stations in the deployments of a Camtrap DP package, which were read from `path`.

    Its photos can be used without them, so a faulty deployment only gets a note.
    """
    faults = Faults(path.name, skippable=False)
    stations = _parse_rows(_listing_of(Sheet(cells, []), path), path, None, faults)
    if faults.rows:
        stations.notes.append(f"Some deployments do not count as effort, since {faults.report()}")
    return stations


def _listing_of(sheet: Sheet, path: Path) -> Listing:
    """The sheet's cells under the names in `HEADERS`, and under `station`."""
    plain = [re.sub(r"(?<=\w) *[([].*", "", header) for header in sheet.cells.columns]  # without a hint in brackets
    is_distinct = len(set(map(squash, plain))) == len(plain)
    cells = sheet.cells.set_axis(plain, axis=1) if is_distinct else sheet.cells
    listing = Listing(Format.TABLE, cells, path.parent, notes=list(sheet.notes))
    for column, headers in HEADERS.items():
        listing.take(column, *headers)
    add_hemispheres(listing)
    listing.take("station", *STATION_HEADERS)
    if squash(listing.origin["station"][0]) in map(squash, CAMTRAP_HEADERS):
        listing.ours["station"] = _camtrap_stations(listing)
    return listing


def _without_other_rows(sheet: Sheet, path: Path) -> Sheet:
    """The sheet without its totals, and without rows that have no station, place or date, such as one of units."""
    rows = pd.DataFrame(_listing_of(sheet, path).ours, sheet.cells.index, dtype=object)
    totals = set(map(squash, TOTALS))
    skipped = []
    for number, cells in rows.iterrows():
        has_numbers = any(character.isdigit() for character in "".join(cells))
        is_remark = not _is_name(cells["station"]) and not has_numbers
        if is_remark or squash(cells["station"]) in totals:
            skipped.append(number)
    if not skipped:
        return sheet
    note = f"{len(skipped):,} row(s) of {path.name} hold totals or remarks, and were skipped: {some(skipped, 8)}."
    return Sheet(sheet.cells.drop(index=skipped), [*sheet.notes, note])


def _is_name(cell: str) -> bool:
    """Whether a cell may name a station, which a ditto mark or a ruled line does not."""
    return not is_missing(cell) and any(character.isalnum() for character in cell)


def _camtrap_stations(listing: Listing) -> list[str]:
    """Each deployment's location name. One that has none, or that shares it with another location, goes by an id."""
    rows = list(zip(*map(listing.get, CAMTRAP_HEADERS), strict=True))
    locations_by_name = defaultdict[str, set[str]](set)
    for name, location, _ in rows:
        if not is_missing(location):
            locations_by_name[name].add(location)

    stations = []
    for name, *ids in rows:
        choices = ids if len(locations_by_name[name]) > 1 else [name, *ids]
        stations.append(next((cell for cell in choices if not is_missing(cell)), ""))
    return stations


def _notes_on_absent_columns(listing: Listing, path: Path) -> list[str]:
    """Say what the sheet was not found to give, in case that stands under a header that is not known."""
    used = {header for headers in listing.origin.values() for header in headers}
    unused = [header for header in listing.theirs.columns if header not in used]
    advice = f" If it is one of {some(unused, 8)}, rename that." if unused else ""
    notes = []
    if "latitude" not in listing.ours and "longitude" not in listing.ours:
        notes.append(
            f"{path.name} has no 'latitude' and 'longitude', so its stations have no place. "
            "Give them in degrees, since UTM and other grids are not read."
        )
    if "start" not in listing.ours and "start time" not in listing.ours:
        notes.append(f"{path.name} has no column 'start', so it does not tell when the cameras worked.{advice}")
    elif "end" not in listing.ours and "end time" not in listing.ours:
        notes.append(f"{path.name} has no column 'end', so all cameras count as still out.{advice}")
    return notes


def _notes_on_absent_dates(deployments: Sequence[Deployment], listing: Listing, path: Path) -> list[str]:
    """Name the stations whose effort falls short because a cell is empty. An absent column has its own note."""
    undated = dict.fromkeys(each.station for each in deployments if each.start is None)
    still_out = dict.fromkeys(each.station for each in deployments if each.start and each.end is None)
    notes = []
    if undated and "start" in listing.ours:
        notes.append(f"Rows of {path.name} with no start count as no effort: {some(undated, 8)}.")
    if still_out and "end" in listing.ours:
        notes.append(f"Rows of {path.name} with no end count as effort until their last photo: {some(still_out, 8)}.")
    return notes


def _parse_rows(listing: Listing, path: Path, dates: str | None, faults: Faults) -> Stations:
    failures = _take_failures(listing)
    date_columns = [column for column in listing.ours if column not in ("station", "latitude", "longitude")]
    typed_dates = [cell for column in date_columns for cell in listing.ours[column]]
    orders = [dates] if dates else date_orders(typed_dates)
    faults.headers = {column: ", ".join(headers) for column, headers in listing.origin.items()}

    stations = _in_first_spelling(listing.ours["station"])
    deployments = []
    for position, (number, station) in enumerate(zip(listing.theirs.index, stations, strict=True)):
        cells = {column: cells[position] for column, cells in listing.ours.items()}
        row = _Row(number, cells, orders, faults)
        if not station:
            row.add_fault("station", "names no station; repeat the name on each of its rows, and merge no cells")
        deployment = Deployment(station, *row.place(), *row.span("start", "end"))
        out_of_order = [row.span(*columns) for columns in failures]
        if number not in faults.rows:
            deployments += _working_stretches(deployment, out_of_order)

    (header,) = listing.origin["station"]
    notes = listing.notes + _notes_on_wide_stations(deployments, path, header)
    return Stations(_with_shared_places(deployments), stations, _stations_by_name(listing, stations), header, notes)


def _take_failures(listing: Listing) -> list[tuple[str, str]]:
    """Fill a column from each of camtrapR's `Problem1_from`, `Problem1_to` and so on, and return them in pairs."""
    pairs = ((f"problem{number} from", f"problem{number} to") for number in count(1))
    failures = list(takewhile(lambda pair: listing.header(pair[0]), pairs))
    for first, last in failures:
        listing.take(first, first)
        listing.take(last, last)
    return failures


def _in_first_spelling(cells: Sequence[str]) -> list[str]:
    """The names in a column, where those that differ only in case are spelt as the first of them."""
    names = [parse_name(cell) if _is_name(cell) else "" for cell in cells]
    spellings: dict[str, str] = {}
    return [spellings.setdefault(name.casefold(), name) for name in names]


def _stations_by_name(listing: Listing, stations: Sequence[str]) -> dict[str, str]:
    by_name: dict[str, str] = {}
    for header in ("deploymentID", "locationID"):
        by_name |= dict(zip(listing.get(header), stations, strict=True))
    by_name |= {station: station for station in stations}
    return {name: station for name, station in by_name.items() if station and not is_missing(name)}


@dataclass(frozen=True)
class _Row:
    """Parses the cells of one row, and adds whatever is wrong with them to `faults`."""

    number: object
    cells: Mapping[str, str]
    orders: Sequence[str]  # of day, month and year
    faults: Faults

    def place(self) -> tuple[float | None, float | None]:
        """The latitude and the longitude."""
        place = self._parse("latitude", parse_latitude), self._parse("longitude", parse_longitude)
        for column, other in (("latitude", "longitude"), ("longitude", "latitude")):
            if not self._text(column) and self._text(other):
                self.add_fault(column, f"is missing, though {other} is given")
        return (None, None) if None in place or place in NO_FIX else place

    def span(self, first: str, last: str) -> tuple[datetime | None, datetime | None]:
        """The first and the last second of the time that two columns give. A date alone counts as its whole day."""
        start = self._moment(first)
        end = None if self._text(last).casefold() in OPEN_ENDS else self._moment(last)
        if end and not self._text(f"{last} time") and not has_time_of_day(self._text(last), end):
            end += LAST_SECOND_OF_DAY
        if start and end and is_before(end, start):
            self.add_fault(last if self._text(last) else f"{last} time", f"is before the start, {start}")
        return start, end

    def add_fault(self, column: str, problem: object) -> None:
        self.faults.add(self.number, column, self.cells.get(column, ""), problem)

    def _moment(self, column: str) -> datetime | None:
        day = self._parse(column, lambda text: parse_time(text, self.orders))
        if day and day.date() == datetime.max.date():  # how databases write an open end
            return None
        return self._parse(f"{column} time", lambda text: join_date_and_time(day, text, self.orders)) or day

    def _parse(self, column: str, parser: Callable[[str], Value]) -> Value | None:
        try:
            return parser(self._text(column)) if self._text(column) else None
        except ValueError as error:
            self.add_fault(column, error)
            return None

    def _text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return "" if is_missing(cell) else cell


def _working_stretches(
    deployment: Deployment, failures: Sequence[tuple[datetime | None, datetime | None]]
) -> list[Deployment]:
    """What is left of a deployment without the times at which its camera was out of order."""
    stretches = [deployment]
    for failed, mended in failures:
        if failed is None:
            continue
        remaining = []
        for stretch in stretches:
            if stretch.start is None or is_before(stretch.start, failed):
                ends_earlier = stretch.end and is_before(stretch.end, failed)
                remaining.append(stretch if ends_earlier else stretch._replace(end=failed - SECOND))
            if mended and (stretch.end is None or is_before(mended, stretch.end)):
                starts_later = stretch.start and is_before(mended, stretch.start)
                remaining.append(stretch if starts_later else stretch._replace(start=mended + SECOND))
        stretches = remaining
    return stretches


def _with_shared_places(deployments: Sequence[Deployment]) -> list[Deployment]:
    """The deployments, where one with no place has its station's. People often write that only once."""
    places = _places_by_station(deployments)
    placed = []
    for deployment in deployments:
        if deployment.latitude is None and deployment.station in places:
            latitude, longitude = places[deployment.station][0]
            placed.append(deployment._replace(latitude=latitude, longitude=longitude))
        else:
            placed.append(deployment)
    return placed


def _notes_on_wide_stations(deployments: Sequence[Deployment], path: Path, header: str) -> list[str]:
    wide = []
    for station, (first, *others) in _places_by_station(deployments).items():
        if any(great_circle_km(first, other) > MAX_STATION_WIDTH_KM for other in others):
            wide.append(station)
    if not wide:
        return []
    return [
        f"{len(wide):,} station(s) of {path.name} have places more than {MAX_STATION_WIDTH_KM:g} km apart: "
        f"{some(wide)}. Check their coordinates. If {header!r} does not name the stations, call the column that "
        "does 'station'."
    ]


def _places_by_station(deployments: Sequence[Deployment]) -> dict[str, list[tuple[float, float]]]:
    places = defaultdict[str, list[tuple[float, float]]](list)
    for station, latitude, longitude, _, _ in deployments:
        if latitude is not None and longitude is not None:
            places[station].append((latitude, longitude))
    return dict(places)
