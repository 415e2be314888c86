"""How the service is set up. Each setting comes from the environment, as RESIGHT_ and its name in capitals.

The script in every built Bento imports `Settings` from here, so both keep their names.
"""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from resight.data.photos import MAX_PIXELS
from resight.runtime.errors import InputError
from resight.runtime.workers import worker_count


class Settings(BaseModel):
    """The service's key, size and limits. docs/serving.md says what a client gets at each limit."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    api_key: str = Field("", repr=False)  # with none, the service is open
    workers: PositiveInt = Field(default_factory=worker_count)
    queue: NonNegativeInt = 8  # requests that may wait, per worker
    max_mb: PositiveFloat = 100  # of a whole request
    max_megapixels: float = Field(64, gt=0, le=MAX_PIXELS / 1e6)  # of one photo
    max_candidates: PositiveInt = 50  # of one request to /rank
    max_uploads: PositiveInt = 100  # requests that may be arriving at once
    upload_seconds: PositiveFloat = 120  # for the whole of a request to arrive
    service_cache_mb: NonNegativeInt = 1000  # with 0, no description or chip reaches the disk
    log: Path | None = None  # of verdicts and features, for `resight drift`
    trace: bool = False  # whether BentoML logs and traces each request, which costs time
    feedback: Path | None = None  # the folder for pairs that are kept. With none, no photo is
    feedback_sample: float = Field(0.05, ge=0, le=1)  # the share of all pairs that is kept at random
    feedback_mb: PositiveFloat = 1000
    follow: bool = False  # whether to change models when the model's file is replaced
    follow_seconds: PositiveFloat = 5  # between two looks of `resight serve --follow` at the registry
    catalogue: Path | None = None  # for /identify
    detector: Path | None = None  # its folder. With one, there is /detect, and photos that have no box get one
    confidence: float | None = Field(None, ge=0, le=1)  # the least that a detection needs

    @classmethod
    def from_environment(cls, **defaults: object) -> Self:
        """Return the settings in the environment, with `defaults` or our own for variables that are unset or empty.

        Raises `InputError`, which names every variable that has a bad value.
        """
        values = {name: os.environ.get(variable(name)) for name in cls.model_fields}
        try:
            return cls.model_validate(defaults | {name: value for name, value in values.items() if value})
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                setting = str(fault["loc"][0])
                faults.append(f"{variable(setting)} is {fault['input']!r}. {fault['msg']}.")
            raise InputError(" ".join(faults)) from None


def variable(setting: str) -> str:
    """Return the name of the environment variable that holds a setting."""
    return f"RESIGHT_{setting.upper()}"
