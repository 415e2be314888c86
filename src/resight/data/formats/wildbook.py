"""The reader of Wildbook's import sheets and encounter exports.

A row of such a sheet is one encounter: one animal, with any number of photos. Headers such as `Encounter.mediaAsset1`
and `Annotation1.bbox` carry the number of their photo, and the other headers hold for the whole row. The listing has
a row per photo, under headers without those numbers.
"""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_name, parse_number
from resight.data.formats.date_parts import PARTIAL_DATES_NOTE, is_year, put_date_from_parts
from resight.data.formats.listing import Format, Listing
from resight.data.formats.species import separate_species
from resight.data.formats.tables import VIEWPOINT_HEADERS
from resight.data.sheets import Sheet, squash
from resight.data.viewpoints import are_viewpoints, parse_viewpoint
from resight.runtime.cache import digest
from resight.runtime.errors import InputError

#: The headers that may fill each of resight's columns. In each row, the first that has a value is taken.
HEADERS_OF_COLUMN = {
    "path": ("Encounter.mediaAsset",),
    "identity": ("MarkedIndividual.individualID", "Encounter.individualID", "Name0.value"),
    "bbox": ("Annotation.bbox",),
    "theta": ("Annotation.theta",),
    "viewpoint": ("Annotation.viewpoint", "Encounter.mediaAsset.viewpoint"),
    "latitude": ("Encounter.decimalLatitude", "Encounter.latitude"),
    "longitude": ("Encounter.decimalLongitude", "Encounter.longitude"),
    "group": ("Encounter.sightingID", "Sighting.sightingID", "Encounter.occurrenceID", "Occurrence.occurrenceID"),
}
_PHOTO_HEADER = squash("Encounter.mediaAsset")
#: The squashed header by which a Wildbook sheet is recognised.
FIRST_PHOTO_HEADER = _PHOTO_HEADER + "0"
_QUALITY_HEADER = "Encounter.mediaAsset.quality"
_EPOCH_HEADER = "Encounter.dateInMilliseconds"
#: Added by the reader, for the `Encounter.keywordN` cells that belong to each photo.
_ROW_KEYWORDS_HEADER = "Encounter.mediaAsset.rowKeywords"
#: Added by the reader for the N of each photo's `Encounter.mediaAssetN`, and dropped once the keywords are gathered.
_PHOTO_NUMBER_HEADER = "photo number"

_NUMBERED_HEADER = re.compile(r"(media ?asset ?|annotation ?)(\d+)", re.IGNORECASE)
_ROW_KEYWORD_HEADER = re.compile(r"encounterkeyword(\d+)")  # squashed
#: Fewer milliseconds than this would be a day in early 1970, so such a number is more likely to count seconds.
MIN_EPOCH_MILLISECONDS = 1e10


def read_wildbook(sheet: Sheet, path: Path) -> Listing:
    """Return a listing with a row per photo of the sheet, which was read from `path`."""
    if FIRST_PHOTO_HEADER not in map(squash, sheet.cells.columns):
        raise InputError(f"{path} has no column Encounter.mediaAsset0, as a Wildbook sheet would.")
    listing = Listing(Format.WILDBOOK, _row_per_photo(sheet.cells), path.parent, anywhere=True, notes=sheet.notes)
    _gather_row_keywords(listing, sheet.cells)
    _merge_repeated_photos(listing)
    rows_with_photos = listing.theirs.index.nunique()
    listing.note(len(sheet.cells) - rows_with_photos, "{} row(s) name no photo, and were left out.")

    for column, headers in HEADERS_OF_COLUMN.items():
        _put_first_filled(listing, column, headers)
    listing.join("species", "Encounter.genus", "Encounter.specificEpithet")
    separate_species(listing)
    if listing.header(_QUALITY_HEADER):
        listing.put("quality", map(_our_quality, listing.get(_QUALITY_HEADER)), _QUALITY_HEADER)
    _put_keyword_viewpoints(listing)
    _put_dates(listing)
    _put_encounters(listing, sheet.cells)
    return listing


