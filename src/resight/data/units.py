"""Wrong units that no single row gives away, but a whole column does."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from resight.data.cells import DEGREES, parse_number
from resight.data.faults import Faults, some
from resight.runtime.arrays import Mask

ENOUGH = 5  # different boxes, to judge their units by


def check_units(cells: pd.DataFrame, rows: list[dict[str, Any]], sound: Mask, faults: Faults) -> list[str]:
    """Adds faults and clears their rows in `sound`. What is only likely to be wrong is returned, as notes."""
    typed, notes = cells.reindex(columns=["theta", "bbox", "photo_size"], fill_value=""), []

    def refuse(column: str, places: list[int], problem: str) -> None:
        sound[places] = False
        for row, value in typed[column].iloc[places].items():
            faults.add(row, column, value, problem)

    angles = np.zeros(len(rows))
    for k, text in enumerate(typed["theta"]):
        with suppress(ValueError):
            angles[k] = abs(parse_number(text))
    small = np.flatnonzero((angles > 0) & (angles <= 2 * math.pi))
    if (angles > 7).sum() > len(small):
        refuse("theta", small.tolist(), f"is among angles that are out of range{DEGREES}")

    boxed = [
        k for k, (row, text) in enumerate(zip(rows, typed["bbox"], strict=True)) if sound[k] and row["bbox"] and text
    ]
    if len({rows[k]["bbox"] for k in boxed}) >= ENOUGH:
        start, size = np.hsplit(np.array([rows[k]["bbox"] for k in boxed]), 2)
        photo = np.array([(rows[k]["path"].width, rows[k]["path"].height) for k in boxed])
        if ((start < size) & (size <= photo + 1)).all() and (start + size > 1.1 * photo).any(axis=1).mean() > 0.4:
            refuse("bbox", boxed, "looks like two corners, as all the boxes do; a box is [x, y, width, height]")
        elif (start + size <= 101).all() and photo.min() >= 400:
            notes.append("Every box lies in the top left 100 pixels. If they are percentages, convert them to pixels.")

    sizes = zip(cells["path"], typed["photo_size"], (row["path"] for row in rows), strict=True)
    resized = {name for name, said, photo in sizes if photo and said and said != f"{photo.width} x {photo.height}"}
    if resized:
        notes.append(
            f"{len(resized):,} photo(s) are not of the size that the file states, so their boxes may be misplaced: "
            f"{some(sorted(resized))}."
        )
    return notes
