"""Telling the two ways of naming a model apart: the path of a verifier file, and a name in the registry."""

from os import PathLike
from pathlib import Path


def names_a_file(model: str | PathLike[str]) -> bool:
    """Return whether `model` is meant as a path, even if no file is there, rather than as a registered name."""
    path = Path(model)
    has_folder = path.name != str(model)
    return path.is_file() or path.suffix == ".resight" or has_folder
