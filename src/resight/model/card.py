"""The model card: what a model says about its own training."""

from dataclasses import dataclass, field
from typing import Any

from resight.model.decision import Evidence
from resight.model.linking import Linking


@dataclass(frozen=True)
class ModelCard:
    """Where a model came from and how well it did. A verifier file stores it under these field names."""

    model_version: str = ""  # `name:version` once it is registered, and `name/run id` before
    run_id: str = ""  # of its MLflow run
    trained: str = ""  # when, in ISO 8601
    fingerprint: str = ""  # of its evaluation pairs. Scores compare only between models that share it
    config: dict[str, Any] = field(default_factory=dict)  # its settings, as in conf/
    metrics: dict[str, float] = field(default_factory=dict)  # out of fold, under the names that MLflow shows
    notes: list[str] = field(default_factory=list)  # what a user should know before trusting it
    #: The thresholds for identifying. None where no budget holds for a user's animals, as with the demo model.
    linking: Linking | None = None
    budget_rests_on: Evidence = "labels"  # that of false matches. Only labels can give one for missed matches
