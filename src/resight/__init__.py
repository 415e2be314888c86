"""resight decides whether two photos show the same animal.

This module holds the public names, which docs/reference.md describes. Code inside the package never imports from here.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from resight.runtime.errors import InputError, ResightError
from resight.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from resight.catalogue.catalogue import Catalogue, Question
    from resight.catalogue.reading import read_annotations
    from resight.model.explanation import Explanation
    from resight.ops.launching import train
    from resight.ops.opening import open_catalogue
    from resight.ops.searching import search
    from resight.ops.training_result import TrainingResult
    from resight.ops.verifying import plot_evidence
    from resight.training.boats import BOA
    from resight.verifier import Verdict, Verifier

__all__ = [
    "BOA",
    "Catalogue",
    "Explanation",
    "InputError",
    "Question",
    "ResightError",
    "TrainingResult",
    "Verdict",
    "Verifier",
    "load",
    "open_catalogue",
    "plot_evidence",
    "read_annotations",
    "search",
    "train",
]

#: The module of each name that is imported on first use, so that nobody waits for libraries that they do not need.
_LAZY_MODULES = {
    "BOA": "training.boats",
    "Catalogue": "catalogue.catalogue",
    "Explanation": "model.explanation",
    "open_catalogue": "ops.opening",
    "plot_evidence": "ops.verifying",
    "Question": "catalogue.catalogue",
    "read_annotations": "catalogue.reading",
    "search": "ops.searching",
    "train": "ops.launching",
    "TrainingResult": "ops.training_result",
    "Verdict": "verifier",
    "Verifier": "verifier",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'resight' has no attribute {name!r}")
    return getattr(import_module(f"resight.{_LAZY_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load(model: str | PathLike[str] | None = None) -> "Verifier":
    """Return the verifier in a file, or the one registered as `name`, `name@alias` or `name:version`.

    `model` may be left out while the registry holds one name, `demo` aside.
    """
    from resight.model.reference import names_a_file
    from resight.verifier import Verifier

    if model is not None and names_a_file(model):
        return Verifier.load(model)  # the copy of the package in a Bento or an MLflow model has no `ops`
    from resight.ops.loading import read_verifier

    return read_verifier(model)
