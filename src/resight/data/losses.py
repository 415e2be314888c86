"""Notes on the cells that were not read as they were typed: taken for unknown, or merged with another."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from resight.data.cells import PARSERS, as_text, is_missing
from resight.data.faults import some
from resight.data.rows import NO_FIX
from resight.data.times import is_clock

NAMES = ("identity", "encounter", "group", "species")  # whose spellings may be merged
PLACE = ("latitude", "longitude")
SHOWN = 8  # different cells, in one note


def notes_on_losses(cells: pd.DataFrame, rows: Sequence[dict[str, Any]]) -> list[str]:
    """`rows` are the values that were parsed from `cells`, and had no faults. An empty cell gets no note."""
    texts = {str(column): list(map(as_text, cells[column])) for column in cells.columns}
    notes = []
    for column, unknown in _taken_for_unknown(texts, rows):
        if counts := Counter(unknown):
            spellings = some((text for text, _ in counts.most_common()), SHOWN)
            notes.append(f"{counts.total():,} row(s) have {column} {spellings}, which was taken for unknown.")
    for column in NAMES:
        if column in texts and (merged := _merged(texts[column], [row[column] for row in rows])):
            notes.append(
                f"{len(merged):,} value(s) of {column} are typed in several ways, which differ only in spaces or in "
                f"how accents are stored, and were merged: {some(merged, SHOWN)}."
            )
    return notes


def _taken_for_unknown(texts: dict[str, list[str]], rows: Sequence[dict[str, Any]]) -> Iterator[tuple[str, list[str]]]:
    """For each column, the cells that say something and gave no value."""
    empty = [""] * len(rows)
    for column in (*PARSERS, "date", "bbox_fraction", "mask"):
        if column in PLACE or column not in texts:
            continue
        if column in NAMES:
            yield column, [text for text, row in zip(texts[column], rows, strict=True) if text and row[column] is None]
        else:
            yield column, [text for text in texts[column] if text and is_missing(text)]

    places = zip(*(texts.get(column, empty) for column in PLACE), strict=True)
    yield "the coordinates", [", ".join(place) for place in places if any(place) and _is_no_fix(*place)]
    if "date" in texts:
        times = zip(texts["date"], texts.get("time", empty), strict=True)
        yield "no date for the time", [time for day, time in times if is_missing(day) and is_clock(time)]


def _is_no_fix(latitude: str, longitude: str) -> bool:
    with suppress(ValueError):
        return (PARSERS["latitude"](latitude), PARSERS["longitude"](longitude)) in NO_FIX
    return True  # in a row without faults, only a word such as `NA` does not parse


def _merged(texts: Sequence[str], values: Sequence[str | None]) -> list[str]:
    """The values that several different cells gave."""
    spellings = defaultdict(set)
    for text, value in zip(texts, values, strict=True):
        if value is not None:
            spellings[value].add(text)
    return [value for value, typed in spellings.items() if len(typed) > 1]
