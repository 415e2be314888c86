"""Settling which of a file's columns become resight's, and which are carried along as they are.

A format's reader guesses from the headers. The user's `--column NAME=HEADER` overrules a guess, and `--column NAME=`
withdraws it. These are called choices here: a mapping from resight's name for a column to the file's header.
"""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from resight.data.formats.listing import Listing
from resight.data.formats.tables import SYNONYMS
from resight.data.sheets import squash
from resight.data.table import COLUMNS
from resight.runtime.errors import InputError

#: Both give the box, so choosing one withdraws the other.
BOX_COLUMNS = ("bbox", "bbox_fraction")


def choose_columns(listing: Listing, choices: Mapping[str, str]) -> None:
    """Apply the user's choices to a listing. Raises `InputError` if one is unknown, or no column names the photos."""
    for name, header in choices.items():
        column = _our_column(name)
        if header and not listing.header(header):
            raise InputError(f"There is no column {header!r}. The columns are {', '.join(listing.theirs.columns)}.")
        _withdraw(listing, BOX_COLUMNS if column in BOX_COLUMNS else [column])
        if header:
            listing.take(column, header)
    _withdraw(listing, _overruled_guesses(listing, choices))

    if "path" not in listing.ours and len(listing.theirs):
        raise InputError("No column names the photos. Give --column path=HEADER.")
    listing.ours.setdefault("path", [])


def carried_columns(listing: Listing, tag_groups: Collection[str]) -> pd.DataFrame:
    """Return the file's columns that made none of resight's, and the tag groups, for the end of the table.

    A tag group is left out only if one of resight's columns has its name. The same goes for the station's header,
    such as `site`, by which a model or a catalogue may know it. A column that would pass for one of resight's when the
    table is read back gets the prefix `original_`.
    """
    used: set[str] = set()
    for headers in listing.origin.values():
        used.update(headers)
    used -= {group for group in tag_groups if squash(group) not in listing.ours}
    used -= {header for header in listing.origin.get("station", ()) if squash(header) != "station"}
    unused = [header for header in listing.theirs.columns if header not in used]
    return listing.theirs[unused].astype(object).set_axis(_safe_headers(unused), axis=1)


def _our_column(name: str) -> str:
    """The column of resight's that a user means by a name."""
    for column in SYNONYMS:
        if squash(column) == squash(name):
            return column
    raise InputError(f"{name!r} is not one of resight's columns, which are {', '.join(SYNONYMS)}.")


def _withdraw(listing: Listing, columns: Iterable[str]) -> None:
    for column in columns:
        listing.ours.pop(column, None)
        listing.origin.pop(column, None)


def _overruled_guesses(listing: Listing, choices: Mapping[str, str]) -> list[str]:
    """The columns that were guessed from a single header, to which the user has given another meaning."""
    chosen_columns = set(map(squash, choices))
    chosen_headers = {listing.header(header) for header in choices.values() if header}
    overruled = []
    for column, headers in listing.origin.items():
        is_guess = squash(column) not in chosen_columns
        if is_guess and len(headers) == 1 and headers[0] in chosen_headers:
            overruled.append(column)
    return overruled


def _safe_headers(headers: list[str]) -> list[str]:
    """The headers, with `original_` in front as often as it takes to set each apart from resight's and the others."""
    taken = {squash(name) for name in (*COLUMNS, *SYNONYMS["date"], "bbox_fraction")}
    in_file = set(map(squash, headers))
    safe = []
    for header in headers:
        name = header
        while squash(name) in taken:
            name = f"original_{name}"
            if squash(name) in in_file:  # another column has this header already
                taken.add(squash(name))
        safe.append(name)
        taken.add(squash(name))
    return safe
