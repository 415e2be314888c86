"""The data that a run was given, as MLflow's input data sets, from which it shows the run's lineage.

MLflow stores a data set's name, digest, source, columns and counts, but not its rows.
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import entities
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from resight.data.reading import Data, Dataset
from resight.ops.validation import table_digest

#: As long as the digests that MLflow computes itself, for which its pages leave room.
DIGEST_LENGTH = 8
#: MLflow's name for each of NumPy's kinds of value. Any other is a string.
_COLUMN_TYPES = {"b": "boolean", "i": "long", "f": "double", "M": "datetime"}


def annotation_input(dataset: Dataset, source: Data, context: str = "training") -> entities.DatasetInput:
    """Describe the annotations that were read from `source`. `context` says what the run uses them for.

    The digest changes with any photo, box or label. It does not change with where the photos lie, or the rows' order.
    """
    table = dataset.table
    keys = [annotation.key for annotation in dataset.annotations.values()]
    content = table.drop(columns="mask", errors="ignore").assign(path=keys)
    profile = {
        "num_rows": len(table),
        "format": dataset.format,
        "photos": len({annotation.photo.picture for annotation in dataset.annotations.values()}),
        "identities": int(table["identity"].nunique()),
    }
    return _as_input(source, "annotations", table, _digest(content), profile, context)


def pair_input(pairs: pd.DataFrame, source: Data) -> entities.DatasetInput:
    """Describe the labelled pairs that were read from `source`, with the columns of a pair file."""
    profile = {
        "num_rows": len(pairs),
        "labels": {label: int(count) for label, count in pairs["label"].value_counts().items()},
        "photobombs": int(pairs["photobomb"].eq(True).sum()),
    }
    return _as_input(source, "pairs", pairs, _digest(pairs), profile, "labels")


def _digest(table: pd.DataFrame) -> str:
    """Return a short hash of the rows, in any order."""
    texts = table.astype(str)
    return table_digest(texts.sort_values(list(texts.columns)))[:DIGEST_LENGTH]


def _as_input(
    source: Data, kind: str, table: pd.DataFrame, digest: str, profile: dict[str, Any], context: str
) -> entities.DatasetInput:
    """The layouts of the source and of the schema are those that `mlflow.data` writes, and reads back."""
    location: dict[str, Any]
    if isinstance(source, pd.DataFrame):
        name = f"{kind} (data frame)"
        source_type = "code"
        location = {"tags": {}}
    else:
        path = Path(source).resolve()
        name = f"{path.parent.name}/{path.name}"  # most tables are called something like annotations.csv
        source_type = "local"
        location = {"uri": str(path)}
    given = table.dropna(axis="columns", how="all").infer_objects()
    columns = [_column_spec(str(name), values) for name, values in given.items()]
    described = entities.Dataset(
        name=name,
        digest=digest,
        source_type=source_type,
        source=json.dumps(location),
        schema=json.dumps({"mlflow_colspec": columns}),
        profile=json.dumps(profile),
    )
    return entities.DatasetInput(described, [entities.InputTag(MLFLOW_DATASET_CONTEXT, context)])


def _column_spec(name: str, values: pd.Series) -> dict[str, Any]:
    column_type = _COLUMN_TYPES.get(values.dtype.kind, "string")
    return {"type": column_type, "name": name, "required": bool(values.notna().all())}
