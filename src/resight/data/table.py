"""The annotation table: one row per animal per photo."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from resight.data.annotation import Annotation
from resight.data.cells import PARSERS, as_text, parse_name
from resight.data.rows import FILES, parse_row, to_annotation
from resight.data.sheets import Faults, read_sheet, write_sheet
from resight.runtime.errors import InputError

COLUMNS = ("image_id", "path", *PARSERS, "mask")
SPELLINGS = {name.replace("_", ""): name for name in COLUMNS} | {"lat": "latitude", "lon": "longitude"}
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"}


def read_annotations(
    data: str | PathLike[str], *, where: Mapping[str, str] | None = None, skip_bad: bool = False
) -> pd.DataFrame:
    """Read a CSV table, a folder of photos or one photo, and check every row and photo.

    The result has all of `COLUMNS` (None where unknown) and then the file's other columns. Paths are
    absolute, and time and place fall back on EXIF. `where` keeps the rows that have the given values.
    """
    faults = Faults(str(data))
    folder, cells = _read_cells(Path(data), faults)
    for column, value in (where or {}).items():
        cells = _select(cells, column, value)

    rows = _parse(cells, folder, faults)
    faults.settle(skip_bad)
    table = pd.DataFrame(rows, index=cells.index, columns=COLUMNS[1:], dtype=object)
    table = table.join(cells.drop(columns=list(table), errors="ignore")).drop(index=list(faults.rows), errors="ignore")
    if table.empty:
        raise InputError(f"{data} has no usable photos.")
    for column in FILES:
        table[column] = pd.Series([photo and str(photo.source) for photo in table[column]], table.index, object)
    return table[[*COLUMNS, *(column for column in table if column not in COLUMNS)]].reset_index(drop=True)


def annotations_of(table: pd.DataFrame) -> list[Annotation]:
    """An `Annotation` for each row of a table, which may have been made or changed since it was read."""
    faults = Faults("The annotation table")
    rows = _parse(table.assign(image_id=image_ids(table)), Path(), faults)
    faults.settle()
    return [to_annotation(values) for values in rows]


def write_annotations(table: pd.DataFrame, path: Path) -> None:
    """Write CSV that reads back as the same table."""
    boxes = [box and str(list(box)) for box in table["bbox"]]
    spines = [spine and str([list(point) for point in spine]) for spine in table["spine"]]
    write_sheet(table.assign(bbox=boxes, spine=spines).map(as_text), path)


def image_ids(table: pd.DataFrame) -> list[str]:
    """The given ids; else the path, with the row number where that path repeats."""
    if "path" not in table:
        raise InputError("The annotation table needs a 'path' column.")
    given = table["image_id"] if "image_id" in table else [None] * len(table)
    rows = zip(table.index, given, table["path"], table["path"].duplicated(keep=False), strict=True)
    return [as_text(name) or (f"{path}#{row}" if repeats else str(path)) for row, name, path, repeats in rows]


def listed_ids(data: str | PathLike[str]) -> list[str]:
    """Every image id in a table or folder, whether or not its row is selected or sound."""
    return list(_read_cells(Path(data), Faults(str(data)))[1]["image_id"])


def _read_cells(source: Path, faults: Faults) -> tuple[Path, pd.DataFrame]:
    """The folder that paths are relative to, and the cells as text, with image ids."""
    is_table = not source.is_dir() and source.suffix.lower() not in PHOTO_SUFFIXES
    cells = read_sheet(source, ["path"], SPELLINGS, faults) if is_table else _list_photos(source)
    return source if source.is_dir() else source.parent, cells.assign(image_id=image_ids(cells))


def _parse(cells: pd.DataFrame, folder: Path, faults: Faults) -> list[dict[str, Any]]:
    with ThreadPoolExecutor() as threads:
        parsed = threads.map(partial(parse_row, folder=folder), cells.to_dict("records"))
        results = list(tqdm(parsed, "Reading photos", len(cells), leave=False, delay=1, disable=None))
    first_row: dict[str, object] = {}
    for row, name, (_, found) in zip(cells.index, cells["image_id"], results, strict=True):
        if first_row.setdefault(name, row) != row:
            faults.add(row, "image_id", name, f"is also in row {first_row[name]}, and must be unique")
        for fault in found:
            faults.add(row, *fault)
    return [values for values, _ in results]


def _list_photos(source: Path) -> pd.DataFrame:
    found = (path.relative_to(source) for path in source.rglob("*") if path.suffix.lower() in PHOTO_SUFFIXES)
    paths = sorted(path.as_posix() for path in found if not any(part.startswith(".") for part in path.parts))
    paths = paths if source.is_dir() else [source.name]
    return pd.DataFrame({"path": paths}, index=range(1, len(paths) + 1), dtype=object)


def _select(cells: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    names = {name.casefold(): name for name in cells.columns}
    if column.casefold() not in names:
        raise InputError(f"There is no column {column!r} to select on. The columns are {', '.join(cells.columns)}.")
    found = cells[names[column.casefold()]].map(parse_name)
    chosen = found.str.casefold() == parse_name(value).casefold()
    if not chosen.any():
        raise InputError(
            f"No row has {column} {value!r}. Its values include {', '.join(map(repr, found.unique()[:8]))}."
        )
    return cells[chosen]
