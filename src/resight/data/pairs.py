"""Reading a pair file, which has two image ids to a row.

`resight score` takes one for the pairs to verify. Training and evaluation take one for people's judgements, and then
also read its `label` (a match state) and its `photobomb` mark.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing, parse_flag
from resight.data.faults import Faults, log_notes
from resight.data.frames import STAND_IN, read_sheet_or_frame
from resight.data.sheets import squash

#: The match states: the same animal, different animals, and photos that cannot tell.
STATES = ("positive", "negative", "incomparable")
COLUMNS = ("a", "b", "label", "photobomb")
_STATE_SYNONYMS = {"same": "positive", "different": "negative"}


def read_pairs(
    source: Path | pd.DataFrame, ids: Collection[str], *, labelled: bool = False, skip_bad: bool = False
) -> pd.DataFrame:
    """Return the pairs of a file or a frame as the columns `a` and `b`, each of which must be one of the image `ids`.

    If `labelled`, there are also `label` and `photobomb`, which are None where the file does not say. Bad rows raise
    `InputError`, or with `skip_bad` are left out.
    """
    faults = Faults(f"{STAND_IN} of pairs" if isinstance(source, pd.DataFrame) else str(source))
    sheet = read_sheet_or_frame(source, lambda headers: "a" in headers and "b" in headers, "'a' and 'b'", faults)
    log_notes(sheet.notes)
    cells = sheet.cells.rename(columns=squash)
    known = set(ids)
    cells[["a", "b"]] = _as_in_table(cells[["a", "b"]], known)
    pairs = cells[["a", "b"]].copy()
    _check_ids(pairs, known, faults, allow_self_pairs=not labelled)
    if labelled:
        pairs["label"] = _parse_column(cells, "label", parse_state, faults)
        pairs["photobomb"] = _parse_column(cells, "photobomb", parse_flag, faults)
    faults.settle(skip_bad)
    return pairs.drop(index=list(faults.rows)).reset_index(drop=True)


def parse_state(text: str) -> str:
    """Return the one of `STATES` that a label means."""
    word = text.casefold()
    state = _STATE_SYNONYMS.get(word, word)
    if state not in STATES:
        raise ValueError("is not positive, negative or incomparable")
    return state


def _as_in_table(pairs: pd.DataFrame, known: set[str]) -> pd.DataFrame:
    """Respell each unknown id that differs from just one known id only in how its accents are stored.

    Ids are often file names, and macOS stores the accents of those as separate characters.
    """
    spellings = defaultdict(list)
    for image_id in known:
        spellings[unicodedata.normalize("NFC", image_id)].append(image_id)

    def respell(typed: str) -> str:
        candidates = spellings.get(unicodedata.normalize("NFC", typed), [])
        return candidates[0] if len(candidates) == 1 else typed

    return pairs.map(respell).astype(object)


def _check_ids(pairs: pd.DataFrame, known: set[str], faults: Faults, allow_self_pairs: bool) -> None:
    for row, a, b in pairs.itertuples():
        for column, image_id in (("a", a), ("b", b)):
            if image_id not in known:
                faults.add(row, column, image_id, "is not an image_id in the annotation table")
        if a == b and not allow_self_pairs:
            faults.add(row, "b", b, "is the same annotation as a")


def _parse_column(cells: pd.DataFrame, column: str, parse: Callable[[str], object], faults: Faults) -> pd.Series:
    """The values of an optional column. A pair may recur, in either order, but must then say the same."""
    values: dict[object, object] = dict.fromkeys(cells.index)
    first_row_of_pair: dict[frozenset[str], object] = {}
    for row, a, b, text in cells.reindex(columns=["a", "b", column], fill_value="").itertuples():
        if is_missing(text):
            continue
        try:
            values[row] = parse(text)
        except ValueError as error:
            faults.add(row, column, text, error)
            continue
        first_row = first_row_of_pair.setdefault(frozenset((a, b)), row)
        if values[row] != values[first_row]:
            faults.add(row, column, text, f"contradicts row {first_row}")
    return pd.Series(values, dtype=object)
