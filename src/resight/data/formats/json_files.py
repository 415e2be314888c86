"""What the readers of JSON formats have in common: parsing a file, checking its structure, and making cells of it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from resight.data.cells import as_text
from resight.data.sheets import decode, read_bytes
from resight.runtime.errors import InputError

#: How many faults of a file's structure are reported. A file of another format may have one in every entry.
MAX_FAULTS_SHOWN = 5

Schema = TypeVar("Schema", bound=BaseModel)


def read_json(path: Path) -> object:
    """Return the parsed content of a JSON file, or raise `InputError`."""
    try:
        text, _ = decode(path, read_bytes(path))
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def validate(document: object, schema: type[Schema], path: Path, format_in_words: str) -> Schema:
    """Return parsed JSON as an instance of `schema`, or raise `InputError` with the places at which it differs.

    `format_in_words` completes the sentence "`path` is not", as "a COCO file" does.
    """
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        lines = [f"{path} is not {format_in_words}:"]
        for fault in error.errors()[:MAX_FAULTS_SHOWN]:
            place = ".".join(map(str, fault["loc"])) or "the file"
            lines.append(f"  {place}: {fault['msg']}")
        raise InputError("\n".join(lines)) from error


def cells_of_objects(objects: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return a table of text with a row per JSON object and a column per key. A key that an object lacks is empty."""
    rows = []
    for json_object in objects:
        rows.append({key: as_text(value) for key, value in json_object.items()})
    return pd.DataFrame(rows).fillna("")
