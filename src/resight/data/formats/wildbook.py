"""Wildbook's import sheets and encounter exports, where a row is one animal with any number of photos."""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_number
from resight.data.formats.listing import Listing
from resight.data.formats.tables import put_date
from resight.data.sheets import Sheet, squash
from resight.data.viewpoints import are_viewpoints
from resight.runtime.cache import digest
from resight.runtime.errors import InputError

PHOTO = "encountermediaasset0"
_NUMBERED = re.compile(r"(media ?asset ?|annotation ?)(\d+)", re.IGNORECASE)
FIELDS = {
    "path": ("Encounter.mediaAsset",),
    "identity": ("MarkedIndividual.individualID", "Encounter.individualID", "Name0.value"),
    "bbox": ("Annotation.bbox",),
    "theta": ("Annotation.theta",),
    "viewpoint": ("Annotation.viewpoint",),
    "latitude": ("Encounter.decimalLatitude", "Encounter.latitude"),
    "longitude": ("Encounter.decimalLongitude", "Encounter.longitude"),
    "group": ("Encounter.sightingID", "Sighting.sightingID", "Encounter.occurrenceID", "Occurrence.occurrenceID"),
}


def read_wildbook(sheet: Sheet, path: Path) -> Listing:
    if PHOTO not in map(squash, sheet.cells.columns):
        raise InputError(f"{path} has no column Encounter.mediaAsset0, as a Wildbook sheet would.")
    listing = Listing("wildbook", _row_per_photo(sheet.cells), path.parent, anywhere=True, notes=sheet.notes)
    listing.note(len(sheet.cells) - listing.theirs.index.nunique(), "{} row(s) name no photo, and were left out.")
    for column, spellings in FIELDS.items():
        # Sheets that were merged over the years fill one spelling here, and another there.
        rows = zip(*map(listing.get, spellings), strict=True)
        if listing.header(*spellings):
            listing.put(column, (next((cell for cell in row if not is_missing(cell)), "") for row in rows), *spellings)
    listing.join("species", "Encounter.genus", "Encounter.specificEpithet")

    if listing.header(grade := "Encounter.mediaAsset.quality"):
        listing.put("quality", map(_quality, listing.get(grade)), grade)
    keywords = [name for name in listing.theirs if squash(name).startswith("encountermediaassetkeyword")]
    if keywords:
        tagged = map(_side, listing.theirs[keywords].to_numpy())
        given = zip(listing.get(*FIELDS["viewpoint"]), tagged, strict=True)
        listing.put("viewpoint", (tag if is_missing(own) else own for own, tag in given), *FIELDS["viewpoint"])

    put_date(listing, *(f"Encounter.{part}" for part in ("year", "month", "day", "hour", "minutes")))
    if listing.header(epoch := "Encounter.dateInMilliseconds"):
        both = zip(listing.ours.get("date", listing.get()), listing.get(epoch), strict=True)
        listing.put(
            "date", (date or _from_epoch(count) for date, count in both), *listing.origin.get("date", ()), epoch
        )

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
            parts.append(pd.DataFrame(own)[~cells[name].map(is_missing).astype(bool)])
    return pd.concat(parts or [cells[:0]]).fillna("").sort_index(kind="stable")


def _quality(text: str) -> str:
    """Their 0 to 4 is our 1 to 5. Any other number is made a fault that still shows it."""
    with suppress(ValueError):
        return str(int(grade) + 1) if (grade := parse_number(text)) in range(5) else f"{text} of 0 to 4"
    return text


def _side(cells: list[str]) -> str:
    sides = {word for word in re.split(r"\s*[_,]\s*", ",".join(cells).casefold()) if are_viewpoints([word])}
    return sides.pop() if len(sides) == 1 else ""


def _from_epoch(milliseconds: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        count = parse_number(milliseconds)
        if not 0 < count < 1e10:  # which would be seconds
            return str(datetime.fromtimestamp(count / 1000, UTC)) if count > 0 else ""
    return milliseconds
