"""What the service's routes take and give. The docstrings and descriptions here are shown in /openapi.json."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from resight.catalogue.lookup import Candidate
from resight.web.errors import Problem

_EXAMPLE = '{"bbox": [10, 20, 300, 200], "viewpoint": "left"}'
_COLUMNS = "annotation columns, as in a table, except `path` and `mask`"
_USUAL_COLUMNS = (
    "The usual ones are `bbox` (x, y, width and height in pixels of the upright photo), `bbox_fraction` (the same in "
    "fractions of the photo), `viewpoint`, `quality`, `time`, `latitude` and `longitude`"
)
Meta = Annotated[str, Field(description=f"A JSON object of {_COLUMNS}. {_USUAL_COLUMNS}", examples=[_EXAMPLE])]
Photo = Annotated[UploadFile, Field(description="A photo: JPEG, PNG, TIFF, WebP, HEIC or BMP")]
VerdictId = Annotated[str, Field(description="Names this verdict on this pair, for `/feedback`")]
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

    a: Photo
    b: Photo
    meta_a: Meta = "{}"
    meta_b: Meta = "{}"
    cascade: Cascade = False


class PhotoForm(Form):
    """One photo, without metadata."""

    photo: Photo


class QueryForm(Form):
    """One photo to compare with others, and what is known about it."""

    query: Photo
    meta_query: Meta = "{}"


class IdentifyForm(QueryForm):
    """A photo to look up in the catalogue."""

    same: str = Field("", description="Columns of `meta_query` in which candidates must agree, with commas between")


class RankForm(QueryForm):
    """A query photo, and the candidates to compare it with."""

    candidates: list[UploadFile] = Field(
        min_length=1, description="The photos to compare it with, as one field for each"
    )
    meta_candidates: str = Field(
        "[]", description=f"A JSON array with an object of {_COLUMNS}, for each candidate", examples=[f"[{_EXAMPLE}]"]
    )
    cascade: Cascade = False


class FeedbackForm(Form):
    """What a pair really shows."""

    id: str = Field(
        pattern="^[0-9a-f]{32}$",
        description="The `id` from `/verify`, or a `verdict_id` from `/rank`",
        examples=["0123456789abcdef0123456789abcdef"],
    )
    label: Literal["positive", "negative", "incomparable"] = Field(
        description="The same animal, different animals, or photos that cannot tell", examples=["positive"]
    )
    photobomb: bool | None = Field(None, description="Whether the photos match on a second animal in the frame")


class FeedbackTaken(BaseModel):
    """What became of a label."""

    kept: bool = Field(description="Whether the service has the pair's photos, so that training can use the label")


class Warned(BaseModel):
    """An answer to a request with metadata."""

    warnings: list[str] = Field([], description="Present only if a key of a `meta` field seems to be misspelt")


class VerdictFields(BaseModel):
    """The fields of the library's `Verdict`."""

    p_positive: float = Field(description="The probability that the photos show the same animal")
    p_negative: float = Field(description="That they show different animals")
    p_incomparable: float = Field(description="That they cannot tell. These three add up to 1")
    p_photobomb: float = Field(description="Apart from those, that a second animal in the frame is causing the match")
    decision: Literal["positive", "negative", "incomparable", "review"] = Field(
        description="What to act on, since only this keeps the error budget. Send `review` to a person"
    )
    reason: str = Field(description="Why, in words")
    stage: str = Field(description="`full`, or the stage of the cascade at which the pair stopped")
    model_version: str = Field(description="The name and version of the model that decided")


class Verdict(Warned, VerdictFields):
    """What the model says about two photos."""

    id: VerdictId


class Ranked(VerdictFields):
    """The verdict on one candidate against the query."""

    id: str = Field(description="The `image_id` in its metadata, or else its file name")
    index: int = Field(description="Its place among the uploaded candidates, from 0")
    verdict_id: VerdictId


class Ranking(Warned):
    """The verdicts on all the candidates."""

    candidates: list[Ranked] = Field(description="Best first")


class Identification(Warned):
    """What the catalogue would make of the photo, if it were added."""

    status: Literal["matched", "new", "review"] = Field(description="Send `review` to a person")
    individual: str | None = Field(description="Its name, if it is matched")
    candidates: list[Candidate] = Field(description="The animals that it may be, best first")
    model_version: str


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
