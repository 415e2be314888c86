"""Ranking a table of photos for each query."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from resight.data.codes import codes_of
from resight.data.reading import Dataset
from resight.data.table import column_named, image_ids
from resight.retrieval.scoring import Matcher, Search
from resight.runtime.arrays import Indices, Mask, agree

CELLS = 2_000_000  # queries times photos at once, to bound the memory


def search(
    asking: Dataset,
    searched: Dataset,
    matcher: Matcher,
    top: int,
    same: Sequence[str] = (),
    source: str = "",
) -> pd.DataFrame:
    """Each query's best `top` rows of the database, never from its own photo or encounter.

    A candidate must not differ from the query in any of the columns `same`.
    `source` names the database, so that its index is extended when it has grown.
    """
    queries, database = asking.table, searched.table
    asked, stored = list(asking.annotations.values()), list(searched.annotations.values())
    photos = pd.factorize(np.array([each.photo.picture for each in [*asked, *stored]]))[0]
    encounters, *limits = (_codes(queries, database, column) for column in ("encounter", *same))
    names, ids, rows = image_ids(queries), image_ids(database), []
    identities, chunk = list(database["identity"]), max(CELLS // len(stored), 16)
    for start in range(0, len(asked), chunk):
        own, others = slice(start, min(start + chunk, len(asked))), slice(len(asked), None)
        allowed: Mask = photos[own, None] != photos[others]
        allowed &= (encounters[own, None] != encounters[others]) | (encounters[others] < 0)
        for codes in limits:
            allowed &= agree(codes[own, None], codes[others])
        for name, scores, row in zip(
            names[own], matcher(Search(asked[own], stored, allowed, source)), allowed, strict=True
        ):
            best = np.flatnonzero(row)[np.argsort(-scores[row], kind="stable")[:top]]
            rows += [(name, rank, ids[k], identities[k], scores[k]) for rank, k in enumerate(best, 1)]
    return pd.DataFrame(rows, columns=["query", "rank", "image_id", "identity", "score"])


def _codes(queries: pd.DataFrame, database: pd.DataFrame, column: str) -> Indices:
    """Of both tables in turn."""
    tables = {"queries": queries, "photos to search": database}
    return codes_of(value for role, table in tables.items() for value in table[column_named(column, table, role)])
