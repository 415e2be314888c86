"""What `resight check` reports about a user's data: what was read, and whether that is enough to train on."""

from typing import Any

import pandas as pd

from resight.data.encounters import ENCOUNTER_GAP
from resight.data.places import great_circle_km
from resight.data.reading import Dataset
from resight.data.table import COLUMNS
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.labels import Population, read_population
from resight.training.split import labels_suffice, split_animals
from resight.training.table_warnings import table_warnings

#: A few are enough to show a placeholder, such as "unknown", that was read as an animal's name.
COMMONEST_ANIMALS = 5


def summarise_table(dataset: Dataset, cache: Cache) -> dict[str, Any]:
    """Return counts and warnings about the data, under the keys that `resight check --json` prints."""
    table = dataset.table
    population = read_population(dataset, [], ENCOUNTER_GAP)
    trainable, training = _trainability(population)
    optional_columns = [column for column in COLUMNS if column not in ("image_id", "path")]
    return {
        "format": dataset.format,
        "columns": _headers_read(dataset),
        "annotations": len(table),
        "photos": table["path"].nunique(),
        "animals": table["identity"].nunique(),
        "encounters": _count_encounters(population),
        "reviews": 0 if dataset.reviews is None else len(dataset.reviews),
        "commonest": table["identity"].value_counts()[:COMMONEST_ANIMALS].to_dict(),
        "species": table["species"].value_counts().to_dict(),
        "known": {column: int(table[column].notna().sum()) for column in optional_columns},
        "days": _days(table),
        "extent_km": _extent_km(table),
        "other_columns": [column for column in table.columns if column not in COLUMNS],
        "warnings": [*dataset.notes, *table_warnings(table, dataset.annotations, cache)],
        "trainable": trainable,
        "training": training,
    }


def _trainability(population: Population) -> tuple[bool, str]:
    """Return whether training could split these animals, and a sentence with the pairs it has or what it lacks."""
    if not labels_suffice(population):
        return False, "Too few labels to train on them alone. `resight train` will look for matches among the photos."
    try:
        split = split_animals(population)
    except InputError as error:
        return False, str(error)
    counts = split.pairs["label"].value_counts()
    return True, f"Enough to train on: {counts['positive']:,} positive and {counts['negative']:,} negative pairs."


def _headers_read(dataset: Dataset) -> dict[str, list[str]]:
    """Return the file's headers that each of our columns was read from."""
    return {column: list(headers) for column, headers in dataset.origin.items() if headers and column != "photo_size"}


def _count_encounters(population: Population) -> int:
    known = population.encounter >= 0
    return len(set(zip(population.animal[known], population.encounter[known], strict=True)))


def _days(table: pd.DataFrame) -> dict[str, Any] | None:
    """Return the `count` of days with photos and the `first` and `last` of them, or None if no photo is dated."""
    days = sorted({str(time.date()) for time in table["time"].dropna()})
    if not days:
        return None
    return {"count": len(days), "first": days[0], "last": days[-1]}


def _extent_km(table: pd.DataFrame) -> float | None:
    """Return the diagonal of the box around the photos' places, or None if none has a place."""
    places = table[["latitude", "longitude"]].dropna()
    if places.empty:
        return None
    return great_circle_km(tuple(places.min()), tuple(places.max()))
