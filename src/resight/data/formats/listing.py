"""`Listing`, which every format's reader returns and `data.reading` turns into the annotation table.

In this package, a *header* names a column of the user's file, and a *column* is one of resight's own, such as `path`
or `identity`. Headers are compared after `sheets.squash`, so their case, spaces and punctuation do not matter.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import pandas as pd

from resight.data.cells import is_missing
from resight.data.deployments import Deployment
from resight.data.sheets import squash


class Format(StrEnum):
    """The formats that resight reads, as `--format` spells them."""

    FOLDER = "folder"
    INDIVIDUALS = "individuals"
    TABLE = "table"
    WILDLIFE_DATASETS = "wildlife-datasets"
    MIEWID = "miewid"
    WILDBOOK = "wildbook"
    COCO = "coco"
    CAMTRAP_DP = "camtrap-dp"
    MEGADETECTOR = "megadetector"


@dataclass
class Listing:
    """The annotations that a file lists, still as text.

    A reader starts with the file's cells in `theirs`, and fills resight's columns in `ours` with `take`, `join` and
    `put`. Both have one row per annotation, in the same order. Headers that no column was filled from are carried
    into the annotation table as they are.
    """

    format: Format
    #: The file's cells under its own headers. The index says where each row is in the file, and may repeat.
    theirs: pd.DataFrame
    #: The folder that the photos' paths start from.
    folder: Path
    #: Whether a photo that is not at its path may be anywhere below `folder`.
    anywhere: bool = False
    #: What the index of `theirs` counts, for messages: rows, photos, annotations or detections.
    unit: str = "row"
    #: Sentences that tell the user what was left out or assumed.
    notes: list[str] = field(default_factory=list)
    #: Whether boxes are in the pixels as the photo's file stores them, before its EXIF orientation is applied.
    stored_pixels: bool = False
    #: The pairs that the file itself labels, with the columns `a`, `b`, `label` and `photobomb`.
    reviews: pd.DataFrame | None = None
    #: When and where the cameras worked, if the file or `--stations` says so.
    deployments: list[Deployment] = field(default_factory=list)
    #: The cells of resight's columns.
    ours: dict[str, list[str]] = field(default_factory=dict)
    #: The headers that each column of `ours` was filled from, so that a fault can be named in the user's words.
    origin: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def header(self, *spellings: str) -> str | None:
        """Return the first of these headers that the file has, as the file spells it. None if it has none of them."""
        headers = {squash(header): header for header in self.theirs.columns}
        for spelling in map(squash, spellings):
            if spelling in headers:
                return headers[spelling]
        return None

    def has_headers(self, *headers: str) -> bool:
        """Return whether the file has all of these headers."""
        return all(map(self.header, headers))

    def get(self, *spellings: str) -> list[str]:
        """Return the cells under the first of these headers that the file has, or empty cells if it has none."""
        header = self.header(*spellings)
        if header is None:
            return [""] * len(self.theirs)
        return list(self.theirs[header])

    def our_cells(self, column: str) -> list[str]:
        """Return a copy of the cells of one of resight's columns, or empty cells if it is not filled."""
        return list(self.ours.get(column, [""] * len(self.theirs)))

    def take(self, column: str, *spellings: str) -> None:
        """Fill `column` from the first of these headers that the file has. If it has none, nothing changes."""
        header = self.header(*spellings)
        if header:
            self.put(column, self.theirs[header], header)

    def put(self, column: str, cells: Iterable[str], *sources: str) -> None:
        """Fill `column` with cells that were computed from those of the headers `sources` that the file has."""
        self.ours[column] = list(cells)
        self.origin[column] = tuple(filter(None, map(self.header, sources)))

    def join(self, column: str, *sources: str, gap: str = " ") -> None:
        """Fill `column` with the cells under several headers, joined by `gap`, if the file has all those headers."""
        if not self.has_headers(*sources):
            return
        joined = []
        for row in zip(*map(self.get, sources), strict=True):
            joined.append(gap.join(cell for cell in row if not is_missing(cell)))
        self.put(column, joined, *sources)

    def carry(self, header: str, cells: Iterable[str]) -> None:
        """Add cells to `theirs` as if the file had them, so that they reach the table and `--where` can use them."""
        self.theirs = self.theirs.assign(**{header: list(cells)})

    def note(self, count: int, sentence: str) -> None:
        """Add a note for the user, unless `count` is 0. The count replaces the first `{}` of `sentence`."""
        if count:
            self.notes.append(sentence.replace("{}", f"{count:,}", 1))
