"""The model registry: the last step of the train journey.

A run's verifier is registered as the next version of a name, and becomes its champion or its challenger.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion

from resight.ops.champion import Ruling, challenge
from resight.ops.model_versions import ModelVersions
from resight.ops.references import CHALLENGER, CHAMPION, registered_models, resolve
from resight.ops.registry_lock import locked
from resight.ops.store import Store
from resight.training.split import Split
from resight.verifier import Verifier


@dataclass(frozen=True)
class Nominee:
    """A finished run's verifier, as it is put forward for the registry."""

    verifier: Verifier
    split: Split  # the animals and pairs that it was scored on
    logged: Mapping[str, LoggedModel]  # the run's two MLflow models, by kind
    candidates: int  # how many settings it is the best of, by its own reported score


@dataclass(frozen=True)
class Outcome:
    """What became of a nominee."""

    version: int
    alias: str  # champion or challenger
    why: str
    champion: int | None  # the champion's version, now


def register(store: Store, name: str, nominee: Nominee, *, may_promote: bool) -> Outcome:
    """Add a version of the model `name`: as the champion if it beats the present one, and else as the challenger."""
    versions = ModelVersions(store, name)
    with locked(store, name):
        version = versions.add(nominee.verifier, nominee.logged, nominee.candidates)

    # A challenge may download a large model, so it runs outside the lock. It is repeated if the champion has changed.
    while True:
        champion = versions.champion()
        if may_promote:
            ruling = challenge(versions, champion, version, nominee.verifier, nominee.split)
        else:
            ruling = Ruling(wins=False, why="promotion was turned off")
        alias = CHAMPION if ruling.wins else CHALLENGER
        with locked(store, name) as lock:
            if versions.champion() == champion and lock.is_held():
                versions.move_alias(alias, version)
                return Outcome(version, alias, ruling.why, champion=version if ruling.wins else champion)


def promote(name: str, version: int) -> None:
    """Make a version the champion, whatever its score."""
    store = Store.locate()
    with store.reporting():
        name, version, _ = resolve(store, f"{name}:{version}")
        store.prepare()
        with locked(store, name):
            ModelVersions(store, name).move_alias(CHAMPION, version)


def list_versions() -> list[dict[str, Any]]:
    """Return a row for every version of every model, as `resight models --json` prints them."""
    store = Store.locate()
    rows = []
    with store.reporting():
        for name in registered_models(store):
            versions = ModelVersions(store, name)
            aliases = versions.aliases()
            rows += [_version_row(name, version, aliases) for version in versions.by_number().values()]
    return rows


def _version_row(name: str, version: ModelVersion, aliases: Mapping[str, int]) -> dict[str, Any]:
    created = datetime.fromtimestamp(version.creation_timestamp / 1000)
    return {
        "model": f"{name}:{version.version}",
        "aliases": [alias for alias, number in aliases.items() if number == int(version.version)],
        "average_precision": float(version.tags["average_precision"]),
        "features": version.tags["features"],
        "feature_files": json.loads(version.tags.get("feature_files", "[]")),
        "fingerprint": version.tags["fingerprint"],
        "budget": version.tags["budget"],
        "created": created.isoformat(" ", "minutes"),
        "run_id": version.run_id,
    }
