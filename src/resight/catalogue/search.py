"""Ranking a table of photos for each query."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from resight.data.cells import as_text, is_missing, parse_name
from resight.data.table import annotations_of, image_ids
from resight.matching.matchers import Matcher, Search
from resight.runtime.arrays import Mask
from resight.runtime.errors import InputError

CELLS = 2_000_000  # queries times photos at once, to bound the memory


def search(
    queries: pd.DataFrame,
    database: pd.DataFrame,
    matcher: Matcher,
    top: int,
    same: Sequence[str] = (),
    source: str = "",
) -> pd.DataFrame:
    """Each query's best `top` rows of the database, never from its own photo or encounter.

    A candidate must not differ from the query in any of the columns `same`. An unknown value differs from none.
    `source` names the database, so that its index is extended when it has grown.
    """
    asked, stored = annotations_of(queries), annotations_of(database)
    photos = pd.factorize(np.array([each.photo.picture for each in [*asked, *stored]]))[0]
    encounters, limits = _codes(queries, database, "encounter"), [_codes(queries, database, column) for column in same]
    names, ids, rows = image_ids(queries), image_ids(database), []
    identities, chunk = list(database["identity"]), max(CELLS // len(stored), 16)
    for start in range(0, len(asked), chunk):
        own, others = slice(start, min(start + chunk, len(asked))), slice(len(asked), None)
        allowed: Mask = photos[own, None] != photos[others]
        allowed &= (encounters[own, None] != encounters[others]) | (encounters[others] < 0)
        for codes in limits:
            allowed &= (codes[own, None] == codes[others]) | (np.minimum(codes[own, None], codes[others]) < 0)
        for name, scores, row in zip(
            names[own], matcher(Search(asked[own], stored, allowed, source)), allowed, strict=True
        ):
            best = np.flatnonzero(row)[np.argsort(-scores[row], kind="stable")[:top]]
            rows += [(name, rank, ids[k], identities[k], scores[k]) for rank, k in enumerate(best, 1)]
    return pd.DataFrame(rows, columns=["query", "rank", "image_id", "identity", "score"])


def _codes(queries: pd.DataFrame, database: pd.DataFrame, column: str) -> np.ndarray:
    """A code for each value of both tables in turn, and -1 where it is unknown."""
    values = []
    for role, table in (("queries", queries), ("photos to search", database)):
        columns = {name.casefold(): name for name in table.columns}
        if column.casefold() not in columns:
            raise InputError(f"The {role} have no column {column!r}. Their columns are {', '.join(table.columns)}.")
        values += [parse_name(as_text(value)).casefold() for value in table[columns[column.casefold()]]]
    return pd.factorize(pd.Series([None if is_missing(value) else value for value in values], dtype=object))[0]
