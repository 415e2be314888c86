"""What travels with a model, into MLflow or into a Bento: the package's code and its pinned libraries."""

import shutil
from importlib.metadata import version
from pathlib import Path

from resight.runtime.files import PACKAGE

VERIFIER_FILE = "verifier.resight"
_SCORING = (
    "cachetools",
    "charset-normalizer",
    "joblib",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "platformdirs",
    "python-dateutil",
    "tqdm",
)


def pins(*more: str) -> list[str]:
    """The libraries that scoring needs, and `more`, at the installed versions."""
    return [f"{name}=={version(name)}" for name in sorted([*_SCORING, *more])]


def stage_package(folder: Path) -> Path:
    """Copy the package's source into `folder`, since it is on no index."""
    return Path(shutil.copytree(PACKAGE, folder / "resight", ignore=shutil.ignore_patterns("__pycache__")))
