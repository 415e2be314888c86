"""The annotation table: one row per animal per photo."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from resight.data.annotation import Annotation
from resight.data.cells import PARSERS, as_text
from resight.data.faults import Faults
from resight.data.rows import Style, parse_row, to_annotation
from resight.data.sheets import squash, write_sheet
from resight.runtime.arrays import Mask
from resight.runtime.errors import InputError

COLUMNS = ("image_id", "path", *PARSERS, "mask")
BATCH = 16  # rows for a thread


def annotations_of(table: pd.DataFrame) -> list[Annotation]:
    """An `Annotation` for each row of a table, which may have been made or changed since it was read."""
    faults = Faults("The annotation table")
    rows, _ = parse_rows(table.assign(image_id=image_ids(table)), Style(), faults)
    faults.settle()
    return [to_annotation(values) for values in rows]


def write_annotations(table: pd.DataFrame, path: Path) -> None:
    """Write CSV that reads back as the same table."""
    write_sheet(table.map(as_text), path)


def column_named(name: str, columns: Iterable[str], role: str = "photos") -> str:
    """The column that a user means."""
    if (found := next((each for each in columns if squash(each) == squash(name)), None)) is None:
        raise InputError(f"The {role} have no column {name!r}. Their columns are {', '.join(columns)}.")
    return found


def image_ids(table: pd.DataFrame) -> list[str]:
    """The given ids; else the path, with the row number where that path repeats."""
    if "path" not in table:
        raise InputError("The annotation table needs a 'path' column.")
    given = table["image_id"] if "image_id" in table else [None] * len(table)
    rows = zip(table.index, given, table["path"], table["path"].duplicated(keep=False), strict=True)
    return [as_text(name) or (f"{path}#{row}" if repeats else str(path)) for row, name, path, repeats in rows]


def parse_rows(cells: pd.DataFrame, style: Style, faults: Faults) -> tuple[list[dict[str, Any]], Mask]:
    """Each row's values, and whether it is sound."""
    records, first_row, rows, sound = cells.to_dict("records"), dict[str, object](), [], []
    with ThreadPoolExecutor() as threads:
        parsed = threads.map(
            lambda start: [parse_row(record, style) for record in records[start : start + BATCH]],
            range(0, len(records), BATCH),
        )
        shown = tqdm(chain.from_iterable(parsed), "Reading photos", len(cells), leave=False, delay=1, disable=None)
        for row, name, (values, found) in zip(cells.index, cells["image_id"], shown, strict=True):
            if name in first_row and values["path"]:
                found.append(("image_id", name, f"is also in {faults.unit} {first_row[name]}, and must be unique"))
            first_row.setdefault(name, row)
            for fault in found:
                faults.add(row, *fault)
            rows.append(values)
            sound.append(not found)
    return rows, np.array(sound, bool)
