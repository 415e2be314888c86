"""The model registry: the last step of the train journey, and the first of any journey that names a model.

A run's verifier is registered as the next version of a name, and becomes its champion or its challenger. Users refer to
a version as `name` (the champion), `name@alias` or `name:version`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion

from resight.ops.champion import Ruling, challenge
from resight.ops.model_entries import MATCH_STATE
from resight.ops.model_versions import CHALLENGER, CHAMPION, ModelVersions, model_names
from resight.ops.registry_lock import locked
from resight.ops.store import Store
from resight.runtime.errors import InputError
from resight.training.split import Split
from resight.verifier import Verifier

#: The name of the model that is trained on the synthetic herd. It is the default only while there is no other.
DEMO = "demo"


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
        name, version = resolve(store, f"{name}:{version}")
        store.prepare()
        with locked(store, name):
            ModelVersions(store, name).move_alias(CHAMPION, version)


def list_versions() -> list[dict[str, Any]]:
    """Return a row for every version of every model, as `resight models --json` prints them."""
    store = Store.locate()
    rows = []
    with store.reporting():
        for name in model_names(store):
            versions = ModelVersions(store, name)
            aliases = versions.aliases()
            rows += [_version_row(name, version, aliases) for version in versions.by_number().values()]
    return rows


def load_registered(reference: str | None, store: Store | None = None) -> Verifier:
    """Return the verifier that a reference stands for (see `resolve`). Its verdicts name it as `name:version`."""
    store = store or Store.locate()
    with store.reporting():
        name, version = resolve(store, reference)
        model = ModelVersions(store, name).download(version).model
    # The file was written before the registry gave it a number.
    return Verifier(model.with_card(model_version=f"{name}:{version}"))


def resolve(store: Store, reference: str | None) -> tuple[str, int]:
    """Return the name and the version that `name`, `name@alias` or `name:version` stands for.

    A bare name stands for its champion, and None for the champion of the only model.
    """
    names = model_names(store)
    if not names:
        raise InputError(
            f"There is no trained model in {store.database or 'the MLflow server'}. "
            "Run `resight train`, or give --model a file."
        )
    if reference is None:
        reference = _only_model(names)

    name, selector = _split_reference(reference)
    if name not in names:
        name = name.removesuffix(f"-{MATCH_STATE}")  # as MLflow's pages show it
    if name not in names:
        raise InputError(f"There is no model or file named {name!r}. The models are: {', '.join(names)}.")

    versions = ModelVersions(store, name)
    choices = {f"@{alias}": number for alias, number in versions.aliases().items()}
    choices |= {f":{number}": number for number in versions.by_number()}
    if selector not in choices:
        known = ", ".join(name + choice for choice in choices)
        raise InputError(f"There is no {name}{selector}. Give --model one of {known}, or run `resight promote`.")
    return name, choices[selector]


def _only_model(names: list[str]) -> str:
    """Return the name that is meant when none is given."""
    own_names = [name for name in names if name != DEMO] or names
    if len(own_names) > 1:
        raise InputError(f"There are several models. Choose one with --model: {', '.join(names)}.")
    return own_names[0]


def _split_reference(reference: str) -> tuple[str, str]:
    """Return a reference's name, and what selects the version: `@alias` or `:version`."""
    separator = re.search("[@:]", reference)
    if separator is None:
        return reference, f"@{CHAMPION}"
    return reference[: separator.start()], reference[separator.start() :]


def _version_row(name: str, version: ModelVersion, aliases: Mapping[str, int]) -> dict[str, Any]:
    created = datetime.fromtimestamp(version.creation_timestamp / 1000)
    return {
        "model": f"{name}:{version.version}",
        "aliases": [alias for alias, number in aliases.items() if number == int(version.version)],
        "average_precision": float(version.tags["average_precision"]),
        "features": version.tags["features"],
        "fingerprint": version.tags["fingerprint"],
        "budget": version.tags["budget"],
        "created": created.isoformat(" ", "minutes"),
        "run_id": version.run_id,
    }
