"""The pair file: two image ids per row, and optionally a label and a photobomb mark."""

import logging
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_flag
from resight.data.faults import Faults
from resight.data.sheets import read_sheet, squash

STATES = ("positive", "negative", "incomparable")
COLUMNS = ("a", "b", "label", "photobomb")


def parse_state(text: str) -> str:
    state = {"same": "positive", "different": "negative"}.get(text.casefold(), text.casefold())
    if state not in STATES:
        raise ValueError("is not positive, negative or incomparable")
    return state


def read_pairs(path: Path, ids: Collection[str], *, labelled: bool = False, skip_bad: bool = False) -> pd.DataFrame:
    """The pairs `a`, `b`. If `labelled`, also `label` and `photobomb`, which are None where the file is silent."""
    faults, known = Faults(str(path)), set(ids)
    sheet = read_sheet(path, lambda headers: "a" in headers and "b" in headers, "'a' and 'b'", faults)
    for note in sheet.notes:
        logging.getLogger("resight").warning("Note: %s", note)
    cells = sheet.cells.rename(columns=squash)
    pairs = cells[["a", "b"]].copy()
    for row, a, b in pairs.itertuples():
        for column, name in (("a", a), ("b", b)):
            if name not in known:
                faults.add(row, column, name, "is not an image_id in the annotation table")
        if labelled and a == b:
            faults.add(row, "b", b, "is the same annotation as a")

    for column, parse in (("label", parse_state), ("photobomb", parse_flag)) if labelled else ():
        values: dict[object, object] = dict.fromkeys(cells.index)
        first_row: dict[frozenset[str], object] = {}
        for row, a, b, text in cells.reindex(columns=["a", "b", column], fill_value="").itertuples():
            try:
                if not is_missing(text):
                    values[row] = parse(text)
                    earlier = first_row.setdefault(frozenset((a, b)), row)
                    if values[earlier] != values[row]:
                        raise ValueError(f"contradicts row {earlier}")
            except ValueError as error:
                faults.add(row, column, text, error)
        pairs[column] = pd.Series(values, dtype=object)
    faults.settle(skip_bad)
    return pairs.drop(index=list(faults.rows)).reset_index(drop=True)
