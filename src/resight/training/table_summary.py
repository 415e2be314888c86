"""What was read from a user's files, and whether that is enough to train on."""

from typing import Any

from resight.data.places import great_circle_km
from resight.data.reading import Dataset
from resight.data.table import COLUMNS
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.training.labels import ENCOUNTER_GAP, read_population
from resight.training.split import split_animals
from resight.training.table_warnings import table_warnings


def summarise_table(dataset: Dataset, cache: Cache) -> dict[str, Any]:
    table, population = dataset.table, read_population(dataset, [], ENCOUNTER_GAP)
    try:
        counts = split_animals(population).pairs["label"].value_counts()
        trainable, training = (
            True,
            f"Enough to train on: {counts['positive']:,} positive and {counts['negative']:,} negative pairs.",
        )
    except InputError as error:
        trainable, training = False, str(error)
    days, places = (
        sorted({str(time.date()) for time in table["time"].dropna()}),
        table[["latitude", "longitude"]].dropna(),
    )
    sightings = zip(population.animal, population.encounter, strict=True)
    return {
        "format": dataset.format,
        "columns": {
            column: list(headers) for column, headers in dataset.origin.items() if headers and column != "photo_size"
        },
        "annotations": len(table),
        "photos": table["path"].nunique(),
        "animals": table["identity"].nunique(),
        "encounters": len({each for each in sightings if each[1] >= 0}),
        "reviews": 0 if dataset.reviews is None else len(dataset.reviews),
        "commonest": table["identity"].value_counts()[:5].to_dict(),
        "species": table["species"].value_counts().to_dict(),
        "known": {column: int(table[column].notna().sum()) for column in COLUMNS[2:]},
        "days": {"count": len(days), "first": days[0], "last": days[-1]} if days else None,
        "extent_km": great_circle_km(tuple(places.min()), tuple(places.max())) if len(places) else None,
        "other_columns": [column for column in table.columns if column not in COLUMNS],
        "warnings": [*dataset.notes, *table_warnings(table, dataset.annotations, cache)],
        "trainable": trainable,
        "training": training,
    }
