"""The annotation table: a data frame with one row per animal per photo, into which every format is read.

It starts with `COLUMNS`, whose cells hold parsed values or None, and goes on with the file's other columns as text.
This module parses many rows at once, builds the table from them, and turns a table into annotations or into CSV.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import PARSERS, as_text
from resight.data.faults import Fault, Faults
from resight.data.frames import refuse_pictures
from resight.data.rows import OUR_COLUMNS, Conventions, ParsedRow, parse_row, with_other_cells
from resight.data.sheets import squash, write_sheet
from resight.runtime.errors import InputError
from resight.runtime.progress import counted

COLUMNS = ("image_id", "path", *PARSERS, "mask")
#: The columns that an `Annotation` is made from.
ANNOTATION_COLUMNS = ("path", "mask", "bbox", "theta", "spine", "viewpoint", "quality", "time", "latitude", "longitude")
#: Rows that a thread takes at a time: enough to outweigh the handing over, and few enough to share out a small table.
ROWS_PER_TASK = 16


@dataclass(frozen=True)
class KnownAnnotations:
    """The annotations that came out of reading a table, with the values that they were made from."""

    by_id: dict[str, Annotation]
    values: pd.DataFrame  # the `ANNOTATION_COLUMNS`, indexed by image id

    @classmethod
    def of(cls, table: pd.DataFrame, rows: Sequence[ParsedRow]) -> "KnownAnnotations":
        """Keep the annotations of the sound `rows` that `table` was built from."""
        annotations = [row.to_annotation() for row in rows]
        return cls(dict(zip(image_ids(table), annotations, strict=True)), _annotation_values(table))

    def hold_for(self, table: pd.DataFrame) -> bool:
        """Whether they serve for every row of a table, which may have been filtered or sorted, but not edited."""
        values = _annotation_values(table)
        if not values.index.isin(self.values.index).all():
            return False
        return bool(values.equals(self.values.loc[values.index]))


def parse_rows(cells: pd.DataFrame, conventions: Conventions) -> list[ParsedRow]:
    """Parse every row of `cells`, in threads, since most of the time goes into checking photos."""
    records = cells.to_dict("records")
    tasks = [records[start : start + ROWS_PER_TASK] for start in range(0, len(records), ROWS_PER_TASK)]

    def parse_task(task: list[dict[Any, Any]]) -> list[ParsedRow]:
        return [parse_row(record, conventions) for record in task]

    with ThreadPoolExecutor() as threads:
        rows = chain.from_iterable(threads.map(parse_task, tasks))
        return list(counted(rows, "Reading photos", len(records)))


def check_unique_ids(ids: pd.Series, rows: Sequence[ParsedRow], unit: str = "row") -> None:
    """Add a fault to each row that repeats an earlier one's image id. `ids` is indexed by the rows' numbers."""
    first_number: dict[str, object] = {}
    for (number, image_id), row in zip(ids.items(), rows, strict=True):
        if image_id in first_number and row.photo:
            problem = f"is also in {unit} {first_number[image_id]}, and must be unique"
            row.faults.append(Fault("image_id", image_id, problem))
        first_number.setdefault(image_id, number)


def record_faults(numbers: Iterable[object], rows: Iterable[ParsedRow], faults: Faults) -> None:
    """Add the faults of parsed rows to those of their file, under the rows' `numbers`."""
    for number, row in zip(numbers, rows, strict=True):
        for fault in row.faults:
            faults.add(number, *fault)


def build_table(ids: Iterable[str], rows: Sequence[ParsedRow], other_columns: pd.DataFrame) -> pd.DataFrame:
    """Return the annotation table of parsed rows. `other_columns` has a row for each, and follows `COLUMNS`."""
    values = [[row.value(column) for column in COLUMNS[1:]] for row in rows]
    table = pd.DataFrame(values, columns=COLUMNS[1:], dtype=object)
    table.insert(0, "image_id", pd.Series(list(ids), dtype=object))
    return table.join(other_columns.reset_index(drop=True))


def annotations_of(table: pd.DataFrame) -> list[Annotation]:
    """Parse a table that a caller made or changed, and return each row's annotation. Faults raise `InputError`.

    For a table that was just read, `Dataset.annotations` has them without a second parse.
    """
    cells = table.assign(image_id=image_ids(table))
    rows = parse_rows(cells, Conventions())
    check_unique_ids(cells["image_id"], rows)
    faults = Faults("The annotation table", skippable=False)
    record_faults(cells.index, rows, faults)
    faults.settle()
    return with_other_columns([row.to_annotation() for row in rows], table)


def with_other_columns(annotations: Sequence[Annotation], table: pd.DataFrame) -> list[Annotation]:
    """Return the annotations of a table's rows, each with its cells in the user's own columns."""
    others = table.loc[:, ~table.columns.isin(OUR_COLUMNS)]
    rows = (dict(zip(others.columns, cells, strict=True)) for cells in others.to_numpy(object))
    return [with_other_cells(annotation, row) for annotation, row in zip(annotations, rows, strict=True)]


def image_ids(table: pd.DataFrame) -> list[str]:
    """Return each row's image id. Where none is given, it is the path, with the row's number if that path recurs."""
    if "path" not in table:
        raise InputError("The annotation table needs a 'path' column.")
    refuse_pictures(table["path"], "The annotation table")
    given_ids = table["image_id"] if "image_id" in table else [None] * len(table)
    path_recurs = table["path"].duplicated(keep=False)
    ids = []
    for number, given, path, recurs in zip(table.index, given_ids, table["path"], path_recurs, strict=True):
        from_path = f"{path}#{number}" if recurs else str(path)
        ids.append(as_text(given) or from_path)
    return ids


def column_named(name: str, columns: Iterable[str], role: str = "photos") -> str:
    """Return the column that a user means by `name`, whatever its case. `role` names the table in the error."""
    for column in columns:
        if squash(column) == squash(name):
            return column
    raise InputError(f"The {role} have no column {name!r}. Their columns are {', '.join(columns)}.")


def write_annotations(table: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV that reads back as the same table."""
    write_sheet(table.map(as_text), path)


def _annotation_values(table: pd.DataFrame) -> pd.DataFrame:
    return table.reindex(columns=ANNOTATION_COLUMNS).set_axis(image_ids(table)).copy()
