"""How the service is set up. Each setting comes from the environment, as RESIGHT_ and its name."""

import os
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from resight.data.photos import MAX_PIXELS
from resight.runtime.errors import InputError
from resight.runtime.workers import worker_count


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    api_key: str = Field("", repr=False)
    workers: PositiveInt = Field(default_factory=worker_count)
    queue: NonNegativeInt = 8  # requests that may wait, per worker
    max_mb: PositiveFloat = 100
    max_megapixels: float = Field(64, gt=0, le=MAX_PIXELS / 1e6)
    max_candidates: PositiveInt = 50
    max_uploads: PositiveInt = 100  # that are still arriving
    upload_seconds: PositiveFloat = 120
    service_cache_mb: NonNegativeInt = 1000
    log: Path | None = None
    catalogue: Path | None = None

    @classmethod
    def from_environment(cls) -> Self:
        given = {name: value for name in cls.model_fields if (value := os.environ.get(variable(name)))}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = (f"{variable(str(e['loc'][0]))} is {e['input']!r}. {e['msg']}." for e in error.errors())
            raise InputError(" ".join(faults)) from None


def variable(setting: str) -> str:
    return f"RESIGHT_{setting.upper()}"
