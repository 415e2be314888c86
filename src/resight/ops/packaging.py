"""What travels with a model, into MLflow or into a Bento: the package's code and its pinned libraries."""

import shutil
from importlib.metadata import requires, version
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from resight.runtime.files import PACKAGE

if TYPE_CHECKING:
    from resight.verifier import Verifier

VERIFIER_FILE = "verifier.resight"
SERVING = ("bentoml", "faiss-cpu", "fastapi", "filelock", "matplotlib", "prometheus-client", "python-multipart")
#: What the staged code imports in order to score. A test compares this with the code's imports.
_SCORING = (
    "beautifulsoup4",
    "cachetools",
    "defusedxml",
    "joblib",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pi-heif",
    "pillow",
    "platformdirs",
    "pydantic",
    "python-dateutil",
    "simplejpeg",
    "tqdm",
)


def pins(verifier: "Verifier", *more: str) -> list[str]:
    """The libraries that this verifier needs, `more`, and all that those need, at the installed versions.

    What is needed only on some platforms is left to the installer, and marks such as `+cpu` are dropped.
    """
    from resight.vision.backbone import LIBRARIES

    names, waiting = set(), [*_SCORING, *more, *LIBRARIES * bool(verifier.model.features.backbone)]
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in names:
            names.add(name)
            waiting += [each.name for each in map(Requirement, requires(name) or ()) if not each.marker]
    return [f"{name}=={version(name).partition('+')[0]}" for name in sorted(names)]


def stage_package(folder: Path) -> Path:
    """Copy the source of what scores and serves into `folder`, since the package is on no index."""
    left_out = shutil.ignore_patterns("__pycache__", "cli", "ops", "herd", "conf", "data_checks", "serving")
    return Path(shutil.copytree(PACKAGE, folder / "resight", ignore=left_out))