def _row_per_photo(cells: pd.DataFrame) -> pd.DataFrame:
    """A row for each filled `Encounter.mediaAssetN`, with its row's common cells and its own numbered ones."""
    number_of = {header: _photo_number(header) for header in cells.columns}
    unnumbered = _unnumbered_headers(list(cells.columns))
    photo_headers = [header for header in cells if number_of[header] and squash(unnumbered[header]) == _PHOTO_HEADER]

    tables = []
    for photo_header in sorted(photo_headers, key=lambda header: int(number_of[header])):
        number = number_of[photo_header]
        own_cells = {unnumbered[header]: cells[header] for header in cells if number_of[header] in ("", number)}
        own_cells[_PHOTO_NUMBER_HEADER] = number
        has_photo = ~cells[photo_header].map(is_missing).astype(bool)
        tables.append(pd.DataFrame(own_cells)[has_photo])
    return pd.concat(tables or [cells[:0]]).fillna("").sort_index(kind="stable")


def _photo_number(header: str) -> str:
    """The digits that say which photo a header is about. Empty if it is about the whole row."""
    match = _NUMBERED_HEADER.search(header)
    return match[2] if match else ""


def _unnumbered_headers(headers: list[str]) -> dict[str, str]:
    """Each header without its photo's number. Those that then differ only in spelling all get the first one's."""
    first_spelling: dict[str, str] = {}
    unnumbered = {}
    for header in headers:
        bare = _NUMBERED_HEADER.sub(r"\1", header, count=1)
        unnumbered[header] = first_spelling.setdefault(squash(bare), bare)
    return unnumbered


def _gather_row_keywords(listing: Listing, sheet_cells: pd.DataFrame) -> None:
    """Give each photo the row's keywords that are about it, under one header.

    As in Wildbook, `Encounter.keyword1` and `Encounter.keyword01` are about photo 1. A keyword with a higher number
    than any photo of its row is about the last one.
    """
    photo_numbers = [int(number) for number in listing.get(_PHOTO_NUMBER_HEADER)]
    listing.theirs = listing.theirs.drop(columns=_PHOTO_NUMBER_HEADER, errors="ignore")
    keyword_numbers = {}
    for header in sheet_cells:
        if match := _ROW_KEYWORD_HEADER.fullmatch(squash(header)):
            keyword_numbers[header] = int(match[1])
    if not keyword_numbers:
        return

    photos = list(zip(listing.theirs.index, photo_numbers, strict=True))
    last_photo_of_row = dict(photos)
    keywords = []
    for row, photo_number in photos:
        last_photo = last_photo_of_row[row]
        headers = [header for header, number in keyword_numbers.items() if min(number, last_photo) == photo_number]
        cells = [sheet_cells.at[row, header] for header in headers]
        keywords.append(", ".join(cell for cell in cells if cell))
    listing.carry(_ROW_KEYWORDS_HEADER, keywords)


def _merge_repeated_photos(listing: Listing) -> None:
    """Keep one annotation of a photo that a row names several times, since a row is one animal.

    The export repeats a photo for each of its boxes. The one that Wildbook matches against is kept, or else the
    first box. The others fill its empty cells, except for the box and its angle, which belong together.
    """
    positions_by_photo = defaultdict[tuple[object, str], list[int]](list)
    photos = zip(listing.theirs.index, listing.get(*HEADERS_OF_COLUMN["path"]), strict=True)
    for position, (row, file) in enumerate(photos):
        comparable_file = parse_name(file).replace("\\", "/").casefold()
        positions_by_photo[row, comparable_file].append(position)

    boxes = listing.get(*HEADERS_OF_COLUMN["bbox"])
    match_against = listing.get("Annotation.matchAgainst")

    def preference(position: int) -> tuple[bool, bool]:
        return is_missing(boxes[position]), match_against[position].lower() != "true"

    headers = listing.theirs.columns
    box_headers = {listing.header(*HEADERS_OF_COLUMN[column]) for column in ("bbox", "theta")}
    fillable = [place for place, header in enumerate(headers) if header not in box_headers]
    cells = listing.theirs.to_numpy(dtype=object, copy=True)
    kept = []
    for positions in positions_by_photo.values():
        best, *others = sorted(positions, key=preference)
        kept.append(best)
        for other, place in product(others, fillable):
            if is_missing(cells[best, place]):
                cells[best, place] = cells[other, place]
    listing.note(len(cells) - len(kept), "{} photo(s) are named again in their own row, and were read once.")
    listing.theirs = pd.DataFrame(cells, listing.theirs.index, headers, dtype=object).iloc[kept]


