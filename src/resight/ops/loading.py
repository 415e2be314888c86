"""Loading the model that `--model` names, from a file or from the registry."""

from os import PathLike

from resight.model.reference import names_a_file
from resight.verifier import Verifier


def load_verifier(model: str | PathLike[str] | None = None) -> Verifier:
    """Return the verifier in a file, or the one registered as `name`, `name@alias` or `name:version`.

    `model` may be left out while the registry holds one name, `demo` aside.
    """
    if model is not None and names_a_file(model):
        return Verifier.load(model)
    from resight.ops.registry import load_registered  # MLflow is slow to import, and a file does not need it

    return load_registered(None if model is None else str(model))
