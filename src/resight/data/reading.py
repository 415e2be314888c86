"""From a user's files, in any format, to the annotation table."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import PARSERS, is_missing, parse_name
from resight.data.faults import Faults, some
from resight.data.formats import read_json, read_listing
from resight.data.formats.listing import Listing
from resight.data.formats.megadetector import add_boxes
from resight.data.formats.tables import SYNONYMS
from resight.data.losses import notes_on_losses
from resight.data.name_dates import DatePattern, date_by_names
from resight.data.pairs import read_pairs
from resight.data.paths import Finder, files_below, match_ends
from resight.data.periods import PERIODS, in_period
from resight.data.rows import FILES, Style
from resight.data.sheets import squash
from resight.data.table import COLUMNS, annotations_of, image_ids, parse_rows
from resight.data.tags import add_tags, tag_values, take_tags
from resight.data.times import ORDERS, date_orders
from resight.data.units import check_units
from resight.runtime.arrays import Mask
from resight.runtime.errors import InputError
from resight.runtime.outputs import protect

File = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """docs/data.md explains each, as a flag."""

    format: str | None
    columns: Mapping[str, str] | None
    images: File | None
    boxes: File | None
    confidence: float | None
    dates: str | None
    date_pattern: str | None
    where: Mapping[str, str] | None
    skip_bad: bool


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # the sound rows
    format: str
    origin: dict[str, tuple[str, ...]]  # the file's headers for each of our columns
    notes: list[str]
    faults: Faults
    reviews: pd.DataFrame | None  # pairs that the file itself labels
    listed: set[str]  # every image id, whether or not its row is selected or sound
    skip_bad: bool
    anonymous: frozenset[str] = frozenset()  # identities that join photos, but may be any other animal's too
    unreviewed: int = 0  # of a catalogue's annotations

    @cached_property
    def annotations(self) -> dict[str, Annotation]:
        """The annotation of each row of `table`, by image id and in the table's order."""
        return dict(zip(image_ids(self.table), annotations_of(self.table), strict=True))

    def settled(self) -> "Dataset":
        """Itself, once its notes are logged and its faults raised or skipped."""
        for note in self.notes:
            logging.getLogger("resight").warning("Note: %s", note)
        self.faults.settle(self.skip_bad)
        if self.table.empty:
            raise InputError(f"{self.faults.source} has no usable photos.")
        return self

    def pairs(self, path: Path, *, labelled: bool = False) -> pd.DataFrame:
        """The pairs of a pair file whose two rows are in the table."""
        return _within(self.table, read_pairs(path, self.listed, labelled=labelled, skip_bad=self.skip_bad))


def read_annotations(data: File, **options: Unpack[Options]) -> pd.DataFrame:
    """Read a table, an export, a folder of photos or one photo, and check every row and photo.

    The result has all of `COLUMNS` (None where unknown) and then the file's other columns. Paths are
    absolute, boxes are in upright pixels, and time and place fall back on EXIF.
    """
    return read_data(data, **options).settled().table


def read_data(data: File, **options: Unpack[Options]) -> Dataset:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"Unexpected argument {some(sorted(unknown))}")
    try:
        return _read(Path(data), options)
    except OSError as error:  # such as a folder that may not be listed
        raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error


