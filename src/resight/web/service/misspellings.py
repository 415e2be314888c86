"""Noticing the keys of a `meta` field that were probably meant as one of resight's columns.

Any key is legal, since a model may read columns of the user's own. So a misspelt one would be ignored without a word.
"""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

from resight.data.rows import FILES, OUR_COLUMNS
from resight.data.sheets import squash
from resight.web.service.forms import FormPhoto

#: How alike two keys must be, by difflib's ratio. `bobx` just passes for `bbox`, and `site` does not for `time`.
MIN_LIKENESS = 0.75
MAX_KEYS_CHECKED = 50  # of one photo


def near_misses(photos: Iterable[FormPhoto], models_columns: Collection[str]) -> list[str]:
    """Return a warning for each such key of these photos. `models_columns` are the others that the model reads."""
    unknown = [
        (photo.field, key)
        for photo in photos
        for key in islice(photo.columns, MAX_KEYS_CHECKED)
        if key not in OUR_COLUMNS
    ]
    if not unknown:
        return []
    known = {squash(column): column for column in (*OUR_COLUMNS, *models_columns) if column not in FILES}
    return [
        f"meta_{field}: {key!r} is not read. Did you mean {known[meant]!r}?"
        for field, key in unknown
        if squash(key) not in known
        for meant in get_close_matches(squash(key), known, 1, MIN_LIKENESS)
    ]
