"""resight decides whether two photos show the same animal.

This module holds the public names, which docs/reference.md describes. Code inside the package never imports from here.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from resight.runtime.errors import InputError, ResightError
from resight.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from resight.data.reading import read_annotations
    from resight.ops.training import train
    from resight.training.boats import BOA
    from resight.verifier import Verdict, Verifier

__all__ = ["BOA", "InputError", "ResightError", "Verdict", "Verifier", "load", "read_annotations", "train"]

#: The module of each name that is imported on first use, so that nobody waits for libraries that they do not need.
_LAZY_MODULES = {
    "BOA": "training.boats",
    "read_annotations": "data.reading",
    "train": "ops.training",
    "Verdict": "verifier",
    "Verifier": "verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'resight' has no attribute {name!r}")
    return getattr(import_module(f"resight.{_LAZY_MODULES[name]}"), name)


def load(model: str | PathLike[str] | None = None) -> "Verifier":
    """Return the verifier in a file, or the one registered as `name`, `name@alias` or `name:version`.

    `model` may be left out while the registry holds one name, `demo` aside.
    """
    from resight.model.reference import names_a_file
    from resight.verifier import Verifier

    if model is not None and names_a_file(model):
        return Verifier.load(model)  # the copy of the package in a Bento or an MLflow model has no `ops`
    from resight.ops.loading import load_verifier

    return load_verifier(model)
