"""What an annotation table holds, and whether that is enough to train on."""

from typing import Any

import pandas as pd

from resight.data.table import COLUMNS
from resight.learning.labels import ENCOUNTER_GAP, gather
from resight.learning.split import split_animals
from resight.runtime.errors import InputError


def census(table: pd.DataFrame) -> dict[str, Any]:
    try:
        counts = split_animals(gather(table, None, ENCOUNTER_GAP)).pairs["label"].value_counts()
        trainable, training = (
            True,
            f"Enough to train on: {counts['positive']:,} positive and {counts['negative']:,} negative pairs.",
        )
    except InputError as error:
        trainable, training = False, str(error)
    return {
        "annotations": len(table),
        "photos": table["path"].nunique(),
        "animals": table["identity"].nunique(),
        "known": {column: int(table[column].notna().sum()) for column in COLUMNS[2:]},
        "other_columns": [column for column in table.columns if column not in COLUMNS],
        "trainable": trainable,
        "training": training,
    }
