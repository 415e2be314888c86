"""Notes on the cells that were not read as they were typed: those taken for unknown, and names that were merged.

Parsing forgives much, such as `NA`, `new` or a doubled space. These notes, written at the end of reading, let a user
check that it forgave the right things.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from resight.data.cells import PARSERS, as_text, is_missing, parse_latitude, parse_longitude
from resight.data.faults import some
from resight.data.rows import NO_FIX, ParsedRow
from resight.data.times import is_clock

NAME_COLUMNS = ("identity", "encounter", "group", "species", "station")
PLACE_COLUMNS = ("latitude", "longitude")
#: Different cells that one note quotes: enough to show the kinds, and few enough to read.
MAX_QUOTED = 8

#: The text of each column's cells.
Texts = Mapping[str, list[str]]


def notes_on_cells(cells: pd.DataFrame, rows: Sequence[ParsedRow]) -> list[str]:
    """Return the notes for `cells`, which were parsed into `rows` without faults. An empty cell gets no note."""
    texts = {str(column): list(map(as_text, cells[column])) for column in cells.columns}
    notes = []
    for subject, unknown in _taken_for_unknown(texts, rows).items():
        if unknown:
            commonest_first = [text for text, _ in Counter(unknown).most_common()]
            quoted = some(commonest_first, MAX_QUOTED)
            notes.append(f"{len(unknown):,} row(s) have {subject} {quoted}, which was taken for unknown.")
    for column in NAME_COLUMNS:
        if column not in texts:
            continue
        merged = _merged_names(texts[column], [row.value(column) for row in rows])
        if merged:
            notes.append(
                f"{len(merged):,} value(s) of {column} are typed in several ways, which differ only in spaces or in "
                f"how accents are stored, and were merged: {some(merged, MAX_QUOTED)}."
            )
    return notes


def _taken_for_unknown(texts: Texts, rows: Sequence[ParsedRow]) -> dict[str, list[str]]:
    """The cells that say something and yet gave no value, under the words by which a note refers to them."""
    unknown = {}
    for column in (*PARSERS, "date", "bbox_fraction", "mask"):
        if column not in texts or column in PLACE_COLUMNS:
            continue
        if column in NAME_COLUMNS:
            typed = zip(texts[column], rows, strict=True)
            unknown[column] = [text for text, row in typed if text and row.value(column) is None]
        else:
            unknown[column] = [text for text in texts[column] if text and is_missing(text)]

    empty = [""] * len(rows)
    places = zip(texts.get("latitude", empty), texts.get("longitude", empty), strict=True)
    unknown["the coordinates"] = [", ".join(place) for place in places if _is_placeholder(*place)]
    if "date" in texts:
        times = zip(texts["date"], texts.get("time", empty), strict=True)
        unknown["no date for the time"] = [time for day, time in times if is_missing(day) and is_clock(time)]
    return unknown


def _is_placeholder(latitude: str, longitude: str) -> bool:
    """Whether coordinates were typed, but only to say that the place is unknown."""
    if not latitude and not longitude:
        return False
    try:
        return (parse_latitude(latitude), parse_longitude(longitude)) in NO_FIX
    except ValueError:
        return True  # in a row without faults, only a word such as `NA` does not parse


def _merged_names(texts: Sequence[str], names: Sequence[object]) -> list[object]:
    """The names that were parsed from several different texts."""
    spellings = defaultdict(set)
    for text, name in zip(texts, names, strict=True):
        if name is not None:
            spellings[name].add(text)
    return [name for name, typed in spellings.items() if len(typed) > 1]
