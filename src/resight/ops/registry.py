"""The model registry: versions, the champion rule, and loading by name."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from resight.ops.packaging import VERIFIER_FILE
from resight.ops.store import Store
from resight.runtime.errors import InputError
from resight.verifier import Verifier

MATCH_STATE, PHOTOBOMB = "match-state", "photobomb"
CHAMPION, CHALLENGER = "champion", "challenger"
DEMO = "demo"
STORE_FORMAT = "1"
LOCK_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    version: int
    alias: str
    why: str
    champion: int | None


def register(
    store: Store, name: str, models: Mapping[str, LoggedModel], tags: Mapping[str, str], *, may_promote: bool
) -> Outcome:
    """Add a finished run's two models. `tags` hold its `average_precision`, `fingerprint` and `budget`."""

    def add(kind: str, **more: str) -> ModelVersion:
        with _unless("RESOURCE_ALREADY_EXISTS"):
            store.client.create_registered_model(f"{name}-{kind}", {"resight.format": STORE_FORMAT})
        model = models[kind]
        return store.client.create_model_version(
            f"{name}-{kind}", model.artifact_location, model.source_run_id, {**tags, **more}, model_id=model.model_id
        )

    with _locked(store, name):
        version = int(add(MATCH_STATE, photobomb_version=str(add(PHOTOBOMB).version)).version)
        champion = _aliases(store, name).get(CHAMPION)
        wins, why = challenge(tags, None if champion is None else _version(store, name, champion).tags)
        alias = CHAMPION if wins and may_promote else CHALLENGER
        _point(store, name, alias, version)
    why = why if may_promote else "promotion was turned off"
    return Outcome(version, alias, why, version if alias == CHAMPION else champion)


def challenge(new: Mapping[str, str], champion: Mapping[str, str] | None) -> tuple[bool, str]:
    """The champion rule: whether the new version wins, and why."""
    if champion is None:
        return True, "there was no champion"
    if new["fingerprint"] != champion["fingerprint"]:
        return False, "the champion was scored on other data, so the scores cannot be compared"
    if new["budget"] != champion["budget"]:
        return False, f"the champion has another error budget ({champion['budget']})"
    ours, theirs = float(new["average_precision"]), float(champion["average_precision"])
    return ours > theirs, f"its average precision is {ours:.4f}, against the champion's {theirs:.4f}"


def promote(name: str, version: int) -> None:
    store = Store.locate()
    with store.reporting():
        name, version = resolve(store, f"{name}:{version}")
        store.prepare()
        with _locked(store, name):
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


def load_registered(reference: str | None) -> Verifier:
    store = Store.locate()
    with store.reporting(), TemporaryDirectory() as folder:
        name, version = resolve(store, reference)
        model = Verifier.load(
            store.download(str(_version(store, name, version).source), f"artifacts/{VERIFIER_FILE}", Path(folder))
        ).model
    return Verifier(replace(model, card={**model.card, "model_version": f"{name}:{version}"}))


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


@contextmanager
def _locked(store: Store, name: str) -> Iterator[None]:
    """One writer per name, on any store: registry names are unique, so creating one is a lock. It expires."""
    client, lock = store.client, f"{name}-resight-lock"
    holder, since = None, time.monotonic()
    while True:
        # MLflow looks up a name that is taken, to word its error, and by then the holder may have let go.
        with _unless("RESOURCE_ALREADY_EXISTS"), _unless("RESOURCE_DOES_NOT_EXIST"):
            client.create_registered_model(lock)
            break
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            if (created := client.get_registered_model(lock).creation_timestamp) != holder:
                holder, since = created, time.monotonic()
            elif time.monotonic() - since > LOCK_SECONDS:
                client.delete_registered_model(lock)
        time.sleep(0.2)
    try:
        yield
    finally:
        with suppress(MlflowException):
            client.delete_registered_model(lock)


@contextmanager
def _unless(code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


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
