"""`read_data`: from a user's files, in any format, to a `Dataset`. The package's docstring explains the steps."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cell_notes import notes_on_cells
from resight.data.cells import is_missing
from resight.data.columns import carried_columns, choose_columns
from resight.data.deployments import deployment_table
from resight.data.faults import Faults, log_notes, some
from resight.data.formats import read_json, read_listing
from resight.data.formats.listing import Listing
from resight.data.formats.megadetector import add_boxes
from resight.data.frames import STAND_IN
from resight.data.name_dates import DatePattern, date_by_names
from resight.data.pairs import read_pairs
from resight.data.paths import Finder, files_below, match_ends
from resight.data.rows import FILES, Conventions, ParsedRow
from resight.data.selection import select_by_cells, select_by_period, split_conditions
from resight.data.set_aside import SET_ASIDE, split_set_aside
from resight.data.sheets import squash
from resight.data.stations import apply_deployments, check_stations, notes_on_stations, put_stations
from resight.data.table import (
    KnownAnnotations,
    annotations_of,
    build_table,
    check_unique_ids,
    image_ids,
    parse_rows,
    record_faults,
    with_other_columns,
)
from resight.data.tags import add_tags, take_tags
from resight.data.times import ORDERS, date_orders
from resight.data.units import check_units
from resight.runtime.arrays import Mask
from resight.runtime.errors import InputError
from resight.runtime.outputs import protect

File = str | os.PathLike[str]
#: A file or a folder, or a data frame in place of a CSV file.
Data: TypeAlias = File | pd.DataFrame
#: Returns a listing in which the photos that had no box have a detector's.
AddBoxes: TypeAlias = Callable[[Listing, Finder], Listing]


class Options(TypedDict, total=False):
    """How to read a file. Each is also a flag of the commands, which docs/data.md explains."""

    format: str | None  # in place of recognising it
    columns: Mapping[str, str] | None  # the file's header for each of resight's columns that is named
    images: File | None  # the folder of the photos
    boxes: File | None  # MegaDetector's output for the photos, or `auto` to run a detector
    detector: str | None  # that detector's name on Hugging Face, or its folder
    confidence: float | None  # the least that a detection needs
    sides: str | None  # `auto` to infer left and right
    stations: File | None  # a deployment sheet, or `folders`
    dates: str | None  # the order of day, month and year
    date_pattern: str | None  # for dates in the photos' names
    where: Mapping[str, str] | None  # the value that a row must have in each column that is named
    skip_bad: bool  # leave faulty rows out, in place of raising


@dataclass(frozen=True)
class Dataset:
    """All that was read from a user's files. Call `report_or_raise` first, unless you report its faults yourself."""

    table: pd.DataFrame  # the annotation table of the selected rows that are sound
    format: str
    origin: dict[str, tuple[str, ...]]  # the file's headers for each of resight's columns
    notes: list[str]  # on what was assumed or left out
    faults: Faults  # of the rows that are not sound
    reviews: pd.DataFrame | None  # pairs that the file itself labels, with the columns of a pair file
    listed: set[str]  # every image id in the file, whether or not its row is selected or sound
    skip_bad: bool
    #: The selected, sound rows that show no animal to identify: the table's columns, and the reason in `set_aside`.
    set_aside: pd.DataFrame
    #: When and where the cameras worked, as `deployment_table` gives it. It is empty if nothing says so.
    deployments: pd.DataFrame
    anonymous: frozenset[str] = frozenset()  # identities that join photos, but may be any other animal's too
    unreviewed: int = 0  # annotations that await review, if this is a catalogue
    known: KnownAnnotations | None = field(default=None, repr=False, compare=False)  # see `annotations`

    @cached_property
    def annotations(self) -> dict[str, Annotation]:
        """The annotation of each row of `table`, by image id and in the table's order.

        They come from reading, also in a copy whose table was filtered or sorted. An edited table is parsed afresh.
        """
        ids = image_ids(self.table)
        if self.known and self.known.hold_for(self.table):
            annotations = with_other_columns([self.known.by_id[image_id] for image_id in ids], self.table)
        else:
            annotations = annotations_of(self.table)
        return dict(zip(ids, annotations, strict=True))

    def all_rows(self) -> pd.DataFrame:
        """Return the table and, if any rows are set aside, those after it, with their column `set_aside`."""
        if self.set_aside.empty:
            return self.table
        return pd.concat([self.table.assign(**{SET_ASIDE: ""}).astype(object), self.set_aside], ignore_index=True)

    def report_or_raise(self, *, needs_animals: bool = True) -> "Dataset":
        """Log the notes, raise the faults or with `skip_bad` log them, and return this dataset.

        Also raises `InputError` if no row is left. Unless the caller `needs_animals`, one that is set aside will do.
        """
        log_notes(self.notes)
        self.faults.settle(self.skip_bad)
        if self.table.empty and self.set_aside.empty:
            raise InputError(f"{self.faults.source} has no usable photos.")
        if self.table.empty and needs_animals:
            reasons = some(self.set_aside[SET_ASIDE].unique())
            raise InputError(f"{self.faults.source} has no usable photos, since all are set aside: {reasons}.")
        return self

    def pairs(self, source: Path | pd.DataFrame, *, labelled: bool = False) -> pd.DataFrame:
        """Return the pairs of a file or a frame, as `read_pairs` does, without those of rows that were left out."""
        pairs = read_pairs(source, self.listed, labelled=labelled, skip_bad=self.skip_bad)
        return _pairs_within(self.table, pairs)