def _read(path: Path, options: Options) -> Dataset:
    faults, columns, dates = Faults(str(path)), options.get("columns") or {}, options.get("dates")
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates is {dates!r}, and must be one of {', '.join(ORDERS)}.")
    date_pattern = DatePattern.parse(text) if (text := options.get("date_pattern")) else None
    listing = read_listing(path, options.get("format"), columns, options.get("confidence"), faults)
    # The photos are found first, since the other choices may name a group of their tags.
    _map_columns(listing, {name: header for name, header in columns.items() if squash(name) in FILES})
    finder = _finder(listing, options.get("images"))
    protect(_listed_files(listing, finder))
    tag_groups = add_tags(listing, finder)
    _map_columns(listing, columns)
    take_tags(listing, tag_groups, columns)
    listing.ours["image_id"] = image_ids(pd.DataFrame(listing.ours, listing.theirs.index, dtype=object))
    listed, ragged = set(listing.ours["image_id"]), set(faults.rows)
    if boxes := options.get("boxes"):
        listing = add_boxes(listing, finder, read_json(Path(boxes)), Path(boxes), options.get("confidence"))
    faults.unit, faults.headers = listing.unit, {key: ", ".join(each) for key, each in listing.origin.items() if each}

    ours = pd.DataFrame(listing.ours, listing.theirs.index, dtype=object)
    where = options.get("where") or {}
    period = {name: value for name, value in where.items() if _is_period(listing, name)}
    chosen = _select(listing, {name: value for name, value in where.items() if name not in period}, tag_groups)
    cells, orders = ours[chosen], [dates] if dates else date_orders([*ours.get("date", ()), *ours.get("time", ())])
    row_faults = replace(faults, rows={})
    rows, sound = parse_rows(cells, Style(finder, orders, listing.stored_pixels), row_faults)
    notes = listing.notes + check_units(cells, rows, sound, row_faults)
    if date_pattern:
        notes += date_by_names(date_pattern, cells, rows)
    wanted = _select_period(rows, sound, period, notes)
    faults.include(row_faults, cells.index[wanted])
    usable = wanted & sound & ~cells.index.isin(ragged)
    notes += notes_on_losses(cells[usable], list(compress(rows, usable)))

    table = pd.DataFrame(rows, columns=COLUMNS[1:], dtype=object)
    for column in FILES:
        table[column] = pd.Series([photo and str(photo.source) for photo in table[column]], dtype=object)
    table.insert(0, "image_id", pd.Series(list(cells["image_id"]), dtype=object))
    table = table.join(_carried(listing, tag_groups)[chosen].reset_index(drop=True))
    table = table[usable].reset_index(drop=True)
    reviews = None if listing.reviews is None else _within(table, listing.reviews)
    listed |= set(listing.ours["image_id"])
    return Dataset(
        table, listing.format, listing.origin, notes, faults, reviews, listed, options.get("skip_bad", False)
    )


def _within(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs[["a", "b"]].isin(set(table["image_id"])).all(axis=1)]


def _map_columns(listing: Listing, columns: Mapping[str, str]) -> None:
    """Apply the user's choices."""
    ours, origin = listing.ours, listing.origin
    for name, header in columns.items():
        column = next((each for each in SYNONYMS if squash(each) == squash(name)), None)
        if column is None:
            raise InputError(f"{name!r} is not one of resight's columns, which are {', '.join(SYNONYMS)}.")
        if header and not listing.header(header):
            raise InputError(f"There is no column {header!r}. The columns are {', '.join(listing.theirs.columns)}.")
        for other in list(ours):
            if other == column or (column, other) in (("bbox", "bbox_fraction"), ("bbox_fraction", "bbox")):
                del ours[other], origin[other]
        listing.take(column, *[header] * bool(header))
    chosen = {listing.header(header) for header in columns.values() if header}
    for column, sources in list(origin.items()):  # a header that was given one meaning loses the one that we guessed
        if len(sources) == 1 and sources[0] in chosen and squash(column) not in map(squash, columns):
            del ours[column], origin[column]
    if "path" not in ours and len(listing.theirs):
        raise InputError("No column names the photos. Give --column path=HEADER.")
    ours.setdefault("path", [])


