"""Frames and boxes that are set aside, since they show no animal that could be identified.

The detector gives the reason in the column `set_aside`. Such rows are kept apart from the annotation table, so that
nothing is matched against them, but they still show that a camera was working.
"""

from contextlib import suppress

import pandas as pd

from resight.data.cells import is_missing, parse_flag
from resight.data.sheets import squash

SET_ASIDE = "set_aside"


def split_set_aside(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows to use, and the rows that are set aside. Only the latter have the column `set_aside`."""
    headers = [header for header in table.columns if squash(header) == squash(SET_ASIDE)]
    reasons = table[headers[0]] if headers else pd.Series("", table.index, dtype=object)
    is_set_aside = reasons.map(_is_reason).astype(bool)
    rows = table.drop(columns=headers)
    kept = rows[~is_set_aside]
    set_aside = rows.assign(**{SET_ASIDE: reasons})[is_set_aside]
    return kept.reset_index(drop=True), set_aside.reset_index(drop=True)


def _is_reason(cell: str) -> bool:
    """Whether a cell sets its row aside. A person may restore the row by emptying the cell, or by typing `no`."""
    with suppress(ValueError):
        return parse_flag(cell)
    return not is_missing(cell)
