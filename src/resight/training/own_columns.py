"""Settling which of the table's columns become features, and of what kind. One that names the animal is refused."""

from collections.abc import Sequence

import pandas as pd

from resight.data.formats.tables import KNOWN_HEADERS, SYNONYMS
from resight.data.sheets import squash
from resight.features.columns import MEASURES, ColumnFeatures, Kind, cell_of, parse_value
from resight.runtime.errors import InputError
from resight.training.labels import Population

#: These say which photos belong together. A model that read them would look perfect, and fail on new photos.
LEAKING_COLUMNS = ("identity", "image_id", "path", "mask", "encounter", "group")
#: A column is a name in disguise if this share of the resighted animals each keep one value that no other animal has.
#: It is below 1, since a column of tag numbers has its typing errors too.
MAX_SHARE_NAMED = 0.8
#: Among fewer resighted animals than this, an honest column may do so by chance.
MIN_ANIMALS_TO_JUDGE = 5


def choose_column_features(asked: Sequence[str], population: Population) -> ColumnFeatures:
    """The group for `features.columns`, whose entries are `HEADER` or `HEADER:KIND`. Raises `InputError`."""
    columns: dict[str, tuple[str, Kind]] = {}
    for entry in asked:
        header, kind = _split_entry(entry)
        _refuse_our_own(header)
        if squash(header) in columns:
            raise InputError(f"features.columns has {header!r} twice.")
        cells = _known_cells(header, population)
        columns[squash(header)] = (header, kind or _kind_of(cells))

    group = ColumnFeatures(tuple(columns.values()))
    group.check(dict(zip(population.ids, population.annotations, strict=True)))
    values_by_column = zip(*map(group.values, population.annotations), strict=True)
    for (header, _), values in zip(group.columns, values_by_column, strict=True):
        _refuse_disguised_names(header, pd.Series(values, dtype=object), population)
    return group


def _split_entry(entry: str) -> tuple[str, Kind | None]:
    for kind in MEASURES:
        if entry.endswith(f":{kind}"):
            return entry.removesuffix(f":{kind}"), kind
    return entry, None


def _refuse_our_own(header: str) -> None:
    leaking = {squash(name) for column in LEAKING_COLUMNS for name in SYNONYMS[column]}
    if squash(header) in leaking:
        raise InputError(f"features.columns cannot have {header!r}, which would give away which photos match.")
    if squash(header) in KNOWN_HEADERS:
        raise InputError(
            f"features.columns cannot have {header!r}, since resight reads that header as one of its own columns. "
            "Viewpoint, quality, time and place are features already. If yours means something else, rename it."
        )


def _known_cells(header: str, population: Population) -> list[str]:
    """The column's cells that are filled in, of which there must be some."""
    cells = [cell for annotation in population.annotations if (cell := cell_of(annotation, header))]
    if not cells:
        filled = {name for annotation in population.annotations for name, _ in annotation.other_cells}
        choices = ", ".join(sorted(filled - KNOWN_HEADERS)) or "none"
        raise InputError(
            f"features.columns has {header!r}, but no photo to train on has a value in such a column. Write NAME, "
            f"NAME:number or NAME:category. The table's own columns with values are: {choices}."
        )
    return cells


def _kind_of(cells: Sequence[str]) -> Kind:
    """A column holds numbers if most of its cells do. The others, such as `12 cm`, are then reported as faults."""
    numbers = sum(isinstance(parse_value(cell, "category"), float) for cell in cells)
    return "number" if numbers > len(cells) / 2 else "category"


def _refuse_disguised_names(header: str, values: pd.Series, population: Population) -> None:
    """Raise if the values tell the animals apart by themselves, as a tag's number or a folder's name does."""
    rows = pd.DataFrame({"value": values, "animal": population.animal, "sighting": population.sighting}).dropna()
    rows["owners"] = rows.groupby("value", sort=False)["animal"].transform("nunique")
    animals = rows.groupby("animal").agg({"sighting": "nunique", "value": "nunique", "owners": "max"})
    resighted = animals[animals["sighting"] > 1]
    named = (resighted["value"] == 1) & (resighted["owners"] == 1)
    if len(resighted) >= MIN_ANIMALS_TO_JUDGE and named.mean() >= MAX_SHARE_NAMED:
        raise InputError(
            f"features.columns cannot have {header!r}, which would give away which photos match: {named.sum()} of "
            f"{len(resighted)} resighted animals have the same value every time, and no other animal has it. A "
            "measurement must be taken anew at each sighting, as it will be for an animal that is not yet identified."
        )
