"""Wildbook's import sheets and encounter exports, where a row is one animal with any number of photos."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_name, parse_number
from resight.data.formats.listing import Listing
from resight.data.formats.species import separate_species
from resight.data.formats.tables import PARTIAL_DATES, SIDES, is_year, put_date
from resight.data.sheets import Sheet, squash
from resight.data.viewpoints import are_viewpoints, parse_viewpoint
from resight.runtime.cache import digest
from resight.runtime.errors import InputError

PHOTO = "encountermediaasset0"
_NUMBERED = re.compile(r"(media ?asset ?|annotation ?)(\d+)", re.IGNORECASE)
_ROW_KEYWORD = re.compile(r"encounterkeyword(\d+)")  # squashed
_PHOTO_NUMBER = "photo number"  # the N of a photo's `Encounter.mediaAssetN`, until its keywords are gathered
KEYWORDS = "Encounter.mediaAsset.rowKeywords"  # the column that gathers each photo's `Encounter.keywordN`
FIELDS = {
    "path": ("Encounter.mediaAsset",),
    "identity": ("MarkedIndividual.individualID", "Encounter.individualID", "Name0.value"),
    "bbox": ("Annotation.bbox",),
    "theta": ("Annotation.theta",),
    "viewpoint": ("Annotation.viewpoint", "Encounter.mediaAsset.viewpoint"),
    "latitude": ("Encounter.decimalLatitude", "Encounter.latitude"),
    "longitude": ("Encounter.decimalLongitude", "Encounter.longitude"),
    "group": ("Encounter.sightingID", "Sighting.sightingID", "Encounter.occurrenceID", "Occurrence.occurrenceID"),
}


def read_wildbook(sheet: Sheet, path: Path) -> Listing:
    if PHOTO not in map(squash, sheet.cells.columns):
        raise InputError(f"{path} has no column Encounter.mediaAsset0, as a Wildbook sheet would.")
    listing = Listing("wildbook", _row_per_photo(sheet.cells), path.parent, anywhere=True, notes=sheet.notes)
    _gather_row_keywords(listing, sheet.cells)
    _merge_repeated_photos(listing)
    listing.note(len(sheet.cells) - listing.theirs.index.nunique(), "{} row(s) name no photo, and were left out.")
    for column, spellings in FIELDS.items():
        # Sheets that were merged over the years fill one spelling here, and another there.
        rows = zip(*map(listing.get, spellings), strict=True)
        if listing.header(*spellings):
            listing.put(column, (next((cell for cell in row if not is_missing(cell)), "") for row in rows), *spellings)
    listing.join("species", "Encounter.genus", "Encounter.specificEpithet")
    separate_species(listing)

    if listing.header(grade := "Encounter.mediaAsset.quality"):
        listing.put("quality", map(_quality, listing.get(grade)), grade)
    _put_keyword_viewpoints(listing)
    _put_dates(listing)

    # Named by content, so that two sheets share an encounter only if they share its row.
    seen, names = Counter[str](), {}
    for row, *cells in sheet.cells.itertuples():
        seen[key := digest(sorted(cell.casefold() for cell in cells if cell))] += 1
        names[row] = f"e{digest(key, seen[key])[:12]}"
    listing.put("encounter", map(names.__getitem__, listing.theirs.index))
    return listing


def _row_per_photo(cells: pd.DataFrame) -> pd.DataFrame:
    """Each photo has its row's shared columns, and its own without their number."""
    number = {name: found[2] if (found := _NUMBERED.search(name)) else None for name in cells.columns}
    spelt: dict[str, str] = {}
    plain = {name: spelt.setdefault(squash(bare := _NUMBERED.sub(r"\1", name, 1)), bare) for name in cells.columns}
    parts = []
    for name in sorted(cells.columns, key=lambda name: int(number[name] or 0)):
        if squash(plain[name]) == PHOTO[:-1] and number[name]:
            own = {plain[each]: cells[each] for each in cells.columns if number[each] in (None, number[name])}
            own[_PHOTO_NUMBER] = number[name]
            parts.append(pd.DataFrame(own)[~cells[name].map(is_missing).astype(bool)])
    return pd.concat(parts or [cells[:0]]).fillna("").sort_index(kind="stable")


