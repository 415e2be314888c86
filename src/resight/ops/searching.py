"""Searching a user's data for their queries, for `resight search` and for `resight.search`."""

from collections.abc import Sequence
from functools import cache
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import pandas as pd

from resight.catalogue.reading import catalogue_at, read_any
from resight.data.in_memory import is_picture
from resight.data.photos import read_file
from resight.data.reading import Data, Dataset, Options
from resight.data.rows import FILES
from resight.ops.loading import ModelChoice, load_verifier
from resight.ops.sharing import by_individual, queries_of
from resight.retrieval.matchers import MATCHER_NAMES, VERIFIER, matcher_named
from resight.retrieval.search import search as rank_candidates
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.table_warnings import log_table_warnings
from resight.verifier import Subject, Verifier, as_annotation, as_row
from resight.vision.preparation import POSES
from resight.vision.reading import AUTO

#: The image id of a query that is a picture in memory, and has none of its own.
PICTURE_ID = "query"


def search(
    queries: "Data | Subject",
    data: Data,
    *,
    model: ModelChoice = None,
    matcher: str | None = None,
    top: int = 10,
    same: str | Sequence[str] = (),
    pose: str = "auto",
    **reading: Unpack[Options],
) -> pd.DataFrame:
    """Return each query's best `top` candidates, in the columns `query`, `rank`, `image_id`, `identity` and `score`.

    `data` is whatever `read_annotations` reads, with the options `reading`. The `queries` are the same, or one photo
    as `verify` takes it. Of the options, only `dates`, `skip_bad`, `sides` and `boxes="auto"` apply to them.

    A `model`, which is a verifier or whatever `load` takes, re-ranks LNBNN's best. Without one, LNBNN ranks alone,
    unless another `matcher` is named. A candidate never differs from its query in the columns `same`.

    Between two catalogues, there is a row for each two individuals instead, and the column `individual` is the
    queries'.
    """
    matcher = matcher or ("lnbnn" if model is None else VERIFIER)
    _check_choices(matcher, model, top, pose)
    columns = [same] if isinstance(same, str) else same
    with TemporaryDirectory() as folder:
        if not isinstance(queries, str | PathLike | pd.DataFrame):
            queries = _as_table(queries, Path(folder))
        found, _, _ = search_data(queries, data, reading, matcher, model, top, columns, pose)
    return found


def search_data(
    queries: Data,
    data: Data,
    reading: Options,
    matcher: str,
    model: ModelChoice,
    top: int,
    same: Sequence[str],
    pose: str,
) -> tuple[pd.DataFrame, Dataset, Dataset]:
    """Return the candidates, as `search` does, and the datasets of the queries and of the data."""
    searched = catalogue_at(data)
    theirs = catalogue_at(queries)

    @cache
    def load_model() -> Verifier:
        return load_verifier(searched.verifier(searched.state().model) if searched and model is None else model)

    side_model = load_model().model.sides if reading.get("sides") and matcher == VERIFIER else None
    database = read_any(data, side_model, **reading).report_or_raise()
    log_table_warnings(database.table, database.annotations, Cache.default())
    database_path = _resolved(data)
    if queries is data or (database_path and _resolved(queries) == database_path):
        asked = database
    else:
        asked = read_any(queries, side_model, **_options_of_queries(reading)).report_or_raise()

    if theirs and searched:
        asked = queries_of(theirs.state(), asked)
        if asked.table.empty:
            raise InputError(f"{queries} has no individuals yet. Review it first.")

    annotations = list(database.annotations.values())
    score = matcher_named(matcher, annotations, top, pose, load_model)
    # A file's index grows with it. A frame has no name to be found by, so its index is kept under its content.
    index_name = repr((database_path, reading.get("where"))) if database_path else ""
    found = rank_candidates(asked, database, score, top, same, index_name)
    if theirs and searched:
        found = by_individual(found, asked, database, top, load_model() if matcher == VERIFIER else None)
    return found, asked, database


def _options_of_queries(reading: Options) -> Options:
    """The reading options that apply to the queries too. The others describe the data's own files."""
    options = Options(dates=reading.get("dates"), sides=reading.get("sides"), skip_bad=reading.get("skip_bad", False))
    if reading.get("boxes") == AUTO:
        options |= Options(boxes=AUTO, detector=reading.get("detector"), confidence=reading.get("confidence"))
    return options


def _check_choices(matcher: str, model: ModelChoice, top: int, pose: str) -> None:
    if matcher not in MATCHER_NAMES:
        raise InputError(f"{matcher!r} is not a matcher. The matchers are {', '.join(MATCHER_NAMES)}.")
    if model is not None and matcher != VERIFIER:
        raise InputError(f"The matcher {matcher!r} uses no model. Give either `model` or `matcher`.")
    if pose not in ("auto", *POSES):
        raise InputError(f"{pose!r} is not a pose. The poses are auto, {', '.join(POSES)}.")
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"`top` is {top!r}, and must be a whole number above 0.")


def _resolved(data: Data) -> Path | None:
    return None if isinstance(data, pd.DataFrame) else Path(data).resolve()


def _as_table(query: Subject, folder: Path) -> pd.DataFrame:
    """A table of one query. A table names files, so the query's pictures are saved in the folder."""
    row = as_row(query)
    if not any(is_picture(row.get(column)) for column in FILES):
        return pd.DataFrame([row])
    annotation = as_annotation(row)
    for column, photo in zip(FILES, (annotation.photo, annotation.mask), strict=True):
        if photo:
            row[column] = folder / column
            row[column].write_bytes(read_file(photo))
    row.setdefault("image_id", PICTURE_ID)
    return pd.DataFrame([row])