def path_of(data: Data) -> Path:
    """Return the path of some data. A data frame counts as a file in the working folder."""
    source = as_source(data)
    return STAND_IN if isinstance(source, pd.DataFrame) else source


def as_source(data: Data) -> Path | pd.DataFrame:
    """Return a data frame as it is, and a file as a `Path`. Raises `InputError` for anything else."""
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"Expected a path or a pandas data frame, but got a value of type {type(data).__name__}.")
    return Path(data)


def read_data(data: Data, add_detected_boxes: AddBoxes | None = None, /, **options: Unpack[Options]) -> Dataset:
    """Read a table, a data frame, an export, a folder of photos or one photo.

    Faulty rows are left out and listed in the dataset. `InputError` is raised only for what stops all reading.
    The options that look at what the photos show are carried out by `vision.reading.read_dataset`, which calls this.
    """
    _check_options(options)
    date_pattern = DatePattern.parse(text) if (text := options.get("date_pattern")) else None
    choices = options.get("columns") or {}
    confidence = options.get("confidence")
    source = as_source(data)
    faults = Faults(str(path_of(source)))

    # List the rows as text, find their photos, and choose the columns.
    with _unreadable_as_input_error():
        listing = read_listing(source, options.get("format"), choices, confidence, faults)
        finder = _find_photos(listing, choices, options.get("images"))
        tag_groups = _complete_columns(listing, finder, choices)
        unknown_stations = put_stations(listing, finder, options.get("stations"), options.get("dates"))
        ids_before_boxes = set(listing.ours["image_id"])
        if add_detected_boxes:
            listing = add_detected_boxes(listing, finder)
        elif boxes := options.get("boxes"):
            listing = add_boxes(listing, finder, read_json(Path(boxes)), Path(boxes), confidence)

        # Select rows, and parse them.
        conditions = split_conditions(listing, options.get("where") or {})
        selected = select_by_cells(listing, conditions.on_cells, tag_groups)
        cells = _our_cells(listing)[selected]
        rows = parse_rows(cells, _conventions(listing, finder, options.get("dates")))

    # Check what only whole columns show, and settle the times.
    check_unique_ids(cells["image_id"], rows, listing.unit)
    check_stations(unknown_stations, rows, faults)
    notes = listing.notes + check_units(cells, rows)
    if date_pattern:
        notes += date_by_names(date_pattern, cells, rows)
    in_period, period_notes = select_by_period(rows, conditions.period)
    notes += period_notes

    # Build the table from the sound rows.
    usable = _leave_out_faulty_rows(listing, cells.index, rows, in_period, faults)
    cells = cells[usable]
    rows = list(compress(rows, usable))
    notes += notes_on_cells(cells, rows)
    notes += notes_on_stations(listing.deployments, cells["path"], rows, expects_stations=bool(options.get("stations")))
    apply_deployments(listing.deployments, rows)
    all_rows = build_table(cells["image_id"], rows, carried_columns(listing, tag_groups)[selected][usable])
    table, set_aside = split_set_aside(all_rows)
    return Dataset(
        table=table,
        format=listing.format,
        origin=listing.origin,
        notes=notes,
        faults=faults,
        reviews=None if listing.reviews is None else _pairs_within(table, listing.reviews),
        listed=ids_before_boxes | set(listing.ours["image_id"]),
        skip_bad=options.get("skip_bad", False),
        set_aside=set_aside,
        deployments=deployment_table(listing.deployments),
        known=KnownAnnotations.of(all_rows, rows),
    )


