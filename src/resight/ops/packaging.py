"""What travels with a model, into MLflow or into a Bento: the package's code and its pinned libraries."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from resight.runtime.files import PACKAGE

if TYPE_CHECKING:
    from resight.verifier import Verifier

VERIFIER_FILE = "verifier.resight"
_SCORING = (
    "cachetools",
    "charset-normalizer",
    "joblib",
    "llvmlite",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pi-heif",
    "pillow",
    "platformdirs",
    "python-dateutil",
    "tqdm",
)


def pins(verifier: "Verifier", *more: str) -> list[str]:
    """The libraries that this verifier needs, and `more`, at the installed versions, less any mark such as `+cpu`."""
    from resight.vision.backbone import LIBRARIES

    names = [*_SCORING, *more, *LIBRARIES * bool(verifier.model.features.backbone)]
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted(names)]


def stage_package(folder: Path) -> Path:
    """Copy the package's source into `folder`, since it is on no index."""
    return Path(shutil.copytree(PACKAGE, folder / "resight", ignore=shutil.ignore_patterns("__pycache__")))
