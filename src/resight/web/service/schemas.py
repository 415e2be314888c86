"""What the service's routes take and give. The docstrings and descriptions here are shown in /openapi.json."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from resight.verifier import Verdict
from resight.web.errors import Problem

_EXAMPLE = '{"bbox": [10, 20, 300, 200], "viewpoint": "left"}'
_COLUMNS = "annotation columns, as in a table, except `path` and `mask`"
Meta = Annotated[str, Field(description=f"A JSON object of {_COLUMNS}", examples=[_EXAMPLE])]
Cascade = Annotated[bool, Field(description="Stop early on a pair that is clearly no match")]

#: How any guarded route can fail, in the form of FastAPI's `responses`.
UNAUTHORISED: dict[int | str, dict[str, Any]] = {401: {"model": Problem, "description": "The API key is wrong"}}
#: How a route that takes photos can fail.
REFUSALS: dict[int | str, dict[str, Any]] = {
    **UNAUTHORISED,
    400: {"model": Problem, "description": "The body is not a multipart form"},
    408: {"model": Problem, "description": "The upload took too long"},
    413: {"model": Problem, "description": "Too many bytes, pixels or candidates"},
    422: {"model": Problem, "description": "A field is missing, unknown or unusable"},
    503: {
        "model": Problem,
        "description": "Busy, or without a worker or its catalogue. Retry-After says when to retry",
    },
}


class Form(BaseModel):
    """A multipart form. An unknown field is refused, so that a misspelt one is not silently ignored."""

    model_config = ConfigDict(extra="forbid")


class PairForm(Form):
    """Two photos to compare, and what is known about each."""

    a: UploadFile
    b: UploadFile
    meta_a: Meta = "{}"
    meta_b: Meta = "{}"
    cascade: Cascade = False


class PhotoForm(Form):
    """One photo in which to find the animals."""

    photo: UploadFile


class QueryForm(Form):
    """One photo to compare with others, and what is known about it."""

    query: UploadFile
    meta_query: Meta = "{}"


class IdentifyForm(QueryForm):
    """A photo to look up in the catalogue."""

    same: str = Field("", description="Columns of `meta_query` in which candidates must agree, with commas between")


class RankForm(QueryForm):
    """A query photo, and the candidates to compare it with."""

    candidates: list[UploadFile] = Field(min_length=1)
    meta_candidates: str = Field(
        "[]", description=f"A JSON array with an object of {_COLUMNS}, for each candidate", examples=[f"[{_EXAMPLE}]"]
    )
    cascade: Cascade = False


@dataclass(frozen=True)
class Ranked(Verdict):
    """The verdict on one candidate against the query."""

    id: Annotated[str, Field(description="The `image_id` in its metadata, or else its file name")]
    index: Annotated[int, Field(description="Its place among the uploaded candidates, from 0")]


class Ranking(BaseModel):
    """The verdicts on all the candidates."""

    candidates: list[Ranked] = Field(description="Best first")


class FoundAnimal(BaseModel):
    """One animal that the detector found."""

    bbox: list[float] = Field(description="Its x, y, width and height, in pixels of the upright photo")
    bbox_fraction: list[float] = Field(description="The same, in fractions of the photo")
    confidence: float
    set_aside: str | None = Field(description="Why it probably cannot be identified: too small, cut off or blurred")


class FoundAnimals(BaseModel):
    """The animals in one photo."""

    animals: list[FoundAnimal] = Field(description="The first is the one that the other routes take, if given no box")


class Card(BaseModel):
    """What the model was trained on, how well it did, its settings and its thresholds."""

    model_config = ConfigDict(extra="allow")

    model_version: str
    format_version: int
    features: dict[str, Any]
    thresholds: dict[Literal["accept", "reject", "veto"], float | None]
    limits: dict[str, float] = Field(description="The limits that this service puts on one request")