def _finder(listing: Listing, images: File | None) -> Finder:
    """The folder is listed only if some path does not lead to a file. `images` outranks an absolute path."""
    folder, paths = Path(images or listing.folder), {text for name in FILES for text in listing.ours.get(name, ())}
    if not folder.is_dir():
        raise InputError(f"--images {images} is not a folder.")
    sought = (text for text in paths if not is_missing(text)) if images or listing.anywhere else ()
    lost = {text for text in sought if (images and Path(text).is_absolute()) or not os.path.isfile(folder / text)}  # noqa: PTH113
    matched = match_ends(paths, files_below(folder)) if lost else {}
    advice = f" from {folder.absolute()}" + "; if the photos are elsewhere, give --images DIR" * (not images)
    return Finder(folder, {text: found for text, found in matched.items() if text in lost}, advice)


def _listed_files(listing: Listing, finder: Finder) -> Iterator[Path]:
    """Every photo and mask that can be found, also of the rows that are not selected or not sound."""
    for column in FILES:
        for text in listing.ours.get(column, ()):
            with suppress(ValueError):
                yield finder.find(text)


def _carried(listing: Listing, tag_groups: Collection[str]) -> pd.DataFrame:
    """The columns that are not ours. One that would pass for ours when read back gets another name."""
    used = {header for headers in listing.origin.values() for header in headers}
    used -= {group for group in tag_groups if squash(group) not in listing.ours}
    kept = listing.theirs[[name for name in listing.theirs.columns if name not in used]].astype(object)
    taken = {squash(name) for name in (*COLUMNS, *SYNONYMS["date"], "bbox_fraction")}
    names, present = [], set(map(squash, kept.columns))
    for name in kept.columns:
        while squash(name) in taken:
            name = f"original_{name}"
            taken |= present & {squash(name)}
        names.append(name)
        taken.add(squash(name))
    return kept.set_axis(names, axis=1)


def _is_period(listing: Listing, name: str) -> bool:
    """Whether `--where` means a part of the photos' time by this name. A column of the file's own outranks that."""
    return squash(name) in PERIODS and squash(name) not in listing.ours and not listing.header(name)


def _select_period(rows: list[dict[str, Any]], sound: Mask, period: Mapping[str, str], notes: list[str]) -> Mask:
    """The rows in the period, and the faulty ones with no time, which may belong to it. Adds to `notes`."""
    times = [row["time"] for row in rows]
    undated = np.array([time is None for time in times], bool)
    if not period or (undated.all() and not sound.all()):
        return np.ones(len(rows), bool)
    if left_out := (undated & sound).sum():
        notes.append(f"{left_out:,} row(s) have no time, so --where {next(iter(period))} left them out.")
    return np.array(in_period(times, period), bool) | (undated & ~sound)


def _select(listing: Listing, where: Mapping[str, str], tag_groups: Collection[str]) -> Mask:
    """By our name for a column or by the file's. One of a photo's several tags in a group is enough."""
    chosen = pd.Series(True, range(len(listing.theirs)))
    for column, value in where.items():
        own = next((cells for name, cells in listing.ours.items() if squash(name) == squash(column)), None)
        if own is None and not listing.header(column):
            columns = ", ".join(dict.fromkeys([*listing.ours, *_carried(listing, tag_groups).columns, *PERIODS]))
            raise InputError(f"There is no column {column!r} to select on. The columns are {columns}.")
        found = pd.Series(listing.get(column) if own is None else own, dtype=object)
        headers = [listing.header(column)] if own is None else listing.origin.get(squash(column), ())
        are_tags = any(header in tag_groups for header in headers)
        meant = _meaning(column, value)
        fitting = [
            cell
            for cell in found.unique()
            if any(_meaning(column, part) == meant for part in (tag_values(cell) if are_tags else [cell]))
        ]
        matching = found.isin(fitting)
        if not (chosen & matching).any():
            raise InputError(f"No row has {column} {value!r}. Its values are {some(found[chosen].unique(), 8)}.")
        chosen &= matching
    return chosen.to_numpy()


def _meaning(column: str, text: str) -> str:
    with suppress(KeyError, ValueError):
        text = str(PARSERS[squash(column)](text))
    return parse_name(text).casefold()
