"""Loading the model that `--model` names, from a file or from the registry."""

import shlex
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from resight.model.reference import names_a_file
from resight.ops.packaging import VERIFIER_FILE
from resight.ops.references import DEMO, registered_models, resolve
from resight.ops.store import Store
from resight.verifier import Verifier

#: What `--model` takes, or a verifier that is loaded already.
ModelChoice: TypeAlias = Verifier | str | PathLike[str] | None


def load_verifier(model: ModelChoice = None) -> Verifier:
    """Return the verifier of `read_verifier`, ready to score. Raises `Untrusted` if a feature file may not run."""
    verifier = read_verifier(model)
    reference = str(model) if isinstance(model, str | PathLike) else verifier.version
    verifier.model.features.require_trust(shlex.join(["--model", reference]))
    return verifier


def own_verifier() -> Verifier | None:
    """Return the registry's only model, or None if it has none but the demo, which knows only drawn animals."""
    store = Store.locate()
    with store.reporting():
        names = set(registered_models(store))
    return load_verifier(None) if names - {DEMO} else None


def read_verifier(model: ModelChoice = None) -> Verifier:
    """Return the verifier in a file, or the one registered as `name`, `name@alias` or `name:version`.

    `model` may be left out while the registry holds one name, `demo` aside.
    """
    if isinstance(model, Verifier):
        return model
    if model is not None and names_a_file(model):
        return Verifier.load(model)
    return load_registered(None if model is None else str(model))


def load_registered(reference: str | None, store: Store | None = None) -> Verifier:
    """Return the verifier that a reference stands for (see `resolve`). Its verdicts name it as `name:version`."""
    store = store or Store.locate()
    with store.reporting():
        name, version, location = resolve(store, reference)
        model = download_verifier(store, location).model
    # The file was written before the registry gave it a number.
    return Verifier(model.with_card(model_version=f"{name}:{version}"))


def download_verifier(store: Store, location: str) -> Verifier:
    """Return the verifier of the MLflow model that the store records at `location`, as it was stored."""
    with TemporaryDirectory() as folder:
        return Verifier.load(store.download(location, f"artifacts/{VERIFIER_FILE}", Path(folder)))