def _gather_row_keywords(listing: Listing, sheet: pd.DataFrame) -> None:
    """`Encounter.keyword1` and `keyword01` are about photo 1, as Wildbook has it. Any surplus is the last photo's."""
    numbers = [int(number) for number in listing.get(_PHOTO_NUMBER)]
    listing.theirs = listing.theirs.drop(columns=_PHOTO_NUMBER, errors="ignore")
    photo_of_column = {header: int(found[1]) for header in sheet if (found := _ROW_KEYWORD.fullmatch(squash(header)))}
    if not photo_of_column:
        return
    last_photo = dict(zip(listing.theirs.index, numbers, strict=True))
    keywords = []
    for row, number in zip(listing.theirs.index, numbers, strict=True):
        own = [header for header, photo in photo_of_column.items() if min(photo, last_photo[row]) == number]
        keywords.append(", ".join(filter(None, (sheet.at[row, header] for header in own))))
    listing.carry(KEYWORDS, keywords)


def _merge_repeated_photos(listing: Listing) -> None:
    """A row is one animal, so a photo that it names twice is one annotation.

    The export repeats a photo for each of its boxes. The one that Wildbook matches against is kept, or else the
    first box. The others fill its empty cells, except for the box and its angle, which belong together.
    """
    files = (parse_name(file).replace("\\", "/").casefold() for file in listing.get(*FIELDS["path"]))
    places_by_photo = defaultdict[tuple[object, str], list[int]](list)
    for place, photo in enumerate(zip(listing.theirs.index, files, strict=True)):
        places_by_photo[photo].append(place)

    boxes = listing.get(*FIELDS["bbox"])
    matched = listing.get("Annotation.matchAgainst")
    geometry = {listing.header(*FIELDS[column]) for column in ("bbox", "theta")}
    cells = listing.theirs.to_numpy(dtype=object, copy=True)
    kept = []
    for places in places_by_photo.values():
        best, *others = sorted(places, key=lambda place: (is_missing(boxes[place]), matched[place].lower() != "true"))
        kept.append(best)
        for other, (column, header) in product(others, enumerate(listing.theirs.columns)):
            if header not in geometry and is_missing(cells[best, column]):
                cells[best, column] = cells[other, column]
    listing.note(len(cells) - len(kept), "{} photo(s) are named again in their own row, and were read once.")
    listing.theirs = pd.DataFrame(cells, listing.theirs.index, listing.theirs.columns, dtype=object).iloc[kept]


def _put_keyword_viewpoints(listing: Listing) -> None:
    """A photo with no viewpoint takes the one that its keywords name, if they agree."""
    labels = tuple(f"encountermediaasset{label}" for label in ("keyword", "rowkeyword", *SIDES))
    headers = [header for header in listing.theirs if squash(header).startswith(labels)]
    if not headers:
        return
    viewpoints = list(listing.ours.get("viewpoint", listing.get()))
    conflicts = 0
    for place, cells in enumerate(listing.theirs[headers].to_numpy()):
        if is_missing(viewpoints[place]):
            keywords = re.split(r"\s*[_,;]\s*", ",".join(cells))
            sides = {parse_viewpoint(keyword) for keyword in keywords if are_viewpoints([keyword])}
            conflicts += len(sides) > 1
            viewpoints[place] = sides.pop() if len(sides) == 1 else ""
    listing.put("viewpoint", viewpoints, *FIELDS["viewpoint"])
    listing.note(conflicts, "{} photo(s) have keywords for several sides, and so have no viewpoint.")


def _put_dates(listing: Listing) -> None:
    """Wildbook pads `dateInMilliseconds` to the start of a year or month, so it counts only where no year is given."""
    put_date(listing, *(f"Encounter.{part}" for part in ("year", "month", "day", "hour", "minutes")))
    dates = listing.ours.get("date", listing.get())
    has_year = list(map(is_year, listing.get("Encounter.year")))
    if listing.header(epoch := "Encounter.dateInMilliseconds"):
        rows = zip(dates, has_year, listing.get(epoch), strict=True)
        dates = [date if year else _from_epoch(milliseconds) for date, year, milliseconds in rows]
        listing.put("date", dates, *listing.origin.get("date", ()), epoch)
    partial = {row for row, date, year in zip(listing.theirs.index, dates, has_year, strict=True) if year and not date}
    listing.note(len(partial), PARTIAL_DATES)


def _quality(text: str) -> str:
    """Their 0 to 4 is our 1 to 5. Any other number is made a fault that still shows it."""
    with suppress(ValueError):
        return str(int(grade) + 1) if (grade := parse_number(text)) in range(5) else f"{text} of 0 to 4"
    return text


def _from_epoch(milliseconds: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        count = parse_number(milliseconds)
        if not 0 < count < 1e10:  # which would be seconds
            return str(datetime.fromtimestamp(count / 1000, UTC)) if count > 0 else ""
    return milliseconds