def _put_first_filled(listing: Listing, column: str, headers: tuple[str, ...]) -> None:
    """Fill `column` with each row's first value under these headers.

    In sheets that were merged over the years, some rows use one header and some another.
    """
    if not listing.header(*headers):
        return
    values = []
    for cells in zip(*map(listing.get, headers), strict=True):
        values.append(next((cell for cell in cells if not is_missing(cell)), ""))
    listing.put(column, values, *headers)


def _put_keyword_viewpoints(listing: Listing) -> None:
    """Give a photo that has no viewpoint the one that its keywords name, if they name just one."""
    prefixes = tuple(_PHOTO_HEADER + label for label in ("keyword", "rowkeyword", *VIEWPOINT_HEADERS))
    headers = [header for header in listing.theirs if squash(header).startswith(prefixes)]
    if not headers:
        return
    viewpoints = listing.our_cells("viewpoint")
    conflicts = 0
    for position, cells in enumerate(listing.theirs[headers].to_numpy()):
        if not is_missing(viewpoints[position]):
            continue
        keywords = re.split(r"\s*[_,;]\s*", ",".join(cells))
        named = {parse_viewpoint(keyword) for keyword in keywords if are_viewpoints([keyword])}
        if len(named) > 1:
            conflicts += 1
        viewpoints[position] = named.pop() if len(named) == 1 else ""
    listing.put("viewpoint", viewpoints, *HEADERS_OF_COLUMN["viewpoint"])
    listing.note(conflicts, "{} photo(s) have keywords for several sides, and so have no viewpoint.")


def _put_dates(listing: Listing) -> None:
    """Fill `date` from the year, month and day or, in a row that gives no year, from `dateInMilliseconds`.

    Where only a year or a month is known, Wildbook sets the milliseconds to its start. That would pass for a day.
    """
    put_date_from_parts(listing, *(f"Encounter.{part}" for part in ("year", "month", "day", "hour", "minutes")))
    dates = listing.our_cells("date")
    epochs = listing.get(_EPOCH_HEADER)
    partly_dated_rows = set()
    for position, (row, year) in enumerate(zip(listing.theirs.index, listing.get("Encounter.year"), strict=True)):
        if not is_year(year):
            dates[position] = _date_from_epoch(epochs[position])
        elif not dates[position]:
            partly_dated_rows.add(row)
    if listing.header(_EPOCH_HEADER):
        listing.put("date", dates, *listing.origin.get("date", ()), _EPOCH_HEADER)
    listing.note(len(partly_dated_rows), PARTIAL_DATES_NOTE)


def _put_encounters(listing: Listing, sheet_cells: pd.DataFrame) -> None:
    """Fill `encounter` with a name for each row of the sheet.

    The name is a hash of the row's content, so two sheets have an encounter in common only if they both have its
    row. Catalogues store these names, so the hash must not change.
    """
    times_seen = Counter[str]()
    name_of_row = {}
    for row, *cells in sheet_cells.itertuples():
        content = digest(sorted(cell.casefold() for cell in cells if cell))
        times_seen[content] += 1  # identical rows are still different encounters
        name_of_row[row] = f"e{digest(content, times_seen[content])[:12]}"
    listing.put("encounter", (name_of_row[row] for row in listing.theirs.index))


def _our_quality(cell: str) -> str:
    """Wildbook's 0 to 4 as resight's 1 to 5. Any other number is reworded so that parsing reports it as a fault."""
    try:
        grade = parse_number(cell)
    except ValueError:
        return cell
    return str(int(grade) + 1) if grade in range(5) else f"{cell} of 0 to 4"


def _date_from_epoch(cell: str) -> str:
    """The UTC time for milliseconds since 1970. Empty for 0 or less. Anything else stays, for parsing to report."""
    with suppress(ValueError, OverflowError, OSError):
        milliseconds = parse_number(cell)
        if milliseconds <= 0:
            return ""
        if milliseconds >= MIN_EPOCH_MILLISECONDS:
            return str(datetime.fromtimestamp(milliseconds / 1000, UTC))
    return cell
