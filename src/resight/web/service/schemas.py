"""What the service's routes take and give."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from resight.verifier import Verdict
from resight.web.errors import Problem

_EXAMPLE = '{"bbox": [10, 20, 300, 200], "viewpoint": "left"}'
_COLUMNS = "annotation columns, as in a table, but for `path` and `mask`"
Meta = Annotated[str, Field(description=f"A JSON object of {_COLUMNS}", examples=[_EXAMPLE])]
Lazily = Annotated[bool, Field(description="Stop early on a pair that is clearly no match")]

UNAUTHORISED: dict[int | str, dict[str, Any]] = {401: {"model": Problem, "description": "The API key is wrong"}}
REFUSALS = UNAUTHORISED | {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not a multipart form",
        408: "The upload took too long",
        413: "Too many bytes, pixels or candidates",
        422: "A field is missing, unknown or unusable",
        503: "The service is busy, or lost a worker. Retry-After says when to try again",
    }.items()
}


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PairForm(Form):
    a: UploadFile
    b: UploadFile
    meta_a: Meta = "{}"
    meta_b: Meta = "{}"
    cascade: Lazily = False


class QueryForm(Form):
    query: UploadFile
    meta_query: Meta = "{}"


class IdentifyForm(QueryForm):
    same: str = Field("", description="Columns of `meta_query` in which candidates must agree, with commas between")


class RankForm(QueryForm):
    candidates: list[UploadFile] = Field(min_length=1)
    meta_candidates: str = Field(
        "[]", description=f"A JSON array with an object of {_COLUMNS}, for each candidate", examples=[f"[{_EXAMPLE}]"]
    )
    cascade: Lazily = False


@dataclass(frozen=True)
class Ranked(Verdict):
    id: Annotated[str, Field(description="The `image_id` in its metadata, or else its file name")]
    index: Annotated[int, Field(description="Its place among the uploaded candidates, from 0")]


class Ranking(BaseModel):
    candidates: list[Ranked] = Field(description="Best first")


class Card(BaseModel):
    """What the model was trained on, how well it did, its settings and its thresholds."""

    model_config = ConfigDict(extra="allow")

    model_version: str
    format_version: int
    features: dict[str, Any]
    thresholds: dict[Literal["accept", "reject", "veto"], float | None]
    limits: dict[str, float] = Field(description="This service's, on one request")
