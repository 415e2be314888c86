"""What every format's reader gives: a file's cells as text, and which of them make our columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from resight.data.cells import as_text, is_missing
from resight.data.sheets import squash
from resight.runtime.errors import InputError

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass
class Listing:
    format: str
    theirs: pd.DataFrame  # a row per annotation. The index says where that is in the file, and may repeat
    folder: Path  # of the photos
    anywhere: bool = False  # the photos may be anywhere below it
    unit: str = "row"
    notes: list[str] = field(default_factory=list)
    stored_pixels: bool = False  # boxes ignore EXIF orientation
    reviews: pd.DataFrame | None = None  # a, b, label, photobomb
    ours: dict[str, list[str]] = field(default_factory=dict)
    origin: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the headers that each of ours was made from

    def header(self, *spellings: str) -> str | None:
        """The first of these that the file has, however it spells that."""
        headers = {squash(name): name for name in self.theirs.columns}
        return next((headers[squash(name)] for name in spellings if squash(name) in headers), None)

    def get(self, *spellings: str) -> list[str]:
        """That column's cells; empty ones, if there is no such column."""
        header = self.header(*spellings)
        return [""] * len(self.theirs) if header is None else list(self.theirs[header])

    def take(self, column: str, *spellings: str) -> None:
        if header := self.header(*spellings):
            self.put(column, self.theirs[header], header)

    def put(self, column: str, cells: Iterable[str], *sources: str) -> None:
        self.ours[column] = list(cells)
        self.origin[column] = tuple(filter(None, map(self.header, sources)))

    def join(self, column: str, *sources: str, gap: str = " ") -> None:
        """Make a column of several, if the file has them all."""
        if all(map(self.header, sources)):
            rows = zip(*map(self.get, sources), strict=True)
            self.put(column, (gap.join(cell for cell in row if not is_missing(cell)) for row in rows), *sources)

    def carry(self, header: str, cells: Iterable[str]) -> None:
        """Add a column that is not one of ours, for `--where` to select on."""
        self.theirs = self.theirs.assign(**{header: list(cells)})

    def note(self, count: int, sentence: str) -> None:
        """`sentence` has {} for the count, and is dropped at 0."""
        self.notes += [sentence.replace("{}", f"{count:,}", 1)] * bool(count)


def texts(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """JSON objects as cells."""
    return pd.DataFrame([{key: as_text(value) for key, value in each.items()} for each in records]).fillna("")


def shaped(document: object, shape: type[Shape], path: Path, title: str) -> Shape:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        faults = [f"\n  {'.'.join(map(str, each['loc'])) or 'the file'}: {each['msg']}" for each in error.errors()]
        raise InputError(f"{path} is not {title}:{''.join(faults[:5])}") from error