def _check_options(options: Options) -> None:
    unknown = options.keys() - Options.__annotations__.keys()
    if unknown:
        raise TypeError(f"Unexpected argument {some(sorted(unknown))}")
    dates = options.get("dates")
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates is {dates!r}, and must be one of {', '.join(ORDERS)}.")


@contextmanager
def _unreadable_as_input_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:  # such as a folder that may not be listed
        raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error


def _find_photos(listing: Listing, choices: Mapping[str, str], images: File | None) -> Finder:
    """Settle which columns name files, and return their finder. Refuses to go on if an output would replace one.

    This comes before the other choices of columns, since those may name a group of the photos' tags.
    """
    choose_columns(listing, {name: header for name, header in choices.items() if squash(name) in FILES})
    folder = Path(images or listing.folder)
    if not folder.is_dir():
        raise InputError(f"--images {images} is not a folder.")

    paths = list(_file_cells(listing))
    matched = {}
    if images or listing.anywhere:
        matched = _search_below(folder, set(paths), search_absolute=bool(images))
    advice = f" from {folder.absolute()}"
    if not images:
        advice += "; if the photos are elsewhere, give --images DIR"
    finder = Finder(folder, matched, advice)
    protect(_existing_files(paths, finder))
    return finder


def _file_cells(listing: Listing) -> Iterator[str]:
    """Every cell that names a photo or a mask, also of the rows that will not be selected."""
    for column in FILES:
        yield from listing.ours.get(column, ())


def _search_below(folder: Path, paths: set[str], search_absolute: bool) -> dict[str, list[str]]:
    """Match the paths that do not lead straight to a file with the files below a folder, which is listed only then.

    With `search_absolute`, the folder outranks an absolute path, even one that exists.
    """

    def needs_search(path: str) -> bool:
        if is_missing(path):
            return False
        if search_absolute and Path(path).is_absolute():
            return True
        return not os.path.isfile(folder / path)  # noqa: PTH113 (`Path.is_file` raises on a name that is too long)

    sought = set(filter(needs_search, paths))
    if not sought:
        return {}
    matches = match_ends(paths, files_below(folder))  # all the paths, since one that is found keeps its file
    return {path: files for path, files in matches.items() if path in sought}


def _existing_files(paths: Sequence[str], finder: Finder) -> Iterator[Path]:
    for path in paths:
        with suppress(ValueError):
            yield finder.find(path)


def _complete_columns(listing: Listing, finder: Finder, choices: Mapping[str, str]) -> list[str]:
    """Add the photos' tags, apply the user's choices, and give each row an image id. Returns the tag groups."""
    tag_groups = add_tags(listing, finder)
    choose_columns(listing, choices)
    take_tags(listing, tag_groups, choices)
    listing.ours["image_id"] = image_ids(_our_cells(listing))
    return tag_groups


def _our_cells(listing: Listing) -> pd.DataFrame:
    """The text of resight's columns, indexed by where each row is in the file."""
    return pd.DataFrame(listing.ours, listing.theirs.index, dtype=object)


def _conventions(listing: Listing, finder: Finder, dates: str | None) -> Conventions:
    """How to parse the file's rows. Without `--dates`, all of its dates tell their order, selected or not."""
    typed_dates = [*listing.ours.get("date", ()), *listing.ours.get("time", ())]
    orders = [dates] if dates else date_orders(typed_dates)
    return Conventions(finder, orders, listing.stored_pixels)


def _leave_out_faulty_rows(
    listing: Listing, numbers: pd.Index, rows: Sequence[ParsedRow], wanted: Mask, faults: Faults
) -> Mask:
    """Add the faults of the `wanted` rows to the file's, in the file's own words. Returns the wanted, sound rows.

    `numbers` say where the rows are in the file. `faults` may hold some already, for having too many cells.
    """
    too_long = numbers.isin(set(faults.rows))
    faults.unit = listing.unit
    faults.headers = {column: ", ".join(headers) for column, headers in listing.origin.items() if headers}
    of_all_rows = replace(faults, rows={})
    record_faults(numbers, rows, of_all_rows)
    faults.include(of_all_rows, numbers[wanted])
    sound = np.array([row.is_sound for row in rows], bool)
    return wanted & sound & ~too_long


def _pairs_within(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs whose two image ids are both in the table."""
    is_in_table = pairs[["a", "b"]].isin(set(table["image_id"]))
    return pairs[is_in_table.all(axis=1)]
