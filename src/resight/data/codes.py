"""Whole-number codes for the values of a column, so that rows can be compared as arrays."""

from collections.abc import Iterable

import pandas as pd

from resight.data.cells import as_text, is_missing, parse_name
from resight.runtime.arrays import Indices


def codes_of(values: Iterable[object]) -> Indices:
    """A code for each value, whatever its case and spacing, and -1 where it is unknown."""
    texts = (parse_name(as_text(value)).casefold() for value in values)
    return pd.factorize(pd.Series([None if is_missing(text) else text for text in texts], dtype=object))[0]
