"""Reading a form's photos: pairing each uploaded file with the annotation columns in its `meta_` field.

Only the JSON and the column names are checked here. A worker checks the values, since that needs the photo.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from fastapi import UploadFile
from pydantic import JsonValue, TypeAdapter, ValidationError

from resight.data.formats.tables import our_columns
from resight.data.rows import FILES
from resight.runtime.errors import InputError
from resight.web.errors import Refused
from resight.web.service.schemas import PairForm, PhotoForm, QueryForm, RankForm

Parsed = TypeVar("Parsed")
Metadata = dict[str, JsonValue]

_JSON_OBJECT = TypeAdapter(Metadata)
_JSON_ARRAY = TypeAdapter(list[Metadata | None])


@dataclass(frozen=True)
class FormPhoto:
    """One photo of a request, whose bytes may still be in a temporary file."""

    field: str  # as a refusal names it, such as `a` or `candidates[2]`
    file: UploadFile
    columns: Mapping[str, str]  # under resight's own column names


def pair_of(form: PairForm) -> list[FormPhoto]:
    """Return the photos `a` and `b`."""
    return [_single_photo("a", form.a, form.meta_a), _single_photo("b", form.b, form.meta_b)]


def photo_of(form: PhotoForm) -> FormPhoto:
    """Return the form's one photo, which has no metadata."""
    return FormPhoto("photo", form.photo, {})


def query_of(form: QueryForm) -> FormPhoto:
    """Return the photo `query`."""
    return _single_photo("query", form.query, form.meta_query)


def candidates_of(form: RankForm) -> list[FormPhoto]:
    """Return the candidates, in the order in which they were uploaded."""
    metadata = _parse_json("meta_candidates", form.meta_candidates, _JSON_ARRAY)
    if not metadata:
        metadata = [None for _ in form.candidates]
    if len(metadata) != len(form.candidates):
        raise Refused("meta_candidates", f"has {len(metadata)} entries for {len(form.candidates)} candidates")
    photos = []
    for index, file in enumerate(form.candidates):
        field = f"candidates[{index}]"
        photos.append(FormPhoto(field, file, _columns(field, metadata[index] or {})))
    return photos


def _single_photo(field: str, file: UploadFile, metadata_json: str) -> FormPhoto:
    metadata = _parse_json(f"meta_{field}", metadata_json, _JSON_OBJECT)
    return FormPhoto(field, file, _columns(field, metadata))


def _parse_json(field: str, text: str, shape: TypeAdapter[Parsed]) -> Parsed:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        raise Refused(field, error.errors()[0]["msg"]) from None


def _columns(photo_field: str, metadata: Metadata) -> dict[str, str]:
    """Return a photo's metadata as the cells of a table's row, and refuse any column that names a file."""
    try:
        columns = our_columns(metadata)
    except InputError as error:
        raise Refused(f"meta_{photo_field}", str(error)) from None
    if columns.keys() & FILES:
        raise Refused(f"meta_{photo_field}", "'path' and 'mask' are refused, since the service opens no files")
    return columns
