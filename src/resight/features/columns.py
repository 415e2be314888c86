"""The feature group of the user's own table columns, such as body length or sex, which are always optional."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from resight.data.annotation import Annotation
from resight.data.cells import parse_name, parse_number
from resight.data.sheets import squash
from resight.features.group import FeatureGroup, KeypointMatching
from resight.features.metadata import GLOBAL_NAMES
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.vision.description import Extractor

log = logging.getLogger("resight")

Kind = Literal["number", "category"]
#: A parsed cell. None is unknown.
Value = float | str | None

#: What is measured of two cells of each kind.
MEASURES: dict[Kind, tuple[str, ...]] = {"number": ("min", "max", "delta"), "category": ("same",)}
#: Features are float32, which holds the difference of any two numbers up to this.
MAX_NUMBER = 1e37
MAX_FAULTS_NAMED = 20  # in an error
_PREFIX = "column("


@dataclass(frozen=True)
class ColumnFeatures(FeatureGroup[list[Value]]):
    """Compares the two annotations' cells in some columns. Where either cell is unknown, its features are NaN."""

    kind = "columns"
    runs_in_workers = False

    columns: tuple[tuple[str, Kind], ...]  # each one's header in the training table, and its kind

    @property
    def names(self) -> list[str]:
        """Such as `column(length_delta)` and `column(sex_same)`."""
        return [name for names in self.names_by_column.values() for name in names]

    @property
    def names_by_column(self) -> dict[str, list[str]]:
        """The names of each column's features, by its header."""
        return {header: [f"{_PREFIX}{header}_{what})" for what in MEASURES[kind]] for header, kind in self.columns}

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> list[Value]:
        """The annotation's value in each column."""
        return self.values(annotation)

    def measure(self, a: list[Value], b: list[Value], keypoints: KeypointMatching) -> list[float]:
        """The lower, the higher and the difference of two numbers, and whether two categories are the same."""
        features: list[float] = []
        for (_, kind), first, second in zip(self.columns, a, b, strict=True):
            if first is None or second is None:
                features += [np.nan] * len(MEASURES[kind])
            elif kind == "category":
                features.append(first == second)
            else:
                low, high = sorted([float(first), float(second)])
                features += [low, high, high - low]
        return features

    def values(self, annotation: Annotation) -> list[Value]:
        """The annotation's value in each column. Raises `InputError`, which names the cells that cannot be read."""
        values = []
        faults = []
        for header, kind in self.columns:
            text = cell_of(annotation, header)
            try:
                values.append(None if text is None else parse_value(text, kind))
            except ValueError as error:
                faults.append(f"{header} {text!r}: {error}")
        if faults:
            raise InputError("; ".join(faults))
        return values

    def check(self, annotations: Mapping[str, Annotation]) -> None:
        """Raise one `InputError` for all the cells that cannot be read, and warn of a column that has no cells at all.

        The annotations are given by image id.
        """
        for header, _ in self.columns:
            if annotations and not any(cell_of(annotation, header) for annotation in annotations.values()):
                log.warning("Note: The model can use a column %r, but no row has a value in it.", header)
        lines = []
        for image_id, annotation in annotations.items():
            try:
                self.values(annotation)
            except InputError as error:
                lines.append(f"  image_id {image_id!r}, {error}")
        if not lines:
            return
        heading = f"{len(lines):,} row(s) have a cell that the model's features cannot use. Correct or empty it:"
        if len(lines) > MAX_FAULTS_NAMED:
            lines[MAX_FAULTS_NAMED:] = [f"  and {len(lines) - MAX_FAULTS_NAMED:,} more"]
        raise InputError("\n".join([heading, *lines]))


def cell_of(annotation: Annotation, header: str) -> str | None:
    """The annotation's cell under a header, however that is spelt, or None if it is unknown."""
    return dict(annotation.other_cells).get(squash(header))


def parse_value(text: str, kind: Kind) -> float | str:
    """A cell's number, or its category, in which case and spacing do not count. Raises `ValueError`."""
    try:
        return parse_number(text, MAX_NUMBER)  # also for a category, so that 1 and 1.0 are the same one
    except ValueError:
        if kind == "number":
            raise
    return parse_name(text).casefold()


def of_columns(names: Iterable[str]) -> list[str]:
    """Those of the features' names that come from the user's own columns."""
    return [name for name in names if name.startswith(_PREFIX)]


def of_metadata(names: Iterable[str]) -> list[str]:
    """Those of the features' names that come from the table and not from the pixels, and so may be unknown in use."""
    return [name for name in names if name in GLOBAL_NAMES or name.startswith(_PREFIX)]
