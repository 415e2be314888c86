"""The model registry: versions, the champion rule, and loading by name."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from resight.evaluation.gain import chance_gain
from resight.ops.model_entries import MATCH_STATE, PHOTOBOMB, version_description, version_figures
from resight.ops.packaging import VERIFIER_FILE
from resight.ops.registry_lock import ignoring, locked
from resight.ops.store import Store
from resight.runtime.errors import InputError
from resight.training.split import Split
from resight.verifier import Verifier

CHAMPION, CHALLENGER = "champion", "challenger"
DEMO = "demo"
STORE_FORMAT = "1"


@dataclass(frozen=True)
class Outcome:
    version: int
    alias: str
    why: str
    champion: int | None


@dataclass(frozen=True)
class Nominee:
    """A finished run's verifier, as it is put forward for the registry."""

    verifier: Verifier
    split: Split  # that it was scored on
    logged: Mapping[str, LoggedModel]  # by kind
    candidates: int  # how many settings it is the best of, by its own reported score


def register(store: Store, name: str, nominee: Nominee, *, may_promote: bool) -> Outcome:
    """Add a version of both models, as the champion if it beats the present one, and else as the challenger."""
    with locked(store, name):
        version = _add_versions(store, name, nominee)
    while True:
        # The contest may download a large model, so it is held outside the lock, and again if the champion has changed.
        champion = _aliases(store, name).get(CHAMPION)
        if may_promote:
            wins, why = _challenge(store, name, nominee, version, champion)
        else:
            wins, why = False, "promotion was turned off"
        alias = CHAMPION if wins else CHALLENGER
        with locked(store, name) as lock:
            if _aliases(store, name).get(CHAMPION) == champion and lock.is_held():
                _point(store, name, alias, version)
                return Outcome(version, alias, why, version if wins else champion)


def _add_versions(store: Store, name: str, nominee: Nominee) -> int:
    """Register both logged models, linked to each other. Returns the match-state model's version."""
    client = store.client
    card = nominee.verifier.card
    shared_tags = {
        "fingerprint": card["fingerprint"],
        "budget": ", ".join(f"{kind}={share}" for kind, share in card["config"]["budget"].items()),
        "features": card["config"]["features"]["kind"],
    }

    def add(kind: str, own_tags: Mapping[str, str]) -> str:
        entry = f"{name}-{kind}"
        model = nominee.logged[kind]
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(entry, {"resight.format": STORE_FORMAT})
        created = client.create_model_version(
            entry,
            model.artifact_location,
            model.source_run_id,
            {**shared_tags, **version_figures(kind, card["metrics"]), **own_tags},
            model_id=model.model_id,
        )
        # A server links the logged model to its version, but a local store does not.
        link = json.dumps([{"name": entry, "version": int(created.version)}])
        client.set_logged_model_tags(model.model_id, {MLFLOW_MODEL_VERSIONS: link})
        return str(created.version)

    versions = {PHOTOBOMB: add(PHOTOBOMB, {})}
    versions[MATCH_STATE] = add(
        MATCH_STATE, {"photobomb_version": versions[PHOTOBOMB], "candidates": str(nominee.candidates)}
    )
    client.set_model_version_tag(
        f"{name}-{PHOTOBOMB}", versions[PHOTOBOMB], "match_state_version", versions[MATCH_STATE]
    )
    for kind, version in versions.items():
        description = version_description(name, kind, versions, nominee.logged[kind])
        client.update_model_version(f"{name}-{kind}", version, description)
    return int(versions[MATCH_STATE])


def _challenge(store: Store, name: str, nominee: Nominee, version: int, champion: int | None) -> tuple[bool, str]:
    """The champion rule: whether the nominee, registered as `version`, wins, and why."""
    if champion is None:
        return True, "there was no champion"
    if champion == version:
        return True, "it was promoted by hand"
    tags = {int(entry.version): entry.tags for entry in _versions(store, name)}
    if obstacle := _why_incomparable(tags[version], tags[champion]):
        return False, obstacle
    ours = float(tags[version]["average_precision"])
    theirs = float(tags[champion]["average_precision"])
    scores = f"its average precision is {ours:.4f}, against the champion's {theirs:.4f}"
    if ours <= theirs:
        return False, scores

    try:
        champion_verifier = _download(store, name, champion)
    except (InputError, MlflowException, OSError):
        return False, f"{scores}, but the champion's file cannot be read, so the gain cannot be tested"
    # Seeds that are tried one run at a time are as many chances as one sweep of them.
    tried = sum(
        int(other.get("candidates", 1))
        for number, other in tags.items()
        if (number > champion or number == version) and not _why_incomparable(other, tags[champion])
    )
    needed = chance_gain(nominee.split, nominee.verifier.model.record, champion_verifier.model.record, tried)
    among = f" for the best of {tried} candidates" if tried > 1 else ""
    if ours - theirs > needed:
        return True, f"{scores}, a gain beyond chance (up to {needed:.4f}{among})"
    return False, f"{scores}, a gain within chance (up to {needed:.4f}{among})"


