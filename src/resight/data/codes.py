"""Whole-number codes for the values of a column, so that later steps can compare rows as arrays."""

from collections.abc import Iterable

import pandas as pd

from resight.data.cells import as_text, is_missing, parse_name
from resight.runtime.arrays import Indices


def codes_of(values: Iterable[object]) -> Indices:
    """Return a code for each value, shape (n,), counting from 0 in order of appearance. An unknown value gets -1.

    Values that differ only in case or spacing get the same code.
    """
    texts = [parse_name(as_text(value)).casefold() for value in values]
    known = [None if is_missing(text) else text for text in texts]
    codes, _ = pd.factorize(pd.Series(known, dtype=object))
    return codes
