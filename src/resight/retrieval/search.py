"""Ranking a table of photos for each query, with any matcher. This is what `resight search` does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from resight.data.codes import codes_of
from resight.data.encounters import clock_seconds, find_encounters
from resight.data.reading import Dataset
from resight.data.table import column_named
from resight.retrieval.scoring import Matcher, SearchRequest
from resight.runtime.arrays import Indices, Mask, agree

#: Queries are scored in chunks of about this many pairs, which bounds the memory.
PAIRS_PER_CHUNK = 2_000_000
#: However large the database is, a chunk has enough queries to keep the workers busy.
MIN_QUERIES_PER_CHUNK = 16


def search(
    queries: Dataset, database: Dataset, matcher: Matcher, top: int, same: Sequence[str] = (), database_name: str = ""
) -> pd.DataFrame:
    """Return each query's best `top` candidates, in the columns `query`, `rank`, `image_id`, `identity` and `score`.

    A candidate is never from the query's own photo or encounter, and does not differ from it in any of the columns
    `same`. With a `database_name`, the database's index is extended when it has grown, and not built again.
    """
    query_ids = list(queries.annotations)
    query_annotations = list(queries.annotations.values())
    stored_ids = list(database.annotations)
    stored_annotations = list(database.annotations.values())
    identities = list(database.table["identity"])
    rules = _PairRules.of(queries, database, same)

    rows = []
    chunk_size = max(PAIRS_PER_CHUNK // len(stored_ids), MIN_QUERIES_PER_CHUNK)
    for start in range(0, len(query_ids), chunk_size):
        chunk = slice(start, min(start + chunk_size, len(query_ids)))
        allowed = rules.allowed(chunk)
        scores = matcher(SearchRequest(query_annotations[chunk], stored_annotations, allowed, database_name))
        for query_id, own_scores, own_allowed in zip(query_ids[chunk], scores, allowed, strict=True):
            candidates = np.flatnonzero(own_allowed)
            best = candidates[np.argsort(-own_scores[candidates], kind="stable")[:top]]
            for rank, candidate in enumerate(best, 1):
                rows.append((query_id, rank, stored_ids[candidate], identities[candidate], own_scores[candidate]))
    return pd.DataFrame(rows, columns=["query", "rank", "image_id", "identity", "score"])


@dataclass(frozen=True)
class _PairRules:
    """Which pairs may be matched. Each array has a code per query and then one per database row, or -1 if unknown."""

    query_count: int
    photo: Indices
    encounter: Indices  # from the encounter names, which may be reused in another season
    must_agree: list[Indices]

    @classmethod
    def of(cls, queries: Dataset, database: Dataset, same: Sequence[str]) -> "_PairRules":
        def codes(column: str) -> Indices:
            of_queries = queries.table[column_named(column, queries.table, "queries")]
            of_database = database.table[column_named(column, database.table, "photos to search")]
            return codes_of([*of_queries, *of_database])

        annotations = [*queries.annotations.values(), *database.annotations.values()]
        photo = pd.factorize(np.array([annotation.photo.picture for annotation in annotations]))[0]
        seconds = clock_seconds(annotation.time for annotation in annotations)
        table = np.zeros(len(annotations), int)
        if queries is not database:
            table[len(queries.table) :] = 1
        encounter = find_encounters(codes("encounter"), seconds, table=table)
        return cls(len(queries.table), photo, encounter, [codes(column) for column in same])

    def allowed(self, queries: slice) -> Mask:
        """Return the pairs that these queries may form, shape (queries, database)."""
        stored = slice(self.query_count, None)
        encounter = self.encounter
        allowed: Mask = self.photo[queries, None] != self.photo[stored]
        allowed &= (encounter[queries, None] != encounter[stored]) | (encounter[stored] < 0)
        for codes in self.must_agree:
            allowed &= agree(codes[queries, None], codes[stored])
        return allowed
