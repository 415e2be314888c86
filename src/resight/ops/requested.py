"""The configs that a call of `train` asks for. Showing them needs no data, and MLflow only for a registered model."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from resight.ops.composition import load_configs, read_settings
from resight.ops.config import Config


def requested_configs(
    overrides: Sequence[str], *, config: str | PathLike[str] | None, like: str | PathLike[str] | None, multirun: bool
) -> dict[str, Config]:
    """Return the configs to try, by label. The arguments are those of `train`."""
    return load_configs(
        overrides,
        multirun=multirun,
        like=None if like is None else _settings_of(like),
        user=None if config is None else read_settings(Path(config)),
    )


def as_yaml(configs: Mapping[str, Config]) -> str:
    """Return one config as YAML that `--config` takes, or those of a sweep as a document each, under its label."""
    documents = {label: yaml.safe_dump(config.model_dump(), sort_keys=False) for label, config in configs.items()}
    if len(documents) == 1:
        return "".join(documents.values())
    return "".join(f"--- # {label}\n{document}" for label, document in documents.items())


def _settings_of(model: str | PathLike[str]) -> dict[str, Any]:
    """The settings that a model was trained with, less those of its machine and of the search that chose them."""
    from resight.ops.loading import read_verifier  # which imports all that a model needs to run
    from resight.ops.own_features import own_settings

    stored = read_verifier(model).model
    # Hydra's own keys are dropped, since a sweep among them could name any feature file.
    settings = {key: value for key, value in stored.card.config.items() if key in Config.model_fields}
    features = settings.get("features", {}) | own_settings(stored.features)
    return settings | {"features": features, "compute": {}, "tuning": {"kind": "none"}}
