"""Reading a data frame as if it had been saved as a CSV file in the working folder.

Its values are spelt as text, and its rows get the numbers that a spreadsheet would show. From there on, the code that
reads files takes over, so a frame is held to the same rules and gives the same annotations.
"""

from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from resight.data.cells import as_text
from resight.data.faults import Faults
from resight.data.in_memory import Picture, is_picture, picture_label
from resight.data.sheets import HeaderRating, Sheet, as_cell, read_sheet, sheet_of_rows, squash
from resight.runtime.errors import InputError

#: Stands in for a frame's file. Relative paths start beside it, in the working folder.
STAND_IN = Path("The data frame")
HEADER_ROW = 1


def read_sheet_or_frame(source: Path | pd.DataFrame, rate: HeaderRating, needs: str, faults: Faults) -> Sheet:
    """Return the table in a file or a data frame. The arguments are those of `read_sheet`.

    A frame's index counts as columns where it has names. Its labels go to `faults`, to be shown beside row numbers.
    """
    if not isinstance(source, pd.DataFrame):
        return read_sheet(source, rate, needs, faults)
    frame = _with_named_index_as_columns(source)
    header = [as_cell(str(name)) for name in frame.columns]
    if not rate(set(map(squash, header))):
        raise InputError(f"{faults.source} needs a header row that names {needs}. Its columns are {header}.")
    for name, column in frame.items():
        if rate({squash(str(name))}):  # it would pass for the header by itself, so it names the photos
            refuse_pictures(column, faults.source)

    numbers = range(HEADER_ROW + 1, HEADER_ROW + 1 + len(frame))
    faults.labels = dict(zip(numbers, source.index, strict=True))
    columns = [map(_spell, column.array) for _, column in frame.items()]
    rows = {HEADER_ROW: header}
    for number, cells in zip(numbers, zip(*columns, strict=True), strict=True):
        if any(cells):
            rows[number] = list(cells)
    return sheet_of_rows(Path("the data frame"), rows, HEADER_ROW, faults)


def refuse_pictures(paths: "pd.Series[Any]", table_name: str) -> None:
    """Raise `InputError` if a table's column of paths holds pictures."""
    if paths.dtype == object and any(map(is_picture, paths)):
        raise InputError(
            f"{table_name} holds pictures in its column {paths.name!r}. A table names its photos by their paths, so "
            "put those in its place. Only the calls on single photos, such as `verify`, take pictures."
        )


def _is_whole_picture(value: object) -> TypeGuard[Picture]:
    """Whether a cell holds a picture. A box is an array of one axis, and a spine is one of two columns."""
    if isinstance(value, np.ndarray):
        return value.ndim >= 2 and value.shape[1:] != (2,)
    return is_picture(value)


def _with_named_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with what `set_index` took from its columns put back."""
    headers = {squash(str(header)) for header in frame.columns}
    taken = [name for name in frame.index.names if name is not None and squash(str(name)) not in headers]
    return frame.reset_index(level=taken) if taken else frame


def _spell(value: object) -> str:
    """A value as the cell of a CSV file would give it."""
    if _is_whole_picture(value):
        return picture_label(value)  # its pixels would make megabytes of text
    if isinstance(value, np.floating):
        value = float(str(value))  # a float32 of 1.3 would otherwise widen to 1.2999999523
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    return as_cell(as_text(value))