def _why_incomparable(tags: Mapping[str, str], champion_tags: Mapping[str, str]) -> str | None:
    if tags["fingerprint"] != champion_tags["fingerprint"]:
        return "the champion was scored on other data, so the scores cannot be compared"
    if tags["budget"] != champion_tags["budget"]:
        return f"the champion has another error budget ({champion_tags['budget']})"
    return None


def promote(name: str, version: int) -> None:
    store = Store.locate()
    with store.reporting():
        name, version = resolve(store, f"{name}:{version}")
        store.prepare()
        with locked(store, name):
            _point(store, name, CHAMPION, version)


def list_versions() -> list[dict[str, Any]]:
    store = Store.locate()
    with store.reporting():
        return [
            {
                "model": f"{name}:{entry.version}",
                "aliases": [alias for alias, version in aliases.items() if version == int(entry.version)],
                "average_precision": float(entry.tags["average_precision"]),
                **{tag: entry.tags[tag] for tag in ("features", "fingerprint", "budget")},
                "created": datetime.fromtimestamp(entry.creation_timestamp / 1000).isoformat(" ", "minutes"),
                "run_id": entry.run_id,
            }
            for name, aliases in ((name, _aliases(store, name)) for name in _names(store))
            for entry in _versions(store, name)
        ]


def load_registered(reference: str | None, store: Store | None = None) -> Verifier:
    store = store or Store.locate()
    with store.reporting():
        name, version = resolve(store, reference)
        model = _download(store, name, version).model
    return Verifier(replace(model, card={**model.card, "model_version": f"{name}:{version}"}))


def _download(store: Store, name: str, version: int) -> Verifier:
    source = str(_version(store, name, version).source)
    with TemporaryDirectory() as folder:
        return Verifier.load(store.download(source, f"artifacts/{VERIFIER_FILE}", Path(folder)))


def resolve(store: Store, reference: str | None) -> tuple[str, int]:
    """The name and version that `name`, `name@alias`, `name:version` or nothing stands for."""
    names = _names(store)
    if not names:
        raise InputError(
            f"There is no trained model in {store.database or 'the MLflow server'}. "
            "Run `resight train`, or give --model a file."
        )
    if reference is None:
        own = [name for name in names if name != DEMO] or names
        if len(own) > 1:
            raise InputError(f"There are several models. Choose one with --model: {', '.join(names)}.")
        reference = own[0]
    name, separator, which = [*re.split("([@:])", reference, maxsplit=1), "@", CHAMPION][:3]
    name = name if name in names else name.removesuffix(f"-{MATCH_STATE}")
    if name not in names:
        raise InputError(f"There is no model or file named {name!r}. The models are: {', '.join(names)}.")
    versions = {str(entry.version): int(entry.version) for entry in _versions(store, name)}
    choices = _aliases(store, name) if separator == "@" else versions
    if which not in choices:
        known = [
            *(f"{name}@{alias}" for alias in _aliases(store, name)),
            *(f"{name}:{version}" for version in versions),
        ]
        raise InputError(
            f"There is no {name}{separator}{which}. Give --model one of {', '.join(known)}, or run `resight promote`."
        )
    return name, choices[which]


def _point(store: Store, name: str, alias: str, version: int) -> None:
    """Move an alias. That one step commits; then the photobomb entry is made to mirror all of them."""
    client, entry, mirror = store.client, f"{name}-{MATCH_STATE}", f"{name}-{PHOTOBOMB}"
    client.set_registered_model_alias(entry, alias, str(version))
    aliases = _aliases(store, name)
    if CHALLENGER in aliases and aliases[CHALLENGER] == aliases.get(CHAMPION):
        client.delete_registered_model_alias(entry, CHALLENGER)
        del aliases[CHALLENGER]
    for stale in set(client.get_registered_model(mirror).aliases) - set(aliases):
        client.delete_registered_model_alias(mirror, stale)
    for each, target in aliases.items():
        client.set_registered_model_alias(mirror, each, _version(store, name, target).tags["photobomb_version"])


def _names(store: Store) -> list[str]:
    if not store.exists:
        return []
    found = store.client.search_registered_models(f"name LIKE '%-{MATCH_STATE}'", 1000)
    return sorted(
        model.name.removesuffix(f"-{MATCH_STATE}")
        for model in found
        if "resight.format" in model.tags and model.latest_versions
    )


def _aliases(store: Store, name: str) -> dict[str, int]:
    return {
        alias: int(version)
        for alias, version in store.client.get_registered_model(f"{name}-{MATCH_STATE}").aliases.items()
    }


def _version(store: Store, name: str, version: int) -> ModelVersion:
    return store.client.get_model_version(f"{name}-{MATCH_STATE}", str(version))


def _versions(store: Store, name: str) -> list[ModelVersion]:
    return sorted(
        store.client.search_model_versions(f"name = '{name}-{MATCH_STATE}'"), key=lambda entry: int(entry.version)
    )
