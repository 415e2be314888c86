"""What the routes need to know of the model that the workers have."""

from pathlib import Path
from typing import Any, NamedTuple

from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.web.settings import Settings

#: The settings that a client needs to know, and that `/model` therefore shows.
PUBLISHED_LIMITS = {"max_mb", "max_megapixels", "max_candidates", "upload_seconds"}


class Served(NamedTuple):
    """A model, without its trees and arrays."""

    card: dict[str, Any]  # as `/model` gives it
    columns: list[str]  # of the user's own, that it reads

    @classmethod
    def of(cls, model: Path, settings: Settings) -> "Served":
        """Read a verifier file. Raises `InputError` if it is damaged, or has a feature file that may not run."""
        verifier = Verifier.load(model, Cache())
        features = verifier.model.features
        features.require_trust()
        card = verifier.card | {"limits": settings.model_dump(include=PUBLISHED_LIMITS)}
        if settings.detector:
            card["detects"] = True
        return cls(card, list(features.columns.names_by_column))

    @property
    def version(self) -> str:
        """The model's name and version."""
        return self.card["model_version"]
